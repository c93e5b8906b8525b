#pragma once

#include <sys/socket.h>

#include <cstring>
#include <vector>

namespace muster {

// A message for a Unix socket, with room for a few descriptors.
class Envelope {
 public:
  Envelope(void* bytes, size_t size) : data_{bytes, size} {}
  Envelope(const Envelope&) = delete;

  // For recvmsg.
  msghdr& header() { return header_; }
  // Those that came with it.
  std::vector<int> Descriptors() const {
    const cmsghdr* rights = CMSG_FIRSTHDR(&header_);
    if (rights == nullptr) return {};
    std::vector<int> descriptors((rights->cmsg_len - CMSG_LEN(0)) / sizeof(int));
    std::memcpy(descriptors.data(), CMSG_DATA(rights), descriptors.size() * sizeof(int));
    return descriptors;
  }

  // For sendmsg.
  const msghdr& Enclose(const std::vector<int>& descriptors) {
    const size_t size = descriptors.size() * sizeof(int);
    header_.msg_controllen = CMSG_SPACE(size);
    cmsghdr* rights = CMSG_FIRSTHDR(&header_);
    *rights = {.cmsg_len = CMSG_LEN(size), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    std::memcpy(CMSG_DATA(rights), descriptors.data(), size);
    return header_;
  }

 private:
  static constexpr size_t kMaxDescriptors = 5;

  iovec data_;
  alignas(cmsghdr) char control_[CMSG_SPACE(kMaxDescriptors * sizeof(int))] = {};
  msghdr header_{.msg_iov = &data_,
                 .msg_iovlen = 1,
                 .msg_control = control_,
                 .msg_controllen = sizeof control_};
};

}  // namespace muster
