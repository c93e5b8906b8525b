#include "worker/runners/ranks/rank_group.h"

#include <algorithm>
#include <csignal>

#include "absl/time/clock.h"
#include "common/base/duration.h"
#include "common/base/status.h"
#include "common/model/outcomes.h"
#include "worker/runners/ranks/rank_results.h"
#include "worker/runners/ranks/torchrun.h"

namespace muster {
namespace {

using Kind = LineEvent::Kind;
using State = RankSighting::State;

// How long the ranks get to say what went wrong first, or to exit after one of them failed to.
constexpr double kPatienceSeconds = 10;
// For the rank that failed to tear its fixtures down, without the others.
constexpr double kTeardownSeconds = 5;
// For the supervisors to pass a signal on.
constexpr absl::Duration kSignalDelay = absl::Milliseconds(50);
constexpr size_t kMaxBystanderBytes = 2 << 10;

}  // namespace

absl::StatusOr<std::unique_ptr<LinePeer>> RankGroup::Start(const Command& command, uint32_t count,
                                                           Mailbox& mailbox, int abort_signal) {
  ASSIGN_OR_RETURN(Port port, Port::Claim());
  std::unique_ptr<RankGroup> self(new RankGroup(std::move(port), count, mailbox, abort_signal));
  for (uint32_t number = 0; number < count; ++number) {
    Environment variables = TorchrunVariables(number, count, self->port_);
    variables["MUSTER_RANK"] = absl::StrCat(number, "/", count);
    Command own = command;
    for (const auto& [name, value] : variables) own.environment[name] = value;
    ASSIGN_OR_RETURN(auto process,
                     LineProcess::Start(std::move(own), mailbox, abort_signal, number));
    // A forked runner has its parent's environment.
    if (command.fork_server >= 0) process->Send(VariablesCommand(variables));
    self->ranks_.push_back({number, std::move(process)});
  }
  return self;
}

RankGroup::~RankGroup() {
  if (!end_ && record_.tests_run() > 0) mailbox_.MarkCutShort();
}

void RankGroup::Send(const std::string& command) {
  if (end_) return;
  if (command == ListCommand()) return ranks_[0].process->Send(command);
  if (event_.kind == Kind::kNext) promised_ = command != NextCommand(std::nullopt);
  for (Rank& rank : ranks_) {
    if (!std::exchange(rank.gone_on, false)) rank.process->Send(command);
  }
}

void RankGroup::HangUp() {
  hung_up_ = true;
  for (Rank& rank : ranks_) {
    rank.waiting.clear();
    rank.process->HangUp();
  }
}

void RankGroup::Reject(const std::string& why) {
  Stop(SIGTERM);
  Blame(std::nullopt);
  events_.clear();
  ending_ = "broke the line protocol: " + why;
  End(Heard::kEnded);
}

std::string RankGroup::TakeOutput() {
  if (end_) return std::exchange(last_output_, {});
  std::string output;
  for (Rank& rank : ranks_) {
    output += RankSection(rank.number, rank.GatherOutput());
    rank.output.clear();
  }
  return output;
}

RankGroup::Heard RankGroup::Listen(double deadline, bool /*unhurried*/) {
  while (events_.empty()) {
    if (end_) return *end_;
    if (mailbox_.aborted()) {
      if (record_.tests_run() > 0) mailbox_.MarkCutShort();
      HangUp();
      Stop(abort_signal_);
      Blame(std::nullopt);
      End(Heard::kAborted);
    } else if (Read()) {
      continue;
    } else if (const double limit = std::min(deadline, give_up_at_); MonotonicSeconds() < limit) {
      if (Wait(limit)) return Heard::kDoorbell;
    } else {
      suspect_ != nullptr || give_up_at_ < deadline ? EndForSuspect() : EndForHang();
    }
  }
  event_ = std::move(events_.front());
  events_.pop_front();
  return Heard::kEvent;
}

bool RankGroup::Wait(double deadline) {
  std::vector<pollfd> fds = {{mailbox_.doorbell(), POLLIN}};
  for (const Rank& rank : ranks_) rank.process->AddDescriptors(fds);
  const double left = std::clamp(deadline - MonotonicSeconds(), 0.0, 3600.0);
  poll(fds.data(), fds.size(), std::ceil(left * 1000));
  if (fds[0].revents != 0) mailbox_.Acknowledge();
  return fds[0].revents != 0;
}

bool RankGroup::Read() {
  if (std::ranges::none_of(ranks_, [](const Rank& rank) { return rank.waiting.empty(); }) &&
      suspect_ == nullptr) {
    TakeStep();
    return true;
  }
  bool any = false;
  for (Rank& rank : ranks_) {
    const std::optional<Heard> heard = rank.gone ? std::nullopt : rank.process->Check();
    if (!heard) continue;
    any = true;
    *heard == Heard::kEvent ? Accept(rank, std::move(rank.process->event())) : AcceptExit(rank);
  }
  const bool all_settled = std::ranges::all_of(ranks_, &Rank::settled);
  // As they start and exit, the ranks tend to go wrong alike, which is then no one rank's doing.
  const bool patient = suspect_follows_ || !ready_ || hung_up_;
  if (suspect_ != nullptr && (all_settled || !patient)) {
    EndForSuspect();
  } else if (std::ranges::all_of(ranks_, &Rank::gone)) {
    for (const Rank& rank : ranks_) exit_.leaked += rank.process->exit().leaked;
    if (session_ && !others_went_wrong_) events_.push_back(*std::move(session_));
    End(Heard::kEnded);
  }
  return any || end_;
}

void RankGroup::Accept(Rank& rank, LineEvent event) {
  if (rank.failure) return;  // What follows a failure comes of the group's end.
  if (event.kind == Kind::kFailing ||
      (event.kind == Kind::kResult && IsFailure(event.attempt.outcome()))) {
    if (event.kind == Kind::kFailing) event.id = rank.started.id;
    rank.failure = std::move(event);
    return Suspect(rank, MentionsLostPeer(rank.failure->attempt.message()));
  }
  switch (event.kind) {
    case Kind::kCollecting:
      rank.collecting = event;
      [[fallthrough]];
    case Kind::kTest:
    case Kind::kListed:
      return events_.push_back(std::move(event));
    case Kind::kStarted:
      return AcceptStarted(rank, std::move(event));
    case Kind::kSession:
      session_ = std::move(event);
      return;
    case Kind::kError:
      others_went_wrong_ |= rank.number != 0;
      // The others may be waiting for it in a shared teardown that it has left.
      if (event.error_kind == v1::ERROR_KIND_EXIT && ready_ && !in_test_) {
        give_up_at_ = std::min(give_up_at_, MonotonicSeconds() + kPatienceSeconds);
      }
      return errors_.Add(rank.number, std::move(event));
    default:
      if (!hung_up_) rank.waiting.push_back(std::move(event));
  }
}

void RankGroup::AcceptStarted(Rank& rank, LineEvent event) {
  rank.started = std::move(event);
  // Within a test, only the work of the rank that is to blame matters, and End tells of that.
  if (in_test_) return;
  const bool shared = std::ranges::any_of(ranks_, &Rank::in_shared_work);
  if (rank.in_shared_work() || (hung_up_ && told_of_shared_work_ && !shared)) {
    told_of_shared_work_ = shared;
    events_.push_back(rank.started);
  }
}

void RankGroup::AcceptExit(Rank& rank) {
  rank.gone = true;
  if (rank.failure || (hung_up_ && rank.process->ended_well())) return;
  Suspect(rank, MentionsLostPeer(rank.GatherOutput()));
}

void RankGroup::Suspect(Rank& rank, bool follows) {
  give_up_at_ = std::min(give_up_at_, MonotonicSeconds() + kPatienceSeconds);
  if (suspect_ != nullptr && (follows || !suspect_follows_)) return;
  suspect_ = &rank;
  suspect_follows_ = follows;
}

void RankGroup::TakeStep() {
  give_up_at_ = INFINITY;
  errors_.Report();
  const Kind kind = ranks_[0].waiting.front().kind;
  if (std::ranges::any_of(ranks_,
                          [&](const Rank& rank) { return rank.waiting.front().kind != kind; })) {
    // A rank whose session a plugin has stopped answers at once, and the others cannot go on.
    const auto refusing = std::ranges::find(
        ranks_, Kind::kResult, [](const Rank& rank) { return rank.waiting.front().kind; });
    if (refusing == ranks_.end() ||
        refusing->waiting.front().attempt.outcome() != v1::OUTCOME_NOT_RUN) {
      return Reject("its ranks are out of step");
    }
    refusing->failure = refusing->waiting.front();
    return EndForFailure(*refusing);
  }

  std::vector<LineEvent> all;
  for (Rank& rank : ranks_) {
    all.push_back(std::move(rank.waiting.front()));
    rank.waiting.pop_front();
  }
  if (kind == Kind::kMeet) {
    for (Rank& rank : ranks_) rank.process->Send(GoCommand());
    if (ready_ && !std::exchange(in_test_, true)) events_.push_back(ranks_[0].started);
    told_of_shared_work_ = false;
  } else if (kind == Kind::kResult) {
    const bool passed =
        events_.emplace_back(MergeResults(all)).attempt.outcome() == v1::OUTCOME_PASSED;
    for (Rank& rank : ranks_) {
      rank.gone_on =
          promised_ && !passed && all[rank.number].attempt.outcome() == v1::OUTCOME_PASSED;
    }
    in_test_ = promised_ = false;
  } else {
    ready_ |= kind == Kind::kReady;
    // An offer would reach only one rank, and pytest's own command would start only one.
    all[0].takes_offers = false;
    all[0].rerun.clear();
    events_.push_back(std::move(all[0]));
  }
}

void RankGroup::Stop(int signal, const Rank* spared) {
  for (Rank& rank : ranks_) {
    if (&rank == spared) continue;
    rank.process->Signal(signal);
    rank.process->Signal(SIGCONT);
  }
  const double deadline = MonotonicSeconds() + Process::kGraceSeconds;
  for (Rank& rank : ranks_) {
    if (&rank != spared) rank.process->KillAt(deadline);
  }
}

std::vector<RankSighting> RankGroup::StopAndLook() {
  // Or the first to end would wake the others from their collective, before they show where it is.
  for (Rank& rank : ranks_) rank.process->Signal(SIGSTOP);
  absl::SleepFor(kSignalDelay);
  for (Rank& rank : ranks_) rank.GatherOutput();
  Stop(SIGTERM);
  std::vector<RankSighting> sightings(ranks_.size());
  for (Rank& rank : ranks_) {
    if (rank.failure || (rank.gone && MentionsLostPeer(rank.output))) {
      sightings[rank.number].state = State::kInCollective;
    } else if (!rank.settled()) {
      sightings[rank.number] = RankSighting::InOutput(rank.GatherOutput());
    } else if (!rank.waiting.empty()) {
      rank.output.insert(0, rank.waiting.front().attempt.output());
    }
  }
  return sightings;
}

void RankGroup::Blame(std::optional<uint32_t> rank, const std::vector<RankSighting>& sightings) {
  blamed_ = rank;
  if (rank && sightings.empty()) {
    last_output_ = std::move(ranks_[*rank].output);
    return;
  }
  const auto state = [&](uint32_t of) { return sightings.empty() ? "" : sightings[of].Describe(); };
  if (rank) last_output_ = RankSection(*rank, ranks_[*rank].output, state(*rank));
  for (Rank& other : ranks_) {
    if (other.number == rank) continue;
    if (sightings.empty()) other.GatherOutput();
    const std::string output = WithoutHarnessFrames(other.output);
    last_output_ += RankSection(other.number, rank ? Clip(output, kMaxBystanderBytes) : output,
                                state(other.number));
  }
}

void RankGroup::EndForHang() {
  const std::vector<RankSighting> sightings = StopAndLook();
  Blame(FindStraggler(sightings), sightings);
  End(Heard::kTimedOut);
}

void RankGroup::EndForFailure(Rank& rank) {
  rank.GatherOutput();
  Stop(SIGTERM, &rank);
  rank.process->HangUp();
  const double deadline = MonotonicSeconds() + kTeardownSeconds;
  Heard heard = Heard::kEvent;
  while (heard == Heard::kEvent || heard == Heard::kDoorbell) {
    heard = rank.process->Listen(deadline);
    // A unittest case tells of its failure a second time, with its output.
    if (heard == Heard::kEvent && rank.process->event().kind == Kind::kFailing) {
      rank.failure->attempt.set_output(rank.process->event().attempt.output());
    }
  }
  if (heard == Heard::kTimedOut && rank.failure->attempt.output().empty()) rank.GatherOutput();
  Blame(rank.number);
  End(Heard::kEnded);
}

void RankGroup::EndForSuspect() {
  if (suspect_ == nullptr) {  // There is only an error, which says why.
    Stop(SIGTERM);
    if (!hung_up_) ending_ = "was ended for another rank's error";
    return End(Heard::kEnded);
  }
  Rank& suspect = *suspect_;
  const bool explained = !suspect_follows_ || std::ranges::all_of(ranks_, &Rank::settled);
  if (explained && suspect.failure) return EndForFailure(suspect);
  if (!suspect.failure) {
    exit_ = suspect.process->exit();
    ending_ = suspect.process->ending();
  }
  if (explained) {
    const bool alike = !in_test_ && std::ranges::all_of(ranks_, [&](const Rank& rank) {
      return rank.gone && rank.process->ending() == ending_ && !MentionsLostPeer(rank.output);
    });
    Stop(SIGTERM);
    Blame(suspect.number);
    if (alike) blamed_.reset();
    return End(Heard::kEnded);
  }
  // The suspect's collective has timed out, and another rank may be why.
  const std::vector<RankSighting> sightings = StopAndLook();
  const std::optional<uint32_t> late = FindStraggler(sightings);
  if (!late || sightings[*late].state >= State::kDone) {
    Blame(suspect.number, sightings);
    return End(Heard::kEnded);
  }
  Blame(late, sightings);
  if (suspect.failure) {
    v1::Attempt& attempt = suspect.failure->attempt;
    attempt.set_message("another rank gave up waiting for it: " + attempt.message());
    attempt.clear_traceback();
    attempt.clear_output();
  } else {
    ending_ = "kept another rank waiting, until that " + ending();
  }
  End(Heard::kEnded);
}

void RankGroup::End(Heard heard) {
  end_ = heard;
  errors_.Report();
  const Rank& blamed = ranks_[blamed_.value_or(0)];
  const Rank& failed = suspect_ != nullptr ? *suspect_ : blamed;
  if (failed.failure && blamed_ && heard == Heard::kEnded) {
    LineEvent& result = events_.emplace_back(*failed.failure);
    result.kind = Kind::kResult;
    result.attempt.set_rank(blamed.number);
    record_.Retire();
  } else if (!ready_) {
    events_.push_back(blamed.collecting);
    events_.back().kind = Kind::kCollecting;
  } else if (in_test_ && blamed.in_shared_work()) {
    events_.push_back(blamed.started);
  }
}

}  // namespace muster
