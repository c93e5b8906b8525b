#pragma once

#include <string>

#include "absl/strings/cord.h"
#include "client/rerun_command.h"
#include "client/run_record.h"

namespace muster {

// JSON that can stand inside a page. With no "<" in it, it cannot end its element.
absl::Cord AsPageData(const std::string& json);

// A page that needs no other file. `kind` names its script in page/, and `data` is from AsPageData.
// `depth` is the number of parts that a served page's path has below the coordinator's home page.
absl::Cord FormatPage(const std::string& kind, const absl::Cord& data,
                      std::optional<size_t> depth = {});

// The page of --html.
std::string FormatRunPage(const RunRecord& record, const v1::RunSpec& spec,
                          const RerunCommand& rerun);

}  // namespace muster
