#pragma once

#include <algorithm>
#include <optional>
#include <random>
#include <string>
#include <vector>

#include "muster/v1/run.pb.h"

namespace muster {

inline constexpr uint32_t kCoresOfWorker = 4;

// What one simulation plays.
struct Scenario {
  enum class Habit {
    kNone,
    kSkips,
    kCrashes,   // Its failures take its process down.
    kPoisons,   // It passes, and the next test of its process meets a sticky GPU error.
    kPollutes,  // It passes, and later victims in its process fail.
    kVictim,
    kSpoilsExit,  // It passes, and its process exits with an error.
    kKillsWorker,
  };
  // What a process must run in order. With either, the suite is pytest's.
  enum class Order { kNone, kFiles, kWholeList };
  // What a test needs of its GPU's memory.
  enum class Memory { kLittle, kAll, kMoreThanAll };
  struct Test {
    std::string group;
    double seconds = 0;
    int failures = 0;  // How many of its attempts fail before one passes.
    Habit habit = Habit::kNone;
    v1::Action rule = v1::ACTION_UNSPECIFIED;
    bool needs_absent_hardware = false;  // Such a scenario is run with --available.
    std::string together;
    bool failed_last_time = false;  // With `has_history`.
    Memory memory = Memory::kLittle;
    bool needed_whole_gpu = false;  // With `has_history`.
  };

  bool Has(Habit habit) const { return std::ranges::count(tests, habit, &Test::habit) > 0; }

  std::vector<Test> tests;  // A test's id is its position.
  std::vector<std::string> workers = {"cpu:2"};
  bool first_worker_is_bad = false;  // Every test fails on it.
  std::vector<std::string> on = {"cpu"};
  std::vector<v1::Event> runs = {v1::EVENT_PUSH};
  uint32_t retries = 0;
  Order order = Order::kNone;
  bool gives_back = true;
  bool has_history = false;
  bool cancels = false;
  bool whole_groups = false;
  bool has_artifacts = false;
  bool fail_on_flaky = false;
  uint32_t max_failures = 0;
  std::optional<uint32_t> only_test;
  bool setup_kills_workers = false;
  double exit_seconds = 0;
  double startup_seconds = 0.05;
  std::optional<double> loss_at;  // When the last worker goes for good.
  double step_seconds = 0.005;
  double most_delay = 0.002;
  int faults = 0;
  uint32_t slots_per_gpu = 0;
  bool auto_slots_per_gpu = false;
};

// All of a simulation's time and chance.
struct World {
  double Chance() { return static_cast<double>(random()) / 0x1p32; }

  std::mt19937 random;
  double now = 0;
};

}  // namespace muster
