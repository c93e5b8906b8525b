#include "worker/process/descendants.h"

#include <dirent.h>
#include <unistd.h>

#include <cstdio>
#include <map>
#include <memory>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "common/base/files.h"
#include "re2/re2.h"

namespace muster {
namespace {

std::string ReadProc(pid_t pid, const char* name) {
  return ReadFile(absl::StrCat("/proc/", pid, "/", name), 1 << 16).value_or("");
}

// "pid (name) state parent ...", where the name may hold anything.
pid_t ParentOf(pid_t pid) {
  const std::string stat = ReadProc(pid, "stat");
  pid_t parent = 0;
  std::sscanf(stat.c_str() + (stat.rfind(')') + 1), " %*c %d", &parent);
  return parent;
}

}  // namespace

void Descendants::Update() {
  absl::flat_hash_set<pid_t> ours, others;
  std::multimap<pid_t, pid_t> unknown;  // By parent.
  DIR* folder = opendir("/proc");
  while (const dirent* entry = folder == nullptr ? nullptr : readdir(folder)) {
    pid_t pid = 0;
    if (!absl::SimpleAtoi(entry->d_name, &pid)) continue;
    if (ours_.contains(pid) || others_.contains(pid)) {
      (ours_.contains(pid) ? ours : others).insert(pid);
    } else if (pid != root_) {
      unknown.emplace(ParentOf(pid), pid);
    }
  }
  if (folder != nullptr) closedir(folder);
  // One whose parent went meanwhile stays unknown until the next time.
  const auto add_children = [&](absl::flat_hash_set<pid_t>& family, pid_t root) {
    std::vector<pid_t> parents(family.begin(), family.end());
    parents.push_back(root);
    while (!parents.empty()) {
      const auto [first, last] = unknown.equal_range(parents.back());
      parents.pop_back();
      for (auto child = first; child != last; ++child) {
        if (family.insert(child->second).second) parents.push_back(child->second);
      }
    }
  };
  add_children(ours, root_);
  add_children(others, 0);
  ours_ = std::move(ours);
  others_ = std::move(others);
}

bool Descendants::UseMoreThan(uint64_t bytes) const {
  uint64_t pages = 0;
  for (const pid_t pid : ours_) {
    uint64_t resident = 0;
    std::sscanf(ReadProc(pid, "statm").c_str(), "%*u %lu", &resident);
    pages += resident;
  }
  if (pages * getpagesize() <= bytes) return false;
  // This is exact, and slow.
  static const LazyRE2 kShares = {R"((?s)Pss_Anon: *(\d+).*Pss_Shmem: *(\d+))"};
  uint64_t kib = 0;
  for (const pid_t pid : ours_) {
    uint64_t own = 0, shared = 0;
    RE2::PartialMatch(ReadProc(pid, "smaps_rollup"), *kShares, &own, &shared);
    kib += own + shared;
  }
  return kib << 10 > bytes;
}

size_t Descendants::CountForks() const {
  if (ours_.size() < 2) return 0;
  absl::flat_hash_set<std::string> seen;
  size_t forks = 0;
  for (const pid_t pid : ours_) {
    // One that has ended has none.
    std::string line = ReadFile(absl::StrCat("/proc/", pid, "/cmdline"), 8 << 20).value_or("");
    if (!line.empty() && !seen.insert(std::move(line)).second) ++forks;
  }
  return forks;
}

std::vector<pid_t> ChildrenOf(pid_t parent) {
  Descendants all(parent);
  all.Update();
  std::vector<pid_t> children;
  for (const pid_t pid : all.pids()) {
    if (ParentOf(pid) == parent) children.push_back(pid);
  }
  return children;
}

bool IsHostSwamped() {
  int64_t runnable = 0;
  std::sscanf(ReadFile("/proc/loadavg", 256).value_or("").c_str(), "%*f %*f %*f %ld", &runnable);
  return runnable > 64 + 8 * sysconf(_SC_NPROCESSORS_ONLN);
}

}  // namespace muster
