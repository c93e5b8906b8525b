#include <filesystem>

#include "cli/commands.h"
#include "cli/exit_code.h"
#include "client/reports/terminal.h"
#include "common/base/files.h"
#include "common/base/patterns.h"
#include "common/base/status.h"

namespace muster {
namespace {

constexpr char kFile[] = "muster.toml";

constexpr char kOtherKeys[] = R"(# on = ["cpu", "h100"]  # One leg for each kind of hardware.
# timeout = "5m"        # For each test.
# retries = 1           # A test that passes on a retry is flaky.
)";

bool Has(const std::vector<std::string>& patterns) { return !FindFiles(".", patterns).empty(); }

std::string PytestCommand() {
  if (Has({"uv.lock"})) return R"(["uv", "run", "pytest"])";
  if (Has({"poetry.lock"})) return R"(["poetry", "run", "pytest"])";
  return FindProgram("pytest", ".", GetEnv("PATH")).ok() ? R"(["pytest"])"
                                                         : R"(["python3", "-m", "pytest"])";
}

// The suites that this folder's files suggest.
std::string GuessSuites() {
  std::string text;
  if (Has({"pytest.ini", "conftest.py", "pyproject.toml", "setup.py", "tox.ini", "test_*.py",
           "test*/**/*.py"})) {
    text = "[suite.unit]\nrun = " + PytestCommand() + "\n" + kOtherKeys;
  }
  if (Has({"CMakeLists.txt"})) {
    absl::StrAppend(&text, text.empty() ? "" : "\n", R"([suite.ctest]
build = "cmake -S . -B build && cmake --build build"
run = ["ctest", "--test-dir", "build"]
)",
                    text.empty() ? kOtherKeys : "");
  }
  return text;
}

}  // namespace

int InitMain() {
  std::error_code ignored;
  if (std::filesystem::exists(std::filesystem::symlink_status(kFile, ignored))) {
    return Fail(Invalid(kFile, " is already here; `muster plan` shows what it would run"));
  }
  const std::string suites = GuessSuites();
  if (suites.empty()) {
    return Fail(Invalid("this folder has no sign of pytest or CMake; run this at the top of your ",
                        "project, or write a ", kFile,
                        R"( with [suite.unit] and commands = ["make test"])"));
  }
  if (const absl::Status status = WriteFile(kFile, suites); !status.ok()) return Fail(status);
  Terminal::Print(absl::StrCat("wrote ", kFile, ":\n\n", suites, "\nto run it: muster run\n"));
  return kExitPassed;
}

}  // namespace muster
