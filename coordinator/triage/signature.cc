#include "coordinator/triage/signature.h"

#include <algorithm>
#include <map>
#include <optional>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "common/blobs/blob.h"
#include "common/model/cause_line.h"
#include "common/model/names.h"
#include "common/model/runner_traits.h"
#include "re2/re2.h"

namespace muster {
namespace {

using Lines = std::vector<absl::string_view>;

constexpr size_t kMaxTextBytes = 32 << 10;
// Python's faulthandler writes this above each thread's stack.
constexpr char kStackHeader[] = "(most recent call first)";

absl::string_view View(std::string_view text) { return {text.data(), text.size()}; }

// When in doubt a detail stays: the price is a needless `new`, and not an excused regression.
std::string WithoutNoise(std::string text, const std::string& root) {
  static const LazyRE2 kNoise = {
      // Temporary folders. What lies below them keeps its name.
      R"((?:/[\w.+@=-]+)*/(?:(?:runner|pytest)-\d+(?:/popen-gw\d+)?|shelves/(?:main|other))/[\w.+@=-]+|)"
      R"((?:/[\w.+@=-]+)*/(?:leg-\w{6}|tmp|temp|shm)/[\w.+@=-]+\.{3}[\w/.-]*|)"
      R"((?:/[\w.+@=-]+)*/(?:leg-\w{6}|tmp|temp|shm)/[\w.+@=-]+|(?:/[\w.+@=-]+)*/tmp\.?\w{8,10}\b|)"
      // What pytest makes of a long path, and its marks under a difference.
      R"(/[\w/.-]*\.{3}[\w/.-]+|(?m:^E?\s*\? [ ^+-]*$)|)"
      // Addresses. A short number may be a value's bits.
      R"((?i:\b(?:at|address|thread|pointer|ptr|pc)[ =:]*0x[0-9a-f]+\b|)"
      R"(\b0x(?:0000)?(?:[5-7][0-9a-f]{11}|(?:ffff|aaaa)[0-9a-f]{8})\b|\bid='?\d{9,}|)"
      // Timings and dates.
      R"(\b\d+(?:\.\d+)?(?:e-?\d+)? ?(?:[num\xb5]?s|\xc2\xb5s|secs?|(?:milli)?seconds?|min|minutes?)\b|\b\d+m[\d.]+s\b|)"
      R"(\b(?:elapsed|took|duration)\W{1,3}\d[\d.:]*(?:m[\d.]+)?(?: ?[num]?s\b)?|(?:\b\d{4}-\d\d-\d\d[T ]|\b)\d?\d:\d\d:\d\d(?:[.,]\d+)?|)"
      // Processes, ports and unique ids.
      R"(\bpid[ =:]*\d+|==\d+==|(?:localhost|127\.0\.0\.1):\d+|\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b)|)"
      R"((?i:\b(?:pid\(s\)|pids|process|started)[ =:]*\d{3,}|\bport[ =:]*\d+|(?:\]|//[\w.-]+):\d{4,5}\b|)"
      R"('(?:localhost|[\d.]+|::1?)', \d{4,5}\b|(?:[0-9a-f]{2}[- ]){5}[5-7][0-9a-f] 00-00\b)|)"
      // A change moves lines that it does not touch.
      R"(\.(?:py|c|cc|cpp|cxx|h|hpp|cu|cuh|hip):\d+|\bline \d+)",
      RE2::Latin1};
  if (root.size() > 1) absl::StrReplaceAll({{root + "/", ""}}, &text);
  RE2::GlobalReplace(&text, *kNoise, "#");
  return text;
}

Lines LinesThatStart(const std::string& text, std::initializer_list<absl::string_view> starts) {
  Lines lines;
  for (absl::string_view line : absl::StrSplit(text, '\n', absl::SkipWhitespace())) {
    for (absl::string_view start : starts) {
      if (absl::StartsWith(line, start)) lines.push_back(line);
    }
  }
  return lines;
}

// Where it failed. pytest's long form also quotes the code around that, which a change may edit.
std::string PlaceOf(const v1::Attempt& failure) {
  if (LinesThatStart(failure.traceback(), {"> "}).empty()) return failure.traceback();
  std::string place;
  std::map<absl::string_view, int> quoted;  // The same statement may stand there twice.
  for (absl::string_view line : LinesThatStart(failure.traceback(), {"> ", "E ", " "})) {
    const int before = quoted[absl::StripAsciiWhitespace(line.substr(1))]++;
    if (line[0] != ' ') absl::StrAppend(&place, line[0] == '>' ? before : 0, line, "\n");
  }
  return place;
}

// GoogleTest quotes no code, so only their lines tell two like assertions apart.
std::string LinesNamedIn(const std::string& message) {
  static const LazyRE2 kPlace = {R"((?m)^\S+:(\d+): )"};
  std::string lines, line;
  for (re2::StringPiece rest = message; RE2::FindAndConsume(&rest, *kPlace, &line);) {
    lines += " " + line;
  }
  return lines;
}

// Of a crash, the output as far as Python's dump of the test's own frames goes.
std::string LastWords(const v1::Attempt& failure, v1::RunnerKind runner) {
  const std::string& output = failure.output();
  if (TraitsOf(runner).python) {
    // What a test prints before the dump may name pytest's files too.
    const size_t dump = output.find(kStackHeader);
    return output.substr(0, output.find("/_pytest/", dump == std::string::npos ? 0 : dump));
  }
  // What precedes a GoogleTest case depends on its company.
  const std::string_view mark = TraitsOf(runner).test_begins;
  const size_t start = mark.empty() ? std::string::npos : output.rfind(mark);
  return start == std::string::npos ? output : output.substr(start);
}

// Whether it has a dump of Python's stack. A printed traceback has a comma after the line's number.
bool HasStack(const std::string& output) {
  static const LazyRE2 kFrame = {R"((?m)^  File ".*", line \d+ in )", RE2::Latin1};
  return RE2::PartialMatch(output, *kFrame);
}

// What a hang printed, but for lines without words and those that repeat the one before.
std::string ProgressOf(const std::string& output, const std::string& root) {
  const std::string text = WithoutNoise(output, root);
  Lines lines = absl::StrSplit(text, absl::ByAnyChar("\r\n"));
  std::erase_if(lines, [](absl::string_view line) {
    // Any hang has these, from GoogleTest and from a shell.
    return std::ranges::none_of(line, absl::ascii_isalnum) || line == "Terminated" ||
           absl::StartsWith(line, "[ RUN      ]");
  });
  lines.erase(std::unique(lines.begin(), lines.end()), lines.end());
  return absl::StrJoin(lines, "\n");
}

// The digests of what was cut out of the text, or nothing if a cut has none.
std::optional<std::string> DigestsOfCuts(const std::string& text) {
  static const LazyRE2 kCut = {
      R"(\[\.{3} \d+ (?:bytes|characters) left out \.{3}\](?: digest ([0-9a-f]{16}))?)",
      RE2::Latin1};
  std::string digests, digest;
  for (re2::StringPiece rest = text; RE2::FindAndConsume(&rest, *kCut, &digest);) {
    if (digest.empty()) return std::nullopt;
    digests += digest;
  }
  return digests;
}

std::string Gist(const v1::Attempt& failure, bool only_output_tells) {
  Lines lines = LinesThatStart(failure.message(), {""});
  std::erase_if(lines, [](absl::string_view line) {
    return IsRuledLine({line.data(), line.size()});
  });
  lines.resize(failure.traceback().empty() ? 3 : 1, "");
  const bool bare = absl::StartsWith(lines[0], "assert ") ||
                    absl::StartsWith(lines[0], "AssertionError: assert ") ||
                    lines[0] == "AssertionError";
  if (const Lines code = LinesThatStart(failure.traceback(), {"> "}); bare && !code.empty()) {
    lines = {absl::StripAsciiWhitespace(code.back().substr(1))};
  }
  // Of another process's exception, the message that wraps it says nothing.
  if (absl::StrContains(failure.message(), "Traceback (most recent call last)")) {
    lines = {View(CauseInMessage(failure.message()))};
  }
  if (only_output_tells) lines.push_back(View(CauseInOutput(failure.output())));
  return absl::StrJoin(lines, "\n");
}

}  // namespace

std::string WithoutRanks(std::string message) {
  static const LazyRE2 kLabel = {R"(^ranks? \d+(?:, \d+)*: )"};
  RE2::Replace(&message, *kLabel, "");
  return message;
}

Fingerprint FingerprintOf(const v1::Attempt& failure, v1::RunnerKind runner,
                          const std::string& root) {
  if (failure.has_rank()) {
    v1::Attempt plain = failure;
    plain.clear_rank();
    plain.set_message(WithoutRanks(failure.message()));
    return FingerprintOf(plain, runner, root);
  }
  const bool only_output_tells = TraitsOf(runner).test_is_process || failure.message().empty() ||
                                 absl::StrContains(failure.message(), "CalledProcessError");
  // Each part ends its line, or noise at its end would run into the next.
  std::string text = failure.message() + "\n" + PlaceOf(failure) + "\n";
  if (TraitsOf(runner).line_numbers_count) text += LinesNamedIn(failure.message()) + "\n";
  bool has_evidence = true;
  std::string output;  // As much of it as counts.
  if (failure.outcome() == v1::OUTCOME_TIMED_OUT) {
    output = LastWords(failure, runner);
    if (HasStack(output)) {
      // How much a hang has printed is chance, but not where it is stuck.
      text += absl::StrJoin(LinesThatStart(output, {"  File \""}), "\n");
      if (const size_t dump = output.find(kStackHeader); dump != std::string::npos) {
        output.erase(0, dump);
      }
    } else {
      const std::string progress = ProgressOf(output, root);
      has_evidence = !progress.empty() || !failure.traceback().empty();
      text += progress;
    }
  } else if (failure.outcome() == v1::OUTCOME_CRASHED || only_output_tells) {
    text += output = LastWords(failure, runner);
  }
  const std::optional<std::string> cuts =
      DigestsOfCuts(absl::StrCat(failure.message(), "\n", failure.traceback(), "\n", output));
  has_evidence = has_evidence && cuts && !absl::StripAsciiWhitespace(text).empty();
  const auto digest = [&](const std::string& of) {
    return DigestOf(absl::StrCat(failure.outcome(), of));
  };
  static const LazyRE2 kNumber = {R"(-?\b0x[0-9a-f]+|-?\d+(?:\.\d+)?(?:e[-+]?\d+)?)", RE2::Latin1};
  std::string gist = WithoutNoise(Gist(failure, only_output_tells), root);
  RE2::GlobalReplace(&gist, *kNumber, "#");
  text = WithoutNoise(std::move(text), root);
  const bool keeps_text = has_evidence && cuts->empty() && text.size() <= kMaxTextBytes;
  return {has_evidence ? digest(text + *cuts).substr(0, 12) : "",
          absl::BytesToHexString(digest(gist).substr(0, 6)),
          keeps_text ? absl::StrCat(text, "\nit ", Name(failure.outcome())) : ""};
}

}  // namespace muster
