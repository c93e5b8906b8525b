#include "worker/reuse/record_check.h"

#include <filesystem>

#include "absl/strings/str_cat.h"
#include "common/base/text.h"

namespace muster {

std::string ObstacleOf(const KnownRecords::Process& process) {
  for (const uint32_t place : process.record->traces()) {
    const std::string& obstacle = process.trace(place).obstacle();
    if (!obstacle.empty()) return absl::StrCat("in ", process.set->name.run(), ", ", obstacle);
  }
  return "";
}

const std::string& RecordCheck::StateOf(InputKind kind, const std::string& path) {
  const auto [found, added] = states_.try_emplace({kind, path});
  if (added) found->second = reader_.StateOf(kind, path);
  return found->second;
}

std::string RecordCheck::Compare(const v1::RecordSet::Key& then) const {
  for (const auto& [name, digest] : key_) {
    const auto found = then.facts().find(name);
    if (found == then.facts().end()) return name + " is new";
    if (found->second != digest) return name + " has changed";
  }
  for (const auto& [name, digest] : RecordKey(then.facts().begin(), then.facts().end())) {
    if (!key_.contains(name)) return name + " is gone";
  }
  return "";
}

std::string RecordCheck::Compare(const v1::Input& input, const std::string& old_root) {
  const Places& places = reader_.places();
  const std::string& now = StateOf(input.kind(), places.Local(input.path()));
  if (now != input.state()) return reader_.DescribeChange(input, now);
  if (old_root == places.root() || !input.path().starts_with('/') || !IsOfOnePath(input.kind())) {
    return "";
  }
  // The process may have found that path by going up from the tree, which is now elsewhere.
  v1::Input moved = input;
  moved.set_path((places.root() / std::filesystem::path(input.path()).lexically_relative(old_root))
                     .lexically_normal()
                     .string());
  const std::string& there = StateOf(input.kind(), moved.path());
  const bool differs =
      there != input.state() && !InputReader::IsAbsent(there) && !InputReader::IsFolder(there);
  return differs ? reader_.DescribeChange(moved, there) : "";
}

const std::string& RecordCheck::ChangeOf(const KnownRecords::Set& set, uint32_t input) {
  auto& known = inputs_.try_emplace(&set, set.records.inputs_size()).first->second;
  std::optional<std::string>& change = known[input];
  if (!change) change = Compare(set.records.inputs(static_cast<int>(input)), set.records.root());
  return *change;
}

std::string RecordCheck::CompareInputs(const KnownRecords::Process& process) {
  // The most telling first: a file of the tree, and there its content.
  std::map<std::tuple<bool, bool, std::string>, const std::string*> changes;
  for (const uint32_t trace : process.record->traces()) {
    for (const uint32_t place : process.trace(trace).inputs()) {
      const std::string& change = ChangeOf(*process.set, place);
      if (change.empty()) continue;
      const v1::Input& input = process.set->records.inputs(static_cast<int>(place));
      changes[{!input.path().starts_with("$ROOT"), !IsOfOnePath(input.kind()), input.path()}] =
          &change;
    }
  }
  if (changes.empty()) return "";
  const std::string& first = *changes.begin()->second;
  return changes.size() == 1
             ? first
             : absl::StrCat(first, ", and ", Plural(changes.size() - 1, "other input"));
}

const std::string& RecordCheck::ChangeFor(const KnownRecords::Process& process) {
  const auto [found, added] = processes_.try_emplace(process);
  if (!added) return found->second;
  found->second = Compare(process.set->records.keys(static_cast<int>(process.record->key())));
  if (found->second.empty()) found->second = CompareInputs(process);
  return found->second;
}

}  // namespace muster
