// Matchers for a Status, and settings that undo themselves.
#pragma once

#include "amp/Runtime/Status.h"

#include <filesystem>
#include <gmock/gmock.h>

namespace amp::rt {

// NOLINTNEXTLINE(readability-identifier-naming): GoogleTest looks for it.
inline void PrintTo(const Status &status, std::ostream *stream) {
  *stream << (status.ok() ? "success" : status.message());
}

namespace test {

inline auto succeeds() { return testing::Property("ok", &Status::ok, true); }

/// The message holds each of `parts`.
template <typename... Parts>
auto failsWith(const Parts &...parts) {
  return testing::Property("message", &Status::message,
                           testing::AllOf(testing::HasSubstr(parts)...));
}

/// Sets an environment variable while it lives.
class ScopedVariable {
public:
  ScopedVariable(std::string name, const std::string &value);
  ~ScopedVariable();
  ScopedVariable(const ScopedVariable &) = delete;
  ScopedVariable &operator=(const ScopedVariable &) = delete;

private:
  std::string name;
  std::optional<std::string> previous;
};

/// An empty folder, with a space and a non-ASCII letter in its name.
class TemporaryFolder {
public:
  TemporaryFolder();
  ~TemporaryFolder();
  TemporaryFolder(const TemporaryFolder &) = delete;
  TemporaryFolder &operator=(const TemporaryFolder &) = delete;

  std::filesystem::path path;
};

std::string readBytes(const std::filesystem::path &path);
void writeBytes(const std::filesystem::path &path, std::string_view bytes);

struct CommandResult {
  int exitStatus;
  /// Both stdout and stderr.
  std::string output;
};
CommandResult runCommand(const std::vector<std::string> &words);

} // namespace test
} // namespace amp::rt
