#include "Measure/Measure.h"

using namespace amp;

namespace {
struct SampleMeasurer : Measurer {
  ExitStatus calibrate() override { return ExitStatus::Done; }
  ExitStatus verify() override { return ExitStatus::Done; }
};
} // namespace

std::unique_ptr<Measurer> Measurer::create(Job &job) {
  return std::make_unique<SampleMeasurer>();
}
