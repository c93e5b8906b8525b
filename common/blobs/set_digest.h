#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "common/blobs/blob.h"

namespace muster {

// The same for the same texts in any order. A repeated text counts each time.
inline std::string DigestOfSet(std::vector<std::string_view> texts) {
  std::ranges::sort(texts);
  std::string all;
  for (const std::string_view text : texts) {
    all.append(std::to_string(text.size()) + ":").append(text);
  }
  return DigestOf(all);
}

}  // namespace muster
