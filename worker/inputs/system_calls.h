#pragma once

#include <cstdint>
#include <span>

// The system calls by which a process can learn of files, change them, or reach another process.
namespace muster {

struct SystemCall {
  enum class Action {
    kOpen,      // `flags` are those of open.
    kOpenHow,   // They are behind a pointer.
    kCreate,    // As creat.
    kStatus,    // As stat.
    kPresence,  // It shows no size.
    kExecute,
    kList,  // `folder` is all that it has.
    kMake,  // It fails if the path exists.
    kMakeLink,
    kRemove,
    kAlter,
    kRename,  // These two have a second path after the first.
    kLink,
    kConnect,  // `path` is an address, and its length follows.
    kSend,     // It is in a message's header.
    kServe,    // `folder` is a socket, and any `path` its address.
    kRing,     // io_uring, by which it could open files without a call.
    kHide,     // What the process does from then on cannot be followed.
  };
  static constexpr int kNone = -1;

  int number;
  Action action;
  // Places among its arguments.
  int folder = kNone;
  int path = kNone;
  int flags = kNone;
  // Whether it follows a link at the end of the path, unless its flags say otherwise.
  bool follows = true;
  const char* name = "";
};

std::span<const SystemCall> ObservedCalls();
// The architecture that those numbers are of, as seccomp names it.
uint32_t NativeArchitecture();

}  // namespace muster
