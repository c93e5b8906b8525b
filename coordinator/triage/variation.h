#pragma once

#include <string>
#include <vector>

// Tells the details of a failure that vary from run to run, such as random numbers or which rank
// spoke first, from those that a change has altered. The texts are those of Fingerprint.
namespace muster {

// Whether two failures are the same but for their numbers, and the order and count of their lines.
bool DifferOnlyInDetails(const std::string& one, const std::string& other);

// Whether all that holds for every one of `own`, the failures of one test at one commit, holds for
// `on_main` too. They must all differ from it only in details.
bool IsWithinVariation(const std::vector<std::string>& own, const std::string& on_main);

// A phrase that quotes a line in which they differ, by choice one that is the same in all of `own`.
std::string DescribeDifference(const std::vector<std::string>& own, const std::string& on_main);

}  // namespace muster
