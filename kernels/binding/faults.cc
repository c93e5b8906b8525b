#include "kernels/binding/faults.h"

#include <algorithm>

#include "kernels/concat.h"

namespace muster::kernels::binding {
namespace {

// Such as "rows 0-15, 32", or "all 64 rows".
std::string Runs(const std::vector<bool>& wrong, const char* unit) {
  constexpr int kMostRuns = 6;
  const int64_t size = std::ssize(wrong);
  const int64_t count = std::count(wrong.begin(), wrong.end(), true);
  if (count == size && size > 1) return Concat("all ", size, " ", unit, "s");
  std::string text = Concat(unit, count > 1 ? "s" : "");
  int runs = 0;
  for (int64_t first = 0; first < size; ++first) {
    if (!wrong[first]) continue;
    if (runs == kMostRuns) return Concat(text, ", ... (", count, " of ", size, ")");
    int64_t last = first;
    while (last + 1 < size && wrong[last + 1]) ++last;
    text += Concat(runs++ == 0 ? " " : ", ", first, last > first ? Concat("-", last) : "");
    first = last;
  }
  return text;
}

}  // namespace

bool Faults::Add(int64_t row, int64_t col, double severity) {
  rows_[row] = true;
  cols_[col] = true;
  if (count_++ != 0 && severity <= worst_) return false;
  worst_ = severity;
  worst_row_ = row;
  worst_col_ = col;
  return true;
}

std::string Faults::Describe() const {
  return Concat(tensor_.name(), ": ", count_, " of ", tensor_.rows() * tensor_.cols(),
                " elements are wrong, in ", Runs(rows_, "row"), " and ", Runs(cols_, "column"),
                ".\nThe worst is ", tensor_.name(), "[", worst_row_, ", ", worst_col_,
                "] = ", tensor_.Show(tensor_.Bits(worst_row_, worst_col_)));
}

}  // namespace muster::kernels::binding
