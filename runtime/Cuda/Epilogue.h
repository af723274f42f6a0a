// The unfused route: a kernel of our own applies the bias, the residual and the
// activation that a library would not. It needs neither NVRTC nor an engine.
#pragma once

#include "Cuda/Steps.h"

namespace amp::rt::cuda {

/// The PTX of EpilogueKernels.cu, made during the build.
extern const char *const kEpiloguePtx;

/// out = activation(sums + beta * residual + bias), over [batch, rows, columns]
/// views with contiguous rows.
struct Epilogue {
  View out;
  std::optional<View> bias, residual;
  float beta = 1;
  Activation activation = Activation::None;
  /// The type of packed sums at the start of the workspace. Without one, the
  /// sums are in `out` itself, which is then packed.
  std::optional<DType> workspaceSums;
};

Expected<std::unique_ptr<Launch>> prepareEpilogue(const Epilogue &epilogue,
                                                  PlanResources &resources);

} // namespace amp::rt::cuda
