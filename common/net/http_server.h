#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <thread>

#include "absl/status/statusor.h"
#include "absl/strings/cord.h"
#include "common/net/address.h"

namespace httplib {
class Server;
}

namespace muster {

// Answers GET requests until it is destroyed.
class HttpServer {
 public:
  struct Request {
    // Empty if the query lacks it.
    std::string Parameter(const std::string& name) const;

    std::string path;
    std::multimap<std::string, std::string> query;
    std::string password;  // That of HTTP's basic authentication, or a bearer token.
  };
  struct Page {
    std::string type;
    absl::Cord body;      // Many answers may share its parts.
    absl::Status status;  // Of a page that tells of an error.
  };
  struct Tls {
    std::string certificate_file;
    std::string key_file;
  };
  // Any thread calls it. An error becomes a line of plain text.
  using Handler = std::function<absl::StatusOr<Page>(const Request&)>;

  // `option` is the one that gave the address. Each request takes one of the `threads`.
  static absl::StatusOr<std::unique_ptr<HttpServer>> Start(Address address, const char* option,
                                                           const std::optional<Tls>& tls,
                                                           Handler handler, size_t threads = 4);
  ~HttpServer();

  // Answers /metrics, /healthz and /readyz, and leaves other paths to `rest`, if there is one.
  static Handler WithProbes(std::function<std::string()> metrics,
                            std::function<absl::Status()> readiness, Handler rest = nullptr);

  // With the port that was chosen, if 0 was asked for.
  const Address& address() const { return address_; }

 private:
  HttpServer() = default;

  std::unique_ptr<httplib::Server> server_;
  Address address_;
  std::thread thread_;
};

}  // namespace muster
