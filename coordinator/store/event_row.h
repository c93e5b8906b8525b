#pragma once

#include <cstdint>
#include <string>

#include "google/protobuf/io/coded_stream.h"
#include "muster/v1/run_service.pb.h"

namespace muster {

// Consecutive events of one run, as they are stored and as watchers get them.
struct EventRow {
  void Add(const v1::RunEvent& event) {
    using google::protobuf::io::CodedOutputStream;
    constexpr uint8_t kTag = v1::WatchRunResponse::kEventsFieldNumber << 3 | 2;  // With a length.
    const size_t size = event.ByteSizeLong(), start = bytes.size();
    bytes.resize(start + 1 + CodedOutputStream::VarintSize64(size) + size, kTag);
    auto* after_tag = reinterpret_cast<uint8_t*>(&bytes[start + 1]);
    event.SerializeWithCachedSizesToArray(CodedOutputStream::WriteVarint64ToArray(size, after_tag));
    last_position = event.position();
  }
  bool full() const { return bytes.size() >= 32 << 10; }

  uint64_t last_position = 0;
  std::string bytes;  // A v1::WatchRunResponse.
};

}  // namespace muster
