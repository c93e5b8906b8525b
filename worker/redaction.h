#pragma once

#include "muster/v1/worker_service.pb.h"
#include "worker/process/secrets.h"

namespace muster {

// The suite's secrets. To mask one of under four bytes would only mangle the text.
Secrets SecretsOf(const v1::Suite& suite);
Replacements MasksOf(const Secrets& secrets);

// In all text that a test can put in a report, but for its id.
void Redact(const Replacements& replacements, v1::Report& report);

}  // namespace muster
