#pragma once

#include <string>

namespace muster {

// Whether the text tells of a CUDA or HIP error after which every GPU call in the process fails.
// Running out of memory, for one, is not such an error.
bool MentionsStickyGpuError(const std::string& text);

// Whether the text tells of an allocation of GPU memory that failed. A kernel that needs more
// shared memory than the GPU has is no such case: it fails whatever else runs there.
bool MentionsLackOfGpuMemory(const std::string& text);

}  // namespace muster
