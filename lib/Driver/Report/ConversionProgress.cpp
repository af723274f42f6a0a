#include "Report/ConversionProgress.h"

#include "amp/Dialect/ConstantStreams.h"
#include "mlir/Pass/PassInstrumentation.h"

using namespace mlir;
using namespace amp;

static constexpr double kBytesPerOp = 4096, kLeastShown = 0x1p28;

ConversionProgress::ConversionProgress(Job &job, std::string label,
                                       size_t steps, int64_t ops, int64_t bytes)
    : context(job.context), stepCost(kBytesPerOp * static_cast<double>(ops)),
      total(stepCost * static_cast<double>(steps) + static_cast<double>(bytes)),
      bar(job, std::move(label), 1) {
  watchConstants(context,
                 [this](size_t count) { advance(static_cast<double>(count)); });
  advance(0);
}

ConversionProgress::~ConversionProgress() { watchConstants(context, nullptr); }

void ConversionProgress::advance(double cost) {
  done += cost;
  if (total >= kLeastShown)
    bar.show(done / total);
}

void ConversionProgress::follow(PassManager &manager) {
  struct Follower : PassInstrumentation {
    explicit Follower(ConversionProgress &progress) : progress(progress) {}
    void runAfterPass(Pass *, Operation *) override { progress.finishStep(); }
    ConversionProgress &progress;
  };
  manager.addInstrumentation(std::make_unique<Follower>(*this));
}
