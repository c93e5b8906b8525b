#include "coordinator/schedule/leg/ordering.h"

#include <numeric>

#include "absl/strings/str_join.h"
#include "coordinator/schedule/leg/failed_files.h"
#include "coordinator/schedule/leg/test_queue.h"
#include "tests/checks.h"

namespace muster {
namespace {

using enum TestOrder::Sequences;

// Each test has one character in each string: its file, its seconds, and a group that stays whole
// or else a dot. A test is shown as its place in the list.
struct List {
  List(TestOrder::Sequences sequences, const std::string& files, const std::string& seconds = "",
       const std::string& together = "")
      : tests(files.size()) {
    std::iota(tests.begin(), tests.end(), 0);
    std::vector<TestOrder::Place> places;
    for (const TestNumber test : tests) {
      const bool whole = !together.empty() && together[test] != '.';
      estimates.Add(whole ? together[test] : files[test], seconds.empty() ? 1 : seconds[test] - '0',
                    whole);
      places.push_back({static_cast<uint32_t>(files[test]), test});
    }
    order = {sequences, places};
  }

  Position After(const std::string& digits) const {
    Position position(order);
    for (const char digit : digits) position.Pass(digit - '0');
    return position;
  }

  std::vector<TestNumber> tests;
  Estimates estimates;
  TestOrder order;
};

template <typename Parts>
std::string Shown(const Parts& parts) {
  return absl::StrJoin(parts, " ",
                       [](std::string* out, const auto& part) { *out += absl::StrJoin(part, ""); });
}

TEST(Position, HasPassedWhatComesNoLaterInTheSameSequence) {
  const struct {
    TestOrder::Sequences sequences;
    const char* passed;
  } rows[] = {{kNone, ""}, {kFiles, "02"}, {kWholeList, "012"}};
  for (const auto& row : rows) {
    const List list(row.sequences, "ababa");
    std::string passed;
    for (const TestNumber test : list.tests) {
      if (list.After("2").HasPassed(test)) absl::StrAppend(&passed, test);
    }
    EXPECT_EQ(passed, row.passed);
  }
}

TEST(Position, GoesBackOnlyInOneSequence) {
  const List list(kFiles, "aaabb");
  Position position = list.After("24");
  position.GoBack(2, list.After("0"));
  EXPECT_TRUE(position.HasPassed(0));
  EXPECT_FALSE(position.HasPassed(1));
  EXPECT_TRUE(position.HasPassed(4));
}

TEST(Ordering, NoCutFallsInsideAGroupThatStaysWhole) {
  const struct {
    const char *files, *together, *pieces;
  } rows[] = {{"aabb", "....", "01 23"},
              {"aaaa", ".XX.", "0 12 3"},
              {"aabbc", ".X.X.", "0 123 4"},
              {"abcde", "XYXY.", "0123 4"}};
  for (const auto& row : rows) {
    const List list(kFiles, row.files, "", row.together);
    EXPECT_EQ(Shown(SplitIntoPieces(list.tests, list.estimates)), row.pieces) << row.together;
  }
}

TEST(Ordering, HistoryMovesTestsOnlyWhereNoProcessNeedGoBackwards) {
  const struct {
    TestOrder::Sequences sequences;
    const char *files, *seconds;
    size_t slots;
    const char* stretches;
  } rows[] = {
      {kNone, "aabbcc", "112233", 1, "45 23 01"},
      {kFiles, "aabbcc", "112233", 1, "012345"},
      {kFiles, "aabbcc", "112233", 2, "45 23 01"},
      {kFiles, "abacd", "11145", 2, "4 3 012"},
      {kWholeList, "aabbcc", "111111", 2, "012345"},
      // The last test starts first, in a process that needs no other.
      {kWholeList, "abcd", "1119", 2, "3 012"},
      {kFiles, "aaaa", "1119", 2, "3 012"},
  };
  for (const auto& row : rows) {
    const List list(row.sequences, row.files, row.seconds);
    EXPECT_EQ(Shown(OrderForSlots(list.tests, list.estimates, list.order, row.slots)),
              row.stretches)
        << row.files << " " << row.seconds << " " << row.slots;
  }
}

TEST(TestQueue, AShardHoldsNothingThatItsProcessHasPassed) {
  const struct {
    TestOrder::Sequences sequences;
    const char *ran, *shard;
  } rows[] = {{kNone, "1", "4023"}, {kFiles, "", "4023"},  {kFiles, "5", "023"},
              {kFiles, "1", "4"},   {kWholeList, "", "4"}, {kWholeList, "5", ""}};
  for (const auto& row : rows) {
    const List list(row.sequences, "aabbcc");
    TestQueue queue(list.estimates, list.order);
    queue.PushBack({4, 0, 2, 3});
    const ShardSize size = {99, 99};
    const Position position = list.After(row.ran);
    const Shard shard = queue.Look(size, position).found ? queue.Take(size, position) : Shard();
    EXPECT_EQ(absl::StrJoin(shard.tests, ""), row.shard) << row.ran;
  }
}

TEST(TestQueue, AGroupThatStaysWholeTakesAlongWhatLiesBetweenIfThatIsLittle) {
  const struct {
    const char* together;
    double span_seconds;
    const char* shards;
  } rows[] = {{"X...X", 99, "01234"},
              {"X...X", 3, "014 23"},
              {"X...X", 0, "04 123"},
              {"XY.XY", 0, "03 14 2"}};
  for (const auto& row : rows) {
    const List list(kFiles, "aaaaa", "", row.together);
    TestQueue queue(list.estimates, list.order);
    queue.PushBack(list.tests);
    std::vector<Stretch> shards;
    while (!queue.empty()) {
      shards.push_back(
          queue.Take({.most_seconds = 99, .span_seconds = row.span_seconds}, list.After("")).tests);
    }
    EXPECT_EQ(Shown(shards), row.shards) << row.together << " " << row.span_seconds;
  }
}

TEST(FailedFiles, GoFirstUnsplitWithTheFilesThatAreTiedToThem) {
  const struct {
    const char *files, *groups, *failed, *first, *whole, *joined;
  } rows[] = {
      {"0011", "0011", "....", "....", "....", "0011"},
      {"0011", "0011", "...x", "..xx", "..xx", "0011"},
      {"0101", "0123", "..x.", "x.x.", "x.x.", "0103"},
      {"00112", "01123", "x....", "xxxx.", "xx...", "00023"},
  };
  for (const auto& row : rows) {
    std::vector<Selection::Test> tests(strlen(row.files));
    std::vector<bool> failed;
    for (size_t i = 0; i < tests.size(); ++i) {
      tests[i].place.file = row.files[i] - '0';
      tests[i].group = row.groups[i] - '0';
      failed.push_back(row.failed[i] == 'x');
    }
    std::string first, whole, joined;
    for (const bool goes_first : JoinFailedFiles(tests, failed)) first += goes_first ? 'x' : '.';
    for (const Selection::Test& test : tests) {
      whole += test.whole ? 'x' : '.';
      absl::StrAppend(&joined, test.group);
    }
    EXPECT_THAT((std::vector{first, whole, joined}), ElementsAre(row.first, row.whole, row.joined));
  }
}

}  // namespace
}  // namespace muster
