#pragma once

#include <set>
#include <string>
#include <vector>

#include "worker/reuse/record_check.h"

// Which tests have a result that still stands. The coordinator decides whether it is reused.
namespace muster {

// Gives each test its `reusable` or its `why`, and names the sets that those results are in.
void MarkReusable(const KnownRecords& known, RecordCheck& check, const Places& places,
                  v1::Report::Listing& listing);

// The process of a survey that still stands, if there is one.
std::optional<KnownRecords::Process> FindSurvey(const KnownRecords& known, RecordCheck& check,
                                                const Places& places);

// For when a process of this run has left those paths changed: the tests whose results no longer
// stand for that, by why.
std::map<std::string, std::set<std::string>> FindSpoiled(const KnownRecords& known,
                                                         RecordCheck& check,
                                                         const std::vector<std::string>& writes);

}  // namespace muster
