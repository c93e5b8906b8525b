#include "worker/runners/ranks/port.h"

#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <algorithm>
#include <random>

#include "absl/strings/str_cat.h"

namespace muster {
namespace {

// Below the ports that Linux gives to outgoing connections, one of which could take it before rank
// 0 listens, and below torchrun's 29500, which tests like to name.
constexpr int kFirstPort = 20000;
constexpr int kLastPort = 28999;
constexpr int kTries = 200;

template <typename Address>
Descriptor Bind(int family, const Address& address) {
  Descriptor own(socket(family, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const bool bound =
      bind(own.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0;
  return bound ? std::move(own) : Descriptor();
}

}  // namespace

absl::StatusOr<Port> Port::Claim() {
  std::random_device random;
  for (int tries = 0; tries < kTries; ++tries) {
    const int number = std::uniform_int_distribution(kFirstPort, kLastPort)(random);
    // An abstract name is known to all workers that share the ports, and ends with its owner.
    sockaddr_un name = {.sun_family = AF_UNIX};
    const std::string text = absl::StrCat("muster-port-", number);
    std::ranges::copy(text, name.sun_path + 1);
    Descriptor claim = Bind(AF_UNIX, name);
    const sockaddr_in any = {.sin_family = AF_INET, .sin_port = htons(number)};
    if (claim.valid() && Bind(AF_INET, any).valid()) return Port(number, std::move(claim));
  }
  return absl::UnavailableError(absl::StrCat("cannot find a free port for the ranks between ",
                                             kFirstPort, " and ", kLastPort));
}

}  // namespace muster
