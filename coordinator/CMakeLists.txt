# These three are pure: they link no gRPC and no SQLite.
muster_library(muster_policy SOURCES policy/caller.cc policy/config.cc policy/policy.cc LINKS muster_common)
muster_library(muster_triage
  SOURCES triage/judge.cc triage/rule_book.cc triage/signature.cc triage/triage.cc
  LINKS muster_blobs)
muster_library(muster_schedule
  SOURCES schedule/allocator.cc schedule/demand.cc schedule/selection.cc schedule/submission.cc
          schedule/inquiry.cc schedule/leg_attempts.cc schedule/leg_recovery.cc
          schedule/scheduler_recovery.cc schedule/sharder_recalls.cc schedule/sharder_reports.cc
          schedule/estimates.cc schedule/fleet.cc schedule/leg.cc schedule/ordering.cc
          schedule/placement.cc schedule/scheduler.cc schedule/sharder.cc schedule/test_queue.cc
  LINKS muster_policy muster_triage)

muster_library(muster_store
  SOURCES store/checkpoints.cc store/database.cc store/history_batches.cc
          store/history_store.cc store/journal.cc
          store/postgres.cc store/sql.cc store/sqlite.cc store/store.cc
  LINKS muster_blobs SQLite::SQLite3 PkgConfig::postgres)
file(GLOB sql CONFIGURE_DEPENDS store/sql/*.sql)
muster_embed(muster_store sql.inc ${sql})

# All but the threads and the sockets, so that a simulation can drive it.
muster_library(muster_core
  SOURCES server/abandon.cc server/census.cc server/core.cc server/core_calls.cc server/metrics.cc
          server/repetition.cc server/sessions.cc server/watchers.cc
  LINKS muster_schedule muster_store muster_log PkgConfig::prometheus)
target_compile_definitions(muster_core PUBLIC MUSTER_VERSION="${PROJECT_VERSION}")

muster_library(muster_coordinator
  SOURCES server/access.cc server/coordinator.cc server/gate.cc server/pod_label.cc
          server/leadership.cc server/loop.cc server/oidc.cc server/services.cc server/site.cc
  LINKS muster_core muster_channel gRPC::grpc++_reflection muster_http)
target_include_directories(muster_coordinator SYSTEM PRIVATE ${CPP_JWT_INCLUDE_DIR})
