// A progress bar on a tool's stderr, where that is a terminal.
#pragma once

#include "Job.h"

#include <chrono>

namespace amp::measure {

/// The bar makes way for diagnostics, and leaves nothing behind.
class Progress {
public:
  Progress(Job &job, std::string label, size_t runs);
  ~Progress() { erase(); }

  /// Shows that `share` of the current run is done.
  void show(double share);
  void finishRun() { ++finished; }

private:
  void erase();

  std::string label;
  size_t runs, finished = 0;
  bool visible;
  /// The length of what is on the screen.
  size_t drawn = 0;
  std::chrono::steady_clock::time_point nextDraw;
  mlir::ScopedDiagnosticHandler handler;
};

} // namespace amp::measure
