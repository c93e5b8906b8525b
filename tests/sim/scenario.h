#pragma once

#include <optional>
#include <random>
#include <string>
#include <vector>

#include "muster/v1/run.pb.h"

namespace muster {

// What one simulation plays.
struct Scenario {
  struct Test {
    std::string group;
    double seconds = 0;
    int failures = 0;  // How many of its attempts fail before one passes.
    bool kills_worker = false;
  };

  std::vector<Test> tests;  // A test's id is its position.
  std::vector<std::string> workers = {"cpu:2"};
  bool first_worker_is_bad = false;  // Every test fails on it.
  std::vector<std::string> on = {"cpu"};
  std::vector<v1::Event> runs = {v1::EVENT_PUSH};
  uint32_t retries = 0;
  bool gives_back = true;
  bool has_history = false;
  bool cancels = false;
  double startup_seconds = 0.05;
  std::optional<double> loss_at;  // When the last worker goes for good.
  double step_seconds = 0.005;
  double most_delay = 0.002;
  int faults = 0;
};

// All of a simulation's time and chance.
struct World {
  double Chance() { return static_cast<double>(random()) / 0x1p32; }

  std::mt19937 random;
  double now = 0;
};

}  // namespace muster
