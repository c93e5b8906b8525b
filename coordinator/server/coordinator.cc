#include "coordinator/server/coordinator.h"

#include <pthread.h>

#include <cmath>
#include <condition_variable>
#include <random>

#include "absl/strings/strip.h"
#include "common/base/status.h"
#include "coordinator/store/embedded_lock.h"

namespace muster {

absl::StatusOr<std::unique_ptr<Coordinator>> Coordinator::Start(const Options& options) {
  std::unique_ptr<Coordinator> self(new Coordinator());
  const auto open_store = [options]() -> absl::StatusOr<std::unique_ptr<Store>> {
    if (options.database.empty()) return Store::Open(options.state_dir);
    ASSIGN_OR_RETURN(auto database, OpenPostgres(options.database));
    return Store::Open(std::move(database));
  };
  // A run that waits in the queue must still find its snapshot.
  constexpr double kGraceSeconds = 6 * 3600;
  self->blobs_ = std::make_unique<BlobDirectory>(
      options.blob_dir.empty() ? options.state_dir + "/blobs" : options.blob_dir,
      options.blob_bytes, kGraceSeconds);
  self->gate_ = std::make_unique<Gate>(options.access);
  Core::Options core = options.core;
  core.keeps_gauges = options.metrics_listen.has_value();
  if (core.embedded) {
    RETURN_IF_ERROR(MakeStateDirectory(options.state_dir));
    std::random_device random;
    core.embedded_lock = std::uniform_int_distribution<uint64_t>(1, INT64_MAX - 1)(random);
    ASSIGN_OR_RETURN(self->embedded_lock_, TakeEmbeddedLock(options.state_dir, core.embedded_lock));
  }
  self->leadership_ = std::make_unique<Leadership>(
      open_store, options.database.empty() ? options.state_dir : "", core, *self->gate_);
  Leadership& leadership = *self->leadership_;
  self->loop_ = std::make_unique<Loop>(
      [&leadership] { return leadership.Step(); },
      [&leadership](double seconds) { leadership.metrics().ObserveLoopDelay(seconds); });
  Loop& loop = *self->loop_;
  loop.Post([] { pthread_setname_np(pthread_self(), "muster-loop"); });  // For top, and profilers.
  self->quick_reader_ =
      std::make_unique<StoreReader>(open_store, StoreReader::Priority::kNormal, loop);
  self->slow_reader_ =
      std::make_unique<StoreReader>(open_store, StoreReader::Priority::kBackground, loop);
  MainBranches branches = options.core.policy.branches();
  branches.as_submitted = options.core.embedded;
  self->calls_ = std::make_unique<RunCalls>(leadership, loop, *self->quick_reader_,
                                            *self->slow_reader_, std::move(branches));
  leadership.set_reader(*self->quick_reader_);
  if (options.metrics_listen) RETURN_IF_ERROR(self->StartHttp(options));
  absl::Status status;
  loop.Call([&] { status = leadership.Claim(); });
  RETURN_IF_ERROR(status);
  ASSIGN_OR_RETURN(self->services_,
                   Services::Start(options.listen, options.access, *self->gate_, leadership, loop,
                                   *self->calls_, *self->blobs_));
  if (!options.core.embedded) {
    self->sweeper_ =
        std::jthread([&own = *self, seconds = options.core.retention_seconds](
                         const std::stop_token& stop) { own.SweepBlobs(stop, seconds); });
  }
  return self;
}

Coordinator::~Coordinator() {
  sweeper_ = {};
  web_.reset();
  metrics_.reset();
  services_.reset();
  // The readers must outlast the core, and the loop the readers.
  if (loop_ != nullptr) loop_->Call([this] { leadership_->Resign(); });
}

void Coordinator::SweepBlobs(const std::stop_token& stop, double retention_seconds) {
  const std::chrono::duration<double> pause(std::min(retention_seconds / 4, 3600.0));
  std::mutex mutex;
  std::unique_lock lock(mutex);
  for (std::condition_variable_any never;
       !never.wait_for(lock, stop, pause, [&] { return stop.stop_requested(); });) {
    double age = 0;  // Of the oldest run that is not over.
    loop_->Call([&] {
      const absl::StatusOr<Core*> core = leadership_->core();
      if (!core.ok()) age = INFINITY;
      if (!core.ok() || (*core)->scheduler().runs().empty()) return;
      age = MonotonicSeconds() - (*core)->scheduler().runs().begin()->second.submitted_at;
    });
    if (std::isfinite(age)) blobs_->Expire(age + retention_seconds);
  }
}

absl::Status Coordinator::StartHttp(const Options& options) {
  // Enough that pages which wait for the database, or for a slow reader, leave some for the probes.
  constexpr size_t kThreads = 64;
  const HttpServer::Handler site = options.make_site(*gate_, *calls_);
  const bool beside = !options.web_listen && options.pages_in_the_clear;
  const auto metrics = [this] { return leadership_->metrics().Render(leadership_->leading()); };
  const auto readiness = [this] { return leadership_->Readiness(); };
  ASSIGN_OR_RETURN(metrics_, HttpServer::Start(*options.metrics_listen, "--metrics-listen", {},
                                               HttpServer::WithProbes(metrics, readiness,
                                                                      beside ? site : nullptr),
                                               beside ? kThreads : 4));
  if (options.web_listen) {
    std::optional<HttpServer::Tls> tls;
    if (const auto& own = options.access.tls) tls = {own->certificate_file, own->key_file};
    ASSIGN_OR_RETURN(web_,
                     HttpServer::Start(*options.web_listen, "--web-listen", tls, site, kThreads));
  } else if (!beside) {
    return absl::OkStatus();
  }
  Address address = (beside ? metrics_ : web_)->address();
  if (address.host == "0.0.0.0" || address.host == "::") address.host = HostName();
  site_ = !options.web_url.empty()
              ? std::string(absl::StripSuffix(options.web_url, "/"))
              : (!beside && options.access.tls ? "https://" : "http://") + address.ToString();
  loop_->Call([&] { leadership_->set_site(site_); });
  return absl::OkStatus();
}

}  // namespace muster
