#include "client/recognition.h"

#include <fcntl.h>
#include <re2/re2.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <filesystem>

#include "absl/cleanup/cleanup.h"
#include "common/base/files.h"
#include "common/base/status.h"

namespace muster {
namespace {

using Words = std::vector<std::string>;

std::string ProgramOf(const Words& words) {
  return words.empty() ? "" : std::filesystem::path(words[0]).filename();
}

// The module to which an interpreter's own options lead, as in "python -u -m pytest"; or empty.
std::string PythonModuleOf(const Words& words) {
  if (!RE2::FullMatch(ProgramOf(words), R"((python|pypy)([\d.]+[dt]?)?)")) return "";
  for (size_t i = 1; i < words.size() && words[i].starts_with('-'); ++i) {
    std::string option, value;
    // These four take a value, in the same word or the next.
    if (!RE2::FullMatch(words[i], "-[bBdEiIOPqsSuvx]*([cmWX])(.*)", &option, &value)) continue;
    if (value.empty() && ++i < words.size()) value = words[i];
    if (option == "m" || option == "c") return option == "m" ? value : "";
  }
  return "";
}

bool IsGoogleTestProgram(const std::string& path) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  const off_t size = lseek(file.get(), 0, SEEK_END);
  void* bytes = size < 4 ? MAP_FAILED : mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.get(), 0);
  if (bytes == MAP_FAILED) return false;
  const absl::Cleanup unmap = [&] { munmap(bytes, size); };
  const auto holds = [&](std::string_view text) {
    return memmem(bytes, size, text.data(), text.size()) != nullptr;
  };
  // A script may only mention the flags. With a shared GoogleTest they are in the library, and the
  // program holds the name of the function that registers a test.
  return std::memcmp(bytes, "\177ELF", 4) == 0 &&
         ((holds("gtest_list_tests") && holds("gtest_also_run_disabled_tests")) ||
          holds("testing8internal23MakeAndRegisterTestInfo"));
}

}  // namespace

Words WithoutLauncher(Words words) {
  static const LazyRE2 kTakesValue = {
      "-[pwCP]|--(with(-editable|-requirements)?|(no-|only-)?group|(no-)?extra|package|python|"
      "project|directory|env-file|config-file|cache-dir|resolution|(default-)?index|index-url)"};
  if (words.size() < 3 || words[1] != "run" ||
      !RE2::FullMatch(ProgramOf(words), "uv|poetry|pipenv")) {
    return words;
  }
  size_t next = 2;
  while (next < words.size() && words[next].starts_with('-')) {
    next += RE2::FullMatch(words[next], *kTakesValue) ? 2 : 1;
  }
  words.erase(words.begin(), words.begin() + static_cast<ptrdiff_t>(std::min(next, words.size())));
  return words;
}

std::string ToolOf(const v1::Suite& suite) {
  const Words words = WithoutLauncher({suite.command().begin(), suite.command().end()});
  const std::string module = PythonModuleOf(words);
  return module.empty() ? ProgramOf(words) : module;
}

absl::StatusOr<std::string> FindCommand(const v1::Suite& suite, const std::string& directory) {
  const auto own_path = suite.env().find("PATH");
  return FindProgram(suite.command(0), directory,
                     own_path == suite.env().end() ? GetEnv("PATH") : own_path->second);
}

bool StartsPytest(const v1::Suite& suite) {
  return RE2::FullMatch(ToolOf(suite), R"(py\.?test(-?[\d.]+)?)");
}

void MoveAssignmentsToEnv(v1::Suite& suite) {
  const Words words(suite.command().begin(), suite.command().end());
  if (ProgramOf(words) != "env") return;
  const auto program = std::find_if(words.begin() + 1, words.end(), [](const std::string& word) {
    return !RE2::PartialMatch(word, R"(^\w+=)");
  });
  if (program == words.end() || program->starts_with('-')) return;
  for (auto word = words.begin() + 1; word != program; ++word) {
    const size_t equals = word->find('=');
    (*suite.mutable_env())[word->substr(0, equals)] = word->substr(equals + 1);
  }
  suite.mutable_command()->Assign(program, words.end());
}

absl::Status CheckCanBeSharded(const v1::Suite& suite) {
  const std::string tool = ToolOf(suite);
  if (tool == "tox") {
    return Invalid("tox cuts pytest off from muster, so put muster inside it, as in: ",
                   "tox exec -e py -x testenv.allowlist_externals=muster -- muster run -- pytest");
  }
  if (tool == "nox") {
    return Invalid("nox cuts pytest off from muster, so put muster inside it, as in: ",
                   R"(session.run("muster", "run", "--", "pytest", external=True))");
  }
  if (tool == "unittest") {
    return Invalid(
        "muster runs unittest's tests through pytest, so type: muster run -- python -m pytest");
  }
  return absl::OkStatus();
}

absl::StatusOr<v1::RunnerKind> RecogniseRunner(const v1::Suite& suite,
                                               const std::string& directory) {
  const std::string name = std::filesystem::path(suite.command(0)).filename();
  if (StartsPytest(suite)) return v1::RUNNER_KIND_PYTEST;
  if (name.starts_with("muster-kernels-")) return v1::RUNNER_KIND_LINE;
  if (name == "ctest") return v1::RUNNER_KIND_CTEST;
  if (!suite.build().empty() || !suite.setup().empty()) {
    return Invalid("\"", suite.command(0),
                   "\" is made on the workers, so name its runner, as in runner = \"gtest\"");
  }
  ASSIGN_OR_RETURN(const std::string path, FindCommand(suite, directory));
  if (IsGoogleTestProgram(path)) return v1::RUNNER_KIND_GTEST;
  return Invalid("\"", suite.command(0), "\" is neither pytest nor a GoogleTest program. If it ",
                 "starts one, or speaks the line protocol, say so with --runner (or runner = in ",
                 "muster.toml): pytest, gtest, ctest, command or line");
}

}  // namespace muster
