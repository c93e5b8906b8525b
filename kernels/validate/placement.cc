#include "kernels/validate/placement.h"

#include <algorithm>
#include <cstring>
#include <new>

#include "kernels/concat.h"
#include "kernels/host_pages.h"

namespace muster::kernels::validate {
namespace {

// In units of a buffer's alignment. Both are odd, so that rows start at every alignment above it.
constexpr int64_t kGuard = 257;
constexpr int64_t kGap = 3;

constexpr int64_t kAllocatorAlignment = 256;
// In elements. The first is the most that the arguments' checks allow.
constexpr int64_t kWidestStride = int64_t{1} << 30;
constexpr int64_t kFarOffset = int64_t{1} << 32;
// An offset that wraps at 32 bits leads at most this many elements before the start.
constexpr int64_t kWrappedOffset = int64_t{1} << 31;
// The bytes that fault after an operand, which are enough for a tile that overhangs by whole rows.
constexpr int64_t kFaultingBytes = 16 << 20;

}  // namespace

Placement::Placement(const Site& site, const GuardedBytes& buffer, bool output, uint8_t guard)
    : site_(site), buffer_(buffer), output_(output), guard_{guard} {
  const Layout layout = site.conditions.layout;
  const int64_t element = buffer.element_size();
  const int64_t unit = buffer.alignment();
  column_major_ =
      layout == Layout::kTransposed && !output && std::min(buffer.rows(), buffer.cols()) > 1;
  lines_ = column_major_ ? buffer.cols() : buffer.rows();
  line_ = (column_major_ ? buffer.rows() : buffer.cols()) * element;

  const bool padded = layout == Layout::kPadded && !site.contiguous;
  pitch_ = site.contiguous ? line_ : RoundUp(line_, unit) + (padded ? kGap * unit : 0);
  lead_ = padded ? kGuard * unit : kAllocatorAlignment;
  if (layout == Layout::kFarRows) pitch_ += 2 * lead_;
  spread_ = pitch_;
  size_ = lead_ + lines_ * pitch_ + lead_;

  if (layout == Layout::kGuardPage) {
    const int64_t extent = lines_ == 0 ? 0 : (lines_ - 1) * pitch_ + line_;
    size_ = lead_ + RoundUp(extent, site.contiguous ? std::max(unit, kVectorAlignment) : unit);
  } else if (layout == Layout::kFarRows && lines_ > 1) {
    const int64_t stride = std::min(CeilDiv(kFarOffset, lines_ - 1), kWidestStride);
    spread_ = std::max(pitch_, RoundUp(stride * element, kAllocatorAlignment));
    size_ = lines_ * pitch_;
  }
}

std::vector<Placement::Piece> Placement::Pieces() const {
  if (spread_ == pitch_) return {{0, origin_, size_}};
  std::vector<Piece> pieces(lines_);
  for (int64_t i = 0; i < lines_; ++i) pieces[i] = {i * pitch_, origin_ + i * spread_, pitch_};
  return pieces;
}

Status Placement::Allocate() {
  const Device* device = site_.device;
  const Layout layout = site_.conditions.layout;
  if (layout != Layout::kGuardPage && layout != Layout::kFarRows) {
    if (device != nullptr) return device->Allocate(size_, memory_);
    constexpr std::align_val_t kAlignment{kAllocatorAlignment};
    memory_.reset(static_cast<std::byte*>(operator new(size_, kAlignment)),
                  [=](std::byte* own) { operator delete(own, kAlignment); });
    return {};
  }
  const auto page = static_cast<int64_t>(device ? device->abilities().page_bytes : HostPageBytes());
  origin_ = layout == Layout::kGuardPage ? RoundUp(page + size_, page) - size_
                                         : RoundUp(kWrappedOffset * buffer_.element_size(), page);
  std::vector<Device::Range> backed;
  int64_t end = 0;
  for (const Piece& piece : Pieces()) {
    const int64_t begin = std::max(end, piece.in_memory / page * page);
    end = RoundUp(piece.in_memory + piece.bytes, page);
    if (end > begin) {
      backed.push_back({static_cast<size_t>(begin), static_cast<size_t>(end - begin)});
    }
  }
  const size_t bytes = end + RoundUp(kFaultingBytes, page);
  return device ? device->Map(bytes, backed, memory_) : MapHostPages(bytes, backed, memory_);
}

const std::byte* Placement::ElementIn(const std::byte* image, int64_t row, int64_t col) const {
  if (column_major_) std::swap(row, col);
  return image + lead_ + row * pitch_ + col * buffer_.element_size();
}

void Placement::Draw(std::byte* image) const {
  std::fill_n(image, size_, guard_);
  const int64_t element = buffer_.element_size();
  for (int64_t row = 0; row < buffer_.rows() && !output_; ++row) {
    const std::byte* from = buffer_.RowBytes(row).data();
    if (!column_major_) std::copy_n(from, line_, image + lead_ + row * pitch_);
    for (int64_t col = 0; column_major_ && col < lines_; ++col) {
      std::copy_n(from + col * element, element, image + lead_ + col * pitch_ + row * element);
    }
  }
}

Status Placement::Create(std::vector<Device::Transfer>& late) {
  if (Status status = Allocate(); !status.ok()) {
    memory_.reset();
    return status;
  }
  const Device* device = site_.device;
  if (device == nullptr && spread_ == pitch_) {
    Draw(memory_.get() + origin_);
    return {};
  }
  std::vector<std::byte> image(size_);
  const bool is_late = site_.conditions.launch != Launch::kPlain;
  if (!is_late) Draw(image.data());
  Status status;
  for (const Piece& piece : Pieces()) {
    std::byte* to = memory_.get() + piece.in_memory;
    if (device == nullptr) {
      std::copy_n(&image[piece.in_image], piece.bytes, to);
    } else {
      status.Update(device->CopyIn(to, &image[piece.in_image], piece.bytes));
    }
  }
  if (!is_late || device == nullptr) return status;
  Draw(image.data());
  status.Update(device->Allocate(size_, late_contents_));
  if (!status.ok()) return status;
  for (const Piece& piece : Pieces()) {
    late.push_back({memory_.get() + piece.in_memory, late_contents_.get() + piece.in_image,
                    static_cast<size_t>(piece.bytes)});
  }
  return device->CopyIn(late_contents_.get(), image.data(), size_);
}

std::optional<std::string> Placement::FindStrayAccess() const {
  const std::optional<size_t> stray = FirstStrayAccess(memory_.get());
  if (!stray) return std::nullopt;
  const int64_t at = static_cast<int64_t>(*stray) - origin_ - lead_;
  if (at < 0) return Concat("read or wrote ", -at, " bytes before its start");
  const int64_t line =
      std::min(at / std::max<int64_t>(spread_, 1), std::max<int64_t>(lines_ - 1, 0));
  return Concat("read or wrote past the end of row ", line, ", at byte ",
                at - line * spread_ - line_, " after it");
}

std::optional<std::string> Placement::FindStrayWrite(const std::byte* image) const {
  const auto first_changed = [&](int64_t begin, int64_t end) {
    return std::find_if(image + begin, image + end, [&](auto byte) { return byte != guard_; }) -
           image;
  };
  if (const int64_t at = first_changed(0, lead_); at < lead_) {
    return Concat("wrote ", lead_ - at, " bytes before its start");
  }
  // With no lines, the one guard that follows is checked as if it followed an empty line.
  for (int64_t line = 0; line < std::max<int64_t>(lines_, 1); ++line) {
    const int64_t begin = lead_ + line * pitch_ + (lines_ == 0 ? 0 : line_);
    const int64_t end = line + 1 < lines_ ? lead_ + (line + 1) * pitch_ : size_;
    if (const int64_t at = first_changed(begin, end); at < end) {
      return Concat("wrote past the end of ", column_major_ ? "column " : "row ", line,
                    ", at byte ", at - begin, " of the guard");
    }
  }
  return std::nullopt;
}

std::optional<std::string> Placement::FindChangedInput(const std::byte* image) const {
  const int64_t element = buffer_.element_size();
  for (int64_t row = 0; row < buffer_.rows(); ++row) {
    const std::byte* given = buffer_.RowBytes(row).data();
    if (!column_major_ && std::memcmp(given, ElementIn(image, row, 0), line_) == 0) continue;
    for (int64_t col = 0; col < buffer_.cols(); ++col) {
      if (std::memcmp(given + col * element, ElementIn(image, row, col), element) == 0) continue;
      return Concat("the call changed this input at (", row, ", ", col, ")");
    }
  }
  return std::nullopt;
}

Status Placement::Fetch(GuardedBytes* output) const {
  const Device* device = site_.device;
  const std::byte* image = memory_.get() + origin_;
  std::vector<std::byte> copy;
  if (device != nullptr || spread_ != pitch_) {
    copy.resize(size_);
    image = copy.data();
    for (const Piece& piece : Pieces()) {
      const std::byte* from = memory_.get() + piece.in_memory;
      if (device == nullptr) {
        std::copy_n(from, piece.bytes, &copy[piece.in_image]);
      } else if (Status status = device->CopyOut(&copy[piece.in_image], from, piece.bytes);
                 !status.ok()) {
        return status;
      }
    }
  }
  for (int64_t row = 0; output != nullptr && row < lines_; ++row) {
    std::copy_n(ElementIn(image, row, 0), line_, output->RowBytes(row).data());
  }
  std::optional<std::string> fault = FindStrayAccess();
  if (!fault) fault = FindStrayWrite(image);
  if (!fault && !output_) fault = FindChangedInput(image);
  if (!fault) return {};
  return {Status::Code::kDevice, Concat(buffer_.name(), ": ", *fault)};
}

}  // namespace muster::kernels::validate
