#include "kernels/binding/interface.h"

#include <algorithm>
#include <map>
#include <new>

#include "kernels/binding/caller_backend.h"
#include "kernels/binding/checks.h"
#include "kernels/binding/errors.h"
#include "kernels/validate/cases.h"
#include "kernels/validate/json.h"
#include "kernels/validate/suite.h"

namespace muster::kernels::binding {
namespace {

using validate::Case;
using validate::JsonString;

std::string Verdict(const validate::Result& result) {
  std::string metrics;
  for (const auto& [name, value] : result.metrics) {
    metrics +=
        Concat(metrics.empty() ? "" : ",", JsonString(name), ":", validate::JsonNumber(value));
  }
  return Concat(R"({"outcome":)", JsonString(NameOf(result.outcome)), R"(,"message":)",
                JsonString(result.message), R"(,"metrics":{)", metrics, "}}");
}

std::string Error(const char* kind, const std::exception& error) {
  return Concat(R"({"error":)", JsonString(kind), R"(,"message":)", JsonString(error.what()), "}");
}

std::string Check(const std::string& name, const Request& request) {
  static const std::map<std::string, validate::Result (*)(const Request&)> checks = {
      {"cast", CheckCast},
      {"scaled_matmul", CheckScaledMatmul},
      {"int4_matmul", CheckInt4Matmul},
      {"quantized", CheckQuantized},
      {"int4_quantized", CheckInt4Quantized}};
  const auto found = checks.find(name);
  if (found == checks.end()) throw ValueError("there is no check named ", name);
  return Verdict(found->second(request));
}

const std::vector<Case>& Cases() {
  static const std::vector<Case> cases = validate::AllCases();
  return cases;
}

bool IsWanted(const Case& check, const Request& request) {
  using validate::Layout;
  using validate::Tier;
  if (check.tier == Tier::kLarge && !request.Flag("large")) return false;
  if (check.tier == Tier::kExhaustive && !request.Flag("exhaustive")) return false;
  if (check.conditions.layout == Layout::kGuardPage) return request.Flag("host");
  return check.conditions.layout != Layout::kFarRows || request.Flag("far_rows");
}

std::string List(const std::string& operation, const Request& request) {
  const std::unique_ptr<Backend> backend = MakeCallerBackend(request);
  std::string names;
  for (const Case& check : Cases()) {
    if (!check.name.starts_with(operation + "/") || !IsWanted(check, request)) continue;
    if (ReasonToSkip(check, *backend)) continue;
    names += Concat(names.empty() ? "" : ",", JsonString(check.name));
  }
  return Concat(R"({"cases":[)", names, "]}");
}

std::string Run(const std::string& name, const Request& request) {
  const auto found = std::ranges::find(Cases(), name, &Case::name);
  if (found == Cases().end()) throw ValueError("there is no case named ", name);
  validate::Result result = RunCase(*found, *MakeCallerBackend(request));
  // These would mostly measure Python and the caller's adapter.
  result.metrics.erase("gflops");
  result.metrics.erase("gb_per_second");
  return Verdict(result);
}

const char* Answer(std::string (*function)(const std::string&, const Request&), const char* name,
                   const MusterArguments* arguments, MusterCallback callback) {
  thread_local std::string answer;
  try {
    answer = function(name, Request(*arguments, callback));
  } catch (const TypeError& error) {
    answer = Error("type", error);
  } catch (const ValueError& error) {
    answer = Error("value", error);
  } catch (const std::bad_alloc& error) {
    answer = Error("memory", error);
  } catch (const std::exception& error) {
    answer = Error("other", error);
  }
  return answer.c_str();
}

}  // namespace
}  // namespace muster::kernels::binding

namespace binding = muster::kernels::binding;

const char* muster_kernels_check(const char* check, const MusterArguments* arguments,
                                 MusterCallback callback) {
  return binding::Answer(binding::Check, check, arguments, callback);
}

const char* muster_kernels_list(const char* operation, const MusterArguments* limits,
                                MusterCallback callback) {
  return binding::Answer(binding::List, operation, limits, callback);
}

const char* muster_kernels_run(const char* name, const MusterArguments* limits,
                               MusterCallback callback) {
  return binding::Answer(binding::Run, name, limits, callback);
}

void muster_kernels_release(void* share) { delete static_cast<std::shared_ptr<std::byte>*>(share); }
