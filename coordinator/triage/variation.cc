#include "coordinator/triage/variation.h"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <map>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "common/base/text.h"
#include "re2/re2.h"

namespace muster {
namespace {

// A number or a truth value; a digest is one too.
constexpr char kValue[] =
    R"(\b(?:0x)?[0-9a-f]*\d[0-9a-f]*[a-f][0-9a-f]{4,}\b|[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?j?|)"
    R"(-?\b(?:nan|inf|True|False)\b)";
// What stands between an array's values. It may be wrapped, and pytest may cut it anywhere.
constexpr char kBetween[] = R"((?:[,\[]\n+(?:E *\n)*(?:E )?|[ ,\[\]]|\.{2,3}|\\n))";

// A line, with each run of values taken out as a field.
struct Line {
  std::string shape;
  std::vector<std::vector<std::string>> fields;
  bool cut = false;  // It shows only so many values as happen to fit.
};

std::vector<Line> Parse(const std::string& text) {
  static const RE2& kOne = *new RE2(absl::StrCat("(", kValue, ")"), RE2::Latin1);
  static const RE2& kField =
      *new RE2(absl::StrCat("((?s:.*?))(", kBetween, "*(?:", kValue, ")(?:", kBetween, "|", kValue,
                            R"(|(?:Tru?|Fal?s?|-)?\.{3}(?:r?u?e|a?l?se)?(?:[-+]\d+)?)*))"),
               RE2::Latin1);
  std::vector<Line> lines(1);
  const auto add_words = [&](re2::StringPiece words) {
    for (const char letter : words) {
      if (letter == '\n') lines.emplace_back();
      if (!absl::ascii_isspace(letter)) lines.back().shape += letter;
    }
  };
  re2::StringPiece rest = text, words, field;
  while (RE2::Consume(&rest, kField, &words, &field)) {
    add_words(words);
    lines.back().shape += '\x01';
    lines.back().cut |= field.find("...") != re2::StringPiece::npos;
    std::vector<std::string>& values = lines.back().fields.emplace_back();
    for (std::string value; RE2::FindAndConsume(&field, kOne, &value);) values.push_back(value);
  }
  add_words(rest);
  std::erase_if(lines, [](const Line& line) { return line.shape.empty(); });
  return lines;
}

std::set<std::string> ShapesOf(const std::string& text) {
  std::set<std::string> shapes;
  for (Line& line : Parse(text)) shapes.insert(std::move(line.shape));
  return shapes;
}

// All that can be said of a text: the order of its lines, how many it has of each shape, what each
// holds, and what stands in each place of each.
std::multiset<std::string> FactsOf(const std::string& text) {
  std::multiset<std::string> facts;
  std::map<std::string, size_t> counts;
  std::string order = "order", whole = "whole";
  for (const Line& line : Parse(text)) {
    const std::string name = line.shape + "\n";
    ++counts[line.shape];
    std::string all = name;
    for (size_t field = 0; field < line.fields.size(); ++field) {
      const std::vector<std::string>& values = line.fields[field];
      const std::string place = absl::StrCat(std::hash<std::string>()(name), " ", field);
      if (!line.cut) facts.insert(absl::StrCat(place, " has ", values.size()));
      // In an array that has been cut, a value keeps its distance from only one of the ends.
      for (size_t at = 0; at < values.size(); ++at) {
        facts.insert(absl::StrCat(place, " at ", at, " ", values[at]));
        facts.insert(absl::StrCat(place, " to ", values.size() - at, " ", values[at]));
      }
      absl::StrAppend(&all, absl::StrJoin(values, ","), ";");
    }
    order += name;
    whole += all;
    facts.insert(std::move(all));
  }
  for (const auto& [shape, count] : counts) facts.insert(absl::StrCat(count, " of ", shape));
  facts.insert({order, whole});
  return facts;
}

// The least and the greatest size of a measurement: a number with a point or an exponent, which
// stands alone.
using Ranges = std::map<std::pair<std::string, size_t>, std::pair<double, double>>;

void AddMeasurements(const std::string& text, Ranges& ranges) {
  for (const Line& line : Parse(text)) {
    for (size_t field = 0; field < line.fields.size(); ++field) {
      const std::vector<std::string>& values = line.fields[field];
      double value = 0;
      if (values.size() != 1 || values[0].find_first_of(".e") == std::string::npos ||
          !absl::SimpleAtod(values[0], &value) || !std::isnormal(value)) {
        continue;
      }
      auto& [least, most] = ranges.try_emplace({line.shape, field}, HUGE_VAL, 0).first->second;
      least = std::min(least, std::abs(value));
      most = std::max(most, std::abs(value));
    }
  }
}

// An error of 0.02 is no excuse for errors that vary around 1e10.
bool AreOfOneSize(const std::vector<std::string>& own, const std::string& on_main) {
  constexpr double kMostFactor = 1e4;
  Ranges here, there;
  for (const std::string& text : own) AddMeasurements(text, here);
  AddMeasurements(on_main, there);
  return std::ranges::all_of(there, [&](const auto& entry) {
    const auto found = here.find(entry.first);
    return found == here.end() || (entry.second.second * kMostFactor >= found->second.first &&
                                   entry.second.first <= found->second.second * kMostFactor);
  });
}

std::vector<std::string> LinesOf(const std::string& text) {
  std::vector<std::string> lines;
  for (const absl::string_view line : absl::StrSplit(text, '\n', absl::SkipWhitespace())) {
    lines.emplace_back(absl::StripAsciiWhitespace(line));
  }
  return lines;
}

std::string Quoted(const std::string& line, size_t from) {
  constexpr size_t kMostBytes = 160, kLeadBytes = 60;
  const size_t start = from > kMostBytes - kLeadBytes ? from - kLeadBytes : 0;
  return absl::StrCat("`", start > 0 ? "..." : "", ToUtf8(line.substr(start, kMostBytes)),
                      start + kMostBytes < line.size() ? "..." : "", "`");
}

}  // namespace

bool DifferOnlyInDetails(const std::string& one, const std::string& other) {
  return !one.empty() && !other.empty() && ShapesOf(one) == ShapesOf(other);
}

bool IsWithinVariation(const std::vector<std::string>& own, const std::string& on_main) {
  const auto alike = [&](const std::string& text) { return DifferOnlyInDetails(text, on_main); };
  if (own.empty() || !std::ranges::all_of(own, alike)) return false;
  std::multiset<std::string> stable = FactsOf(own[0]);
  for (size_t i = 1; i < own.size(); ++i) {
    std::multiset<std::string> both;
    std::ranges::set_intersection(stable, FactsOf(own[i]), std::inserter(both, both.end()));
    stable = std::move(both);
  }
  return std::ranges::includes(FactsOf(on_main), stable) && AreOfOneSize(own, on_main);
}

std::string DescribeDifference(const std::vector<std::string>& own, const std::string& on_main) {
  if (own.empty() || own.back().empty() || on_main.empty()) return "";
  std::vector<std::string> here = LinesOf(own.back()), there = LinesOf(on_main);
  const std::set<std::string> all_here(here.begin(), here.end()),
      all_there(there.begin(), there.end());
  std::erase_if(here, [&](const std::string& line) { return all_there.contains(line); });
  std::erase_if(there, [&](const std::string& line) { return all_here.contains(line); });
  if (here.empty()) {
    return there.empty() ? "its lines differ in their order or number"
                         : "only main has " + Quoted(there[0], 0);
  }
  const auto is_stable = [&](const std::string& line) {
    return std::ranges::all_of(
        own, [&](const std::string& text) { return text.find(line) != std::string::npos; });
  };
  std::stable_partition(here.begin(), here.end(), is_stable);
  if (there.empty()) return "only this run has " + Quoted(here[0], 0);
  std::stable_partition(there.begin(), there.end(), [&](const std::string& line) {
    return DifferOnlyInDetails(line, here[0]);
  });
  const size_t common = std::ranges::mismatch(here[0], there[0]).in1 - here[0].begin();
  return absl::StrCat("main has ", Quoted(there[0], common), ", and this run ",
                      Quoted(here[0], common));
}

}  // namespace muster
