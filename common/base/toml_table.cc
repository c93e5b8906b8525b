#include "common/base/toml_table.h"

#include <toml++/toml.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "common/base/duration.h"
#include "common/base/files.h"
#include "common/base/status.h"
#include "common/base/text.h"
#include "common/model/limits.h"

namespace muster {
namespace {

// toml++ recurses once for each part of a dotted key, and does not limit that itself.
constexpr int kMaxDotsInLine = 1000;

absl::Status CheckText(const std::string& text, const std::string& path) {
  int line = 1, dots = 0;
  for (char c : text) {
    if (c == '\0') return Invalid(path, ": this is not UTF-8 text (UTF-16?); save it as UTF-8");
    if (c == '\n') line++, dots = 0;
    if (c == '.' && ++dots > kMaxDotsInLine) {
      return Invalid(path, ":", line, ": more than ", kMaxDotsInLine, " dots in one line");
    }
  }
  return absl::OkStatus();
}

}  // namespace

struct TomlTable::Node {
  std::shared_ptr<const toml::table> document;
  const toml::table* table;
  std::string path;
  std::string name;  // Such as "suite.unit"; empty at the top.
  std::shared_ptr<const Node> defaults = nullptr;

  std::string Place() const { return name.empty() ? "" : " in [" + name + "]"; }
  TomlTable Child(const toml::table* child, const std::string& key) const {
    return TomlTable(
        std::make_shared<Node>(Node{document, child, path, name.empty() ? key : name + "." + key}));
  }
};

absl::StatusOr<TomlTable> TomlTable::Load(const std::string& path) {
  const auto text = ReadFile(path, kMaxConfigBytes);
  if (!text.ok()) return Invalid(text.status().message());
  return Parse(*text, path);
}

absl::StatusOr<TomlTable> TomlTable::Parse(const std::string& text, const std::string& path) {
  RETURN_IF_ERROR(CheckText(text, path));
  try {
    auto document = std::make_shared<const toml::table>(toml::parse(text, path));
    return TomlTable(std::make_shared<Node>(Node{document, document.get(), path, ""}));
  } catch (const toml::parse_error& error) {
    return Invalid(path, ":", error.source().begin.line, ": ", std::string(error.description()));
  }
}

TomlTable TomlTable::WithDefaults(const TomlTable& defaults) const {
  auto node = std::make_shared<Node>(*node_);
  node->defaults = defaults.node_;
  return TomlTable(std::move(node));
}

const TomlTable::Node& TomlTable::NodeOf(const std::string& key) const {
  const bool inherited = node_->defaults != nullptr && !node_->table->contains(key) &&
                         node_->defaults->table->contains(key);
  return inherited ? *node_->defaults : *node_;
}

absl::Status TomlTable::Error(const std::string& key, absl::string_view message) const {
  const toml::node* value = NodeOf(key).table->get(key);
  const auto line = (value != nullptr ? value : node_->table)->source().begin.line;
  return Invalid(node_->path, ":", std::max<int>(line, 1), ": ", message);
}

absl::Status TomlTable::WrongType(const std::string& key, const std::string& expected) const {
  return Error(key, absl::StrCat("\"", key, "\"", NodeOf(key).Place(), " must be ", expected));
}

absl::Status TomlTable::Expect(const std::vector<std::string>& keys) const {
  for (const auto& entry : *node_->table) {
    const std::string key(entry.first.str());
    if (std::ranges::find(keys, key) != keys.end()) continue;
    std::string hint = DidYouMean(key, keys);
    if (hint.empty()) hint = "; the keys are " + absl::StrJoin(keys, ", ");
    return Error(key, absl::StrCat("unknown key \"", key, "\"", node_->Place(), hint));
  }
  return absl::OkStatus();
}

std::vector<std::string> TomlTable::Keys() const {
  std::vector<std::string> keys;
  for (const auto& entry : *node_->table) keys.emplace_back(entry.first.str());
  std::ranges::sort(keys, [&](const std::string& a, const std::string& b) {
    return node_->table->get(a)->source().begin < node_->table->get(b)->source().begin;
  });
  return keys;
}

absl::StatusOr<std::optional<double>> TomlTable::Number(const std::string& key) const {
  const auto value = (*NodeOf(key).table)[key].value<double>();
  if (Has(key) && !(value >= 0)) return WrongType(key, "a number, 0 or more");
  return value;
}

absl::StatusOr<std::optional<TomlTable>> TomlTable::Table(const std::string& key) const {
  if (!Has(key)) return std::nullopt;
  const toml::table* table = (*NodeOf(key).table)[key].as_table();
  if (table == nullptr) return WrongType(key, "a table");
  return NodeOf(key).Child(table, key);
}

bool TomlTable::Has(const std::string& key) const { return NodeOf(key).table->contains(key); }

bool TomlTable::IsString(const std::string& key) const {
  return (*NodeOf(key).table)[key].is_string();
}

absl::StatusOr<std::optional<std::string>> TomlTable::String(const std::string& key) const {
  const auto value = (*NodeOf(key).table)[key].value_exact<std::string>();
  if (Has(key) && !value) return WrongType(key, "a string, in quotes");
  return value;
}

absl::StatusOr<std::optional<bool>> TomlTable::Bool(const std::string& key) const {
  const auto value = (*NodeOf(key).table)[key].value_exact<bool>();
  if (Has(key) && !value) return WrongType(key, "true or false");
  return value;
}

absl::StatusOr<std::optional<int64_t>> TomlTable::Integer(const std::string& key, int64_t least,
                                                          int64_t most) const {
  const auto value = (*NodeOf(key).table)[key].value_exact<int64_t>();
  if (Has(key) && (!value || *value < least || *value > most)) {
    return WrongType(key, absl::StrCat("a whole number from ", least, " to ", most));
  }
  return value;
}

absl::StatusOr<std::optional<double>> TomlTable::Seconds(const std::string& key) const {
  if (!Has(key)) return std::nullopt;
  if (!IsString(key)) return WrongType(key, "a duration with a unit, such as \"30s\" or \"5m\"");
  const auto seconds = ParseSeconds(**String(key));
  if (!seconds.ok()) return Error(key, absl::StrCat(key, ": ", seconds.status().message()));
  return *seconds;
}

absl::StatusOr<std::vector<std::string>> TomlTable::Strings(const std::string& key) const {
  std::vector<std::string> strings;
  if (!Has(key)) return strings;
  if (IsString(key)) return std::vector{**String(key)};
  const toml::array* array = (*NodeOf(key).table)[key].as_array();
  if (array == nullptr) return WrongType(key, "a list of strings");
  for (const toml::node& element : *array) {
    if (!element.is_string()) return WrongType(key, "a list of strings, each in quotes");
    strings.push_back(element.as_string()->get());
  }
  return strings;
}

absl::StatusOr<std::map<std::string, std::string>> TomlTable::StringMap(
    const std::string& key) const {
  std::map<std::string, std::string> map;
  if (!Has(key)) return map;
  if (node_->defaults != nullptr) {
    ASSIGN_OR_RETURN(map, TomlTable(node_->defaults).StringMap(key));
  }
  const toml::table* table = (*NodeOf(key).table)[key].as_table();
  if (table == nullptr) return WrongType(key, "a table, such as { NAME = \"value\" }");
  const TomlTable child = NodeOf(key).Child(table, key);
  for (const auto& entry : *table) {
    const std::string name(entry.first.str());
    ASSIGN_OR_RETURN(const auto value, child.String(name));
    map[name] = *value;
  }
  return map;
}

absl::StatusOr<std::vector<TomlTable>> TomlTable::Tables(const std::string& key) const {
  std::vector<TomlTable> tables;
  if (!Has(key)) return tables;
  const toml::array* array = (*NodeOf(key).table)[key].as_array();
  if (array == nullptr || !(array->empty() || array->is_array_of_tables())) {
    return WrongType(key, "a list of tables, such as [{ ... }, { ... }]");
  }
  for (const toml::node& element : *array) {
    tables.push_back(NodeOf(key).Child(element.as_table(), key));
  }
  return tables;
}

absl::StatusOr<std::vector<std::pair<std::string, TomlTable>>> TomlTable::NamedTables(
    const std::string& key) const {
  std::vector<std::pair<std::string, TomlTable>> tables;
  if (!Has(key)) return tables;
  const absl::Status unnamed = Error(key, "each " + key + " needs a table [" + key + ".NAME]");
  const toml::table* parent = (*NodeOf(key).table)[key].as_table();
  if (parent == nullptr) return unnamed;
  for (const auto& [name, value] : *parent) {
    if (!value.is_table()) return unnamed;
    const std::string text(name.str());
    tables.emplace_back(text, NodeOf(key).Child(value.as_table(), absl::StrCat(key, ".", text)));
  }
  std::sort(tables.begin(), tables.end(), [](const auto& a, const auto& b) {
    return a.second.node_->table->source().begin < b.second.node_->table->source().begin;
  });
  return tables;
}

std::string TomlTable::Place() const {
  return absl::StrCat(node_->path.substr(node_->path.rfind('/') + 1), ":",
                      node_->table->source().begin.line);
}

absl::StatusOr<std::string> TomlTable::Date(const std::string& key) const {
  if (!Has(key) || IsString(key)) {
    return std::string(absl::StripAsciiWhitespace(String(key)->value_or("")));
  }
  const auto date = (*NodeOf(key).table)[key].value_exact<toml::date>();
  if (!date) return WrongType(key, "a date, such as 2027-03-01");
  return absl::StrFormat("%04d-%02d-%02d", date->year, date->month, date->day);
}

}  // namespace muster
