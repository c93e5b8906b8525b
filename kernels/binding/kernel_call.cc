#include "kernels/binding/kernel_call.h"

#include "kernels/concat.h"
#include "kernels/validate/json.h"

namespace muster::kernels::binding {

KernelCall& KernelCall::Json(const char* name, std::string json) {
  options_.push_back({name, Keep(std::move(json))});
  return *this;
}

KernelCall& KernelCall::AddBlocks(const char* codes, const std::string& suffix,
                                  const BlockOperand& matrix) {
  const BlockFormat& format = matrix.format;
  Matrix<const uint8_t> scales = matrix.scales;
  scales.cols /= SizeOf(format.scale);
  scales.stride /= SizeOf(format.scale);
  if (!matrix.tensor_scale.empty()) Add(Keep("tensor_scale" + suffix), "f32", matrix.tensor_scale);
  return Add(codes, StoredName(format.element), matrix.codes)
      .Add(Keep("scale" + suffix), NameOf(format.scale), scales)
      .Json(Keep("block" + suffix), Concat("[", format.block_rows, ",", format.block_cols, "]"))
      .Json(Keep("format" + suffix), validate::JsonString(Spec(format.element).name));
}

Status KernelCall::Run(const Request& request) {
  if (request.CallBack("run", tensors_, options_)) return {};
  return {Status::Code::kDevice, "the kernel failed"};
}

}  // namespace muster::kernels::binding
