#pragma once

#include <string>
#include <vector>

#include "common/net/credentials.h"

namespace muster {

// The options that say how to reach a coordinator, as typed.
struct RemoteOptions {
  std::string coordinator;
  std::string token_file;
  bool tls = false;
  std::string tls_ca;
  std::string tls_cert;
  std::string tls_key;
  bool insecure = false;
  std::string proxy;
};

// The options again, for another command of the same user. None if there is no coordinator.
std::vector<std::string> AsWords(const RemoteOptions& options);

// Refuses to send a token beyond loopback in the clear, unless `insecure`.
absl::StatusOr<Credentials> LoadCredentials(const RemoteOptions& options);

}  // namespace muster
