#pragma once

#include "absl/status/statusor.h"
#include "coordinator/server/access.h"

namespace muster {

// A new key, and a certificate for this host's name and all its addresses. The certificate is its
// own authority. Neither is in any file.
absl::StatusOr<Access::Tls> MakeHostCertificate();

}  // namespace muster
