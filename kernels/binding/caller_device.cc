#include "kernels/binding/caller_device.h"

#include <vector>

#include "kernels/concat.h"
#include "kernels/host_pages.h"

namespace muster::kernels::binding {
namespace {

MusterTensor Bytes(const void* data, size_t bytes) {
  const auto count = static_cast<int64_t>(bytes);
  return {"", "uint8", const_cast<void*>(data), 1, count, count, 1};
}

}  // namespace

Status CallerDevice::Ask(const char* operation, std::span<MusterTensor> tensors) const {
  if (request_.CallBack(operation, tensors)) return {};
  return {Status::Code::kDevice, Concat(operation, " failed")};
}

std::shared_ptr<std::byte> CallerDevice::FreedByCaller(MusterTensor memory) const {
  return {static_cast<std::byte*>(memory.data), [this, memory](std::byte* /*data*/) mutable {
            request_.CallBack("free", {&memory, 1});
          }};
}

Status CallerDevice::Allocate(size_t bytes, std::shared_ptr<std::byte>& memory) const {
  MusterTensor tensor = Bytes(nullptr, bytes);
  Status status = Ask("allocate", {&tensor, 1});
  if (status.ok()) memory = FreedByCaller(tensor);
  return status;
}

Status CallerDevice::CopyIn(std::byte* to, const std::byte* host, size_t bytes) const {
  MusterTensor tensors[] = {Bytes(to, bytes), Bytes(host, bytes)};
  return Ask("copy_in", tensors);
}

Status CallerDevice::CopyOut(std::byte* host, const std::byte* from, size_t bytes) const {
  MusterTensor tensors[] = {Bytes(host, bytes), Bytes(from, bytes)};
  return Ask("copy_out", tensors);
}

Device::Abilities CallerDevice::abilities() const {
  return {HostPageBytes(), request_.Flag("streams"), request_.Flag("graphs")};
}

Status CallerDevice::Map(size_t bytes, std::span<const Range> backed,
                         std::shared_ptr<std::byte>& memory) const {
  if (!request_.Flag("host")) return Allocate(bytes, memory);
  auto share = std::make_unique<std::shared_ptr<std::byte>>();
  if (Status status = MapHostPages(bytes, backed, *share); !status.ok()) return status;
  const MusterTensor mapped = Bytes(share->get(), bytes);
  MusterTensor tensors[] = {mapped, Bytes(share.release(), 0)};
  Status status = Ask("adopt", tensors);
  if (status.ok()) memory = FreedByCaller(mapped);
  return status;
}

Status CallerDevice::Launch(const char* how, std::span<const Transfer> first,
                            const Work& work) const {
  std::vector<MusterTensor> tensors;
  for (const Transfer& copy : first) {
    tensors.insert(tensors.end(), {Bytes(copy.to, copy.bytes), Bytes(copy.from, copy.bytes)});
  }
  const Status status = Ask(how, tensors);
  return status.ok() ? work() : status;
}

}  // namespace muster::kernels::binding
