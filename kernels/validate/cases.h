// The cases, which know nothing of any one backend.

#ifndef MUSTER_KERNELS_VALIDATE_CASES_H_
#define MUSTER_KERNELS_VALIDATE_CASES_H_

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "kernels/validate/trial.h"

namespace muster::kernels::validate {

// Always in the same order.
std::vector<Case> AllCases();

void AddCastCases(std::vector<Case>& cases);
void AddQuantizeCases(std::vector<Case>& cases);
void AddInt4Cases(std::vector<Case>& cases);
void AddFp8MatmulCases(std::vector<Case>& cases);
void AddInt4MatmulCases(std::vector<Case>& cases);
void AddQuantizeBlocksCases(std::vector<Case>& cases);
void AddBlockMatmulCases(std::vector<Case>& cases);
void AddInt8Cases(std::vector<Case>& cases);
void AddAffineInt4Cases(std::vector<Case>& cases);
void AddSparseCases(std::vector<Case>& cases);
void AddCodebookCases(std::vector<Case>& cases);
void AddHugeCases(std::vector<Case>& cases);

// Adds the last case again under each of the other Conditions. Every operation needs one such: a
// small one, whose operands have from 5 to about 100 rows and end in the middle of a vector.
void RepeatUnderAllConditions(std::vector<Case>& cases);

std::string NameOf(const Shape& shape);  // MxNxK
Tier TierOf(const Shape& shape);

// Kernels have one path for aligned rows and one for others, so elementwise cases try both.
inline constexpr std::array<int64_t, 2> kAlignments = {1, kVectorAlignment};

// Integers whose products' magnitudes sum to less than this are added exactly by every backend.
inline constexpr int64_t kExactSumLimit = 1 << 13;

// Llama 3 8B's projections: down for one token, QKV for a small batch, and K for a prompt.
inline constexpr std::array<Shape, 3> kModelShapes = {
    {{1, 4096, 14336}, {8, 6144, 4096}, {128, 1024, 4096}}};

}  // namespace muster::kernels::validate

#endif  // MUSTER_KERNELS_VALIDATE_CASES_H_
