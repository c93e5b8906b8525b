#pragma once

#include <functional>
#include <string>

#include "muster/v1/records.pb.h"
#include "worker/inputs/digest_cache.h"
#include "worker/inputs/folder_cache.h"
#include "worker/inputs/places.h"

namespace muster {

using InputKind = v1::Input::Kind;

// Whether it is about one path, and not about a folder's names.
inline bool IsOfOnePath(InputKind kind) { return kind <= v1::Input::KIND_CONTENT; }

// Finds the state that an input has now. Recording and checking both use it, so they cannot
// disagree. Any thread may call it.
class InputReader {
 public:
  using IsHidden = std::function<bool(const std::string& path)>;

  InputReader(Places places, DigestCache& digests)
      : places_(std::move(places)), digests_(digests) {}

  const Places& places() const { return places_; }
  // `hidden` leaves paths out of their folders' names.
  std::string StateOf(InputKind kind, const std::string& path, const IsHidden& hidden = {}) const;

  static bool IsAbsent(const std::string& state);
  static bool IsFolder(const std::string& state);
  // Such as "src/a.py has changed", for an input whose state is no longer the recorded one.
  std::string DescribeChange(const v1::Input& input, const std::string& now) const;

 private:
  std::string StateOfPath(InputKind kind, const std::string& path) const;
  std::string StateOfNames(InputKind kind, const std::string& path, const IsHidden& hidden) const;
  std::string StateAboveTree(const std::string& name) const;
  std::optional<std::string> DigestOfContent(const std::string& path, const Stamp& stamp) const;

  const Places places_;
  DigestCache& digests_;
  mutable FolderCache folders_;
};

}  // namespace muster
