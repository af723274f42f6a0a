#include "Measure/Progress.h"

#include "llvm/Support/FormatVariadic.h"

#include <sys/ioctl.h>
#include <unistd.h>

using namespace mlir;
using namespace amp::measure;

Progress::Progress(Job &job, std::string label, size_t runs)
    : label(std::move(label)), runs(runs),
      visible(job.caller == Caller::Tool && isatty(STDERR_FILENO)),
      handler(&job.context, [this](Diagnostic &) {
        erase();
        return failure();
      }) {}

void Progress::show(double share) {
  static constexpr size_t kCells = 30;
  if (!visible || std::chrono::steady_clock::now() < nextDraw)
    return;
  nextDraw = std::chrono::steady_clock::now() + std::chrono::milliseconds(100);
  double done = std::min((finished + std::min(share, 1.0)) / runs, 1.0);
  std::string bar(static_cast<size_t>(done * kCells), '#');
  bar.resize(kCells, '.');
  std::string line = llvm::formatv("{0} {1,3}% [{2}]", label,
                                   static_cast<int>(100 * done), bar);
  // A line that wraps cannot be drawn over.
  winsize size = {};
  if (ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col)
    line.resize(std::min<size_t>(line.size(), size.ws_col - 1));
  llvm::errs() << "\r" + line;
  drawn = line.size();
}

void Progress::erase() {
  if (drawn)
    llvm::errs() << "\r" + std::string(std::exchange(drawn, 0), ' ') + "\r";
}
