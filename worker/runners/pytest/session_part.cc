#include "worker/runners/pytest/session_part.h"

#include <fcntl.h>

#include <filesystem>
#include <nlohmann/json.hpp>

#include "absl/strings/escaping.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/time/clock.h"
#include "common/base/duration.h"
#include "common/base/patterns.h"
#include "common/base/status.h"
#include "common/base/text.h"
#include "common/model/limits.h"
#include "common/model/names.h"
#include "worker/process/line_buffer.h"
#include "worker/workspace/file_lock.h"

namespace muster {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;

// In a journal. The numbers are the formats' versions.
constexpr char kNotes[] = "/notes.1";
constexpr char kUpdatedPaths[] = "/updated.1";
// How long the coordinator gets to make room on a full disk.
constexpr double kFullDiskSeconds = 300;
// A longer file is taken as it is.
constexpr size_t kMaxTextFileBytes = 256 << 20;

absl::Status Copy(const fs::path& from, const fs::path& to, const Replacements& replacements) {
  std::error_code error;
  if (fs::is_directory(from, error)) return MakeDirectories(to);
  if (!fs::is_regular_file(from, error)) return absl::OkStatus();
  RETURN_IF_ERROR(MakeDirectories(to.parent_path()));
  fs::copy_file(from, to, fs::copy_options::overwrite_existing, error);
  if (error) return absl::ErrnoToStatus(error.value(), "cannot copy " + from.string());
  if (replacements.empty()) return absl::OkStatus();
  std::string text = ReadFile(to, kMaxTextFileBytes).value_or("");
  const bool changed =
      text.find('\0') == std::string::npos && absl::StrReplaceAll(replacements, &text) > 0;
  return changed ? WriteFile(to, text) : absl::OkStatus();
}

// If it cannot be written, the controller reports the outcome alone.
void AppendNote(const std::string& journal, const json& note) {
  const Descriptor file(
      open((journal + kNotes).c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600));
  WriteAll(file.get(), note.dump(-1, ' ', false, json::error_handler_t::replace) + "\n");
}

std::string ReadSummary(const std::string& path, const Secrets& secrets) {
  ClippedBuffer summary(kMaxSummaryBytes);
  StreamMask mask(secrets);
  Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  for (std::string_view bytes; !(bytes = ReadSome(file)).empty();) summary.Append(mask.Pass(bytes));
  summary.Append(mask.Finish());
  return summary.Take();
}

}  // namespace

SessionPart::SessionPart(uint64_t slot, const v1::Lease& lease, Place place, Mailbox& mailbox)
    : slot_(slot),
      role_(lease.role()),
      only_worker_(lease.only_worker()),
      has_nodes_(!lease.only_sums_up()),
      place_(std::move(place)),
      mailbox_(mailbox),
      seeds_(lease.seeds().begin(), lease.seeds().end()),
      written_(role_ == v1::ROLE_NODE ? "" : place_.root) {}

std::string SessionPart::JournalOf(uint64_t slot) const {
  return absl::StrCat(place_.shared_scratch, "/journals/", slot);
}

absl::Status SessionPart::WriteSeeds() const {
  return WriteFile(place_.scratch + "/seeds", json(seeds_).dump());
}

absl::Status SessionPart::Prepare(Environment& environment) {
  if (role_ == v1::ROLE_UNSPECIFIED) {
    mailbox_.ReportWarning(
        "the coordinator runs an older muster, so pytest's plugins see each process's tests "
        "apart; upgrade it");
  }
  environment["MUSTER_ROLE"] = role_ == v1::ROLE_NODE         ? "node"
                               : role_ == v1::ROLE_CONTROLLER ? "controller"
                                                              : "alone";
  environment["MUSTER_JOURNAL"] = JournalOf(slot_);
  environment["MUSTER_SEEDS"] = place_.scratch + "/seeds";
  if (role_ == v1::ROLE_CONTROLLER && has_nodes_) environment["MUSTER_HAS_NODES"] = "1";
  std::erase_if(environment, [](const auto& variable) {
    return variable.first.starts_with("PYTEST_XDIST_WORKER") ||
           variable.first == "PYTEST_XDIST_TESTRUNUID";
  });
  if (role_ == v1::ROLE_NODE) {
    environment["PYTEST_XDIST_WORKER"] = "gw" + environment["MUSTER_SLOT"];
    environment["PYTEST_XDIST_TESTRUNUID"] =
        environment["MUSTER_RUN"] + "-" + environment["MUSTER_RUN_BEGAN"];
  }
  if (role_ == v1::ROLE_NODE || role_ == v1::ROLE_CONTROLLER) {
    environment["PYTEST_XDIST_WORKER_COUNT"] = environment["MUSTER_SLOTS"];
  }
  RETURN_IF_ERROR(MakeDirectories(JournalOf(slot_)));
  return WriteSeeds();
}

