#include "cli/credentials.h"

#include <filesystem>

#include "common/base/status.h"
#include "common/net/address.h"

namespace muster {

std::vector<std::string> AsWords(const RemoteOptions& options) {
  if (options.coordinator.empty()) return {};
  std::vector<std::string> words = {"--coordinator", options.coordinator};
  for (const auto& [option, path] :
       {std::pair("--token-file", options.token_file), {"--tls-ca", options.tls_ca}}) {
    std::error_code ignored;
    if (!path.empty()) {
      words.insert(words.end(), {option, std::filesystem::absolute(path, ignored)});
    }
  }
  if (options.tls) words.emplace_back("--tls");
  if (options.insecure) words.emplace_back("--insecure");
  // One with an @ holds a password.
  if (!options.proxy.empty() && options.proxy.find('@') == std::string::npos) {
    words.insert(words.end(), {"--proxy", options.proxy});
  }
  return words;
}

absl::StatusOr<Credentials> LoadCredentials(const RemoteOptions& options) {
  if (options.tls_cert.empty() != options.tls_key.empty()) {
    return Invalid("--tls-cert and --tls-key go together");
  }
  Credentials credentials = {.tls = options.tls};
  for (const auto& [path, text] : {std::pair(&options.tls_ca, &credentials.authority),
                                   {&options.tls_cert, &credentials.certificate},
                                   {&options.tls_key, &credentials.key}}) {
    if (path->empty()) continue;
    ASSIGN_OR_RETURN(*text, ReadPem(*path));
    credentials.tls = true;
  }
  std::vector<std::string> hops;
  if (!options.proxy.empty()) {
    ASSIGN_OR_RETURN(const Proxy proxy, ParseProxy(options.proxy));
    credentials.proxy = proxy.ToUrl();
    hops.push_back(proxy.address.ToString());
  }
  if (options.token_file.empty()) return credentials;
  ASSIGN_OR_RETURN(credentials.token, ReadToken(options.token_file));
  ASSIGN_OR_RETURN(const auto targets, ParseTargets(options.coordinator));
  hops.insert(hops.end(), targets.begin(), targets.end());
  for (const std::string& hop : hops) {
    if (credentials.tls || options.insecure || ParseAddress(hop)->IsLoopback()) continue;
    return Invalid("the token would travel to ", hop,
                   " in the clear; add --tls or --tls-ca, or else --insecure");
  }
  return credentials;
}

}  // namespace muster
