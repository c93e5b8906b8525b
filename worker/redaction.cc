#include "worker/redaction.h"

#include "absl/strings/str_replace.h"

namespace muster {

Secrets SecretsOf(const v1::Suite& suite) {
  Secrets secrets;
  for (const auto& [name, value] : suite.secret_env()) {
    if (value.size() >= 4) secrets.push_back(value);
  }
  return secrets;
}

Replacements MasksOf(const Secrets& secrets) {
  Replacements masks;
  for (const std::string& secret : secrets) masks.emplace_back(secret, kMask);
  return masks;
}

void Redact(const Replacements& replacements, v1::Report& report) {
  if (replacements.empty()) return;
  const auto replace = [&](std::string* text) { absl::StrReplaceAll(replacements, text); };
  if (report.has_result()) {
    v1::Attempt& attempt = *report.mutable_result()->mutable_attempt();
    for (std::string* text : {attempt.mutable_message(), attempt.mutable_traceback(),
                              attempt.mutable_output(), attempt.mutable_rerun()}) {
      replace(text);
    }
    for (auto& property : *attempt.mutable_properties()) replace(&property.second);
  } else if (report.has_error()) {
    replace(report.mutable_error()->mutable_message());
    replace(report.mutable_error()->mutable_output());
  } else if (report.has_warning()) {
    replace(report.mutable_warning());
  } else if (report.has_output()) {
    replace(report.mutable_output());
  } else if (report.has_spoiled()) {
    replace(report.mutable_spoiled()->mutable_why());
  } else if (report.has_stop()) {
    replace(report.mutable_stop());
  } else if (report.has_session()) {
    replace(report.mutable_session()->mutable_end()->mutable_summary());
  } else if (report.has_closed()) {
    replace(report.mutable_closed()->mutable_artifacts_lost());
  } else if (report.has_listing()) {
    replace(report.mutable_listing()->mutable_junit_path());
    for (v1::ListedTest& test : *report.mutable_listing()->mutable_tests()) {
      if (test.has_skip()) replace(test.mutable_skip());
    }
  }
}

}  // namespace muster
