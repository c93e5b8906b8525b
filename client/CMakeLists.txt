muster_library(muster_client
  SOURCES base_commit.cc config.cc project.cc recognition.cc rerun.cc run_record.cc submission.cc trigger.cc
          artifacts.cc narrowing.cc rerun_command.cc session_files.cc snapshot.cc suite_config.cc rule_config.cc
          jobs/job_files.cc jobs/job_set.cc jobs/merged_run.cc torchrun.cc
          analysis/bisection.cc analysis/comparison.cc analysis/problems.cc analysis/suggestion.cc
          reports/comparison.cc reports/github.cc reports/history.cc reports/html.cc reports/runs.cc
          reports/hardware.cc reports/json.cc reports/json_parts.cc reports/junit.cc reports/live_progress.cc
          reports/run_news.cc reports/log_progress.cc reports/phrases.cc reports/report_files.cc reports/summary.cc
          reports/live_output.cc reports/news.cc reports/table.cc reports/terminal.cc reports/why.cc
  LINKS muster_blobs pugixml::pugixml)
file(GLOB page CONFIGURE_DEPENDS reports/page/*)
muster_embed(muster_client page.inc ${page})

muster_library(muster_connection SOURCES connection.cc follow.cc last_run.cc
  LINKS muster_client muster_channel)
