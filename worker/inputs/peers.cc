#include "worker/inputs/peers.h"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <re2/re2.h>

#include <cstring>
#include <fstream>
#include <optional>

#include "absl/strings/str_cat.h"
#include "common/base/text.h"

namespace muster {
namespace {

struct Endpoint {
  std::string host;
  uint16_t port = 0;
};

sockaddr_storage Parse(const std::string& bytes) {
  sockaddr_storage address = {};
  std::memcpy(&address, bytes.data(), std::min(bytes.size(), sizeof address));
  return address;
}

std::optional<Endpoint> EndpointOf(const sockaddr* address) {
  char text[INET6_ADDRSTRLEN] = "";
  if (address != nullptr && address->sa_family == AF_INET) {
    const auto& four = *reinterpret_cast<const sockaddr_in*>(address);
    return Endpoint{inet_ntop(AF_INET, &four.sin_addr, text, sizeof text), ntohs(four.sin_port)};
  }
  if (address == nullptr || address->sa_family != AF_INET6) return std::nullopt;
  const auto& six = *reinterpret_cast<const sockaddr_in6*>(address);
  std::string host = inet_ntop(AF_INET6, &six.sin6_addr, text, sizeof text);
  if (IN6_IS_ADDR_V4MAPPED(&six.sin6_addr)) host.erase(0, host.rfind(':') + 1);
  return Endpoint{host, ntohs(six.sin6_port)};
}

bool IsThisHost(const std::string& host) {
  bool found = host.starts_with("127.") || host == "::1" || host == "0.0.0.0" || host == "::";
  ifaddrs* all = nullptr;
  if (found || getifaddrs(&all) != 0) return found;
  for (const ifaddrs* one = all; one != nullptr; one = one->ifa_next) {
    found |= EndpointOf(one->ifa_addr).value_or(Endpoint()).host == host;
  }
  freeifaddrs(all);
  return found;
}

}  // namespace

bool Peers::Holds(uint16_t port, pid_t thread) const {
  static const LazyRE2 kLine = {R"(\s*\d+: \w+:(\w+)(?:\s+\S+){7}\s+(\d+))"};
  for (const char* table : {"tcp", "tcp6", "udp", "udp6"}) {
    std::ifstream file(absl::StrCat("/proc/", thread, "/net/", table));
    for (std::string line, inode; !sockets_.empty() && std::getline(file, line);) {
      if (uint32_t own = 0; RE2::PartialMatch(line, *kLine, RE2::Hex(&own), &inode) &&
                            own == port && sockets_.contains("socket:[" + inode + "]")) {
        return true;
      }
    }
  }
  return false;
}

void Peers::Serve(const std::string& socket, const std::string& address) {
  sockets_.insert(socket);
  const sockaddr_storage parsed = Parse(address);
  if (parsed.ss_family == AF_UNIX) own_names_.insert(address);
  if (const auto endpoint = EndpointOf(reinterpret_cast<const sockaddr*>(&parsed))) {
    unanswered_.erase(endpoint->port);
  }
}

void Peers::Connect(const std::string& address, pid_t thread) {
  const sockaddr_storage parsed = Parse(address);
  const sa_family_t family = parsed.ss_family;
  if (!stranger_.empty() || family == AF_UNSPEC || family == AF_NETLINK) return;
  const std::optional<Endpoint> endpoint = EndpointOf(reinterpret_cast<const sockaddr*>(&parsed));
  if (!endpoint) {
    if (own_names_.contains(address)) return;
    stranger_ = family == AF_UNIX ? "the socket " + PrintableLine(address.substr(sizeof family))
                                  : absl::StrCat("an address of family ", family);
    return;
  }
  // getaddrinfo connects to port 0, and sends nothing, to learn of the routes.
  if (endpoint->port == 0) return;
  const std::string name = absl::StrCat(endpoint->host, " port ", endpoint->port);
  if (!IsThisHost(endpoint->host)) {
    stranger_ = name;
  } else if (own_ports_.contains(endpoint->port) || Holds(endpoint->port, thread)) {
    own_ports_.insert(endpoint->port);
    unanswered_.erase(endpoint->port);
  } else {
    unanswered_.emplace(endpoint->port, name);
  }
}

std::string Peers::Stranger() const {
  return !stranger_.empty() || unanswered_.empty() ? stranger_ : unanswered_.begin()->second;
}

}  // namespace muster
