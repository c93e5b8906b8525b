#include "common/base/text.h"

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <nlohmann/json.hpp>
#include <numeric>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"

namespace muster {
namespace {

bool IsAscii(std::string_view text) { return std::ranges::all_of(text, absl::ascii_isascii); }

bool IsControl(char c) { return absl::ascii_iscntrl(c); }

size_t HeadBytes(size_t limit) { return limit / 4; }

// The digest of what a cut leaves out is FNV-1a, which can be fed in pieces.
constexpr uint64_t kEmptyDigest = 0xcbf29ce484222325;

uint64_t AddToDigest(uint64_t digest, std::string_view bytes) {
  for (const unsigned char byte : bytes) digest = (digest ^ byte) * 0x100000001b3;
  return digest;
}

// `dropped` bytes, with that digest, are already missing after the head. The digest tells apart
// failures that differ only in what was left out.
std::string ClipWithGap(std::string_view text, size_t limit, size_t dropped = 0,
                        uint64_t digest = kEmptyDigest) {
  if (text.size() <= limit && dropped == 0) return std::string(text);
  const size_t head = HeadBytes(limit), excess = text.size() - limit;
  std::string clipped(text.substr(0, head));
  absl::StrAppendFormat(&clipped, "\n[... %d bytes left out ...] digest %016x\n", excess + dropped,
                        AddToDigest(digest, text.substr(head, excess)));
  return clipped.append(text.substr(head + excess));
}

// Once a ClippedBuffer has dropped any bytes, it keeps their digest in front of the rest.
uint64_t TakeDigest(std::string& bytes, size_t dropped) {
  uint64_t digest = kEmptyDigest;
  if (dropped == 0) return digest;
  std::memcpy(&digest, bytes.data(), sizeof digest);
  bytes.erase(0, sizeof digest);
  return digest;
}

size_t EditDistance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j < row.size(); ++j) {
      const bool same = absl::ascii_tolower(letter) == absl::ascii_tolower(b[j - 1]);
      const size_t best = std::min({row[j] + 1, row[j - 1] + 1, diagonal + (same ? 0 : 1)});
      diagonal = std::exchange(row[j], best);
    }
  }
  return row.back();
}

}  // namespace

std::string ToUtf8(std::string_view bytes) {
  using nlohmann::json;
  if (IsAscii(bytes)) return std::string(bytes);
  return json::parse(json(bytes).dump(-1, ' ', false, json::error_handler_t::replace));
}

std::string Printable(std::string_view bytes) {
  const std::string text = ToUtf8(bytes);
  std::string result;
  for (size_t i = 0; i < text.size(); ++i) {
    const std::string_view rest = std::string_view(text).substr(i);
    if (rest.starts_with("\r\n")) continue;
    if (IsControl(text[i]) && text[i] != '\n' && text[i] != '\t') {
      absl::StrAppendFormat(&result, "\\x%02x", text[i]);
    } else if (text[i] == '\xc2' && static_cast<unsigned char>(rest[1]) < 0xa0) {
      absl::StrAppendFormat(&result, "\\u%04x", static_cast<unsigned char>(text[++i]));
    } else if (rest.starts_with("\ufffe") || rest.starts_with("\uffff")) {
      result += "\ufffd";  // XML forbids these two.
      i += 2;
    } else {
      result += text[i];
    }
  }
  return result;
}

std::string PrintableLine(std::string_view bytes) {
  return absl::StrReplaceAll(Printable(bytes), {{"\n", "\\n"}, {"\t", "\\t"}});
}

std::string Clip(std::string_view text, size_t limit) {
  // The slack keeps text that is already clipped as it is, with its true count.
  constexpr size_t kSlack = 256;
  return text.size() <= limit + kSlack ? std::string(text) : ClipWithGap(text, limit);
}

void ClippedBuffer::Append(std::string_view bytes) {
  bytes_.append(bytes);
  if (bytes_.size() <= 2 * limit_ + sizeof kEmptyDigest) return;
  uint64_t digest = TakeDigest(bytes_, dropped_);
  const size_t head = HeadBytes(limit_), excess = bytes_.size() - limit_;
  digest = AddToDigest(digest, std::string_view(bytes_).substr(head, excess));
  bytes_.erase(head, excess);
  bytes_.insert(0, reinterpret_cast<const char*>(&digest), sizeof digest);
  dropped_ += excess;
}

std::string ClippedBuffer::Take() {
  const uint64_t digest = TakeDigest(bytes_, dropped_);
  return ClipWithGap(std::exchange(bytes_, {}), limit_, std::exchange(dropped_, 0), digest);
}

std::string ShellQuote(std::string_view word) {
  const auto plain = [](char c) {
    return absl::ascii_isalnum(c) || std::string_view("_-+=/.,:@%").find(c) != std::string::npos;
  };
  if (!word.empty() && std::ranges::all_of(word, plain)) return std::string(word);
  if (std::ranges::none_of(word, IsControl)) {
    return "'" + absl::StrReplaceAll(std::string(word), {{"'", "'\\''"}}) + "'";
  }
  std::string quoted = "$'";
  for (char c : word) {
    if (IsControl(c) || c == '\'' || c == '\\') {
      absl::StrAppendFormat(&quoted, "\\x%02x", c);
    } else {
      quoted += c;
    }
  }
  return quoted + "'";
}

std::string ShellJoin(const std::vector<std::string>& words) {
  std::string line;
  for (const std::string& word : words) line += (line.empty() ? "" : " ") + ShellQuote(word);
  return line;
}

std::string ReplacePath(const std::string& text, const std::string& from, const std::string& to) {
  const auto in_name = [](char letter) {
    return absl::ascii_isalnum(letter) || letter == '_' || letter == '.' || letter == '-';
  };
  std::string moved;
  size_t done = 0;
  for (size_t at = text.find(from); at != std::string::npos && from.size() > 1;
       at = text.find(from, at + from.size())) {
    if ((at > 0 && in_name(text[at - 1])) || in_name(text[at + from.size()])) continue;
    moved.append(text, done, at - done).append(to);
    done = at + from.size();
  }
  return moved.append(text, done);
}

std::string DidYouMean(std::string_view word, const std::vector<std::string>& known) {
  std::string suggestion;
  size_t best = std::min<size_t>(word.size() / 3 + 2, 4);
  for (const std::string& candidate : known) {
    if (const size_t distance = EditDistance(word, candidate); distance < best) {
      best = distance;
      suggestion = "; did you mean \"" + candidate + "\"?";
    }
  }
  return suggestion;
}

std::string Plural(size_t count, std::string_view noun) {
  return std::to_string(count) + " " + std::string(noun) + (count == 1 ? "" : "s");
}

}  // namespace muster
