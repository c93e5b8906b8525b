#include "kernels/validate/program.h"

#include <getopt.h>

#include <cstdlib>
#include <filesystem>
#include <iostream>

#include "kernels/validate/line_protocol.h"
#include "kernels/validate/suite.h"

namespace muster::kernels::validate {
namespace {

constexpr int kFailure = 1;
constexpr int kMisuse = 2;

constexpr const char* kUsage =
    R"( [--only PATTERN] [--quick] [--exhaustive] [--list] [--case NAME]...
Checks fp8 and int4 kernels against their references.

  --only PATTERN  only the cases whose names match, such as '*/fp8_matmul/*'
  --quick         only a few cases: enough to tell a broken device
  --exhaustive    also cast all 2^32 f32 values, and pass operands of over 2^31 elements;
                  so does MUSTER_KERNELS_EXHAUSTIVE=1
  --list          print the cases' names, and run nothing
  --case NAME     run just this case, and print its metrics
)";

struct Options {
  std::vector<std::string> cases;
  std::string pattern = "*";
  bool exhaustive = false;
  bool quick = false;
  bool list = false;
};

// Gives an exit code if the program should end here.
std::optional<int> Parse(int argc, char** argv, Options& options) {
  constexpr option kOptions[] = {{"case", required_argument, nullptr, 'c'},
                                 {"only", required_argument, nullptr, 'o'},
                                 {"exhaustive", no_argument, nullptr, 'e'},
                                 {"list", no_argument, nullptr, 'l'},
                                 {"help", no_argument, nullptr, 'h'},
                                 {"quick", no_argument, nullptr, 'q'},
                                 {}};
  const char* exhaustive = std::getenv("MUSTER_KERNELS_EXHAUSTIVE");
  options.exhaustive = exhaustive != nullptr && std::string_view(exhaustive) == "1";
  optind = 0;  // Makes getopt start afresh.
  for (int letter = 0; (letter = getopt_long(argc, argv, "h", kOptions, nullptr)) != -1;) {
    if (letter == 'c') {
      options.cases.emplace_back(optarg);
    } else if (letter == 'o') {
      options.pattern = optarg;
    } else if (letter == 'e') {
      options.exhaustive = true;
    } else if (letter == 'q') {
      options.quick = true;
    } else if (letter == 'l') {
      options.list = true;
    } else {
      (letter == 'h' ? std::cout : std::cerr) << "usage: " << argv[0] << kUsage;
      return letter == 'h' ? 0 : kMisuse;
    }
  }
  if (optind == argc) return std::nullopt;
  std::cerr << argv[0] << ": unexpected argument \"" << argv[optind] << "\"; see --help\n";
  return kMisuse;
}

// Memory, conversions and each use of the matrix unit, with results that are exact.
void KeepQuick(std::vector<const Suite::Test*>& tests) {
  const Backend* first = tests.empty() ? nullptr : tests[0]->backend;
  std::erase_if(tests, [&](const Suite::Test* test) {
    const std::string& name = test->check->name;
    // A GPU's own fp8 instructions have a backend of their own, such as cuda-wgmma.
    const bool own = first->device() != nullptr && test->id.starts_with(first->Name() + "-");
    return (test->backend != first && !own) ||
           !(name == "cast_from_fp8/e4m3fn/f32/every_code" ||
             name == "cast_to_fp8/e4m3fn/saturate/f32_boundaries" ||
             (name.starts_with("fp8_matmul/e4m3") && name.ends_with("_row/f32/exact/3x29x333")) ||
             name.ends_with("_matmul/g32_zero_points/f32/exact/1x29x96"));
  });
}

std::string OwnPath(const char* argv0) {
  std::error_code error;
  const std::filesystem::path path = std::filesystem::read_symlink("/proc/self/exe", error);
  return error ? std::filesystem::absolute(argv0, error) : path;
}

int RunTests(const std::vector<const Suite::Test*>& tests, const std::string& program,
             bool verbose) {
  std::map<Outcome, int> counts;
  std::map<std::string, int> skips;
  for (const Suite::Test* test : tests) {
    const Result result = test->Run();
    ++counts[result.outcome];
    if (result.outcome == Outcome::kSkipped) ++skips[test->backend->Name() + ": " + result.message];
    if (result.outcome != Outcome::kFailed && !verbose) continue;
    std::cout << NameOf(result.outcome) << " " << test->id << "\n";
    if (!result.message.empty()) std::cout << "  " << result.message << "\n";
    for (const auto& [name, value] : result.metrics) {
      std::cout << "  " << name << " " << value << "\n";
    }
    if (result.outcome == Outcome::kFailed) {
      std::cout << "  rerun: " << std::filesystem::path(program) << " --case " << test->id << "\n";
    }
    std::cout.flush();  // The next case may crash.
  }
  for (const auto& [why, count] : skips) std::cout << "skipped " << count << " on " << why << "\n";
  std::cout << counts[Outcome::kPassed] << " passed, " << counts[Outcome::kFailed] << " failed, "
            << counts[Outcome::kSkipped] << " skipped\n";
  return counts[Outcome::kFailed] == 0 && counts[Outcome::kPassed] > 0 ? 0 : kFailure;
}

}  // namespace

int RunProgram(const OpenBackends& open, int argc, char** argv) {
  const auto fail = [&](int code, const std::string& message) {
    std::cerr << argv[0] << ": " << message << "\n";
    return code;
  };
  Options options;
  if (const std::optional<int> code = Parse(argc, argv, options)) return *code;
  Backends backends;
  if (const Status status = open(backends); !status.ok()) return fail(kFailure, status.message());
  const Suite suite(std::move(backends));

  std::vector<const Suite::Test*> tests;
  for (const std::string& id : options.cases) {
    tests.push_back(suite.Find(id));
    if (tests.back() != nullptr) continue;
    return fail(kMisuse, "unknown case \"" + id + "\"; --list prints their names");
  }
  if (options.cases.empty()) tests = suite.Select(options.pattern, options.exhaustive);
  if (options.quick) KeepQuick(tests);
  if (tests.empty()) {
    return fail(kMisuse, "no case matches \"" + options.pattern + "\"; --list prints their names");
  }

  if (options.list) {
    for (const Suite::Test* test : tests) std::cout << test->id << "\n";
    return 0;
  }
  if (std::getenv("MUSTER_COMMAND_FD") == nullptr) {
    return RunTests(tests, OwnPath(argv[0]), /*verbose=*/!options.cases.empty());
  }
  const Status status = ServeWorker({suite, tests, OwnPath(argv[0])});
  return status.ok() ? 0 : fail(kMisuse, status.message());
}

}  // namespace muster::kernels::validate
