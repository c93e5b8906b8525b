#include "worker/inputs/tracer.h"

#include <fcntl.h>
#include <sys/un.h>

#include <algorithm>
#include <cstring>

#include "worker/inputs/programs.h"

namespace muster {
namespace {

using enum SystemCall::Action;

constexpr InputKind kOfPresence = v1::Input::KIND_PRESENCE;
constexpr InputKind kOfSize = v1::Input::KIND_SIZE;
constexpr InputKind kOfContent = v1::Input::KIND_CONTENT;

constexpr std::string_view kMark = "/proc/muster/";
constexpr int kMostInterpreters = 6;
// Parts of the system: the GPU drivers' daemons, and those that look up users' and hosts' names.
constexpr std::string_view kSystemSockets[] = {"/nvidia-", "/run/nscd/", "/run/systemd/userdb/",
                                               "/sss/pipes/"};

const SystemCall* Find(const seccomp_data& data) {
  const auto calls = ObservedCalls();
  const auto found = std::ranges::find(calls, data.nr, &SystemCall::number);
  return found == calls.end() || data.arch != NativeArchitecture() ? nullptr : &*found;
}

bool IsPrivate(uint64_t mode) { return (mode & (S_IRWXG | S_IRWXO)) == 0; }

template <typename Value>
std::optional<Value> Read(Tracee& tracee, uint64_t address) {
  const std::optional<std::string> bytes = tracee.Bytes(address, sizeof(Value));
  if (!bytes) return std::nullopt;
  Value value;
  std::memcpy(&value, bytes->data(), sizeof value);
  return value;
}

}  // namespace

void Tracer::ResetIfItLeads(const std::string& path) {
  if (const Stamp stamp = Stamp::Of(path); S_ISREG(stamp.mode) || stamp.absent()) return;
  resolver_.Reset();
  seen_.clear();
}

void Tracer::Look(InputKind kind, const std::string& spelled, bool follows, pid_t thread) {
  const bool by_thread = IsWithin(spelled, "/proc") || IsWithin(spelled, "/dev");
  if (!by_thread && !seen_.emplace(kind, follows, spelled).second) return;
  const std::optional<std::string> path = resolver_.Resolve(spelled, follows, thread);
  if (!path) return;
  if (path->ends_with(".pyc")) examined_bytecode_.insert(*path);
  trace_.Look(kind, *path);
}

int Tracer::OpenBytecode(const std::string& path, const std::string& spelled_source, pid_t thread) {
  const std::optional<std::string> source = resolver_.Resolve(spelled_source, true, thread);
  if (!source) return 0;
  trace_.Look(kOfContent, *source);
  const Stamp bytecode = Stamp::Of(path), text = Stamp::Of(*source);
  if (bytecode.absent() || bytecode.modified > text.changed || trace_.IsOwn(*source)) return 0;
  // Python would take it for any source of the same size and time. Without it, Python compiles
  // the source again, which would be slow for installed packages. A program that only copies files
  // examines each before it opens it.
  if (trace_.places().InTree(path) && path.find("/site-packages/") == std::string::npos &&
      !examined_bytecode_.contains(path)) {
    return ENOENT;
  }
  if (!text.absent()) trace_.LookInCache(path);
  return 0;
}

int Tracer::Open(const std::string& spelled, uint64_t flags, uint64_t mode, pid_t thread) {
  const auto has = [flags](uint64_t wanted) { return (flags & wanted) == wanted; };
  const bool follows = !has(O_NOFOLLOW) && !has(O_CREAT | O_EXCL);
  const bool writes = (flags & (O_ACCMODE | O_CREAT | O_TRUNC)) != O_RDONLY;
  if (has(O_TMPFILE) || has(O_PATH) || (!writes && !spelled.ends_with(".pyc"))) {
    Look(has(O_PATH) ? kOfSize : kOfContent, spelled, follows, thread);
    return 0;
  }
  const std::optional<std::string> path = resolver_.Resolve(spelled, follows, thread);
  if (!path) return 0;
  if (!writes) {
    const auto source = SourceOfBytecode(*path, trace_.places().bytecode_folder());
    if (source) return OpenBytecode(*path, *source, thread);
    trace_.Look(kOfContent, *path);
  } else if (has(O_CREAT | O_EXCL)) {
    trace_.Create(*path, IsPrivate(mode));
  } else {
    has(O_CREAT) ? trace_.ExpectNoFolder(*path) : trace_.Look(kOfPresence, *path);
    has(O_TRUNC) ? trace_.Overwrite(*path) : trace_.Alter(*path);
    if (!has(O_TRUNC) && (flags & O_ACCMODE) != O_WRONLY) trace_.Look(kOfContent, *path);
  }
  return 0;
}

void Tracer::Execute(std::string spelled, Tracee& tracee) {
  for (auto& [folder, lister] : listers_) lister = lister == tracee.id() ? 0 : lister;
  for (int depth = 0; depth < kMostInterpreters; ++depth) {
    const std::optional<std::string> path = resolver_.Resolve(spelled, true, tracee.id());
    if (!path) return;
    trace_.Look(kOfContent, *path);
    const std::optional<std::string> next = InterpreterOf(*path);
    if (!next) return;
    spelled = next->starts_with('/') ? *next : tracee.Target(AT_FDCWD).value_or("") + "/" + *next;
  }
}

void Tracer::List(const std::string& folder, pid_t thread) {
  if (!folder.starts_with('/') || folder.ends_with(" (deleted)")) return;
  pid_t& lister = listers_.try_emplace(folder, thread).first->second;
  if (lister != thread) lister = 0;
  trace_.Look(v1::Input::KIND_NAMES, folder);
}

std::optional<std::string> Tracer::PathAt(Call& call, int folder, int path) {
  std::optional<std::string> text = call.tracee.Text(call.Argument(path));
  if (!text || text->starts_with('/')) return text;
  const int descriptor = folder < 0 ? AT_FDCWD : static_cast<int>(call.Argument(folder));
  const std::optional<std::string> base = call.tracee.Target(descriptor);
  if (!base || !base->starts_with('/') || base->ends_with(" (deleted)")) return std::nullopt;
  return text->empty() ? *base : *base + "/" + *text;
}

void Tracer::TakeMark(pid_t thread, std::string_view mark) {
  const std::string_view word = mark.substr(0, mark.find('/'));
  if (word == "hush") ++hushed_[thread];
  if (word == "speak" && --hushed_[thread] <= 0) hushed_.erase(thread);
  if (word.size() == mark.size()) return;
  const std::string spelled(mark.substr(word.size()));
  if (word == "module") return Look(v1::Input::KIND_MODULE, spelled, /*follows=*/false, thread);
  const std::optional<std::string> path = resolver_.Resolve(spelled, /*follows=*/true, thread);
  if (!path) return;
  if (word == "own") trace_.Claim(*path);
  if (word == "packages") trace_.Look(v1::Input::KIND_PACKAGES, *path);
  if (word == "conftests") trace_.Look(v1::Input::KIND_CONFTESTS, *path);
  if (word == "modules" && listers_[*path] == thread) {
    trace_.Forget(v1::Input::KIND_NAMES, *path);
    trace_.Look(v1::Input::KIND_MODULES, *path);
  }
  if (word == "argument") {
    trace_.Forget(kOfSize, *path);
    trace_.Forget(v1::Input::KIND_ABOVE, path->substr(path->rfind('/') + 1));
    seen_.clear();
  }
}

void Tracer::TakeAddress(Call& call, uint64_t address, size_t size) {
  const pid_t thread = call.tracee.id();
  const std::string bytes =
      address == 0 ? ""
                   : call.tracee.Bytes(address, std::min(size, sizeof(sockaddr_un))).value_or("");
  sockaddr_un local = {};
  std::memcpy(&local, bytes.data(), bytes.size());
  const bool serves = call.kind.action == kServe;
  if (local.sun_family != AF_UNIX || local.sun_path[0] == '\0') {
    if (!serves) return peers_.Connect(bytes, thread);
    const int socket = static_cast<int>(call.Argument(call.kind.folder));
    return peers_.Serve(call.tracee.Target(socket).value_or(""), bytes);
  }
  std::string spelled(local.sun_path, strnlen(local.sun_path, sizeof local.sun_path));
  if (!spelled.starts_with('/')) spelled.insert(0, call.tracee.Target(AT_FDCWD).value_or("") + "/");
  const auto names = [&](std::string_view part) { return spelled.find(part) != std::string::npos; };
  if (std::ranges::any_of(kSystemSockets, names)) return;
  const std::optional<std::string> path = resolver_.Resolve(spelled, !serves, thread);
  if (!path) return;
  if (serves) return trace_.Create(*path);
  trace_.Look(kOfPresence, *path);
  if (!Stamp::Of(*path).absent() && !trace_.IsOwn(*path)) {
    trace_.Obstruct("it talked to the socket " + trace_.places().Shown(*path));
  }
}

void Tracer::TakeSecondPath(Call& call, const std::string& first) {
  const SystemCall& kind = call.kind;
  const pid_t thread = call.tracee.id();
  const std::optional<std::string> spelled =
      kind.folder < 0 ? PathAt(call, SystemCall::kNone, 1) : PathAt(call, 2, 3);
  const auto second = spelled ? resolver_.Resolve(*spelled, false, thread) : std::nullopt;
  if (!second) return;
  ResetIfItLeads(first);
  ResetIfItLeads(*second);
  if (kind.action == kLink) {
    trace_.Look(kOfContent, first);
    return trace_.Create(*second);
  }
  const uint64_t flags = call.Argument(kind.flags);
  if (flags != 0) trace_.Look(kOfContent, *second);
  if (constexpr uint64_t kExchange = 2; (flags & kExchange) != 0) trace_.Rename(*second, first);
  trace_.Rename(first, *second);
}

int Tracer::TakePathCall(Call& call, const std::string& spelled) {
  const SystemCall& kind = call.kind;
  const pid_t thread = call.tracee.id();
  const uint64_t flags = call.Argument(kind.flags);
  if (kind.action == kOpen) return Open(spelled, flags, call.Argument(kind.flags + 1), thread);
  if (kind.action == kCreate) return Open(spelled, O_WRONLY | O_CREAT | O_TRUNC, 0, thread);
  if (kind.action == kOpenHow) {
    struct How {
      uint64_t flags, mode, resolve;
    };
    const How how = Read<How>(call.tracee, flags).value_or(How());
    if (constexpr uint64_t kInRoot = 0x10; (how.resolve & kInRoot) != 0) {
      trace_.Obstruct("it opened a file below a root of its own");
    }
    return Open(spelled, how.flags, how.mode, thread);
  }
  const bool follows = kind.action == kLink ? (flags & AT_SYMLINK_FOLLOW) != 0
                                            : kind.follows && (flags & AT_SYMLINK_NOFOLLOW) == 0;
  if (kind.action == kStatus || kind.action == kPresence) {
    Look(kind.action == kStatus ? kOfSize : kOfPresence, spelled, follows, thread);
  } else if (kind.action == kExecute) {
    Execute(spelled, call.tracee);
  } else if (const auto path = resolver_.Resolve(spelled, follows, thread); !path) {
    return 0;
  } else if (kind.action == kMake || kind.action == kMakeLink) {
    trace_.Create(*path, kind.action == kMake && IsPrivate(call.Argument(kind.path + 1)));
    if (kind.action == kMakeLink) seen_.clear();
  } else if (kind.action == kRemove) {
    ResetIfItLeads(*path);
    trace_.Remove(*path);
  } else if (kind.action == kAlter) {
    trace_.Look(kOfPresence, *path);
    trace_.Alter(*path);
  } else {
    TakeSecondPath(call, *path);
  }
  return 0;
}

int Tracer::Dispatch(Call& call) {
  const SystemCall& kind = call.kind;
  const pid_t thread = call.tracee.id();
  const bool hushed = hushed_.contains(thread);
  if (hushed && kind.action != kPresence) return 0;
  // libuv, which torch.distributed uses, asks for a ring of this size, and does as well without.
  if (constexpr uint64_t kLibuvs = 256; kind.action == kRing && call.Argument(0) == kLibuvs) {
    return ENOSYS;
  }
  if (kind.action == kHide || kind.action == kRing) {
    trace_.Obstruct(std::string("it used ") + kind.name + ", which muster cannot follow");
  } else if (kind.action == kList) {
    List(call.tracee.Target(static_cast<int>(call.Argument(kind.folder))).value_or(""), thread);
  } else if (kind.action == kConnect || kind.action == kServe) {
    TakeAddress(call, call.Argument(kind.path), call.Argument(kind.path + 1) & UINT32_MAX);
  } else if (kind.action == kSend) {
    const msghdr header = Read<msghdr>(call.tracee, call.Argument(kind.path)).value_or(msghdr());
    TakeAddress(call, reinterpret_cast<uint64_t>(header.msg_name), header.msg_namelen);
  } else if (const std::optional<std::string> path = PathAt(call, kind.folder, kind.path); !path) {
    return 0;
  } else if (path->starts_with(kMark)) {
    TakeMark(thread, std::string_view(*path).substr(kMark.size()));
  } else if (!hushed) {
    return TakePathCall(call, *path);
  }
  return 0;
}

int Tracer::Take(pid_t thread, const seccomp_data& data) {
  const SystemCall* kind = Find(data);
  if (kind == nullptr) {
    trace_.Obstruct("it ran a program of another architecture");
    return 0;
  }
  Call call = {*kind, data, Tracee(thread)};
  const int error = Dispatch(call);
  if (call.tracee.refused()) trace_.Obstruct("muster may not read the memory of its processes");
  return error;
}

Trace::Sealed Tracer::Seal() {
  if (const std::string stranger = peers_.Stranger(); !stranger.empty()) {
    trace_.Obstruct("it talked to " + stranger);
  }
  return trace_.Seal();
}

}  // namespace muster
