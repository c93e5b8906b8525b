#include "client/session_files.h"

#include <filesystem>

#include "client/reports/report_files.h"
#include "common/base/files.h"
#include "common/base/patterns.h"
#include "common/blobs/blob_directory.h"
#include "common/blobs/tree.h"
#include "tests/client/records.h"

namespace muster {
namespace {

namespace fs = std::filesystem;

class SessionFilesTest : public testing::Test {
 protected:
  void Write(const fs::path& path, const std::string& text) {
    ASSERT_TRUE(MakeDirectories(path.parent_path()).ok());
    ASSERT_TRUE(WriteFile(path, text).ok());
  }
  static std::string Read(const fs::path& path) { return ReadFile(path, 1 << 20).value_or("none"); }

  // Each leg ends its session with all that `worker_` holds.
  SessionFiles Fetch(RunRecord& record) {
    for (uint32_t leg = 0; leg < record.legs().size(); ++leg) {
      v1::RunEvent event;
      event.mutable_session()->set_leg(leg);
      event.mutable_session()->mutable_end()->set_files(
          PackTree(worker_, FindFiles(worker_, {"."}), blobs_, [] { return false; })->digest);
      EXPECT_TRUE(record.Apply(event).ok());
    }
    return FetchSessionFiles(record, blobs_, root_).value();
  }

  // What is in out.xml after the client has written its reports.
  std::string JunitAfter(RunRecord record, bool snapshot, bool returned) {
    for (const RunRecord::Leg& leg : record.legs()) {
      v1::RunEvent event;
      *event.mutable_leg() = leg.summary;
      event.mutable_leg()->set_junit_path(root_ / "out.xml");
      EXPECT_TRUE(record.Apply(event).ok());
    }
    Write(root_ / "out.xml", "pytest's");
    v1::RunSpec spec;
    spec.set_directory(root_);
    spec.set_snapshot(snapshot ? "digest" : "");
    std::set<std::string> written;
    if (returned) written.insert(root_ / "out.xml");
    EXPECT_TRUE(WriteSuitesJunit(record, spec, written).ok());
    return Read(root_ / "out.xml");
  }

  const ScratchDirectory scratch_ = ScratchDirectory::Create(testing::TempDir()).value();
  const fs::path top_ = scratch_.path(), worker_ = top_ / "worker", root_ = top_ / "root";
  BlobDirectory blobs_{top_ / "blobs", 1 << 20, 0};
};

TEST_F(SessionFilesTest, ReplaceThoseUnderTheRoot) {
  Write(worker_ / "out/report.html", "new");
  Write(worker_ / ".pytest_cache/v/cache/lastfailed", "{}");
  Write(root_ / "out/report.html", "old");
  RunRecord record = RecordOf({});
  EXPECT_EQ(Fetch(record).note, "brought back out/report.html\n");
  EXPECT_EQ(Read(root_ / "out/report.html"), "new");
  EXPECT_EQ(Read(root_ / ".pytest_cache/v/cache/lastfailed"), "{}");
}

TEST_F(SessionFilesTest, NeverGoThroughALinkOrIntoGitsFolder) {
  for (const char* path : {"folder/file", "file", ".git/config"}) Write(worker_ / path, "new");
  fs::create_symlink("file", worker_ / "link");
  Write(top_ / "outside/file", "old");
  fs::create_directory(root_);
  fs::create_symlink(top_ / "outside", root_ / "folder");
  fs::create_symlink(top_ / "outside/file", root_ / "file");
  RunRecord record = RecordOf({});
  const SessionFiles files = Fetch(record);
  EXPECT_THAT(files.written, IsEmpty());
  EXPECT_THAT(files.note, HasSubstr("folder/file was not written"));
  EXPECT_EQ(Read(top_ / "outside/file"), "old");
  EXPECT_THAT(FindFiles(root_, {"."}), ElementsAre("file", "folder"));
}

TEST_F(SessionFilesTest, ThatSeveralLegsWroteGetAWarning) {
  Write(worker_ / "report.html", "new");
  RunRecord record = RecordOf({}, 2);
  EXPECT_THAT(Fetch(record).note, HasSubstr("several legs wrote report.html"));
}

TEST_F(SessionFilesTest, PytestsOwnJunitFileStaysWhenItCoversTheRun) {
  const RunRecord ended = RecordOf({"session { end {} }"});
  EXPECT_EQ(JunitAfter(ended, /*snapshot=*/false, /*returned=*/false), "pytest's");
  EXPECT_EQ(JunitAfter(ended, true, true), "pytest's");
  EXPECT_THAT(JunitAfter(ended, true, false), HasSubstr("<testcase"));
  EXPECT_THAT(JunitAfter(RecordOf({}), false, false), HasSubstr("<testcase"));
  EXPECT_THAT(JunitAfter(RecordOf({"session { end {} }", "session { leg: 1 }"}, 2), false, false),
              HasSubstr("<testcase"));
}

}  // namespace
}  // namespace muster
