#include "client/recognition.h"

#include "absl/strings/str_split.h"
#include "client/project.h"
#include "tests/checks.h"

namespace muster {
namespace {

absl::StatusOr<v1::RunnerKind> Recognise(const std::string& line) {
  v1::Suite suite;
  for (absl::string_view word : absl::StrSplit(line, ' ')) suite.add_command(std::string(word));
  return RecogniseRunner(suite, "/");
}

TEST(Recognition, KnowsPytestByItsWords) {
  for (const char* line : {"pytest -q", "venv/bin/py.test", "pytest-3", "python3.12 -m pytest x",
                           "python -X dev -W error -u -m pytest", "python -Bmpytest",
                           "uv run pytest", "uv run --with pytest --frozen python -m pytest",
                           "uv run -m pytest", "poetry run pytest"}) {
    EXPECT_EQ(Recognise(line).value_or(v1::RUNNER_KIND_LINE), v1::RUNNER_KIND_PYTEST) << line;
  }
  // torchrun is taken out of a command before its runner is recognised.
  for (const char* line :
       {"torchrun -m pytest", "python run.py -m pytest", "python -c -m pytest",
        "python -m torch.distributed.run -m pytest", "python -m", "uv run --with pytest a.py",
        "uv run torchrun -m pytest", "uv run --with"}) {
    EXPECT_FALSE(Recognise(line).ok()) << line;
  }
}

TEST(Recognition, KnowsGoogleTestByItsBytes) {
  EXPECT_EQ(Recognise("/proc/self/exe").value(), v1::RUNNER_KIND_GTEST);
  EXPECT_THAT(Complaint(Recognise("/bin/true")), HasSubstr("--runner"));
}

TEST(Project, IsTheSameHoweverTheRemoteIsWrittenAndHoldsNoCredentials) {
  for (const char* url :
       {"https://example.com/team/lib.git\n", "git@example.com:team/lib.git",
        "https://ci:s3cr@t@example.com/team/lib/", "ssh://git@example.com:2222/team/lib"}) {
    EXPECT_EQ(ProjectOfRemote(url), "example.com/team/lib") << url;
  }
}

}  // namespace
}  // namespace muster