void SessionPart::BeginStartup() {
  if (processes_++ == 0) written_.Watch();
}

void SessionPart::EndStartup(const Seeds& seeds, bool updates_tree) {
  updates_tree_ |= updates_tree;
  if (processes_ == 1 && !updates_tree_) written_.Gather();
  if (!seeds_.empty() || seeds.empty()) return;
  seeds_ = seeds;
  if (const absl::Status status = WriteSeeds(); !status.ok()) {
    mailbox_.ReportError(v1::ERROR_KIND_FLEET, Message(status));
  }
}

std::string SessionPart::Outward(const std::string& text) const {
  return Clip(absl::StrReplaceAll(text, place_.replacements), kMaxOutputBytes);
}

void SessionPart::NoteError(const v1::LegError& error) const {
  AppendNote(JournalOf(slot_),
             {{"path", error.path()}, {"message", error.message()}, {"output", error.output()}});
}

void SessionPart::NoteLoss(const std::string& id, const v1::Attempt& attempt) {
  has_losses_ = true;
  AppendNote(JournalOf(slot_), {{"id", id},
                                {"outcome", Name(attempt.outcome())},
                                {"message", Outward(attempt.message())},
                                {"output", Outward(attempt.output())},
                                {"rank", attempt.has_rank() ? json(attempt.rank()) : json()},
                                {"seconds", attempt.seconds()}});
}

absl::StatusOr<std::string> SessionPart::Pack(const std::string& folder,
                                              const std::vector<std::string>& paths) const {
  ASSIGN_OR_RETURN(const ScratchDirectory copy, ScratchDirectory::Create(place_.scratch));
  for (const std::string& path : paths) {
    RETURN_IF_ERROR(
        Copy(fs::path(folder) / path, fs::path(copy.path()) / path, place_.replacements));
  }
  const auto aborted = [this] { return mailbox_.aborted(); };
  const double deadline = MonotonicSeconds() + kFullDiskSeconds;
  while (true) {
    const auto packed = PackTree(copy.path(), paths, *place_.open_blobs(aborted), aborted);
    if (packed.ok()) return packed->digest;
    if (!absl::IsResourceExhausted(packed.status()) || aborted() || MonotonicSeconds() > deadline) {
      return packed.status();
    }
    absl::SleepFor(absl::Milliseconds(500));
  }
}

absl::Status SessionPart::Unpack(const std::string& digest, const std::string& folder) const {
  ASSIGN_OR_RETURN(const ScratchDirectory copy, ScratchDirectory::Create(place_.scratch));
  const auto closing = [this] { return mailbox_.closing(); };
  ASSIGN_OR_RETURN(const std::vector<std::string> paths,
                   UnpackTree(digest, copy.path(), *place_.open_blobs(closing), closing));
  for (const std::string& path : paths) {
    RETURN_IF_ERROR(Copy(fs::path(copy.path()) / path, fs::path(folder) / path, {}));
  }
  return absl::OkStatus();
}

