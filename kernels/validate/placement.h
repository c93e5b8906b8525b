#ifndef MUSTER_KERNELS_VALIDATE_PLACEMENT_H_
#define MUSTER_KERNELS_VALIDATE_PLACEMENT_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "kernels/device.h"
#include "kernels/validate/buffer.h"
#include "kernels/validate/conditions.h"

namespace muster::kernels::validate {

// A copy of one buffer where a backend can reach it, in some layout, with guard bytes all round.
class Placement {
 public:
  // The guards hold `guard`. So do the elements of an output, whose own are not read.
  Placement(const Site& site, const GuardedBytes& buffer, bool output, uint8_t guard);

  // Allocates and fills the memory. Under any launch but the plain one it is left as zeros, and
  // `late` gets the copy that fills it.
  Status Create(std::vector<Device::Transfer>& late);

  // Null until it is created.
  std::byte* data() const { return memory_ ? memory_.get() + origin_ + lead_ : nullptr; }
  int64_t stride() const { return spread_ / buffer_.element_size(); }
  bool column_major() const { return column_major_; }

  // After a call: fails if it touched a guard or changed an input. An output's elements go into
  // `output`, which is null for an input.
  Status Fetch(GuardedBytes* output) const;

 private:
  // The image is all that is backed by memory: guards, and lines, which are rows unless it is
  // column-major. It is in one piece, unless its lines are spread further apart than their pitch.
  struct Piece {
    int64_t in_image;
    int64_t in_memory;
    int64_t bytes;
  };
  std::vector<Piece> Pieces() const;

  Status Allocate();
  void Draw(std::byte* image) const;
  std::optional<std::string> FindStrayAccess() const;
  std::optional<std::string> FindStrayWrite(const std::byte* image) const;
  std::optional<std::string> FindChangedInput(const std::byte* image) const;
  const std::byte* ElementIn(const std::byte* image, int64_t row, int64_t col) const;

  Site site_;
  const GuardedBytes& buffer_;
  bool output_;
  std::byte guard_;
  bool column_major_;
  int64_t lines_;
  // The rest are in bytes.
  int64_t line_;
  int64_t pitch_;       // From one line to the next in the image.
  int64_t spread_;      // The same in memory.
  int64_t lead_;        // The guard before the first line.
  int64_t size_;        // Of the image.
  int64_t origin_ = 0;  // Of the image in memory.
  std::shared_ptr<std::byte> memory_;
  std::shared_ptr<std::byte> late_contents_;
};

}  // namespace muster::kernels::validate

#endif  // MUSTER_KERNELS_VALIDATE_PLACEMENT_H_
