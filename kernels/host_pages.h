// Device::Map for the host's own memory.

#ifndef MUSTER_KERNELS_HOST_PAGES_H_
#define MUSTER_KERNELS_HOST_PAGES_H_

#include <cstddef>
#include <memory>
#include <optional>
#include <span>

#include "kernels/device.h"

namespace muster::kernels {

size_t HostPageBytes();

// Touching a page that is not backed does not end the process, on any thread: the access is noted,
// and the page then holds zeros. For that, SIGSEGV has a handler while any such memory exists. It
// hands every other fault back to the handler before it.
Status MapHostPages(size_t bytes, std::span<const Device::Range> backed,
                    std::shared_ptr<std::byte>& memory);

// The offset of the first such access. Nothing if there was none, or if `memory` is not from
// MapHostPages.
std::optional<size_t> FirstStrayAccess(const std::byte* memory);

}  // namespace muster::kernels

#endif  // MUSTER_KERNELS_HOST_PAGES_H_
