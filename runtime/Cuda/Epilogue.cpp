#include "Cuda/Epilogue.h"

#include "Plan/Views.h"

#include <algorithm>
#include <bit>

namespace amp::rt::cuda {
namespace {

constexpr int64_t kBlockSize = 256;

// EpilogueKernels.cu cannot include the host's headers.
static_assert(static_cast<int>(Activation::Relu) == 1 &&
              static_cast<int>(Activation::GeluTanh) == 2);

} // namespace

Expected<std::unique_ptr<Launch>> prepareEpilogue(const Epilogue &epilogue,
                                                  PlanResources &resources) {
  const View &out = epilogue.out;
  Expected<CUfunction> function = resources.epilogues.find(
      "amp_epilogue_" +
      std::string(toString(epilogue.workspaceSums.value_or(out.type))) + "_" +
      std::string(toString(out.type)));
  AMP_TRY(function.status());

  // An absent operand is never read, and `out` stands in for it.
  View residual = epilogue.residual.value_or(out);
  const DeviceMemory &memory = resources.memory;
  int64_t count = elementCount(out.dims);
  KernelCall call{*function};
  call.grid[0] =
      std::min<int64_t>((count + kBlockSize - 1) / kBlockSize, INT32_MAX);
  call.block[0] = kBlockSize;
  call.parameters = {
      epilogue.workspaceSums ? 0 : memory.address(out), memory.address(out),
      memory.address(epilogue.bias.value_or(out)), memory.address(residual)};
  MatrixLayout outLayout = matrixLayout(out),
               residualLayout = matrixLayout(residual);
  const std::array<int64_t, 12> scalars = {
      count,
      call.grid[0] * kBlockSize,
      out.dims[1],
      out.dims[2],
      outLayout.batchStride,
      outLayout.leading,
      residualLayout.batchStride,
      residualLayout.leading,
      epilogue.bias.has_value(),
      epilogue.residual.has_value(),
      std::bit_cast<uint32_t>(epilogue.beta),
      static_cast<int64_t>(epilogue.activation)};
  call.parameters.insert(call.parameters.end(), scalars.begin(), scalars.end());
  return {std::make_unique<KernelLaunch>(resources.device, std::move(call),
                                         epilogue.workspaceSums ? 1 : 0)};
}

} // namespace amp::rt::cuda
