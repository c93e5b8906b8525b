#include "common/model/abilities.h"

#include <vector>

#include "common/model/names.h"

namespace muster {
namespace {

// What release 0.1.0 had, whose workers do not say.
constexpr int kLastReleasedRunner = 6;
constexpr int kLastReleasedField = 32;
// No worker has to know these.
constexpr int kCoordinatorsFields[] = {
    v1::Suite::kReplayBudgetFieldNumber, v1::Suite::kLegTimeoutFieldNumber,
    v1::Suite::kEventsFieldNumber, v1::Suite::kNeverReuseFieldNumber,
    v1::Suite::kReuseMaxAgeFieldNumber};
constexpr char kController[] = "controller";

}  // namespace

void Abilities::Advertise(v1::Inventory& inventory) {
  for (int runner = 1; runner <= v1::RunnerKind_MAX; ++runner) {
    inventory.add_runners(Name(static_cast<v1::RunnerKind>(runner)));
  }
  for (int field = 0; field < v1::Suite::descriptor()->field_count(); ++field) {
    inventory.add_features(std::string(v1::Suite::descriptor()->field(field)->name()));
  }
  inventory.add_features(kController);
}

Abilities Abilities::OfferedBy(const v1::Inventory& inventory) {
  Abilities offered;
  if (inventory.runners().empty()) {
    offered.runners_ = (uint64_t{2} << kLastReleasedRunner) - 1;
    offered.fields_ = (uint64_t{2} << kLastReleasedField) - 1;
  }
  for (const std::string& name : inventory.runners()) {
    if (const auto runner = ParseName<v1::RunnerKind>("runner", name); runner.ok()) {
      offered.runners_.set(*runner);
    }
  }
  for (const std::string& name : inventory.features()) {
    offered.takes_roles_ |= name == kController;
    if (const auto* field = v1::Suite::descriptor()->FindFieldByName(name)) {
      offered.fields_.set(field->number());
    }
  }
  return offered;
}

Abilities Abilities::NeededBy(const v1::Suite& suite) {
  Abilities needed;
  needed.runners_.set(suite.runner());
  std::vector<const google::protobuf::FieldDescriptor*> fields;
  v1::Suite::GetReflection()->ListFields(suite, &fields);
  for (const auto* field : fields) needed.fields_.set(field->number());
  for (const int field : kCoordinatorsFields) needed.fields_.reset(field);
  return needed;
}

std::string Abilities::Lack(const Abilities& needed) const {
  for (size_t runner = 0; runner < runners_.size(); ++runner) {
    if (needed.runners_[runner] && !runners_[runner]) {
      return "the runner " + Name(static_cast<v1::RunnerKind>(runner));
    }
  }
  int field = 0;
  while (!needed.fields_[field] || fields_[field]) ++field;
  return "the key " + std::string(v1::Suite::descriptor()->FindFieldByNumber(field)->name());
}

}  // namespace muster
