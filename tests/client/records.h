#pragma once

#include <google/protobuf/text_format.h>

#include <string>
#include <vector>

#include "client/run_record.h"
#include "tests/checks.h"

namespace muster {

inline v1::RunEvent Event(const std::string& text) {
  v1::RunEvent event;
  EXPECT_TRUE(google::protobuf::TextFormat::ParseFromString(text, &event)) << text;
  return event;
}

// A run of the legs "one", "two" and so on, each with the tests "a" and "b", after these events.
inline RunRecord RecordOf(const std::vector<std::string>& events, uint32_t legs = 1) {
  v1::Run run = Event("run { status: STATUS_RUNNING }").run();
  for (uint32_t index = 0; index < legs; ++index) {
    v1::Leg& leg = *run.add_legs();
    leg.set_index(index);
    leg.set_name(std::vector{"one", "two", "three"}.at(index));
    leg.set_status(v1::STATUS_RUNNING);
  }
  RunRecord record(run);
  for (uint32_t index = 0; index < legs; ++index) {
    EXPECT_TRUE(
        record.Apply(Event(absl::StrCat("listed { leg: ", index, " ids: ['a', 'b'] }"))).ok());
  }
  for (const std::string& text : events) EXPECT_TRUE(record.Apply(Event(text)).ok()) << text;
  return record;
}

}  // namespace muster
