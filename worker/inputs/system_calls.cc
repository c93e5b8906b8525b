#include "worker/inputs/system_calls.h"

#include <linux/audit.h>
#include <sys/syscall.h>

namespace muster {
namespace {

using enum SystemCall::Action;
constexpr int kNone = SystemCall::kNone;

// glibc 2.28 lacks these. Calls that are this new have one number on all architectures.
constexpr int kIoUringSetup = 425;
constexpr int kOpenTree = 428;
constexpr int kMoveMount = 429;
constexpr int kOpenat2 = 437;
constexpr int kPidfdGetfd = 438;
constexpr int kFaccessat2 = 439;
constexpr int kFchmodat2 = 452;

constexpr SystemCall kCalls[] = {
    {SYS_newfstatat, kStatus, 0, 1, 3},
    {SYS_openat, kOpen, 0, 1, 2},
    {SYS_statx, kStatus, 0, 1, 2},
    {SYS_getdents64, kList, 0},
    {kOpenat2, kOpenHow, 0, 1, 2},
    {SYS_faccessat, kPresence, 0, 1},
    {kFaccessat2, kPresence, 0, 1, 3},
    {SYS_readlinkat, kPresence, 0, 1, kNone, false},
    {SYS_chdir, kPresence, kNone, 0},
    {SYS_statfs, kPresence, kNone, 0},
    {SYS_getxattr, kPresence, kNone, 0},
    {SYS_lgetxattr, kPresence, kNone, 0, kNone, false},
    {SYS_listxattr, kPresence, kNone, 0},
    {SYS_llistxattr, kPresence, kNone, 0, kNone, false},
    {SYS_inotify_add_watch, kPresence, kNone, 1},
    {SYS_execve, kExecute, kNone, 0},
    {SYS_execveat, kExecute, 0, 1, 4},
    {SYS_mkdirat, kMake, 0, 1, kNone, false},
    {SYS_mknodat, kMake, 0, 1, kNone, false},
    {SYS_symlinkat, kMakeLink, 1, 2, kNone, false},
    {SYS_unlinkat, kRemove, 0, 1, kNone, false},
    {SYS_truncate, kAlter, kNone, 0},
    {SYS_fchmodat, kAlter, 0, 1},
    {kFchmodat2, kAlter, 0, 1, 3},
    {SYS_fchownat, kAlter, 0, 1, 4},
    {SYS_utimensat, kAlter, 0, 1, 3},
    {SYS_setxattr, kAlter, kNone, 0},
    {SYS_lsetxattr, kAlter, kNone, 0, kNone, false},
    {SYS_renameat, kRename, 0, 1, kNone, false},
    {SYS_renameat2, kRename, 0, 1, 4, false},
    {SYS_linkat, kLink, 0, 1, 4, false},
    {SYS_connect, kConnect, kNone, 1},
    {SYS_sendto, kConnect, kNone, 4},
    {SYS_sendmsg, kSend, kNone, 1},
    {SYS_sendmmsg, kSend, kNone, 1},
    {SYS_bind, kServe, 0, 1},
    {SYS_listen, kServe, 0},
    {.number = kIoUringSetup, .action = kRing, .name = "io_uring"},
    {.number = SYS_open_by_handle_at, .action = kHide, .name = "open_by_handle_at"},
    {.number = kPidfdGetfd, .action = kHide, .name = "pidfd_getfd"},
    {.number = SYS_chroot, .action = kHide, .name = "chroot"},
    {.number = SYS_pivot_root, .action = kHide, .name = "pivot_root"},
    {.number = SYS_mount, .action = kHide, .name = "mount"},
    {.number = kOpenTree, .action = kHide, .name = "mount"},
    {.number = kMoveMount, .action = kHide, .name = "mount"},
    {.number = SYS_setns, .action = kHide, .name = "setns"},
#ifdef __x86_64__
    {SYS_open, kOpen, kNone, 0, 1},
    {SYS_creat, kCreate, kNone, 0},
    {SYS_stat, kStatus, kNone, 0},
    {SYS_lstat, kStatus, kNone, 0, kNone, false},
    {SYS_access, kPresence, kNone, 0},
    {SYS_readlink, kPresence, kNone, 0, kNone, false},
    {SYS_getdents, kList, 0},
    {SYS_mkdir, kMake, kNone, 0, kNone, false},
    {SYS_mknod, kMake, kNone, 0, kNone, false},
    {SYS_symlink, kMakeLink, kNone, 1, kNone, false},
    {SYS_unlink, kRemove, kNone, 0, kNone, false},
    {SYS_rmdir, kRemove, kNone, 0, kNone, false},
    {SYS_chmod, kAlter, kNone, 0},
    {SYS_chown, kAlter, kNone, 0},
    {SYS_lchown, kAlter, kNone, 0, kNone, false},
    {SYS_utime, kAlter, kNone, 0},
    {SYS_utimes, kAlter, kNone, 0},
    {SYS_futimesat, kAlter, 0, 1},
    {SYS_rename, kRename, kNone, 0, kNone, false},
    {SYS_link, kLink, kNone, 0, kNone, false},
#endif
};

}  // namespace

std::span<const SystemCall> ObservedCalls() { return kCalls; }

uint32_t NativeArchitecture() {
#ifdef __x86_64__
  return AUDIT_ARCH_X86_64;
#else
  return AUDIT_ARCH_AARCH64;
#endif
}

}  // namespace muster
