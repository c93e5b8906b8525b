#pragma once

#include <memory>
#include <optional>
#include <string>
#include <thread>

#include "common/base/files.h"
#include "common/blobs/blob_directory.h"
#include "common/net/address.h"
#include "common/net/http_server.h"
#include "coordinator/server/core.h"
#include "coordinator/server/gate.h"
#include "coordinator/server/loop.h"
#include "coordinator/server/run_calls.h"
#include "coordinator/server/services.h"

namespace muster {

// A running coordinator. It stops when it is destroyed.
class Coordinator {
 public:
  struct Options {
    Core::Options core;
    std::string state_dir;
    std::string database;  // A URL of PostgreSQL; empty for SQLite in `state_dir`.
    std::string blob_dir;  // The default is in `state_dir`.
    std::string listen;    // HOST:PORT or unix:PATH.
    std::optional<Address> metrics_listen;
    // Without it the pages are beside the metrics, if `pages_in_the_clear`.
    std::optional<Address> web_listen;
    bool pages_in_the_clear = false;
    std::string web_url;
    // The pages are made of the client's reports, which only the program as a whole has.
    std::function<HttpServer::Handler(Gate&, RunCalls&)> make_site;
    Access access;
    uint64_t blob_bytes = uint64_t{50} << 30;
  };

  static absl::StatusOr<std::unique_ptr<Coordinator>> Start(const Options& options);

  ~Coordinator();

  bool leading() const { return leadership_->leading(); }
  int port() const { return services_->port(); }
  const Address& metrics_address() const { return metrics_->address(); }
  // Where its pages are; empty if it serves none.
  const std::string& site() const { return site_; }

 private:
  Coordinator() = default;
  absl::Status StartHttp(const Options& options);
  void SweepBlobs(const std::stop_token& stop, double retention_seconds);

  // Each needs those above it for as long as it lives.
  Descriptor embedded_lock_;
  std::unique_ptr<BlobDirectory> blobs_;
  std::unique_ptr<Gate> gate_;
  std::unique_ptr<Leadership> leadership_;
  std::unique_ptr<Loop> loop_;
  std::unique_ptr<StoreReader> quick_reader_;
  std::unique_ptr<StoreReader> slow_reader_;
  std::unique_ptr<RunCalls> calls_;
  std::unique_ptr<Services> services_;
  std::unique_ptr<HttpServer> metrics_;
  std::unique_ptr<HttpServer> web_;
  std::string site_;
  std::jthread sweeper_;
};

}  // namespace muster
