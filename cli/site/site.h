#pragma once

#include <string>

#include "common/net/http_server.h"
#include "coordinator/server/gate.h"
#include "coordinator/server/run_calls.h"

namespace muster {

// The coordinator's read-only pages. A caller sees there what its token could ask for by gRPC.
// `url` is that of --web-url, or empty.
HttpServer::Handler MakeSite(Gate& gate, RunCalls& calls, const std::string& url);

}  // namespace muster
