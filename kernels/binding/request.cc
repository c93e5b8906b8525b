#include "kernels/binding/request.h"

#include <charconv>

#include "kernels/binding/errors.h"

namespace muster::kernels::binding {
namespace {

template <typename Value>
Value Parse(std::string_view name, const std::string& text, const char* what) {
  Value value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size()) {
    throw ValueError(name, ": \"", text, "\" is not ", what);
  }
  return value;
}

}  // namespace

Request::Request(const MusterArguments& arguments, MusterCallback callback)
    : tensors_(arguments.tensors, arguments.tensor_count),
      options_(arguments.options, arguments.option_count),
      callback_(callback) {
  std::fegetenv(&callers_environment_);
  std::fesetenv(FE_DFL_ENV);
}

Request::~Request() { std::fesetenv(&callers_environment_); }

std::optional<Tensor> Request::Find(std::string_view name) const {
  for (const MusterTensor& tensor : tensors_) {
    if (tensor.name == name) return Tensor(tensor);
  }
  return std::nullopt;
}

Tensor Request::Get(std::string_view name) const {
  if (const std::optional<Tensor> tensor = Find(name)) return *tensor;
  throw TypeError(name, ": a tensor is needed");
}

std::vector<std::string> Request::List(std::string_view name) const {
  std::vector<std::string> values;
  for (const MusterOption& option : options_) {
    if (option.name == name) values.emplace_back(option.value);
  }
  return values;
}

std::vector<int64_t> Request::Integers(std::string_view name) const {
  std::vector<int64_t> values;
  for (const std::string& text : List(name)) {
    values.push_back(Parse<int64_t>(name, text, "a whole number"));
    if (values.back() < 1) throw ValueError(name, ": ", text, " is not positive");
  }
  return values;
}

std::string Request::Text(std::string_view name) const {
  const std::vector<std::string> values = List(name);
  if (values.size() != 1) throw ValueError(name, ": one value is needed");
  return values[0];
}

double Request::Number(std::string_view name) const {
  return Parse<double>(name, Text(name), "a number");
}

bool Request::CallBack(const char* operation, std::span<MusterTensor> tensors,
                       std::span<const MusterOption> options) const {
  const MusterArguments arguments = {tensors.data(), std::ssize(tensors), options.data(),
                                     std::ssize(options)};
  std::fesetenv(&callers_environment_);
  const bool done = callback_ != nullptr && callback_(operation, &arguments) == 1;
  std::fegetenv(&callers_environment_);
  std::fesetenv(FE_DFL_ENV);
  return done;
}

}  // namespace muster::kernels::binding
