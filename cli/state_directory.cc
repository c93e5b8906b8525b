#include "cli/state_directory.h"

#include <sys/vfs.h>

#include <algorithm>
#include <filesystem>

#include "common/base/files.h"
#include "common/net/address.h"

namespace muster {
namespace {

namespace fs = std::filesystem;

// As statfs names them.
constexpr uint32_t kSharedFileSystems[] = {
    0x00006969,  // NFS
    0x0bd00bd0,  // Lustre
    0x47504653,  // GPFS
    0x19830326,  // BeeGFS
    0x00c36400,  // CephFS
    0x18031977,  // WekaFS
    0xaad7aaea,  // PanFS
    0xff534d42,  // CIFS
    0xfe534d42,  // SMB 2
    0x5346414f,  // OpenAFS
    0x6b414653,  // The kernel's AFS
    0x01161970,  // GFS2
    0x7461636f,  // OCFS2
    0x01021997,  // 9P
    0x65735546,  // FUSE, for GlusterFS, sshfs and virtiofs among others
};

std::string DirectoryOfHost(const fs::path& base) {
  // A database that is already there stays in use, by the first host to make this link.
  const fs::path owner = base / "owner", hosts = base / "hosts";
  std::error_code ignored;
  if (!fs::is_symlink(owner, ignored)) {
    if (!IsOnSharedFileSystem(base)) return base;
    if (fs::exists(base / "muster.db", ignored) && !fs::exists(hosts, ignored)) {
      fs::create_symlink(HostName(), owner, ignored);
    }
  }
  return fs::read_symlink(owner, ignored) == HostName() ? base : hosts / HostName();
}

}  // namespace

bool IsOnSharedFileSystem(const std::string& path) {
  struct statfs facts = {};
  std::error_code ignored;
  for (fs::path at = fs::absolute(path, ignored); statfs(at.c_str(), &facts) != 0;
       at = at.parent_path()) {
    if (!at.has_relative_path()) return false;
  }
  return std::ranges::count(kSharedFileSystems, static_cast<uint32_t>(facts.f_type)) > 0;
}

std::string DefaultStateDirectory() {
  if (!GetEnv("MUSTER_STATE_DIR").empty()) return GetEnv("MUSTER_STATE_DIR");
  const std::string xdg = GetEnv("XDG_STATE_HOME");
  if (!xdg.empty()) return DirectoryOfHost(xdg + "/muster");
  return GetEnv("HOME").empty() ? "" : DirectoryOfHost(GetEnv("HOME") + "/.local/state/muster");
}

}  // namespace muster
