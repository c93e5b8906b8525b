#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"

namespace muster {

// A table in a TOML file that a user wrote. Every error names the file, the line and the key.
// A getter gives nothing, or an empty list, for a key that is absent.
class TomlTable {
 public:
  static absl::StatusOr<TomlTable> Load(const std::string& path);
  static absl::StatusOr<TomlTable> Parse(const std::string& text, const std::string& path);

  // A key that this table lacks is then read from `defaults`. A StringMap has the entries of both.
  TomlTable WithDefaults(const TomlTable& defaults) const;

  // Refuses any other key, and suggests the nearest of these.
  absl::Status Expect(const std::vector<std::string>& keys) const;

  // In the order of the file.
  std::vector<std::string> Keys() const;
  bool Has(const std::string& key) const;
  bool IsString(const std::string& key) const;
  absl::StatusOr<std::optional<std::string>> String(const std::string& key) const;
  absl::StatusOr<std::optional<bool>> Bool(const std::string& key) const;
  absl::StatusOr<std::optional<int64_t>> Integer(const std::string& key, int64_t least,
                                                 int64_t most) const;
  absl::StatusOr<std::optional<double>> Number(const std::string& key) const;  // At least 0.
  absl::StatusOr<std::optional<TomlTable>> Table(const std::string& key) const;
  absl::StatusOr<std::optional<double>> Seconds(const std::string& key) const;
  // As 2027-03-01, in quotes or not; empty if it is absent.
  absl::StatusOr<std::string> Date(const std::string& key) const;
  // One string counts as a list of one.
  absl::StatusOr<std::vector<std::string>> Strings(const std::string& key) const;
  absl::StatusOr<std::map<std::string, std::string>> StringMap(const std::string& key) const;
  absl::StatusOr<std::vector<TomlTable>> Tables(const std::string& key) const;
  // The tables [key.NAME], in the order of the file.
  absl::StatusOr<std::vector<std::pair<std::string, TomlTable>>> NamedTables(
      const std::string& key) const;

  // Its file's name and its line, as in "muster.toml:12".
  std::string Place() const;
  // An error at the line of `key`, or of the table if that is absent.
  absl::Status Error(const std::string& key, absl::string_view message) const;

 private:
  struct Node;  // Keeps toml++ out of other files.
  explicit TomlTable(std::shared_ptr<const Node> node) : node_(std::move(node)) {}
  // Of the table that has the key.
  const Node& NodeOf(const std::string& key) const;
  absl::Status WrongType(const std::string& key, const std::string& expected) const;

  std::shared_ptr<const Node> node_;
};

}  // namespace muster
