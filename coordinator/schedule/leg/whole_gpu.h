#pragma once

#include "coordinator/schedule/fleet/slot_table.h"
#include "coordinator/schedule/leg/test_table.h"

// How tests get a GPU to themselves, in a leg whose slots share. Even an idle process holds memory,
// so such a test goes only to a slot that has no neighbour. No slot is closed for that while it has
// other work: the last one on a GPU stays open for those tests.
//
// All of this follows from what the slots hold, so a new leader needs no note of it.
namespace muster {

// Whether another slot may open beside that one, if the leg's limit allows it.
bool MayJoin(const SlotRecord& slot, const TestTable& tests);
// Whether no neighbour is better placed to outlast the others on its GPU.
bool IsLastOnGpu(const SlotRecord& slot);
// Whether the tests that await a whole GPU are worth a slot on an empty one.
bool WantsEmptyGpu(const TestTable& tests, const LegSlots& slots, double startup_seconds);
// Whether the slot came to its GPU after `limit` others that are not ending.
bool IsOverLimit(const SlotRecord& slot, size_t limit);

}  // namespace muster
