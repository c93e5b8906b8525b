#include "common/model/cause_line.h"

#include <algorithm>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "re2/re2.h"

namespace muster {
namespace {

using Lines = std::vector<std::string_view>;

Lines LinesWithWords(std::string_view text) {
  Lines lines;
  for (absl::string_view line : absl::StrSplit(absl::string_view(text.data(), text.size()), '\n')) {
    line = absl::StripAsciiWhitespace(line);
    if (!IsRuledLine({line.data(), line.size()})) lines.emplace_back(line.data(), line.size());
  }
  return lines;
}

bool Matches(std::string_view line, const LazyRE2& pattern) {
  return RE2::FullMatch({line.data(), line.size()}, *pattern);
}

// A heading or a tally between two rules, as in "==== 1 failed in 2s ====".
bool IsBanner(std::string_view line) {
  static const LazyRE2 kBanner = {R"([-=_*#~!]{3,} .* [-=_*#~!]{3,})", RE2::Latin1};
  return Matches(line, kBanner);
}

std::string_view QuotedException(const Lines& lines) {
  static const LazyRE2 kException = {
      R"((?:\[rank\d+\]: |E +)?[\w.]*(?:Error|Exception|Exit|Interrupt|Failed)(?::.*)?)",
      RE2::Latin1};
  const auto traceback = std::find_if(lines.rbegin(), lines.rend(), [](std::string_view line) {
    return line.ends_with("Traceback (most recent call last):");
  });
  if (traceback == lines.rend()) return "";
  const auto found = std::find_if(traceback.base(), lines.end(),
                                  [](std::string_view line) { return Matches(line, kException); });
  return found == lines.end() ? "" : *found;
}

std::string_view FirstButBanners(const Lines& lines) {
  const auto found = std::ranges::find_if_not(lines, IsBanner);
  return found != lines.end() ? *found : lines.empty() ? "" : lines[0];
}

}  // namespace

bool IsRuledLine(std::string_view line) {
  return std::ranges::all_of(
      line, [](char letter) { return absl::ascii_ispunct(letter) || absl::ascii_isspace(letter); });
}

std::string_view CauseInMessage(std::string_view message) {
  const Lines lines = LinesWithWords(message);
  const std::string_view quoted = QuotedException(lines);
  return quoted.empty() ? FirstButBanners(lines) : quoted;
}

std::string_view CauseInOutput(std::string_view output) {
  Lines lines = LinesWithWords(output);
  // A launcher such as torchrun prints its own traceback after that of the process that failed.
  const auto launcher = std::ranges::find_if(
      lines, [](std::string_view line) { return line.ends_with("ChildFailedError:"); });
  if (launcher != lines.end()) {
    const auto own = std::find(std::make_reverse_iterator(launcher), lines.rend(),
                               "Traceback (most recent call last):");
    const std::string_view inner = QuotedException({launcher + 1, lines.end()});
    const std::string_view before =
        own == lines.rend() ? "" : QuotedException({lines.begin(), own.base() - 1});
    if (!inner.empty() || !before.empty()) return inner.empty() ? before : inner;
  }
  std::ranges::reverse(lines);
  return FirstButBanners(lines);
}

}  // namespace muster
