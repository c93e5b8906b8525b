#include "coordinator/triage/variation.h"

#include "tests/checks.h"

namespace muster {
namespace {

TEST(Variation, OnlyWhatVariesAmongOwnRunsMayDifferFromMain) {
  const struct {
    const char* what;
    std::vector<std::string> own;
    std::string on_main;
    bool same;
  } rows[] = {
      {"a stable value", {"assert 1 == 3", "assert 1 == 3"}, "assert 1 == 2", false},
      {"one run shows nothing", {"off by 0.31"}, "off by 0.12", false},
      {"a random value", {"off by 0.31", "off by -4e-05"}, "off by 0.12", true},
      {"a stable value beside it", {"0.3 of 32", "0.4 of 32"}, "0.1 of 64", false},
      {"a value of another size", {"off by 2.5e10", "off by 3.1e10"}, "off by 0.018", false},
      {"a stable index", {"at (3, 0) 0.5", "at (7, 0) 0.6"}, "at (1, 2) 0.7", false},
      {"a digit in a name", {"float16 0.3", "float16 0.4"}, "float32 0.1", false},
      {"another exception", {"KeyError: 1", "KeyError: 2"}, "IndexError: 3", false},
      {"two kinds of failure", {"KeyError: 1", "IndexError: 2"}, "IndexError: 3", false},
      {"either rank", {"rank 0 failed", "rank 1 failed"}, "rank 1 failed", true},
      {"interleaved lines", {"a\nb\nc", "b\na\nc"}, "c\na\nb", true},
      {"lines in a new, stable order", {"b\na", "b\na"}, "a\nb", false},
      {"a stable value in interleaved lines",
       {"rank 0: 5\nrank 1: 9", "rank 1: 9\nrank 0: 5"},
       "rank 0: 5\nrank 1: 7",
       false},
      {"one line more", {"bad 1\nbad 2", "bad 3\nbad 4"}, "bad 5", false},
      {"arrays, wrapped and cut",
       {"E  array([ 0.1, -0.2,\nE   0.3]) x", "E  array([-1.5, 0.2...7, 0.4]) x"},
       "E  array([0.9,\nE   0.8, ..., 2.1]) x",
       true},
      {"wider values in a cut array", {"[0.1, 0.2,...", "[0.3, 0.4,..."}, "[1.5e-04,...", true},
      {"truth values", {"all([True, False])", "all([False, True])"}, "all([False, False])", true},
      {"nothing known of main", {"a 1", "a 2"}, "", false},
  };
  for (const auto& row : rows) {
    EXPECT_EQ(IsWithinVariation(row.own, row.on_main), row.same) << row.what;
  }
}

TEST(Variation, TheDifferenceShownIsAStableOne) {
  EXPECT_EQ(
      DescribeDifference({"off by 0.3\nsize 32", "off by 0.4\nsize 32"}, "off by 0.1\nsize 64"),
      "main has `size 64`, and this run `size 32`");
}

}  // namespace
}  // namespace muster
