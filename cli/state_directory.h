#pragma once

#include <string>

namespace muster {

// Whether other hosts may have this path too, as on NFS or Lustre. It need not exist yet.
bool IsOnSharedFileSystem(const std::string& path);

// Where state goes without --state-dir; empty if there is no home. On a shared file system each
// host has its own, since SQLite's WAL needs one host's memory, and locks may not reach the others.
std::string DefaultStateDirectory();

}  // namespace muster
