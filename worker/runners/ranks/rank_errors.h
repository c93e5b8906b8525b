#pragma once

#include <cstdint>
#include <vector>

#include "worker/runners/line/line_event.h"
#include "worker/runners/mailbox.h"

namespace muster {

// Gathers the ranks' errors outside tests, so that one that several have is reported once.
class RankErrors {
 public:
  RankErrors(Mailbox& mailbox, size_t ranks) : mailbox_(mailbox), ranks_(ranks) {}

  void Add(uint32_t rank, LineEvent error);
  // Reports those added since the last call. One that only some ranks had names them.
  void Report();
  bool any() const { return any_; }

 private:
  struct Entry {
    LineEvent error;
    std::vector<uint32_t> ranks;
  };

  Mailbox& mailbox_;
  const size_t ranks_;
  std::vector<Entry> entries_;
  bool any_ = false;
};

}  // namespace muster
