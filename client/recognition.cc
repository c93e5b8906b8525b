#include "client/recognition.h"

#include <fcntl.h>
#include <re2/re2.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstring>
#include <filesystem>

#include "absl/cleanup/cleanup.h"
#include "common/base/files.h"
#include "common/base/status.h"

namespace muster {
namespace {

// Whether the interpreter's own options lead up to "-m pytest".
bool RunsPytestModule(const v1::Suite& suite) {
  const auto& words = suite.command();
  for (int i = 1; i < words.size() && words[i].starts_with('-'); ++i) {
    std::string option, value;
    // These four take a value, in the same word or the next.
    if (!RE2::FullMatch(words[i], "-[bBdEiIOPqsSuvx]*([cmWX])(.*)", &option, &value)) continue;
    if (value.empty() && ++i < words.size()) value = words[i];
    if (option == "m" || option == "c") return option == "m" && value == "pytest";
  }
  return false;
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

absl::StatusOr<std::string> FindCommand(const v1::Suite& suite, const std::string& directory) {
  const auto own_path = suite.env().find("PATH");
  return FindProgram(suite.command(0), directory,
                     own_path == suite.env().end() ? GetEnv("PATH") : own_path->second);
}

bool StartsPytest(const v1::Suite& suite) {
  const std::string name = std::filesystem::path(suite.command(0)).filename();
  return RE2::FullMatch(name, R"(py\.?test(-?[\d.]+)?)") ||
         (RE2::FullMatch(name, R"((python|pypy)([\d.]+[dt]?)?)") && RunsPytestModule(suite));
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
