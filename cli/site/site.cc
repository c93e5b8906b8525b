#include "cli/site/site.h"

#include <algorithm>
#include <mutex>
#include <optional>

#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "cli/site/live_runs.h"
#include "cli/site/past_pages.h"
#include "client/reports/html.h"
#include "common/base/duration.h"
#include "common/base/status.h"
#include "common/base/text.h"
#include "re2/re2.h"

namespace muster {
namespace {

using Request = HttpServer::Request;

constexpr std::string_view kRuns = "/runs/";

// The name of its script.
std::optional<std::string> KindOf(const std::string& path) {
  if (path == "/") return "fleet";
  if (path == "/project" || path == "/test") return path.substr(1);
  if (path.starts_with(kRuns)) return "run";
  return std::nullopt;
}

// With ?news, a page's address gives only its data, which is how an open page stays up to date.
class Site {
 public:
  Site(Gate& gate, RunCalls& calls, const std::string& url)
      : gate_(gate), calls_(calls), runs_(calls) {
    RE2::FullMatch(url, "[^/]*//[^/]*(/.*?)/*", &prefix_);
  }

  HttpServer::Page Answer(Request request) {
    // A proxy may or may not have taken the prefix off.
    std::string& path = request.path;
    if (!KindOf(path) && (path + "/").starts_with(prefix_ + "/")) {
      path = path == prefix_ ? "/" : path.substr(prefix_.size());
    }
    const std::optional<std::string> kind = KindOf(path);
    const absl::StatusOr<absl::Cord> data =
        kind ? DataOf(*kind, request) : absl::NotFoundError("there is no such page");
    const absl::Cord body = data.ok() ? *data : Explain(data.status());
    if (request.query.contains("news")) return {"application/json", body, data.status()};
    const size_t depth = path == "/" ? 0 : std::ranges::count(path, '/');
    return {"text/html", FormatPage(kind && data.ok() ? *kind : "error", body, depth),
            data.status()};
  }

 private:
  static absl::Cord Explain(const absl::Status& status) {
    return AsPageData(Dump({{"error", absl::StatusCodeToString(status.code())},
                            {"message", PrintableLine(Message(status))}}));
  }

  absl::StatusOr<absl::Cord> DataOf(const std::string& kind, const Request& request) {
    const absl::StatusOr<Caller> caller =
        gate_.Admit({"Bearer " + request.password}, Scope::kClient);
    if (request.password.empty() && !caller.ok()) {
      return absl::UnauthenticatedError("give a token as the password");
    }
    RETURN_IF_ERROR(caller.status());
    RETURN_IF_ERROR(calls_.CheckLeading());
    if (kind == "run") {
      uint64_t after = 0;
      if (!absl::SimpleAtoi(request.Parameter("news"), &after)) after = 0;
      const std::string& path = request.path;
      const size_t end = path.size() - (path.size() > kRuns.size() && path.ends_with('/') ? 1 : 0);
      return runs_.News(*caller, path.substr(kRuns.size(), end - kRuns.size()), after);
    }
    const auto make = kind == "fleet" ? RunsData : kind == "project" ? ProjectData : TestData;
    ASSIGN_OR_RETURN(Json data, make(calls_, *caller, request));
    if (kind == "fleet") {
      ASSIGN_OR_RETURN(data["workers"], Workers(*caller));
    }
    return AsPageData(Dump(data));
  }

  // All callers see the same workers, so the loop is asked at most once a second.
  absl::StatusOr<Json> Workers(const Caller& caller) {
    const std::lock_guard lock(mutex_);
    if (MonotonicSeconds() >= workers_expire_) {
      v1::ListWorkersResponse fleet;
      RETURN_IF_ERROR(calls_.Answer(caller, v1::ListWorkersRequest(), fleet));
      workers_ = JsonOf(fleet).value("workers", Json::array());
      workers_expire_ = MonotonicSeconds() + 1;
    }
    return workers_;
  }

  Gate& gate_;
  RunCalls& calls_;
  LiveRuns runs_;
  std::string prefix_;  // The path of the home page behind a proxy, without its last slash.
  std::mutex mutex_;
  Json workers_;               // Guarded by mutex_.
  double workers_expire_ = 0;  // Guarded by mutex_.
};

}  // namespace

HttpServer::Handler MakeSite(Gate& gate, RunCalls& calls, const std::string& url) {
  return [site = std::make_shared<Site>(gate, calls, url)](const Request& request) {
    return site->Answer(request);
  };
}

}  // namespace muster
