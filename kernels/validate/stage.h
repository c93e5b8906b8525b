#ifndef MUSTER_KERNELS_VALIDATE_STAGE_H_
#define MUSTER_KERNELS_VALIDATE_STAGE_H_

#include <cstddef>
#include <memory>
#include <optional>
#include <vector>

#include "kernels/validate/buffer.h"
#include "kernels/validate/conditions.h"

namespace muster::kernels::validate {

class Placement;

// Puts the buffers of one call where a backend can reach them, and gives views of them there.
class Stage {
 public:
  // For a reference: buffers are used where they are.
  Stage();
  // Outputs start as `poison`.
  Stage(const Site& site, uint8_t poison);
  ~Stage();

  template <typename AnyBuffer>
  auto In(const AnyBuffer& buffer) {
    return Moved(buffer.View(buffer.storage().data()), Place(buffer, nullptr));
  }
  template <typename AnyBuffer>
  auto Out(AnyBuffer& buffer) {
    return Moved(buffer.View(buffer.storage().data()), Place(buffer, &buffer));
  }

  // Of placing the buffers. After a failure the views must not be used.
  const Status& status() const { return status_; }
  // What fills the buffers, if the launch is not the plain one.
  const std::vector<Device::Transfer>& late_copies() const { return late_copies_; }
  // Brings the outputs back. Fails if the call touched a guard or changed an input.
  Status Fetch() const;

  std::vector<const GuardedBytes*> outputs() const;
  // Of all elements, in and out.
  int64_t bytes() const { return bytes_; }

 private:
  struct Location {
    std::byte* data;
    int64_t stride;
    bool column_major;
  };
  struct Placed {
    std::unique_ptr<Placement> placement;
    GuardedBytes* output;  // Null for an input.
  };

  // Nothing if the buffer stays where it is.
  std::optional<Location> Place(const GuardedBytes& buffer, GuardedBytes* output);

  template <typename View>
  static View Moved(View view, const std::optional<Location>& to) {
    if (!to) return view;
    view.data = reinterpret_cast<decltype(view.data)>(to->data);
    view.stride = to->stride;
    view.column_major = to->column_major;
    return view;
  }

  std::optional<Site> site_;
  uint8_t poison_ = 0xff;
  Status status_;
  std::vector<Placed> placed_;
  std::vector<Device::Transfer> late_copies_;
  int64_t bytes_ = 0;
};

}  // namespace muster::kernels::validate

#endif  // MUSTER_KERNELS_VALIDATE_STAGE_H_
