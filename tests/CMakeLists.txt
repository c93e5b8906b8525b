find_package(GTest REQUIRED)

add_subdirectory(fuzz)
add_subdirectory(kernels)

muster_library(muster_instant_runs SOURCES sim/instant_runs.cc
  LINKS muster_client muster_schedule muster_store)
add_executable(triage_bench ../bench/programs/triage.cc)
target_link_libraries(triage_bench PRIVATE muster_instant_runs)

add_executable(load_generator ../bench/programs/load.cc)
target_link_libraries(load_generator PRIVATE muster_channel muster_hardware muster_session)

add_executable(unit_tests
  client/bisection_test.cc common/rules_test.cc coordinator/signature_test.cc sim/triage_test.cc
  client/config_test.cc client/recognition_test.cc client/run_record_test.cc client/trigger_test.cc
  client/news_test.cc client/rerun_command_test.cc client/session_files_test.cc
  client/summary_test.cc
  common/selector_test.cc common/text_test.cc
  coordinator/policy_test.cc coordinator/scheduler_test.cc coordinator/store_test.cc
  coordinator/history_batches_test.cc coordinator/allocator_test.cc coordinator/store_reader_test.cc
  common/cause_line_test.cc coordinator/running_tests_test.cc coordinator/variation_test.cc
  coordinator/attempt_policy_test.cc coordinator/bad_worker_detector_test.cc
  coordinator/ordering_test.cc coordinator/gpu_sharing_test.cc worker/gpu_fault_test.cc
  coordinator/job_split_test.cc coordinator/job_store_test.cc
  coordinator/loss_policy_test.cc coordinator/shard_planner_test.cc common/judgement_test.cc
  worker/amd_test.cc worker/worker_storage_test.cc worker/mailbox_test.cc worker/startup_queue_test.cc)
target_link_libraries(unit_tests PRIVATE
  muster_instant_runs muster_loop muster_worker
  GTest::gmock GTest::gtest_main)

add_executable(simulation_tests
  sim/fake_worker.cc sim/promises.cc sim/replay_test.cc sim/simulation.cc sim/simulation_test.cc)
target_link_libraries(simulation_tests PRIVATE
  muster_client muster_core muster_hardware muster_session muster_runners
  GTest::gmock GTest::gtest_main)

# Programs that the end-to-end tests run.
add_executable(gtest_sample e2e/programs/gtest_sample.cc)
target_link_libraries(gtest_sample PRIVATE GTest::gtest)
add_library(fake_cuda_driver MODULE e2e/programs/fake_cuda_driver.cc)
set_target_properties(fake_cuda_driver PROPERTIES
  OUTPUT_NAME cuda SUFFIX .so.1 LIBRARY_OUTPUT_DIRECTORY fake_driver)
