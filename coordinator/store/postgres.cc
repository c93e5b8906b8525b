#include <endian.h>
#include <libpq-fe.h>
#include <poll.h>

#include <bit>
#include <cstring>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "common/base/status.h"
#include "coordinator/store/database.h"
#include "coordinator/store/sql.h"

namespace muster {
namespace {

// For a server that answers TCP, and nothing else.
constexpr int kSilenceMilliseconds = 60'000;
// Writes are sent without waiting for each other, so many at a time.
constexpr int kMostUnanswered = 512;
// Types' numbers are fixed in PostgreSQL's catalog.
constexpr Oid kBytea = 17, kInt8 = 20, kFloat8 = 701;

using Result = std::unique_ptr<PGresult, decltype(&PQclear)>;

class PostgresRow : public Database::Row {
 public:
  PostgresRow(const PGresult* result, int row) : result_(result), row_(row) {}
  int64_t Integer(int column) const override {
    uint64_t bits = 0;
    for (const unsigned char byte : Bytes(column)) bits = bits << 8 | byte;
    return static_cast<int64_t>(bits);
  }
  double Real(int column) const override { return std::bit_cast<double>(Integer(column)); }
  absl::string_view Bytes(int column) const override {
    return {PQgetvalue(result_, row_, column),
            static_cast<size_t>(PQgetlength(result_, row_, column))};
  }

 private:
  const PGresult* result_;
  int row_;
};

// Values in the binary form.
struct Parameters {
  explicit Parameters(std::span<const Database::Value> values) : formats(values.size(), 1) {
    numbers.reserve(values.size());
    for (const Database::Value& value : values) std::visit(*this, value);
  }
  void operator()(int64_t value) { AddNumber(kInt8, value); }
  void operator()(double value) { AddNumber(kFloat8, std::bit_cast<uint64_t>(value)); }
  void operator()(absl::string_view text) {
    Add(kBytea, text.empty() ? "" : text.data(), text.size());
  }
  void operator()(Database::Blob blob) { (*this)(blob.bytes); }
  void AddNumber(Oid type, uint64_t bits) {
    Add(type, reinterpret_cast<const char*>(&numbers.emplace_back(htobe64(bits))), sizeof bits);
  }
  void Add(Oid type, const char* bytes, size_t size) {
    types.push_back(type);
    data.push_back(bytes);
    sizes.push_back(static_cast<int>(size));
  }

  std::vector<int> formats;
  std::vector<uint64_t> numbers;
  std::vector<Oid> types;
  std::vector<const char*> data;
  std::vector<int> sizes;
};

// The leader is whoever holds an advisory lock, which lasts as long as its session. It never
// connects again, so once deposed it can write nothing.
class Postgres : public Database {
 public:
  explicit Postgres(PGconn* connection)
      : connection_(connection, PQfinish),
        name_(absl::StrCat(PQdb(connection), " at ", PQhost(connection), ":", PQport(connection))) {
  }

  std::string name() const override { return name_; }

  absl::StatusOr<bool> Lead() override {
    ASSIGN_OR_RETURN(const int64_t locked, QueryInteger(leading_ ? "still_here" : "take_lead"));
    leading_ = locked != 0;
    if (!leading_) RETURN_IF_ERROR(Query("depose_silent_leader"));
    return leading_;
  }

  bool IsConnected() override { return QueryInteger("still_here").ok(); }

  absl::StatusOr<int64_t> Version() override {
    ASSIGN_OR_RETURN(const int64_t has_tables, QueryInteger("has_version"));
    return has_tables != 0 ? QueryInteger("version") : 0;
  }

  absl::Status Migrate(const std::string& script, int64_t version) override {
    // Text is stored as bytes, which may hold a NUL, and sort as they do in SQLite.
    const std::string own = absl::StrReplaceAll(
        script, {{"id INTEGER PRIMARY KEY AUTOINCREMENT", "id BIGSERIAL PRIMARY KEY"},
                 {"id INTEGER PRIMARY KEY", "id BIGSERIAL PRIMARY KEY"},
                 {" INTEGER", " BIGINT"},
                 {" REAL", " DOUBLE PRECISION"},
                 {" TEXT", " BYTEA"},
                 {" BLOB", " BYTEA"},
                 {" WITHOUT ROWID", ""}});
    return Transact([&] {
      for (const std::string& sql : std::vector<std::string>(absl::StrSplit(
               own + SqlStatement("postgres", "clear_version"), ";\n", absl::SkipWhitespace()))) {
        PQsendQueryParams(connection(), sql.c_str(), 0, nullptr, nullptr, nullptr, nullptr, 1);
      }
      RETURN_IF_ERROR(Await(nullptr));
      return Query("set_version", {version});
    });
  }

  absl::Status Transact(const std::function<absl::Status()>& writes) override {
    return Database::Transact([&] {
      gathering_ = true;
      absl::Status status = writes();
      gathering_ = false;
      status.Update(Await(nullptr));
      return status;
    });
  }

