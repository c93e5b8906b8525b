#include "kernels/validate/trial.h"

#include <algorithm>
#include <chrono>
#include <cstring>

#include "kernels/concat.h"

namespace muster::kernels::validate {
namespace {

// FNV-1a, since std::hash differs from one library to the next.
uint32_t SeedOf(const std::string& name) {
  uint32_t hash = 2166136261;
  for (const char letter : name) hash = (hash ^ static_cast<uint8_t>(letter)) * 16777619;
  return hash;
}

constexpr uint8_t kFirstPoison = 0xa5;
constexpr uint8_t kSecondPoison = 0x5a;

// Compares an output with a copy of its storage from the first run.
std::optional<std::string> FindUnsteady(const GuardedBytes& output,
                                        std::span<const std::byte> first, bool deterministic) {
  const int64_t size = output.element_size();
  const auto holds = [size](const std::byte* element, uint8_t poison) {
    return std::count(element, element + size, std::byte{poison}) == size;
  };
  for (int64_t row = 0; row < output.specified_rows(); ++row) {
    const std::span<const std::byte> now = output.RowBytes(row);
    const std::byte* before = first.data() + (now.data() - output.storage().data());
    if (std::memcmp(now.data(), before, now.size()) == 0) continue;
    for (int64_t at = 0; at < std::ssize(now); at += size) {
      if (std::memcmp(&now[at], before + at, size) == 0) continue;
      const bool unwritten = holds(&now[at], kSecondPoison);
      if (!deterministic && !(unwritten && holds(before + at, kFirstPoison))) continue;
      return Concat(output.name(), "(", row, ", ", at / size, ") differs on a second run: it is ",
                    unwritten ? "unwritten" : "not deterministic");
    }
  }
  return std::nullopt;
}

const char* Explain(Launch launch) {
  if (launch == Launch::kPlain) return "";
  return launch == Launch::kGraph ? "; the second run was captured in a graph and replayed"
                                  : "; the second run was on a stream other than the default";
}

std::optional<std::string> WhyNotUnder(Conditions conditions, const Backend& backend) {
  const Device* device = backend.device();
  const Device::Abilities can = device != nullptr ? device->abilities() : Device::Abilities();
  const bool maps =
      conditions.layout == Layout::kGuardPage || conditions.layout == Layout::kFarRows;
  if (conditions.layout == Layout::kTransposed && !backend.limits().column_major) {
    return "it takes no transposed operand";
  }
  if (conditions.layout == Layout::kFarRows && backend.limits().contiguous) {
    return "it takes only contiguous operands";
  }
  if (maps && device != nullptr && can.page_bytes == 0) return "its device cannot map pages";
  if (conditions.launch == Launch::kOtherStream && !can.other_stream) {
    return "it has no other stream";
  }
  if (conditions.launch == Launch::kGraph && !can.graphs) return "it cannot capture a graph";
  return std::nullopt;
}

}  // namespace

Needs Trial::Fit(const Needs& needs) {
  Needs fitted = limits_.Fit(needs);
  NoteFit(DescribeFit(needs, fitted));
  return fitted;
}

std::pair<int64_t, int64_t> Trial::Fit(int64_t rows, int64_t cols, int64_t col_step) {
  const std::pair fitted = {limits_.FitRows(rows), limits_.FitCols(cols, col_step)};
  if (fitted != std::pair(rows, cols)) NoteFit(Concat(fitted.first, "x", fitted.second));
  return fitted;
}

void Trial::NoteFit(const std::string& change) {
  constexpr size_t kMostNoted = 2;  // A case that tries many sizes shows its first and its latest.
  if (change.empty() || !passing() || std::ranges::count(fits_, change) != 0) return;
  if (fits_.size() == kMostNoted) fits_.pop_back();
  fits_.push_back(change);
  result_.message =
      Concat("fitted to ", fits_.front(), fits_.size() > 1 ? ", " + fits_.back() : "");
}

void Trial::SkipUnlessFitted(const Needs& needs) {
  const Needs fitted = limits_.Fit(needs);
  if (fitted.shape != needs.shape || fitted.out != needs.out) Skip("it is outside the limits");
}

void Trial::Fail(const std::string& message) {
  if (failed()) return;
  const std::string fit = passing() && !fits_.empty() ? "; " + result_.message : "";
  result_.outcome = Outcome::kFailed;
  result_.message = Concat(message, Explain(conditions_.launch), fit, "; seed ", seed_);
}

void Trial::Skip(const std::string& reason) {
  if (!passing()) return;
  result_.outcome = Outcome::kSkipped;
  result_.message = reason;
}

void Trial::AddThroughput(const Shape& shape) {
  if (backend_.emulated() || !passing() || seconds_ == 0) return;
  if (conditions_.launch != Launch::kPlain) return;
  Metric("gb_per_second") = static_cast<double>(bytes_) / seconds_ / 1e9;
  const int64_t products = shape.m * shape.n * shape.k;
  if (products > 0) Metric("gflops") = 2 * static_cast<double>(products) / seconds_ / 1e9;
}

Status Trial::Dispatch(const Call& call, const Stage& stage, Launch launch) const {
  const Device* device = backend_.device();
  if (device == nullptr) return call();
  if (launch == Launch::kOtherStream) return device->RunOnOtherStream(stage.late_copies(), call);
  if (launch == Launch::kGraph) return device->RunInGraph(stage.late_copies(), call);
  Status status = call();
  if (status.ok()) status = device->Synchronize();
  return status;
}

double Trial::RunOnce(const Prepare& prepare, Stage& stage, Launch launch) {
  const Call call = prepare(stage);
  Status status = stage.status();
  if (status.code() == Status::Code::kUnimplemented) Skip(status.message());
  if (!passing()) return 0;
  const auto began = std::chrono::steady_clock::now();
  if (status.ok()) status = Dispatch(call, stage, launch);
  const std::chrono::duration<double> took = std::chrono::steady_clock::now() - began;
  if (status.ok()) status = stage.Fetch();
  if (!status.ok()) Fail(status.message());
  return took.count();
}

bool Trial::RunTwice(const Prepare& prepare) {
  std::vector<std::vector<std::byte>> before;
  {
    // The first launch is always plain, so that a kernel can be compiled or loaded.
    Stage first({backend_.device(), {conditions_.layout}, limits_.contiguous}, kFirstPoison);
    RunOnce(prepare, first, Launch::kPlain);
    if (!passing()) return false;
    for (const GuardedBytes* output : first.outputs()) {
      before.emplace_back(output->storage().begin(), output->storage().end());
    }
  }
  Stage second({backend_.device(), conditions_, limits_.contiguous}, kSecondPoison);
  seconds_ += RunOnce(prepare, second, conditions_.launch);
  bytes_ += second.bytes();
  const std::vector<const GuardedBytes*> outputs = second.outputs();
  for (size_t i = 0; passing() && i < outputs.size(); ++i) {
    if (const auto fault = FindUnsteady(*outputs[i], before[i], limits_.deterministic)) {
      Fail(*fault);
    }
  }
  return passing();
}

std::optional<std::string> ReasonToSkip(const Case& check, const Backend& backend) {
  const Limits limits = backend.limits();
  if (!limits.Check().ok()) return std::nullopt;  // The case runs, and fails.
  if (auto reason = limits.Excludes(check.needs)) return reason;
  if (auto reason = backend.Lacks(limits.Fit(check.needs))) return reason;
  if (backend.emulated() && check.tier != Tier::kSmall) return "too large to emulate";
  return WhyNotUnder(check.conditions, backend);
}

Result RunCase(const Case& check, const Backend& backend) {
  if (auto reason = ReasonToSkip(check, backend)) return {Outcome::kSkipped, *reason, {}};
  Trial trial(backend, SeedOf(check.name), check.conditions);
  if (const Status status = trial.limits().Check(); !status.ok()) {
    return {Outcome::kFailed, status.message(), {}};
  }
  check.body(trial);
  trial.AddThroughput(trial.limits().Fit(check.needs).shape);
  return trial.result();
}

}  // namespace muster::kernels::validate
