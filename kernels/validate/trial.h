#ifndef MUSTER_KERNELS_VALIDATE_TRIAL_H_
#define MUSTER_KERNELS_VALIDATE_TRIAL_H_

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "kernels/backend.h"
#include "kernels/validate/random.h"
#include "kernels/validate/stage.h"

namespace muster::kernels::validate {

enum class Outcome : uint8_t { kPassed, kFailed, kSkipped };

struct Result {
  Outcome outcome = Outcome::kPassed;
  std::string message;
  std::map<std::string, double> metrics;
};

// One run of one case on one backend.
class Trial {
 public:
  Trial(const Backend& backend, uint32_t seed, Conditions conditions = {})
      : backend_(backend),
        limits_(backend.limits()),
        conditions_(conditions),
        seed_(seed),
        random_(seed) {}

  const Backend& backend() const { return backend_; }
  const Limits& limits() const { return limits_; }
  Random& random() { return random_; }
  const Result& result() const { return result_; }
  bool failed() const { return result_.outcome == Outcome::kFailed; }

  // What to run in place of a case's own needs, or of the sizes of an operation other than a
  // matmul, to be within the backend's limits. The result's message says what changed.
  Needs Fit(const Needs& needs);
  std::pair<int64_t, int64_t> Fit(int64_t rows, int64_t cols, int64_t col_step = 1);

  // Runs the operation whose arguments `make_args(stage)` gives, twice, over differently poisoned
  // outputs. Fails the trial and returns false if it gives an error, touches a guard, changes an
  // input, or does not write the same bits both times. Skips it and returns false if a matmul was
  // not fitted to the limits, or the memory cannot be mapped.
  template <typename MakeArgs>
  [[nodiscard]] bool Run(const MakeArgs& make_args) {
    return RunTwice([&](Stage& stage) -> Call {
      const auto args = make_args(stage);
      SkipUnlessFitted(NeedsOf(args));
      return [this, args] { return backend_.Run(args); };
    });
  }

  // The first failure is the one reported, and it outweighs a skip.
  void Fail(const std::string& message);
  void Skip(const std::string& reason);
  double& Metric(const std::string& name) { return result_.metrics[name]; }
  // From the second runs, each a single call: a hint of speed, and no benchmark.
  void AddThroughput(const Shape& shape);

 private:
  using Call = std::function<Status()>;
  using Prepare = std::function<Call(Stage&)>;

  bool RunTwice(const Prepare& prepare);
  // Returns the seconds that the call took.
  double RunOnce(const Prepare& prepare, Stage& stage, Launch launch);
  Status Dispatch(const Call& call, const Stage& stage, Launch launch) const;
  void SkipUnlessFitted(const Needs& needs);
  void NoteFit(const std::string& change);
  bool passing() const { return result_.outcome == Outcome::kPassed; }

  const Backend& backend_;
  Limits limits_;
  Conditions conditions_;
  std::vector<std::string> fits_;
  uint32_t seed_;
  Random random_;
  Result result_;
  double seconds_ = 0;
  int64_t bytes_ = 0;
};

enum class Tier : uint8_t {
  kSmall,
  kLarge,       // Not for an emulated backend.
  kExhaustive,  // Likewise, and only when asked for.
};

// A check that any backend can be put through.
struct Case {
  std::string name;  // operation/.../detail
  Needs needs;
  std::function<void(Trial&)> body;
  Tier tier = Tier::kSmall;
  Conditions conditions = {};
};

std::optional<std::string> ReasonToSkip(const Case& check, const Backend& backend);

// The seed comes from the case's name, so every backend gets the same inputs.
Result RunCase(const Case& check, const Backend& backend);

}  // namespace muster::kernels::validate

#endif  // MUSTER_KERNELS_VALIDATE_TRIAL_H_
