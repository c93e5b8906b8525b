#pragma once

#include <set>
#include <string>

#include "client/run_record.h"
#include "common/blobs/blob.h"

namespace muster {

struct SessionFiles {
  std::set<std::string> written;  // Absolute paths.
  std::string note;               // What to tell the user.
};

// Writes the files that pytest and its plugins made in a snapshot, such as reports, at the same
// paths under `root`. It writes only plain files, never through a link, and nothing of git's own.
absl::StatusOr<SessionFiles> FetchSessionFiles(const RunRecord& record, Blobs& blobs,
                                               const std::string& root);

}  // namespace muster
