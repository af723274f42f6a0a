// Errors as values: the runtime never throws at its caller or aborts its host.
#pragma once

#include <optional>
#include <string>
#include <utility>
#include <variant>

namespace amp::rt {

/// Success, or a lowercase message that tells a user what went wrong.
class [[nodiscard]] Status {
public:
  Status() = default;
  static Status error(std::string message) {
    Status status;
    status.text = std::move(message);
    return status;
  }

  bool ok() const { return !text; }
  std::string message() const { return text.value_or(""); }

  /// The same failure as "context: message". Success stays success.
  Status within(const std::string &context) const {
    return text ? error(context + ": " + *text) : Status();
  }

private:
  std::optional<std::string> text;
};

/// A value, or the failure that prevented it.
template <typename T>
class [[nodiscard]] Expected {
public:
  Expected(T value) : state(std::move(value)) {}
  Expected(Status failure) : state(std::move(failure)) {}

  bool ok() const { return state.index() == 0; }
  Status status() const { return ok() ? Status() : std::get<1>(state); }

  T &operator*() { return std::get<0>(state); }
  const T &operator*() const { return std::get<0>(state); }
  T *operator->() { return &**this; }
  const T *operator->() const { return &**this; }

private:
  std::variant<T, Status> state;
};

} // namespace amp::rt

/// Returns a failed Status to the caller.
#define AMP_TRY(expression)                                                    \
  do {                                                                         \
    if (::amp::rt::Status ampStatus = (expression); !ampStatus.ok())           \
      return ampStatus;                                                        \
  } while (false)
