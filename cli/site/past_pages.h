#pragma once

#include "client/reports/json_parts.h"
#include "common/net/http_server.h"
#include "coordinator/server/run_calls.h"

// The data of the pages that look back over many runs. All take ?before=RUN for older ones, and
// refuse a ?project that is not the caller's to see.
namespace muster {

Json JsonOf(const google::protobuf::Message& message);

// The runs that match ?project, ?status, ?event and the words of ?q.
absl::StatusOr<Json> RunsData(RunCalls& calls, const Caller& caller,
                              const HttpServer::Request& request);

// The runs of ?project's main branch; its flakiest and slowest tests; and the tests that have ?q.
absl::StatusOr<Json> ProjectData(RunCalls& calls, const Caller& caller,
                                 const HttpServer::Request& request);

// What is remembered of the test ?id, and its results in recent runs: with ?main, in those of main.
absl::StatusOr<Json> TestData(RunCalls& calls, const Caller& caller,
                              const HttpServer::Request& request);

}  // namespace muster