void SessionPart::SendJournal() {
  if (ended_ || mailbox_.aborted() || (role_ != v1::ROLE_ALONE && role_ != v1::ROLE_NODE)) return;
  absl::Status status;
  if (updates_tree_ && !place_.root.empty()) {
    written_.Gather();
    status = WriteFile(JournalOf(slot_) + kUpdatedPaths,
                       absl::StrJoin(written_.paths(), std::string(1, '\0')));
  }
  const std::vector<std::string> paths = FindFiles(JournalOf(slot_), {"**"});
  if (only_worker_ || paths.empty()) return;
  const absl::StatusOr<std::string> digest = status.ok() ? Pack(JournalOf(slot_), paths) : status;
  if (!digest.ok()) {
    return mailbox_.ReportWarning("cannot send pytest's reports: " + Message(digest.status()));
  }
  v1::Report report;
  report.set_journal(*digest);
  mailbox_.Report(std::move(report));
}

std::string SessionPart::MarkOfAdoption(const std::string& digest) const {
  return place_.shared_scratch + "/adopted-" + absl::BytesToHexString(digest);
}

absl::StatusOr<std::string> SessionPart::ShareFiles() {
  if (only_worker_ || !has_nodes_ || written_.paths().empty()) return "";
  const auto closing = [this] { return mailbox_.closing(); };
  ASSIGN_OR_RETURN(const Packed packed,
                   PackTree(place_.root, {written_.paths().begin(), written_.paths().end()},
                            *place_.open_blobs(closing), closing));
  RETURN_IF_ERROR(WriteFile(MarkOfAdoption(packed.digest), ""));
  return packed.digest;
}

absl::Status SessionPart::AdoptFiles(const std::string& digest) {
  if (digest.empty() || place_.root.empty()) return absl::OkStatus();
  const std::string mark = MarkOfAdoption(digest);
  ASSIGN_OR_RETURN(const Descriptor lock, LockFile(mark + ".lock", Sharing::kExclusive,
                                                   [this] { return mailbox_.closing(); }));
  if (std::error_code ignored; fs::exists(mark, ignored)) return absl::OkStatus();
  RETURN_IF_ERROR(Unpack(digest, place_.root));
  return WriteFile(mark, "");
}

absl::Status SessionPart::FetchJournal(const v1::Journal& journal) {
  const std::string folder = JournalOf(journal.slot());
  std::error_code ignored;
  if (fs::exists(folder, ignored)) return absl::OkStatus();
  const std::string partial = place_.scratch + "/journal";
  RETURN_IF_ERROR(Unpack(journal.tree(), partial));
  if (fs::remove(partial + kUpdatedPaths, ignored)) {
    mailbox_.ReportWarning("the files that its tests updated stayed on another worker");
  }
  return rename(partial.c_str(), folder.c_str()) == 0
             ? absl::OkStatus()
             : absl::ErrnoToStatus(errno, "cannot make " + folder);
}

bool SessionPart::IsWhole() const {
  return role_ == v1::ROLE_ALONE && processes_ == 1 && !has_losses_;
}

void SessionPart::BeginEnd() {
  if (!updates_tree_) written_.Watch();
}

void SessionPart::ReportEnd(const std::string& summary_path) {
  written_.Gather();
  const std::string journals = fs::path(JournalOf(slot_)).parent_path();
  for (const std::string& list : FindFiles(journals, {absl::StrCat("*", kUpdatedPaths)})) {
    const std::string text = ReadFile(fs::path(journals) / list, kMaxTextFileBytes).value_or("");
    for (const auto path : absl::StrSplit(text, '\0')) {
      if (IsPlainPath(std::string(path))) written_.paths().emplace(path);
    }
  }
  v1::Report report;
  v1::SessionEnd& end = *report.mutable_session()->mutable_end();
  end.set_summary(ReadSummary(summary_path, mailbox_.secrets()));
  if (!place_.root.empty() && !written_.paths().empty()) {
    const auto digest = Pack(place_.root, {written_.paths().begin(), written_.paths().end()});
    if (!digest.ok()) {
      return mailbox_.ReportError(
          v1::ERROR_KIND_FLEET,
          "cannot send the files that pytest's plugins wrote: " + Message(digest.status()));
    }
    end.set_files(*digest);
  }
  ended_ = true;
  mailbox_.Report(std::move(report));
}

}  // namespace muster
