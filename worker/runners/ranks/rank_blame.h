#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// Tells the rank that went wrong from those that only waited for it.
namespace muster {

// Whether a rank's failure or last words only say that another rank went away or did not come.
bool MentionsLostPeer(std::string_view text);

// What a rank was doing when its group was stopped.
struct RankSighting {
  // The likeliest to have held up the others comes first.
  enum class State { kBusy, kUnknown, kDone, kInCollective };
  State state = State::kDone;
  // Its frames above pytest's.
  std::string place;

  // From the output of a rank that has had Python dump its stacks.
  static RankSighting InOutput(const std::string& output);
  const char* Describe() const;
};

// The rank that the others were waiting for, or nothing if none stands out.
std::optional<uint32_t> FindStraggler(const std::vector<RankSighting>& ranks);

// Leaves out pytest's and muster's own frames of a dump.
std::string WithoutHarnessFrames(std::string output);

}  // namespace muster
