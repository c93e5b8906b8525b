#include "common/net/http_server.h"

#include <httplib.h>

#include "absl/strings/escaping.h"
#include "common/base/status.h"
#include "common/base/text.h"
#include "re2/re2.h"

namespace muster {
namespace {

std::string PasswordOf(const httplib::Request& request) {
  std::string scheme, word, pair;
  RE2::FullMatch(request.get_header_value("Authorization"), R"((?i)(basic|bearer) +(\S+))", &scheme,
                 &word);
  if (scheme.size() != std::string_view("basic").size()) return word;
  return absl::Base64Unescape(word, &pair) ? pair.substr(pair.find(':') + 1) : "";
}

int CodeOf(const absl::Status& status) {
  return status.ok()                        ? 200
         : absl::IsInvalidArgument(status)  ? 400
         : absl::IsUnauthenticated(status)  ? 401
         : absl::IsPermissionDenied(status) ? 403
         : absl::IsNotFound(status)         ? 404
                                            : 503;
}

void Answer(const absl::StatusOr<HttpServer::Page>& given, httplib::Response& response) {
  const HttpServer::Page page = given.value_or(HttpServer::Page{
      "text/plain", absl::Cord(PrintableLine(Message(given.status())) + "\n"), given.status()});
  response.set_header("X-Content-Type-Options", "nosniff");
  response.set_header("Cache-Control", "no-store");
  response.status = CodeOf(page.status);
  if (response.status == 401) response.set_header("WWW-Authenticate", R"(Basic realm="muster")");
  const std::string type = page.type + "; charset=utf-8";
  constexpr size_t kWriteBytes = 256 << 10;
  if (page.body.size() <= kWriteBytes) return response.set_content(std::string(page.body), type);
  response.set_content_provider(
      page.body.size(), type,
      [body = page.body](size_t offset, size_t length, httplib::DataSink& sink) {
        const std::string part(body.Subcord(offset, std::min(length, size_t{kWriteBytes})));
        return !part.empty() && sink.write(part.data(), part.size());
      });
}

}  // namespace

std::string HttpServer::Request::Parameter(const std::string& name) const {
  const auto found = query.find(name);
  return found == query.end() ? "" : ToUtf8(found->second);
}

absl::StatusOr<std::unique_ptr<HttpServer>> HttpServer::Start(Address address, const char* option,
                                                              const std::optional<Tls>& tls,
                                                              Handler handler, size_t threads) {
  std::unique_ptr<HttpServer> self(new HttpServer());
  self->server_ = tls ? std::make_unique<httplib::SSLServer>(tls->certificate_file.c_str(),
                                                             tls->key_file.c_str())
                      : std::make_unique<httplib::Server>();
  httplib::Server& server = *self->server_;
  // The library's default is SO_REUSEPORT, with which two coordinators would share the port.
  const auto listener = std::make_shared<int>(-1);
  server.set_socket_options([listener](int socket) {
    *listener = socket;
    const int yes = 1;
    setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
  });
  server.new_task_queue = [threads] { return new httplib::ThreadPool(threads); };
  server.set_keep_alive_max_count(1);
  server.set_payload_max_length(1024);
  server.Get(".{1,300}", [handler = std::move(handler)](const httplib::Request& request,
                                                        httplib::Response& response) {
    Answer(handler({request.path, request.params, PasswordOf(request)}), response);
  });
  const int port = address.port == 0 ? server.bind_to_any_port(address.host)
                   : server.bind_to_port(address.host, address.port) ? address.port
                                                                     : -1;
  if (port < 0) {
    return Invalid("cannot serve HTTP on ", address.ToString(),
                   "; if it is in use, give another with ", option);
  }
  listen(*listener, SOMAXCONN);  // The library lets only five connections wait.
  address.port = port;
  self->address_ = std::move(address);
  self->thread_ = std::thread([&server] { server.listen_after_bind(); });
  // Until then, stop() would do nothing.
  while (!server.is_running()) std::this_thread::yield();
  return self;
}

HttpServer::Handler HttpServer::WithProbes(std::function<std::string()> metrics,
                                           std::function<absl::Status()> readiness, Handler rest) {
  return [metrics = std::move(metrics), readiness = std::move(readiness),
          rest = std::move(rest)](const Request& request) -> absl::StatusOr<Page> {
    const std::string& path = request.path;
    if (path == "/metrics") return Page{"text/plain; version=0.0.4", absl::Cord(metrics())};
    if (path != "/healthz" && path != "/readyz") {
      return rest ? rest(request)
                  : absl::NotFoundError("there are only /metrics, /healthz and /readyz here");
    }
    // A process that is not ready is still alive, unless it is stuck.
    const absl::Status status = readiness();
    if (absl::IsDeadlineExceeded(status) || (!status.ok() && path == "/readyz")) {
      return absl::UnavailableError(status.message());
    }
    return Page{"text/plain", absl::Cord("ok\n")};
  };
}

HttpServer::~HttpServer() {
  server_->stop();
  if (thread_.joinable()) thread_.join();
}

}  // namespace muster
