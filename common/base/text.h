#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace muster {

// Replaces bytes that are not UTF-8, which would kill a protobuf message or a JSON file.
std::string ToUtf8(std::string_view bytes);

// UTF-8 in which control characters, other than line feeds and tabs, are written as escapes. It is
// safe on a terminal and in XML.
std::string Printable(std::string_view bytes);

// Printable, and on one line.
std::string PrintableLine(std::string_view bytes);

// At most about `limit` bytes: the head, a note of what was left out, and the longer tail.
std::string Clip(std::string_view text, size_t limit);

// Collects any amount of output in bounded memory, to the same result as Clip.
class ClippedBuffer {
 public:
  explicit ClippedBuffer(size_t limit) : limit_(limit) {}
  void Append(std::string_view bytes);
  // Leaves the buffer empty.
  std::string Take();

 private:
  size_t limit_;
  size_t dropped_ = 0;
  std::string bytes_;
};

std::string ShellQuote(std::string_view word);
std::string ShellJoin(const std::vector<std::string>& words);

// Replaces the path `from`, wherever no other name begins before it or goes on after it.
std::string ReplacePath(const std::string& text, const std::string& from, const std::string& to);

// `; did you mean "x"?` for the closest of `known`, or nothing if none is close.
std::string DidYouMean(std::string_view word, const std::vector<std::string>& known);

// "1 test", "2 tests".
std::string Plural(size_t count, std::string_view noun);

}  // namespace muster
