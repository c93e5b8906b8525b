#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace muster {

// Values that must not be shown. Mask a text before cutting it, since no piece is recognised.
using Secrets = std::vector<std::string>;

// Texts, each with what takes its place.
using Replacements = std::vector<std::pair<std::string, std::string>>;

inline constexpr char kMask[] = "***";

std::string Masked(const Secrets& secrets, std::string_view text);

// Masks text that arrives in pieces.
class StreamMask {
 public:
  explicit StreamMask(Secrets secrets) : secrets_(std::move(secrets)) {}

  // Holds back an end that may be the start of a secret. The result may point into `bytes`, and
  // is valid until the next call.
  std::string_view Pass(std::string_view bytes);
  // What was held back, for when no more will come.
  std::string Finish();

 private:
  const Secrets secrets_;
  std::string held_;
  std::string passed_;
};

}  // namespace muster
