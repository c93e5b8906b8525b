#pragma once

#include <optional>
#include <string>
#include <string_view>

// Zstandard frames of up to 2 GiB, with a checksum.
namespace muster {

std::string CompressFrame(std::string_view bytes, int level);
// Nothing if it is cut off or damaged.
std::optional<std::string> DecompressFrame(std::string_view frame);

}  // namespace muster
