// Temporary folders that are removed even if a signal ends the process.
#pragma once

#include <csignal>
#include <string>
#include <system_error>

namespace amp {

/// While one lives, no interrupt ends the process: it takes effect afterwards.
/// They nest, and threads take turns.
class Uninterrupted {
public:
  Uninterrupted();
  ~Uninterrupted();
  Uninterrupted(const Uninterrupted &) = delete;
  Uninterrupted &operator=(const Uninterrupted &) = delete;

private:
  sigset_t blockedBefore;
};

/// A hidden folder, which goes with all that it holds. While any exists, the
/// signals that would end the process remove it first. A signal that the
/// process handles or ignores is left alone.
class StagingFolder {
public:
  StagingFolder(const std::string &parent, std::error_code &problem);
  ~StagingFolder();
  StagingFolder(const StagingFolder &) = delete;
  StagingFolder &operator=(const StagingFolder &) = delete;

  const std::string &getPath() const { return path; }
  /// It stays, for it holds something that must not be lost.
  void keep();

private:
  std::string path;
};

} // namespace amp
