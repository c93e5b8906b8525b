# These three are pure: they link no gRPC and no SQLite.
muster_library(muster_policy SOURCES policy/caller.cc policy/config.cc policy/policy.cc
  policy/reuse_scope.cc LINKS muster_common)
muster_library(muster_triage
  SOURCES triage/error_judge.cc triage/judge.cc triage/rule_book.cc triage/signature.cc
          triage/variation.cc
  LINKS muster_blobs)
muster_library(muster_schedule
  SOURCES schedule/active_run.cc schedule/agenda.cc schedule/demand.cc schedule/scheduler.cc
          schedule/submission.cc
          schedule/fleet/allocator.cc schedule/fleet/fleet.cc schedule/fleet/placement.cc
          schedule/fleet/slot_table.cc
          schedule/leg/attempt_policy.cc schedule/leg/bad_worker_detector.cc
          schedule/leg/dispatcher.cc schedule/leg/estimates.cc schedule/leg/leg.cc
          schedule/leg/job_split.cc schedule/leg/leg_controller.cc schedule/leg/leg_errors.cc
          schedule/leg/running_tests.cc
          schedule/leg/leg_log.cc schedule/leg/loss_policy.cc schedule/leg/ordering.cc
          schedule/leg/pending_evidence.cc schedule/leg/selection.cc schedule/leg/shard_planner.cc
          schedule/leg/test_queue.cc schedule/leg/test_table.cc schedule/leg/test_tracker.cc
          schedule/leg/failed_files.cc schedule/leg/slot_positions.cc schedule/leg/test_order.cc
          schedule/leg/gpu_sharing.cc schedule/leg/whole_gpu.cc schedule/leg/record_keeper.cc
          schedule/leg/reuse_plan.cc
  LINKS muster_policy muster_triage)

muster_library(muster_store
  SOURCES store/checkpoints.cc store/database.cc store/embedded_lock.cc store/history_batches.cc
          store/history_file.cc store/history_store.cc store/job_store.cc store/journal.cc
          store/packed_records.cc store/postgres.cc store/record_store.cc store/sql.cc store/sqlite.cc store/store.cc
  LINKS muster_blobs SQLite::SQLite3 PkgConfig::postgres)
file(GLOB sql CONFIGURE_DEPENDS store/sql/*.sql)
muster_embed(muster_store sql.inc ${sql})

# All but the threads and the sockets, so that a simulation can drive it.
muster_library(muster_core
  SOURCES server/abandon.cc server/core.cc server/fleet_gauges.cc server/metrics.cc
          server/new_run.cc server/queries.cc server/sessions.cc server/watchers.cc
  LINKS muster_schedule muster_store muster_log PkgConfig::prometheus)
target_compile_definitions(muster_core PUBLIC MUSTER_VERSION="${PROJECT_VERSION}")

muster_library(muster_loop SOURCES server/loop.cc server/store_reader.cc LINKS muster_store)

muster_library(muster_coordinator
  SOURCES server/access.cc server/coordinator.cc server/gate.cc server/pod_label.cc
          server/leadership.cc server/oidc.cc server/run_calls.cc
          server/services.cc
  LINKS muster_core muster_loop muster_channel gRPC::grpc++_reflection muster_http)
target_include_directories(muster_coordinator SYSTEM PRIVATE ${CPP_JWT_INCLUDE_DIR})
