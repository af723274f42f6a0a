// --calibrate, --tolerance and --verify.
#pragma once

#include "amp/Driver/Driver.h"

namespace amp {

class Job;

/// The steps of a job that run the model. They fill in Job::findings, and do
/// nothing unless an option asks for them.
class Measurer {
public:
  static std::unique_ptr<Measurer> create(Job &job);
  virtual ~Measurer() = default;

  /// Before the passes: reads the samples, keeps the model as it is for a
  /// reference, and pins the ops that the samples show must be wide.
  virtual ExitStatus calibrate() = 0;
  /// After the passes: compares the converted model with the reference.
  virtual ExitStatus verify() = 0;
};

} // namespace amp
