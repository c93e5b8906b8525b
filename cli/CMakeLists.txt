add_executable(muster
  backup.cc bisect.cc command_line.cc completion.cc coordinator.cc coordinator_target.cc
  credentials.cc doctor.cc embedded.cc examples.cc exit_code.cc hardware.cc init.cc interrupts.cc
  ci_job.cc locked_scratch.cc main.cc merge.cc plan.cc queries.cc rerun.cc run.cc show.cc
  site/live_runs.cc site/past_pages.cc site/site.cc
  slurm/certificate.cc slurm/node.cc slurm/node_settings.cc slurm/slurm_fleet.cc slurm/srun.cc
  slurm/srun_supervisor.cc state_directory.cc watch_run.cc worker.cc worker_lifetime.cc)
file(GLOB completions CONFIGURE_DEPENDS completions/*)
muster_embed(muster completions.inc ${completions})
target_link_libraries(muster PRIVATE muster_connection muster_coordinator muster_worker CLI11::CLI11)
install(TARGETS muster)
