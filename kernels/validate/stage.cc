#include "kernels/validate/stage.h"

#include "kernels/validate/placement.h"

namespace muster::kernels::validate {

Stage::Stage() = default;
Stage::Stage(const Site& site, uint8_t poison) : site_(site), poison_(poison) {}
Stage::~Stage() = default;

std::optional<Stage::Location> Stage::Place(const GuardedBytes& buffer, GuardedBytes* output) {
  if (!site_ || !status_.ok()) return std::nullopt;
  bytes_ += buffer.rows() * buffer.cols() * buffer.element_size();
  const bool is_output = output != nullptr;
  placed_.push_back({std::make_unique<Placement>(*site_, buffer, is_output,
                                                 is_output ? poison_ : buffer.NanByte()),
                     output});
  Placement& placement = *placed_.back().placement;
  status_ = placement.Create(late_copies_);
  if (!status_.ok()) return std::nullopt;
  return Location{placement.data(), placement.stride(), placement.column_major()};
}

Status Stage::Fetch() const {
  Status status;
  for (const Placed& each : placed_) status.Update(each.placement->Fetch(each.output));
  return status;
}

std::vector<const GuardedBytes*> Stage::outputs() const {
  std::vector<const GuardedBytes*> outputs;
  for (const Placed& each : placed_) {
    if (each.output != nullptr) outputs.push_back(each.output);
  }
  return outputs;
}

}  // namespace muster::kernels::validate
