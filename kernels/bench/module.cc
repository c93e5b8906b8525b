// A C interface, through which the benchmarks call a backend in PyTorch's own process. Each
// function returns whether it succeeded, and otherwise prints why.

#include "kernels/bench/module.h"

#include <iostream>

#include "kernels/operations/block_scaled.h"
#include "kernels/operations/int8.h"

namespace muster::kernels::bench {

// A dense matrix. `type` is an index into kFloatTypes or kFp8Formats, where either applies.
struct Tensor {
  void* data;
  int64_t type;
  int64_t rows;
  int64_t cols;

  template <typename T>
  Matrix<T> As() const {
    return {static_cast<T*>(data), rows, cols};
  }
  template <typename T>
  std::optional<Matrix<T>> IfAny() const {
    return data == nullptr ? std::nullopt : std::optional(As<T>());
  }
  Fp8Format format() const { return static_cast<Fp8Format>(type); }
  FloatsOut Out() const { return {static_cast<FloatType>(type), As<std::byte>().data, rows, cols}; }
  FloatsIn In() const { return {Out().type, Out().data, rows, cols}; }
  Matrix<uint8_t> Bytes() const { return As<uint8_t>(); }
  Matrix<const uint8_t> Codes() const { return As<const uint8_t>(); }
  std::span<float> Scales() const { return std::span(As<float>().data, rows * cols); }
};

namespace {

Backends backends;

bool Succeeded(const Status& status) {
  if (!status.ok()) std::cerr << status.message() << "\n";
  return status.ok();
}

template <typename Args>
bool Run(int64_t backend, const Args& args) {
  return Succeeded(backends[backend]->Run(args));
}

// From packed codes, scales, and zero points or none.
Int4Weights Weights(const Tensor* t) {
  return {t[0].Codes(), t[1].As<const Bf16>(), t[2].IfAny<const uint8_t>(),
          2 * t[0].cols / t[1].cols};
}

// From the letters of its name, which are in the host's memory.
BlockRecipe Recipe(const Tensor& name) {
  const auto recipe = FindBlockRecipe({name.As<const char>().data, static_cast<size_t>(name.cols)});
  return recipe.value_or(BlockRecipe{});  // Every operation refuses that one.
}

// From a recipe, codes, scales as bytes, and a tensor's scale or none.
BlockMatrix<uint8_t> Blocks(const Tensor* t) {
  const BlockFormat format = Recipe(t[0]).format;
  return {format, t[1].cols * Spec(format.element).codes_per_byte(), t[1].Bytes(), t[2].Bytes(),
          t[3].Scales()};
}

}  // namespace

extern "C" {

bool muster_open(intptr_t context) { return Succeeded(Open(backends, context)); }

// The first is the default. Null after the last.
const char* muster_name(int64_t backend) {
  static std::string name;
  return backend < std::ssize(backends) ? (name = backends[backend]->Name()).c_str() : nullptr;
}

// These take their tensors in the order of their Args.

bool muster_cast_to_fp8(int64_t backend, const Tensor* t) {
  return Run(backend, CastToFp8Args{t[1].format(), Overflow::kSaturate, t[0].In(), t[1].Bytes()});
}

bool muster_cast_from_fp8(int64_t backend, const Tensor* t) {
  return Run(backend, CastFromFp8Args{t[0].format(), t[0].Codes(), t[1].Out()});
}

bool muster_quantize_fp8(int64_t backend, const Tensor* t) {
  return Run(backend, QuantizeFp8Args{t[1].format(), t[0].In(), t[1].Bytes(), t[2].Scales()});
}

bool muster_quantize_mx(int64_t backend, const Tensor* t) {
  return Run(backend, QuantizeMxArgs{t[1].format(), t[0].In(), t[1].Bytes(), t[2].Bytes()});
}

bool muster_cast_transpose(int64_t backend, const Tensor* t) {
  return Run(backend, CastTransposeArgs{t[2].format(), t[0].In(), t[1].Scales(), t[2].Bytes(),
                                        t[3].Bytes()});
}

bool muster_quantize_int4(int64_t backend, const Tensor* t) {
  return Run(backend, QuantizeInt4Args{t[0].In(), t[0].cols / t[2].cols, t[1].Bytes(),
                                       t[2].As<Bf16>(), t[3].IfAny<uint8_t>()});
}

bool muster_quantize_int8(int64_t backend, const Tensor* t) {
  return Run(backend, QuantizeInt8Args{t[0].In(), t[1].As<int8_t>(), t[2].Scales()});
}

bool muster_pack_int4(int64_t backend, const Tensor* t) {
  return Run(backend, PackInt4Args{t[0].Codes(), t[1].Bytes()});
}

bool muster_unpack_int4(int64_t backend, const Tensor* t) {
  return Run(backend, UnpackInt4Args{t[0].Codes(), t[1].Bytes()});
}

bool muster_fp8_matmul(int64_t backend, const Tensor* t) {
  return Run(backend, Fp8MatmulArgs{{t[0].format(), t[0].Codes(), t[1].Scales()},
                                    {t[2].format(), t[2].Codes(), t[3].Scales()},
                                    t[4].Out()});
}

bool muster_w4a16_matmul(int64_t backend, const Tensor* t) {
  return Run(backend, W4a16MatmulArgs{t[0].As<const Bf16>(), Weights(t + 1), t[4].Out()});
}

bool muster_w4a8_matmul(int64_t backend, const Tensor* t) {
  return Run(backend,
             W4a8MatmulArgs{t[0].As<const int8_t>(), t[1].Scales(), Weights(t + 2), t[5].Out()});
}

bool muster_quantize_blocks(int64_t backend, const Tensor* t) {
  return Run(backend, QuantizeBlocksArgs{t[0].In(), Blocks(t + 1), Recipe(t[1]).rounding});
}

bool muster_block_matmul(int64_t backend, const Tensor* t) {
  return Run(backend, BlockMatmulArgs{Blocks(t).AsConst(), Blocks(t + 4).AsConst(), t[8].Out()});
}

}  // extern "C"

}  // namespace muster::kernels::bench
