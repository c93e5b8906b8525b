#include "client/reports/json.h"

#include "client/reports/json_parts.h"

namespace muster {
namespace {

// An object that is left open at the start of one more member, a list.
std::string OpenList(const Json& object, const std::string& name) {
  std::string text = Dump(object);
  text.back() = ',';
  return text + "\"" + name + "\":[";
}

}  // namespace

std::string FormatJson(const RunRecord& record) {
  Json run = WithoutLegs(record);
  for (const Problem& problem : FindProblems(record)) run["problems"].push_back(ToJson(problem));
  std::string text = OpenList(run, "legs");
  size_t spare_bytes = SIZE_MAX;
  const auto next_line = [&] { text += text.back() == '[' ? "\n" : ",\n"; };
  for (const RunRecord::Leg& leg : record.legs()) {
    next_line();
    text += OpenList(WithoutTests(leg), "tests");
    for (const RunRecord::Test& test : leg.tests) {
      next_line();
      text += Dump(ToJson(test, record.repeat() > 0, spare_bytes));
    }
    text += "]}";
  }
  return text + "]}\n";
}

}  // namespace muster