  absl::Status Execute(const char* name, std::span<const Value> values,
                       const OnRow& on_row) override {
    RETURN_IF_ERROR(broken_);
    const Parameters parameters(values);
    const int count = static_cast<int>(values.size());
    if (!prepared_.contains(name)) {
      const std::string sql = absl::StrReplaceAll(SqlStatement("postgres", name), {{"?", "$"}});
      RETURN_IF_ERROR(Await(nullptr));
      PQsendPrepare(connection(), name, sql.c_str(), count, parameters.types.data());
      RETURN_IF_ERROR(Await(nullptr));
      prepared_.insert(name);
    }
    if (PQsendQueryPrepared(connection(), name, count, parameters.data.data(),
                            parameters.sizes.data(), parameters.formats.data(),
                            /*resultFormat=*/1) == 0) {
      return Break(PQerrorMessage(connection()));
    }
    if (gathering_ && !on_row && ++unanswered_ < kMostUnanswered) return absl::OkStatus();
    return Await(on_row);
  }

 private:
  PGconn* connection() const { return connection_.get(); }

  std::string Describe(absl::string_view error) const {
    return absl::StrCat("database ", name_, ": ", error.substr(0, error.find('\n')));
  }
  absl::Status Break(absl::string_view error) {
    broken_.Update(absl::UnavailableError(Describe(error)));
    return broken_;
  }

  // Null between the results of two statements.
  absl::StatusOr<Result> NextResult() {
    while (PQisBusy(connection()) != 0) {
      const int unsent = PQflush(connection());
      if (PQisBusy(connection()) == 0) break;  // Flushing reads too.
      pollfd socket = {PQsocket(connection()),
                       static_cast<int16_t>(POLLIN | (unsent > 0 ? POLLOUT : 0))};
      if (unsent >= 0 && poll(&socket, 1, kSilenceMilliseconds) == 0) {
        return Break("it does not answer");
      }
      if (unsent < 0 || PQconsumeInput(connection()) == 0) {
        return Break(PQerrorMessage(connection()));
      }
    }
    if (PQstatus(connection()) != CONNECTION_OK) return Break(PQerrorMessage(connection()));
    return Result(PQgetResult(connection()), PQclear);
  }

  // Takes the answers to all that has been sent.
  absl::Status Await(const OnRow& on_row) {
    RETURN_IF_ERROR(broken_);
    unanswered_ = 0;
    if (PQpipelineSync(connection()) == 0) return Break(PQerrorMessage(connection()));
    absl::Status status;
    while (true) {
      ASSIGN_OR_RETURN(const Result result, NextResult());
      if (result == nullptr) continue;
      const ExecStatusType kind = PQresultStatus(result.get());
      if (kind == PGRES_PIPELINE_SYNC) return status;
      if (kind == PGRES_FATAL_ERROR) {
        status.Update(absl::InternalError(Describe(PQresultErrorMessage(result.get()))));
      }
      for (int row = 0; on_row && row < PQntuples(result.get()); ++row) {
        if (!on_row(PostgresRow(result.get(), row))) break;
      }
    }
  }

  const std::unique_ptr<PGconn, decltype(&PQfinish)> connection_;
  const std::string name_;
  absl::flat_hash_set<std::string> prepared_;
  absl::Status broken_;
  bool leading_ = false;
  bool gathering_ = false;
  int unanswered_ = 0;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Database>> OpenPostgres(const std::string& url) {
  // libpq's own words would quote the password.
  PQconninfoOption* parsed = PQconninfoParse(url.c_str(), nullptr);
  if (parsed == nullptr) {
    return Invalid("--database must be a URL such as postgresql://USER:PASSWORD@HOST/NAME");
  }
  PQconninfoFree(parsed);
  // A leader that is cut off must notice before a standby deposes it. Of several hosts, only one
  // that can write will do: a read-only copy would grant the leader's lock a second time. The URL
  // overrides these.
  const char* const keys[] = {
      "connect_timeout",  "tcp_user_timeout",     "keepalives_idle", "keepalives_interval",
      "application_name", "target_session_attrs", "dbname",          nullptr};
  const char* const values[] = {"2",      "4000",       "2",         "1",
                                "muster", "read-write", url.c_str(), nullptr};
  std::unique_ptr<PGconn, decltype(&PQfinish)> connection(
      PQconnectdbParams(keys, values, /*expand_dbname=*/1), PQfinish);
  if (PQstatus(connection.get()) != CONNECTION_OK || PQsetnonblocking(connection.get(), 1) != 0 ||
      PQenterPipelineMode(connection.get()) == 0) {
    const absl::string_view error = PQerrorMessage(connection.get());
    return absl::UnavailableError(
        absl::StrCat("cannot reach the database: ", error.substr(0, error.find('\n'))));
  }
  PQsetNoticeProcessor(
      connection.get(), [](void*, const char*) {}, nullptr);
  return std::make_unique<Postgres>(connection.release());
}

}  // namespace muster
