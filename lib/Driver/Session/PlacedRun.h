// One run of a session, whose arrays may lie on the host or on the GPU.
#pragma once

#include "Session/Engine.h"

namespace amp {

/// An array stays on the GPU if the model is one plan there, and takes the
/// array's type. Otherwise it goes through the host. Every failure is reported.
class PlacedRun {
public:
  /// `gpu` is null if the session has none.
  PlacedRun(Job &job, rt::Backend *gpu, std::vector<SessionArray> arrays,
            const rt::DeviceIo &io);

  /// Fails if anything is to lie on a GPU that the session lacks.
  mlir::LogicalResult checkDevice() const;
  /// The inputs, with no elements.
  const Sample &getShapes() const { return shapes; }

  /// It is called once. `function` is null for a saved plan. `detours` gets a
  /// note for what went through the host.
  mlir::FailureOr<std::vector<SessionArray>>
  run(Program &program, mlir::func::FuncOp function,
      std::vector<std::string> &detours);

private:
  mlir::FailureOr<rt::Tensor> fetch(SessionArray &array) const;
  mlir::FailureOr<std::vector<SessionArray>>
  runFromHost(Program &program, llvm::ArrayRef<rt::Tensor> inputs) const;

  Job &job;
  rt::Backend *gpu;
  std::vector<SessionArray> arrays;
  rt::DeviceIo io;
  Sample shapes;
};

} // namespace amp
