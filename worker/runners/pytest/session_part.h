#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "common/blobs/tree.h"
#include "worker/process/environment.h"
#include "worker/runners/mailbox.h"
#include "worker/runners/pytest/written_files.h"

namespace muster {

using Seeds = std::map<std::string, std::string>;

// One slot's part in the single session that pytest's plugins see for a leg: see v1::Role. It keeps
// the slot's seeds and its journal, and moves files between the session's processes.
//
// A journal is a folder. Each runner writes its reports in a folder within it, and the worker adds
// notes of what no runner could report. muster_pytest/replay.py reads both.
class SessionPart {
 public:
  struct Place {
    std::string root;  // The worker's copy of a snapshot; empty if there is none.
    std::string shared_scratch;
    std::string scratch;
    // For text that leaves the worker.
    Replacements replacements;
    std::function<std::unique_ptr<Blobs>(const Cancelled&)> open_blobs;
  };

  SessionPart(uint64_t slot, const v1::Lease& lease, Place place, Mailbox& mailbox);

  // Tells the plugin its role.
  absl::Status Prepare(Environment& environment);
  // Around the start-up of each process. One that `updates_tree` does so on purpose, in its tests.
  void BeginStartup();
  void EndStartup(const Seeds& seeds, bool updates_tree);
  const Seeds& seeds() const { return seeds_; }

  // For an error of the leg, and for a test that took its process down or is one rank's story.
  void NoteError(const v1::LegError& error) const;
  void NoteLoss(const std::string& id, const v1::Attempt& attempt);
  // For when the slot's processes have ended.
  void SendJournal();

  // For a controller: the digest of a Tree of what it wrote as it started, or nothing.
  absl::StatusOr<std::string> ShareFiles();
  // For a node: puts those files in this worker's copy of the snapshot.
  absl::Status AdoptFiles(const std::string& digest);
  // For a controller: brings a slot's journal to this worker.
  absl::Status FetchJournal(const v1::Journal& journal);

  // Whether the slot's process has seen all that there is to the leg's session.
  bool IsWhole() const;
  // Around the end of the leg's session. `summary_path` is empty if the process named none.
  void BeginEnd();
  void ReportEnd(const std::string& summary_path);

 private:
  std::string JournalOf(uint64_t slot) const;
  std::string MarkOfAdoption(const std::string& digest) const;
  absl::Status WriteSeeds() const;
  std::string Outward(const std::string& text) const;
  // As PackTree, with the replacements made in text files.
  absl::StatusOr<std::string> Pack(const std::string& folder,
                                   const std::vector<std::string>& paths) const;
  absl::Status Unpack(const std::string& digest, const std::string& folder) const;

  const uint64_t slot_;
  const v1::Role role_;
  const bool only_worker_;
  const bool has_nodes_;
  const Place place_;
  Mailbox& mailbox_;
  Seeds seeds_;
  WrittenFiles written_;
  int processes_ = 0;
  bool updates_tree_ = false;
  bool has_losses_ = false;
  bool ended_ = false;
};

}  // namespace muster
