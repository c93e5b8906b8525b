add_executable(muster
  backup.cc bisect.cc command_line.cc coordinator.cc credentials.cc doctor.cc embedded.cc
  exit_code.cc hardware.cc interrupts.cc locked_scratch.cc main.cc plan.cc queries.cc rerun.cc run.cc
  runner_terminal.cc show.cc coordinator_target.cc watch_run.cc worker.cc)
target_link_libraries(muster PRIVATE muster_connection muster_coordinator muster_worker CLI11::CLI11)
install(TARGETS muster)
