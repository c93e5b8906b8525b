#include "common/model/selector.h"

#include <re2/re2.h>

#include <algorithm>
#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "common/base/status.h"
#include "common/base/text.h"
#include "common/model/catalog.h"
#include "common/model/limits.h"
#include "common/model/platform_traits.h"

namespace muster {
namespace {

constexpr double kGib = 1 << 30;
constexpr double kNoLimit = 1e12;
const LazyRE2 kSmArchitecture = {R"(sm_(\d+))"};
const std::vector<std::string> kPlatformNames = [] {
  std::vector<std::string> names;
  for (const PlatformTraits& platform : kPlatforms) names.emplace_back(platform.name);
  return names;
}();
const std::vector<std::string> kCpuArchitectures = {"x86_64", "aarch64"};
const std::vector<std::string> kFp8Words = {"fp8",      "e4m3fn",   "e5m2",
                                            "e4m3fnuz", "e5m2fnuz", "e8m0fnu"};

template <typename Words>
bool Has(const Words& words, const std::string& word) {
  return std::find(words.begin(), words.end(), word) != words.end();
}

std::string SuggestTerm(const std::string& word) {
  if (word == "gpu") return R"(; did you mean "cuda", "rocm" or "!cpu"?)";
  if (word == "nvidia") return R"(; did you mean "cuda"?)";
  if (word == "amd" || word == "hip") return R"(; did you mean "rocm"?)";
  std::vector<std::string> known = kPlatformNames;
  for (const GpuModel& model : GpuModels()) {
    known.insert(known.end(), {model.name, model.family, model.architecture});
  }
  for (const auto* words : {&kCpuArchitectures, &kFp8Words, &CpuFeatures()}) {
    known.insert(known.end(), words->begin(), words->end());
  }
  std::erase(known, "");
  std::string suggestion = DidYouMean(word, known);
  if (!suggestion.empty()) return suggestion;
  return "; a term is like cpu, cuda, rocm, h100, mi300, sm_90, sm>=89, fp8, memory>=80GiB, "
         "model=rtx4090 "
         "or zone=a";
}

// Each CPU architecture, each model of the catalog, and an unknown model on each GPU architecture.
std::vector<v1::Hardware> KindsOfHardware(const std::vector<std::string>& unknown_models,
                                          const std::vector<std::string>& more_architectures) {
  std::vector<v1::Hardware> kinds;
  for (const std::string& architecture : kCpuArchitectures) {
    v1::Hardware& cpu = kinds.emplace_back();
    cpu.set_platform("cpu");
    cpu.set_model("cpu");
    cpu.set_architecture(architecture);
  }
  std::vector<std::string> architectures = {"sm_120", "gfx1100", "gfx1201"};
  architectures.insert(architectures.end(), more_architectures.begin(), more_architectures.end());
  for (const GpuModel& model : GpuModels()) {
    kinds.push_back(DescribeGpu(model.name, model.architecture));
    architectures.push_back(model.architecture);
  }
  for (const std::string& architecture : architectures) {
    for (const std::string& model : unknown_models) {
      kinds.push_back(DescribeGpu(model, architecture));
    }
  }
  return kinds;
}

}  // namespace

absl::StatusOr<Selector::Term> Selector::ParseTerm(std::string word) {
  static const LazyRE2 kMemoryPattern = {R"(memory(>=|<=|>|<|==|=)(\d+(?:\.\d+)?)([mgt])i?b)"};
  static const LazyRE2 kLabelPattern = {R"(([a-z0-9_./-]+)=([a-z0-9_./:-]+))"};
  static const LazyRE2 kSmPattern = {R"(sm(>=|<=|>|<)(?:sm_?)?(\d{1,2})\.?(\d))"};
  using enum Term::Kind;
  Term term;
  term.negated = word.starts_with('!');
  if (term.negated) word.erase(0, 1);
  term.name = word;

  std::string comparison, unit;
  double gib = 0, major = 0, minor = 0;
  const auto set_range = [&](double bound) {
    term.least = comparison == ">" ? std::floor(bound) + 1 : comparison[0] == '<' ? 0 : bound;
    term.most = comparison == "<" ? std::ceil(bound) - 1 : comparison[0] == '>' ? kNoLimit : bound;
  };
  if (Has(kPlatformNames, word)) {
    term.kind = kPlatform;
  } else if (FindGpuModel(word) != nullptr) {
    term.kind = kModel;
  } else if (IsGpuArchitecture(word) || Has(kCpuArchitectures, word)) {
    term.kind = kArchitecture;
  } else if (Has(kFp8Words, word)) {
    term.kind = kFp8;
  } else if (Has(CpuFeatures(), word)) {
    term.kind = kFeature;
  } else if (RE2::FullMatch(word, *kMemoryPattern, &comparison, &gib, &unit)) {
    term.kind = kMemory;
    set_range(gib * (unit == "m" ? 1.0 / 1024 : unit == "t" ? 1024 : 1));
  } else if (RE2::FullMatch(word, *kSmPattern, &comparison, &major, &minor)) {
    term.kind = kSm;
    set_range(10 * major + minor);
  } else if (word.starts_with("sm>") || word.starts_with("sm<")) {
    return Invalid("\"", word, "\" needs a whole version, as in sm>=90 or sm>=9.0");
  } else if (word.starts_with("memory") && word.find_first_of("<=>") == 6) {
    return Invalid("\"", word, "\" needs a size with a unit, as in memory>=80GiB");
  } else if (RE2::FullMatch(word, *kLabelPattern, &term.name, &term.value)) {
    term.kind = term.name == "model" ? kModel : kLabel;
    if (term.kind == kModel) term.name = std::exchange(term.value, {});
  } else {
    return Invalid("unknown term \"", word, "\"", SuggestTerm(word));
  }
  return term;
}

absl::StatusOr<Selector::Term> Selector::ParseAlternatives(const std::string& word) {
  if (word.find('|') == std::string::npos) return ParseTerm(word);
  Term term = {.kind = Term::Kind::kAnyOf, .name = word};
  for (absl::string_view part : absl::StrSplit(word, '|')) {
    if (part.empty()) return Invalid("an alternative is empty");
    if (part[0] == '!') {
      return Invalid("! is ambiguous beside |; for neither of two, write !h100,!b200");
    }
    ASSIGN_OR_RETURN(term.alternatives.emplace_back(), ParseTerm(std::string(part)));
  }
  return term;
}

absl::StatusOr<Selector> Selector::Parse(const std::string& text) {
  if (text.size() > kMaxNameBytes) {
    return Invalid("a selector is longer than ", kMaxNameBytes, " bytes");
  }
  Selector selector;
  selector.text_ = absl::AsciiStrToLower(text);
  std::erase_if(selector.text_, absl::ascii_isspace);
  for (absl::string_view word : absl::StrSplit(selector.text_, ',')) {
    auto term = word.empty() ? Invalid("a term is empty") : ParseAlternatives(std::string(word));
    if (!term.ok()) return Invalid("selector \"", text, "\": ", term.status().message());
    selector.terms_.push_back(*std::move(term));
  }
  if (selector.Candidates().empty()) {
    return Invalid("selector \"", text,
                   "\" contradicts itself: all its terms must hold, so for several kinds of "
                   "hardware give several selectors, or alternatives such as h100|b200");
  }
  return selector;
}

bool Selector::Term::Holds(const v1::Hardware& hardware, const Labels& labels) const {
  const auto is_true = [&] {
    switch (kind) {
      case Kind::kPlatform:
        return hardware.platform() == name;
      case Kind::kModel: {
        const GpuModel* model = FindGpuModel(hardware.model());
        return hardware.model() == name || (model != nullptr && model->family == name);
      }
      case Kind::kArchitecture:
        return hardware.architecture() == name;
      case Kind::kFp8:
      case Kind::kFeature:
        return Has(hardware.capabilities(), name) || Has(hardware.fp8_formats(), name);
      case Kind::kMemory: {
        // Rounded up, since a driver keeps a little of an 80 GiB card for itself.
        const double gib = std::ceil(static_cast<double>(hardware.memory_bytes()) / kGib);
        return gib >= least && gib <= most;
      }
      case Kind::kSm: {
        int version = 0;
        return RE2::FullMatch(hardware.architecture(), *kSmArchitecture, &version) &&
               version >= least && version <= most;
      }
      case Kind::kAnyOf:
        return std::ranges::any_of(alternatives,
                                   [&](const Term& one) { return one.Holds(hardware, labels); });
      case Kind::kLabel:
        return std::any_of(labels.begin(), labels.end(), [&](const auto& label) {
          return absl::EqualsIgnoreCase(label.first, name) &&
                 absl::EqualsIgnoreCase(label.second, value);
        });
    }
    return false;
  };
  return is_true() != negated;
}

bool Selector::Term::VariesOn(const v1::Hardware& candidate) const {
  if (kind == Kind::kAnyOf) {
    const auto varies = [&](const Term& one) { return one.VariesOn(candidate); };
    const auto always = [&](const Term& one) { return !varies(one) && one.Holds(candidate, {}); };
    return std::ranges::any_of(alternatives, varies) && std::ranges::none_of(alternatives, always);
  }
  return kind == Kind::kMemory || kind == Kind::kLabel ||
         (kind == Kind::kFeature && candidate.platform() == "cpu");
}

bool Selector::Matches(const v1::Hardware& hardware, const Labels& labels) const {
  return std::ranges::all_of(terms_, [&](const Term& t) { return t.Holds(hardware, labels); });
}

bool Selector::VaryingTermsAgree() const {
  std::vector<const Term*> memory;
  std::vector<double> sizes = {1};
  for (const Term& a : terms_) {
    for (const Term& b : terms_) {
      if (a.kind != b.kind || a.name != b.name) continue;
      if (a.value == b.value ? a.negated != b.negated : !a.negated && !b.negated) return false;
    }
    if (a.kind != Term::Kind::kMemory) continue;
    memory.push_back(&a);
    // If any size satisfies all the comparisons, one at an edge of them does.
    sizes.insert(sizes.end(), {std::ceil(a.least), std::floor(a.most) + 1});
  }
  return std::ranges::any_of(sizes, [&](double gib) {
    return gib < kNoLimit && std::ranges::all_of(memory, [&](const Term* term) {
             return (gib >= term->least && gib <= term->most) != term->negated;
           });
  });
}

std::vector<v1::Hardware> Selector::Candidates() const {
  if (!VaryingTermsAgree()) return {};
  constexpr char kOtherModel[] = "other";
  std::vector<std::string> named_architectures;
  std::vector<std::string> other_models = {kOtherModel};
  const auto note = [&](const Term& term) {
    if (IsGpuArchitecture(term.name)) named_architectures.push_back(term.name);
    if (term.kind == Term::Kind::kSm) {
      named_architectures.push_back(absl::StrCat("sm_", term.least > 0 ? term.least : term.most));
    }
    if (term.kind == Term::Kind::kModel && !term.negated && FindGpuModel(term.name) == nullptr) {
      other_models.push_back(term.name);
    }
  };
  for (const Term& term : terms_) {
    note(term);
    std::ranges::for_each(term.alternatives, note);
  }
  const auto matching = [this](const std::vector<v1::Hardware>& all) {
    std::vector<v1::Hardware> kinds;
    std::ranges::copy_if(all, std::back_inserter(kinds),
                         [this](const v1::Hardware& kind) { return CouldMatch(kind); });
    return kinds;
  };
  if (other_models.size() > 1 || !named_architectures.empty()) {
    return matching(KindsOfHardware(other_models, named_architectures));
  }
  // The loop asks this for every waiting leg, and making the list costs far more than matching it.
  static const std::vector<v1::Hardware> kUsual = KindsOfHardware({kOtherModel}, {});
  return matching(kUsual);
}

bool Selector::CouldMatch(const v1::Hardware& candidate) const {
  return std::ranges::all_of(terms_, [&](const Term& term) {
    return term.VariesOn(candidate) || term.Holds(candidate, {});
  });
}

bool Selector::Covers(const v1::Hardware& candidate, const Selector& other) const {
  return std::ranges::all_of(terms_, [&](const Term& term) {
    if (!term.VariesOn(candidate)) return term.Holds(candidate, {});
    return std::ranges::find(other.terms_, term) != other.terms_.end();
  });
}

bool Selector::Overlaps(const Selector& other) const {
  Selector both = *this;
  both.terms_.insert(both.terms_.end(), other.terms_.begin(), other.terms_.end());
  return !both.Candidates().empty();
}

}  // namespace muster
