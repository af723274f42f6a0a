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

/// A temporary folder, which goes with all that it holds.
class HiddenFolder {
public:
  /// With `catchesSignals`, those that would end the process remove it first. A
  /// signal that the process handles or ignores is left alone.
  HiddenFolder(const std::string &parent, bool catchesSignals,
               std::error_code &problem);
  ~HiddenFolder();
  HiddenFolder(const HiddenFolder &) = delete;
  HiddenFolder &operator=(const HiddenFolder &) = delete;

  const std::string &getPath() const { return path; }
  /// It stays, for it holds something that must not be lost.
  void keep();

private:
  std::string path;
  bool isKept = false;
};

} // namespace amp
