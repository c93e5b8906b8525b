#pragma once

#include <cstddef>
#include <cstdint>

// docs/limits.md states these for users.
namespace muster {

inline constexpr uint32_t kProtocolVersion = 2;

inline constexpr size_t kMaxConfigBytes = 1 << 20;
inline constexpr size_t kMaxSpecBytes = 3 << 20;
inline constexpr size_t kMaxTriggerBytes = 16 << 10;
inline constexpr size_t kMaxLegs = 256;
inline constexpr size_t kMaxNameBytes = 256;
inline constexpr size_t kMaxTestsInLeg = 2'000'000;
inline constexpr size_t kMaxTestsInRun = 5'000'000;
inline constexpr size_t kMaxOpenRuns = 10'000;
inline constexpr double kMaxCallsInSecond = 200;
inline constexpr double kMaxCallsAtOnce = 2000;
inline constexpr size_t kMaxIdBytes = 64 << 10;
inline constexpr uint32_t kDefaultMaxProcesses = 1024;
inline constexpr uint32_t kMaxRetries = 100;
inline constexpr uint32_t kMaxRepeats = 10'000;
inline constexpr uint32_t kMaxSlots = 4096;
inline constexpr uint32_t kMaxSlotsPerGpu = 64;
inline constexpr uint32_t kMaxRanks = 64;
inline constexpr uint32_t kMaxJobs = 1024;
inline constexpr uint32_t kMaxErrorsInLeg = 1000;
inline constexpr size_t kMaxRuleFindings = 1000;
inline constexpr size_t kMaxLineBytes = 4 << 20;
inline constexpr size_t kMaxFilesInTree = 1'000'000;
inline constexpr uint64_t kMaxTreeBytes = uint64_t{64} << 30;
// Of one observed process, and of the record sets in one list.
inline constexpr size_t kMaxInputs = 1'000'000;
inline constexpr size_t kMaxRecordSets = 1024;

// Longer text keeps its head and its tail.
inline constexpr size_t kMaxMessageBytes = 8 << 10;
inline constexpr size_t kMaxOutputBytes = 64 << 10;
inline constexpr size_t kMaxPassedOutputBytes = 4 << 10;
inline constexpr size_t kMaxSummaryBytes = 1 << 20;
// Of one slot. What it prints after that is still kept with each test.
inline constexpr size_t kMaxLiveOutputBytes = 16 << 20;

// A list is paged when it passes this, well below gRPC's limit of 4 MiB for a message.
inline constexpr size_t kPageBytes = 512 << 10;

}  // namespace muster
