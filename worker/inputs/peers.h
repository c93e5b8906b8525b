#pragma once

#include <sys/socket.h>

#include <cstdint>
#include <map>
#include <set>
#include <string>

namespace muster {

// Tells whether a process and its descendants have talked only among themselves, over sockets that
// have no path.
class Peers {
 public:
  // `socket` is as in "socket:[41]", and `address` the bytes of a sockaddr, or empty.
  void Serve(const std::string& socket, const std::string& address);
  void Connect(const std::string& address, pid_t thread);
  // For a port on this host at which muster itself listens.
  void Expect(uint16_t port) { own_ports_.insert(port); }

  // An address that they have reached, or tried to reach, and that was not theirs; or else empty.
  std::string Stranger() const;

 private:
  // Whether one of their sockets has that port.
  bool Holds(uint16_t port, pid_t thread) const;

  std::set<std::string> sockets_;  // By inode.
  std::set<std::string> own_names_;
  std::set<uint16_t> own_ports_;
  // They may call before their own server listens.
  std::map<uint16_t, std::string> unanswered_;
  std::string stranger_;
};

}  // namespace muster
