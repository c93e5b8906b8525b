#pragma once

#include <string>
#include <string_view>

#include "client/reports/terminal.h"
#include "client/run_record.h"

// What several reports say in the same words. All of it is safe to print.
namespace muster {

// Its name, marked if its hardware is simulated.
std::string LegTitle(const v1::Leg& leg);

// "3 passed, 1 failed", without the zeros.
std::string DescribeCounts(const v1::Counts& counts, const Paint& paint);

// "120/400", and "about 12s left" if that is known.
std::string DescribeShare(const RunRecord::Leg& leg);
std::string DescribeTimeLeft(const v1::Leg& leg);

// "FAILED", "TIMED OUT", "FLAKY", ...
std::string Badge(const RunRecord::Test& test, const Paint& paint);

// "OVERDUE unit/cpu test_a.py::test_x (40s on gpu-3, usually 2s)".
std::string DescribeOverdue(const v1::Run& run, const v1::Leg& leg, const v1::Leg::Overdue& test,
                            const Paint& paint);

// The options that set the leg's seeds, as OPTION=VALUE.
std::vector<std::string> SeedOptions(const v1::Leg& leg);

// A test's message or output, without its colours.
std::string PlainText(std::string_view bytes);
// Its first line, cut short.
std::string Headline(std::string_view text);
// The line of a failure's message that gives its cause, as a headline.
std::string TitleOf(std::string_view message);
std::string TitleOf(const v1::LegError& error);

// Lines on the tests that passed on main and no longer run, of which it names so many.
std::string DescribeMissing(const RunRecord::Leg& leg, size_t most);
// A line for each rule that has expired, matches nothing, or was rechecked.
std::string DescribeFindings(const v1::Run& run);

}  // namespace muster
