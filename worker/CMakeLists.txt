muster_library(muster_process
  SOURCES process/account.cc process/environment.cc process/launcher.cc process/line_buffer.cc process/process.cc
          process/descendants.cc process/secrets.cc process/supervisor.cc
          inputs/filter.cc inputs/system_calls.cc
  LINKS muster_common)

muster_library(muster_inputs
  SOURCES inputs/digest_cache.cc inputs/folder_cache.cc inputs/input_reader.cc inputs/observer.cc
          inputs/path_resolver.cc inputs/peers.cc inputs/places.cc inputs/programs.cc inputs/trace.cc
          inputs/tracee.cc inputs/tracer.cc
  LINKS muster_process muster_blobs)

muster_library(muster_hardware
  SOURCES hardware/amd.cc hardware/cpu.cc hardware/masks.cc hardware/nvidia.cc hardware/probe.cc
          hardware/simulate.cc
  LINKS muster_process ${CMAKE_DL_LIBS})

muster_library(muster_runners
  SOURCES runners/gpu_fault.cc runners/mailbox.cc runners/offers.cc runners/process_record.cc
          runners/runner.cc runners/script.cc startup_queue.cc
          runners/gtest/gtest_batch.cc runners/gtest/gtest_command.cc runners/gtest/gtest_output.cc
          runners/gtest/gtest_runner.cc runners/gtest/gtest_stream.cc runners/gtest/sanitizers.cc
          runners/jobs/ctest_jobs.cc runners/jobs/job_runner.cc runners/jobs/resource_groups.cc
          runners/line/kernel_command.cc runners/line/line_event.cc runners/line/line_process.cc
          runners/line/line_runner.cc runners/pytest/controller.cc runners/pytest/fork_server.cc
          runners/pytest/plugin.cc runners/pytest/session_part.cc runners/pytest/written_files.cc
          runners/ranks/port.cc runners/ranks/rank_blame.cc runners/ranks/rank_errors.cc
          runners/ranks/rank_group.cc runners/ranks/rank_results.cc runners/ranks/torchrun.cc
          runners/pytest/per_file_runner.cc runners/pytest/shared_parent.cc
          reuse/known_records.cc reuse/leg_records.cc
          reuse/record_builder.cc reuse/record_check.cc reuse/record_key.cc reuse/recorder.cc
          reuse/reusable.cc
  LINKS muster_inputs pugixml::pugixml)
file(GLOB pytest_plugin CONFIGURE_DEPENDS runners/pytest/muster_pytest/*.py)
muster_embed(muster_runners pytest_plugin.inc ${pytest_plugin})

# No gRPC, so that a simulation can drive it.
muster_library(muster_session SOURCES session_state.cc LINKS muster_common)

muster_library(muster_worker
  SOURCES blame.cc gpu_checks.cc metrics.cc redaction.cc slot.cc coordinator_stream.cc versions.cc worker.cc workspace/cached_blobs.cc
          workspace/worker_storage.cc workspace/disk_check.cc workspace/leg_health.cc
          workspace/environment.cc workspace/directory_cache.cc workspace/workspace.cc
  LINKS muster_session muster_runners muster_hardware muster_channel muster_log PkgConfig::prometheus)
set_property(SOURCE metrics.cc reuse/record_key.cc
             PROPERTY COMPILE_DEFINITIONS MUSTER_VERSION="${PROJECT_VERSION}")
