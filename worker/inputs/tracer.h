#pragma once

#include <linux/seccomp.h>

#include <optional>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "worker/inputs/path_resolver.h"
#include "worker/inputs/peers.h"
#include "worker/inputs/system_calls.h"
#include "worker/inputs/trace.h"
#include "worker/inputs/tracee.h"

namespace muster {

// Turns the system calls of a process and its descendants into a trace.
//
// muster's pytest plugin says what some of its calls are for, by asking whether the path
// /proc/muster/WORD/PATH exists. muster_pytest/observed.py has the words.
class Tracer {
 public:
  Tracer(const InputReader& reader, const Tracer* parent)
      : trace_(reader, parent == nullptr ? nullptr : &parent->trace_) {}
  Tracer(const Tracer&) = delete;

  // Returns an errno with which the call must fail, or 0.
  int Take(pid_t thread, const seccomp_data& data);

  Trace& trace() { return trace_; }
  Peers& peers() { return peers_; }
  Trace::Sealed Seal();

 private:
  struct Call {
    const SystemCall& kind;
    const seccomp_data& data;
    Tracee tracee;

    uint64_t Argument(int place) const { return place < 0 ? 0 : data.args[place]; }
  };

  int Dispatch(Call& call);
  int TakePathCall(Call& call, const std::string& path);
  void TakeMark(pid_t thread, std::string_view mark);
  void TakeAddress(Call& call, uint64_t address, size_t size);
  void TakeSecondPath(Call& call, const std::string& first);
  // The absolute path that those arguments name, as it is spelled.
  static std::optional<std::string> PathAt(Call& call, int folder, int path);

  void Look(InputKind kind, const std::string& spelled, bool follows, pid_t thread);
  int Open(const std::string& spelled, uint64_t flags, uint64_t mode, pid_t thread);
  int OpenBytecode(const std::string& path, const std::string& source, pid_t thread);
  void Execute(std::string spelled, Tracee& tracee);
  void List(const std::string& folder, pid_t thread);
  void ResetIfItLeads(const std::string& path);

  Trace trace_;
  PathResolver resolver_{trace_};
  Peers peers_;
  // Most calls repeat an earlier one.
  absl::flat_hash_set<std::tuple<InputKind, bool, std::string>> seen_;
  absl::flat_hash_set<std::string> examined_bytecode_;
  // The thread that has listed each folder; 0 if several threads or programs have.
  absl::flat_hash_map<std::string, pid_t> listers_;
  // Threads whose calls do not count, each with how often it has said so.
  absl::flat_hash_map<pid_t, int> hushed_;
};

}  // namespace muster
