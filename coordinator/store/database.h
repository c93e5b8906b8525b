#pragma once

#include <functional>
#include <initializer_list>
#include <memory>
#include <span>
#include <string>
#include <variant>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace muster {

// One connection to SQLite or PostgreSQL, for one thread at a time. Statements go by their names in
// sql/.
class Database {
 public:
  struct Blob {
    absl::string_view bytes;
  };
  // Text is for keys: a long one is replaced by its ShortKey.
  using Value = std::variant<int64_t, double, absl::string_view, Blob>;
  class Row {
   public:
    virtual ~Row() = default;
    virtual int64_t Integer(int column) const = 0;
    virtual double Real(int column) const = 0;
    // Valid until the next row.
    virtual absl::string_view Bytes(int column) const = 0;
  };
  // Returns whether it wants more rows.
  using OnRow = std::function<bool(const Row&)>;

  virtual ~Database() = default;

  // For messages. It holds no password.
  virtual std::string name() const = 0;
  // Whether this connection is, or has now become, the leader's. A connection that has lost the
  // lead can do nothing more. The leader must ask every second.
  virtual absl::StatusOr<bool> Lead() = 0;
  // Only a connection to a server can be lost.
  virtual bool IsConnected() { return true; }
  // Of the tables; 0 if there are none.
  virtual absl::StatusOr<int64_t> Version() = 0;
  // Runs SQL in SQLite's dialect, and sets the version.
  virtual absl::Status Migrate(const std::string& script, int64_t version) = 0;
  // Stores all that `writes` does, durably, or none of it. Inside it, a statement that gives no
  // rows may only fail later.
  virtual absl::Status Transact(const std::function<absl::Status()>& writes);

  absl::Status Query(const char* statement, std::initializer_list<Value> values = {},
                     const OnRow& on_row = nullptr);
  // The first column of the last row, or 0.
  absl::StatusOr<int64_t> QueryInteger(const char* statement,
                                       std::initializer_list<Value> values = {});

  virtual absl::Status Execute(const char* statement, std::span<const Value> values,
                               const OnRow& on_row) = 0;
};

absl::StatusOr<std::unique_ptr<Database>> OpenSqlite(const std::string& path);
absl::StatusOr<std::unique_ptr<Database>> OpenPostgres(const std::string& url);

}  // namespace muster
