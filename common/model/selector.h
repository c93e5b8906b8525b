#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "muster/v1/hardware.pb.h"

namespace muster {

using Labels = google::protobuf::Map<std::string, std::string>;

// A list of terms about hardware that must all hold, such as "rocm,!mi300".
class Selector {
 public:
  // Refuses unknown terms, and selectors that no hardware could match.
  static absl::StatusOr<Selector> Parse(const std::string& text);

  // In lower case and without spaces.
  const std::string& text() const { return text_; }

  // `labels` are those of the worker that has the hardware.
  bool Matches(const v1::Hardware& hardware, const Labels& labels) const;

  // Every kind of hardware that could match, with stand-ins for models that muster does not know.
  std::vector<v1::Hardware> Candidates() const;

  // Whether this matches some worker with the hardware `candidate`.
  bool CouldMatch(const v1::Hardware& candidate) const;

  // Whether this matches every worker with the hardware `candidate` that `other` matches.
  bool Covers(const v1::Hardware& candidate, const Selector& other) const;

  // Whether some hardware could match both.
  bool Overlaps(const Selector& other) const;

 private:
  struct Term {
    enum class Kind {
      kPlatform,
      kModel,
      kArchitecture,
      kFp8,
      kFeature,
      kMemory,
      kLabel,
      kSm,
      kAnyOf
    };
    Kind kind = Kind::kPlatform;
    bool negated = false;
    std::string name;
    std::string value;           // Of a label.
    double least = 0, most = 0;  // Of memory in GiB, or of an sm version.
    std::vector<Term> alternatives;

    bool operator==(const Term&) const = default;
    bool Holds(const v1::Hardware& hardware, const Labels& labels) const;
    // Whether two workers with the same kind of hardware can differ in it.
    bool VariesOn(const v1::Hardware& candidate) const;
  };

  static absl::StatusOr<Term> ParseTerm(std::string word);
  static absl::StatusOr<Term> ParseAlternatives(const std::string& word);
  bool VaryingTermsAgree() const;

  std::string text_;
  std::vector<Term> terms_;
};

}  // namespace muster
