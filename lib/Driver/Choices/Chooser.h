// --policy, --save-policy, --low-io, and the choices that a model carries.
#pragma once

#include "amp/Driver/Driver.h"

namespace amp {

class Job;

/// The steps of a job that gather what was chosen, and keep it. Flags win over
/// a policy file, and that over what is saved in the model.
class Chooser {
public:
  static std::unique_ptr<Chooser> create(Job &job);
  virtual ~Chooser() = default;

  /// Before the model is read: adds the policy file's options to `options`.
  virtual mlir::LogicalResult readPolicy(ModelOptions &options) = 0;
  /// Once it is read: takes in its saved choices, and raises its opset if the
  /// low type needs that. The job's module may then be a new one.
  virtual mlir::LogicalResult adoptModel() = 0;
  /// Before the passes: sets the job's lists, and pins ops.
  virtual void applyPolicy() = 0;
  /// Before the passes: lowers the inputs and outputs that are to go low.
  virtual mlir::LogicalResult applyLowIo() = 0;
  /// After the passes: warns of low outputs that their values do not fit.
  virtual void checkLowOutputs() = 0;
  /// Saves the choices in the model, and for --save-policy.
  virtual mlir::LogicalResult save() = 0;
};

} // namespace amp
