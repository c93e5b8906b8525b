// oneDNN's matmuls and casts, behind a C interface. Types are named as oneDNN names them.

#include <dnnl.hpp>
#include <map>
#include <string>

namespace {

using dnnl::memory;
using Type = memory::data_type;
using Tag = memory::format_tag;

Type TypeOf(const std::string& name) {
  static const std::map<std::string, Type> kTypes = {
      {"f32", Type::f32}, {"bf16", Type::bf16}, {"f16", Type::f16},        {"s8", Type::s8},
      {"s4", Type::s4},   {"u4", Type::u4},     {"e4m3fn", Type::f8_e4m3}, {"e5m2", Type::f8_e5m2}};
  return kTypes.at(name);
}

struct Peer {
  memory Wrap(const memory::dims& sizes, Type type, Tag tag, void* data) const {
    return {{sizes, type, tag}, engine, data};
  }

  dnnl::engine engine{dnnl::engine::kind::cpu, 0};
  dnnl::stream stream{engine};
  dnnl::primitive primitive;
  std::unordered_map<int, memory> arguments;
  std::string implementation;
};

// Null if oneDNN cannot do it.
template <typename Prepare>
Peer* Make(Prepare prepare) {
  auto peer = std::make_unique<Peer>();
  try {
    prepare(*peer);
  } catch (const dnnl::error& error) {
    if (error.status != dnnl_unimplemented) throw;
    return nullptr;
  }
  return peer.release();
}

}  // namespace

extern "C" {

// `b` is N x K, and is put now into the layout that oneDNN likes best. Its scales and zero points
// are K/group x N; with a group of 0 it has one scale. `a` has one scale, or none.
Peer* onednn_matmul(int64_t m, int64_t n, int64_t k, int64_t group, const char* a_type, void* a,
                    void* a_scale, const char* b_type, void* b, void* b_scales, void* zero_points,
                    const char* out_type, void* out) {
  return Make([&](Peer& peer) {
    auto& arguments = peer.arguments;
    dnnl::primitive_attr attributes;
    if (a_scale != nullptr) {
      attributes.set_scales_mask(DNNL_ARG_SRC, 0);
      arguments[DNNL_ARG_ATTR_SCALES | DNNL_ARG_SRC] = peer.Wrap({1}, Type::f32, Tag::a, a_scale);
    } else {
      attributes.set_fpmath_mode(dnnl::fpmath_mode::bf16, /*apply_to_int=*/true);
    }
    if (group == 0) {
      attributes.set_scales_mask(DNNL_ARG_WEIGHTS, 0);
    } else {
      attributes.set_scales(DNNL_ARG_WEIGHTS, 3, {group, 1}, Type::f32);
    }
    const memory::dims groups = group == 0 ? memory::dims{1, 1} : memory::dims{k / group, n};
    arguments[DNNL_ARG_ATTR_SCALES | DNNL_ARG_WEIGHTS] =
        peer.Wrap(groups, Type::f32, Tag::ab, b_scales);
    if (zero_points != nullptr) {
      attributes.set_zero_points(DNNL_ARG_WEIGHTS, 3, {group, 1}, Type::u8);
      arguments[DNNL_ARG_ATTR_ZERO_POINTS | DNNL_ARG_WEIGHTS] =
          peer.Wrap(groups, Type::u8, Tag::ab, zero_points);
    }
    arguments[DNNL_ARG_SRC] = peer.Wrap({m, k}, TypeOf(a_type), Tag::ab, a);
    arguments[DNNL_ARG_DST] = peer.Wrap({m, n}, TypeOf(out_type), Tag::ab, out);
    memory plain = peer.Wrap({k, n}, TypeOf(b_type), Tag::ba, b);
    const memory::desc any({k, n}, TypeOf(b_type), Tag::any);
    const dnnl::matmul::primitive_desc plan(peer.engine, arguments[DNNL_ARG_SRC].get_desc(), any,
                                            arguments[DNNL_ARG_DST].get_desc(), attributes);
    peer.implementation = plan.impl_info_str();
    if (peer.implementation.starts_with("ref")) return;  // The caller has no use for it.
    memory& weights = arguments[DNNL_ARG_WEIGHTS] = memory(plan.weights_desc(), peer.engine);
    dnnl::reorder(plain, weights).execute(peer.stream, plain, weights);
    peer.primitive = dnnl::matmul(plan);
  });
}

Peer* onednn_cast(int64_t count, const char* in_type, void* in, const char* out_type, void* out) {
  return Make([&](Peer& peer) {
    const memory from = peer.arguments[DNNL_ARG_FROM] =
        peer.Wrap({count}, TypeOf(in_type), Tag::a, in);
    const memory to = peer.arguments[DNNL_ARG_TO] =
        peer.Wrap({count}, TypeOf(out_type), Tag::a, out);
    const dnnl::reorder::primitive_desc plan(from, to);
    peer.primitive = dnnl::reorder(plan);
    peer.implementation = plan.impl_info_str();
  });
}

const char* onednn_implementation(const Peer* peer) { return peer->implementation.c_str(); }

void onednn_free(Peer* peer) { delete peer; }

void onednn_run(Peer* peer) {
  peer->primitive.execute(peer->stream, peer->arguments);
  peer->stream.wait();
}

int onednn_version() { return 100 * dnnl::version()->major + dnnl::version()->minor; }

}  // extern "C"
