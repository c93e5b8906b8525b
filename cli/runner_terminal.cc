#include "cli/runner_terminal.h"

#include <cstdlib>

#include "client/reports/terminal.h"
#include "common/model/runner_traits.h"

namespace muster {

void ShareTerminal() {
  Terminal::Colours().colour() ? setenv("MUSTER_COLOR", "1", 1) : unsetenv("MUSTER_COLOR");
  const std::string device = Terminal::Lend();
  device.empty() ? unsetenv("MUSTER_TERMINAL") : setenv("MUSTER_TERMINAL", device.c_str(), 1);
}

void AskForColour(v1::RunSpec& spec) {
  if (!Terminal::Colours().colour()) return;
  for (v1::Suite& suite : *spec.mutable_suites()) {
    // Another `env` would make workers run `setup` again.
    if (TraitsOf(suite.runner()).python && suite.setup().empty()) {
      suite.mutable_env()->insert({"MUSTER_COLOR", "1"});
    }
  }
}

}  // namespace muster
