#include "worker/runners/line/line_process.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <csignal>

#include "absl/strings/ascii.h"
#include "absl/time/clock.h"
#include "common/base/duration.h"
#include "common/base/status.h"
#include "common/model/names.h"

namespace muster {
namespace {

constexpr size_t kMaxSpools = 8;
// To wake this thread for each event would cost a quick test as much again.
constexpr absl::Duration kGather = absl::Milliseconds(4);
// How long a forked child gets to end, and its parent to contradict it.
constexpr double kForkSeconds = 0.1;

}  // namespace

absl::StatusOr<std::unique_ptr<LineProcess>> LineProcess::Start(Command command, Mailbox& mailbox,
                                                                int abort_signal,
                                                                std::optional<uint32_t> rank) {
  ASSIGN_OR_RETURN(Pipe commands, Pipe::Create(Pipe::Direction::kToChild));
  ASSIGN_OR_RETURN(Pipe events, Pipe::Create(Pipe::Direction::kFromChild));
  command.environment["MUSTER_COMMAND_FD"] = absl::StrCat(kFirstExtraDescriptor);
  command.environment["MUSTER_EVENT_FD"] = absl::StrCat(kFirstExtraDescriptor + 1);
  command.environment["MUSTER_OFFER_FD"] = absl::StrCat(kFirstExtraDescriptor + 2);
  std::unique_ptr<LineProcess> self(new LineProcess(mailbox, abort_signal, rank));
  const auto on_output = [own = self.get()](std::string_view bytes) {
    own->output_.Append(bytes);
    if (own->live_) own->ShowLive(bytes);
  };
  ASSIGN_OR_RETURN(self->process_, Process::Start(std::move(command), on_output,
                                                  {commands.theirs.get(), events.theirs.get(),
                                                   mailbox.offer_descriptor()}));
  self->commands_ = std::move(commands.ours);
  self->events_ = std::move(events.ours);
  return self;
}

LineProcess::~LineProcess() {
  if (process_ != nullptr && !process_->exit() && record_.tests_run() > 0) mailbox_.MarkCutShort();
}

void LineProcess::ShowLive(std::string_view bytes) {
  if (!rank_) return mailbox_.ReportOutput(bytes);
  live_lines_.Append(bytes);
  if (live_lines_.rest().size() > kMaxOutputBytes) live_lines_.Append("\n");
  std::string text;
  while (const auto line = live_lines_.NextLine()) {
    if (!line->empty()) absl::StrAppend(&text, "[rank ", *rank_, "] ", std::string(*line), "\n");
  }
  mailbox_.ReportOutput(text);
}

void LineProcess::Send(const std::string& command) {
  results_.erase(command);
  absl::StrAppend(&unsent_, command, "\n");
  Flush();
}

void LineProcess::HangUp() {
  hung_up_ = true;
  Flush();
}

void LineProcess::Flush() {
  if (!unsent_.empty()) {
    const ssize_t count = write(commands_.get(), unsent_.data(), unsent_.size());
    // If it no longer reads, its exit or its time-out tells the rest.
    unsent_.erase(0, count >= 0 ? count : errno == EAGAIN ? 0 : unsent_.size());
  }
  if (hung_up_ && unsent_.empty()) commands_.Close();
}

void LineProcess::Kill(std::string violation) {
  violation_ = std::move(violation);
  process_->Terminate(SIGTERM);
}

void LineProcess::Reject(const std::string& why) { Kill("broke the line protocol: " + why); }

bool LineProcess::HasLastingFork() {
  const double deadline = MonotonicSeconds() + kForkSeconds;
  while (process_->CountForks() > forks_when_ready_) {
    if (MonotonicSeconds() > deadline) return true;
    absl::SleepFor(absl::Milliseconds(1));
  }
  return false;
}

void LineProcess::AcceptSecondResult(const LineEvent& result, v1::Outcome first) {
  const v1::Outcome second = result.attempt.outcome();
  const std::string what =
      absl::StrCat("the runner gave two results for ", result.id, ", ", Name(first), " and then ",
                   Name(second), "; does a forked child speak too?");
  if (first == second || first == v1::OUTCOME_FAILED) return mailbox_.ReportWarning(what);
  v1::Attempt failure = result.attempt;
  failure.set_message(what + "\n" + failure.message());
  if (record_.Overrule(result.id, failure)) return;
  mailbox_.ReportError(v1::ERROR_KIND_EXIT, failure.message(), failure.output());
}

bool LineProcess::AcceptResult(const LineEvent& result) {
  const auto [known, is_first] =
      results_.try_emplace(RunCommand(result.id), result.attempt.outcome());
  if (!is_first) {
    AcceptSecondResult(result, known->second);
    return false;
  }
  if (runs_ahead_) return true;
  // The child may have taken the runner's place, and its parent speaks only once that has exited.
  if (HasLastingFork()) record_.Retire();
  if (result.attempt.outcome() != v1::OUTCOME_FAILED) record_.HoldNext();
  release_at_ = MonotonicSeconds() + kForkSeconds;
  return true;
}

bool LineProcess::Accept(std::string_view line) {
  if (line.find_first_not_of(" \t\r") == std::string_view::npos) return false;
  auto event = ParseLineEvent(line, mailbox_.secrets());
  if (!event.ok()) {
    Kill(Message(event.status()));
    return false;
  }
  if (!event->cut.empty() && !std::exchange(warned_of_cut_, true)) {
    mailbox_.ReportWarning(event->id.empty() ? event->cut : event->id + ": " + event->cut);
  }
  switch (event->kind) {
    case LineEvent::Kind::kError:
      if (rank_) break;
      has_reported_error_ = true;
      mailbox_.ReportError(event->error_kind, event->attempt.message(), event->attempt.output(),
                           event->path);
      return false;
    case LineEvent::Kind::kWarning:
      mailbox_.ReportWarning(event->attempt.message());
      return false;
    case LineEvent::Kind::kStop: {
      v1::Report report;
      report.set_stop(ToUtf8(mailbox_.Shorten(event->attempt.message(), kMaxMessageBytes)));
      mailbox_.Report(std::move(report));
      return false;
    }
    case LineEvent::Kind::kLive:
      if (live_) process_->DrainOutput();
      live_ = event->on;
      return false;
    case LineEvent::Kind::kPause:
      paused_ = true;
      return false;
    case LineEvent::Kind::kSpool:
      if (spools_.size() < kMaxSpools) spools_.push_back(event->path);
      return false;
    case LineEvent::Kind::kReady:
      paused_ = false;
      forks_when_ready_ = process_->CountForks();
      runs_ahead_ = event->takes_offers;
      break;
    case LineEvent::Kind::kNext:
      runs_ahead_ = true;
      break;
    case LineEvent::Kind::kStarted:
      if (runs_ahead_) results_.erase(RunCommand(event->id));
      // A child and its parent may both begin the same test.
      if (!runs_ahead_ && results_.contains(RunCommand(event->id))) return false;
      if (!record_.spent()) record_.Release();
      break;
    case LineEvent::Kind::kResult:
      paused_ = false;
      if (!AcceptResult(*event)) return false;
      break;
    default:
      break;
  }
  event_ = *std::move(event);
  return true;
}

std::optional<LineProcess::Heard> LineProcess::NextHeard() {
  while (!violation_) {
    if (const auto line = lines_.NextLine()) {
      if (Accept(*line)) return Heard::kEvent;
    } else if (lines_.rest().size() > kMaxLineBytes) {
      Reject(absl::StrCat("a line is longer than ", kMaxLineBytes, " bytes"));
    } else if (!process_->exit()) {
      return std::nullopt;
    } else if (!lines_.ReadFrom(events_)) {
      // A runner that was killed may well stop in the middle of a line.
      if (exit().Succeeded() && !absl::StripAsciiWhitespace(std::string(lines_.rest())).empty()) {
        violation_ = "broke the line protocol: its last line has no end";
      }
      break;
    }
  }
  return Heard::kEnded;
}

void LineProcess::AddDescriptors(std::vector<pollfd>& fds) const {
  if (process_->exit()) return;
  process_->AddDescriptors(fds);
  fds.insert(fds.end(),
             {{events_.get(), POLLIN}, {unsent_.empty() ? -1 : commands_.get(), POLLOUT}});
}

std::optional<LineProcess::Heard> LineProcess::Check() {
  if (const std::optional<Heard> heard = NextHeard()) return heard;
  Flush();
  process_->Check();
  lines_.ReadFrom(events_);
  return NextHeard();
}

LineProcess::Heard LineProcess::Listen(double deadline, bool unhurried) {
  while (true) {
    if (const std::optional<Heard> heard = NextHeard()) return *heard;
    if (mailbox_.aborted()) {
      if (record_.tests_run() > 0) mailbox_.MarkCutShort();
      commands_.Close();
      process_->Terminate(abort_signal_);
      return Heard::kAborted;
    }
    if (paused_) deadline = INFINITY;
    if (unhurried) absl::SleepFor(kGather);
    pollfd fds[] = {{mailbox_.doorbell(), POLLIN},
                    {events_.get(), POLLIN},
                    {unsent_.empty() ? -1 : commands_.get(), POLLOUT}};
    // An answer that came in time counts, even if this thread was held up.
    const bool releases = record_.holds() && !record_.spent() && release_at_ < deadline;
    const bool woken = process_->Wait(fds, releases ? release_at_ : deadline);
    const bool in_time = woken || releases;
    Flush();
    const bool heard = lines_.ReadFrom(events_);
    if (releases && !woken && !heard) record_.Release();
    if (!in_time && (!heard || std::exchange(late_, true))) {
      process_->Terminate(SIGTERM);
      return Heard::kTimedOut;
    }
    if (in_time) late_ = false;
    if (fds[0].revents != 0) {
      mailbox_.Acknowledge();
      return Heard::kDoorbell;
    }
  }
}

std::string LineProcess::TakeOutput() {
  process_->DrainOutput();
  if (!live_lines_.rest().empty()) ShowLive("\n");
  if (!process_->exit()) return output_.Take();
  std::string output;
  for (const std::string& path : std::exchange(spools_, {})) {
    ClippedBuffer held(kMaxOutputBytes / 4);
    StreamMask mask(mailbox_.secrets());
    Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
    for (std::string_view bytes; !(bytes = ReadSome(file)).empty();) held.Append(mask.Pass(bytes));
    held.Append(mask.Finish());
    output += held.Take();
  }
  return output + output_.Take();
}

}  // namespace muster
