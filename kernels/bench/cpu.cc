// The CPU paths, and the loop that measures the memory's bandwidth.

#include <immintrin.h>

#include "kernels/bench/module.h"
#include "kernels/cpu/avx2/prefetch.h"
#include "kernels/cpu/backend.h"

namespace muster::kernels::bench {

Status Open(Backends& backends, intptr_t context) {
  for (const cpu::Path path : cpu::kPaths) {
    auto backend = std::make_unique<cpu::CpuBackend>(path, cpu::Threads{static_cast<int>(context)});
    if (!backend->Lacks({})) backends.insert(backends.begin(), std::move(backend));
  }
  return {};
}

namespace {

constexpr int64_t kAheadBytes = 4096;

using Line = long long __attribute__((vector_size(64)));

// Reads `reads` lines, and writes `writes` lines, for each step.
__attribute__((target_clones("avx512f", "avx2", "default"))) void Move(const Line* in,
                                                                       int64_t reads, Line* out,
                                                                       int64_t writes,
                                                                       int64_t steps, bool stream) {
  Line seen = {};
  for (int64_t step = 0; step < steps; ++step) {
    for (int64_t i = 0; i < reads; ++i) {
      cpu::Prefetch(in, kAheadBytes);
      seen |= *in++;
    }
    for (int64_t i = 0; i < writes && !stream; ++i) *out++ = seen;
    for (int64_t i = 0; i < writes && stream; ++i, ++out) {
      for (int part = 0; part < 4; ++part) {
        _mm_stream_si128(reinterpret_cast<__m128i*>(out) + part, _mm_set1_epi64x(seen[part]));
      }
    }
  }
  asm volatile("sfence" : : "m"(seen));
}

}  // namespace

extern "C" {

// `in_bytes` is a multiple of 1 KiB, and `out_bytes` of a sixteenth of that.
void muster_move(int64_t threads, const Line* in, int64_t in_bytes, Line* out, int64_t out_bytes,
                 int64_t stream) {
  const int64_t steps = in_bytes / 1024;
  const int64_t writes = out_bytes / 64 / steps;
  cpu::Threads{static_cast<int>(threads), 1}.For({steps, 1}, [&](int64_t begin, int64_t end) {
    Move(in + 16 * begin, 16, out + writes * begin, writes, end - begin, stream != 0);
  });
}

}  // extern "C"

}  // namespace muster::kernels::bench
