#include "Cuda/TameMask.h"

#include "Cuda/AttentionPlanner.h"
#include "Plan/Verify.h"

#include <algorithm>

namespace amp::rt::cuda {

KernelCall callOnRows(CUfunction function, int64_t rows) {
  constexpr int64_t kWarp = 32, kRowsInBlock = 4;
  return {function,
          {(rows + kRowsInBlock - 1) / kRowsInBlock, 1, 1},
          {kRowsInBlock * kWarp, 1, 1}};
}

Expected<CUdeviceptr> TameMask::address() {
  if (copy.get())
    return copy.get();
  int64_t largest = 0;
  for (const Step &step : plan.steps) {
    const auto *attention = std::get_if<AttentionStep>(&step.work);
    if (!attention || !attention->bias || !checkFusable(*attention).ok())
      continue;
    View mask = tameMaskLayout(*attention->bias);
    largest = std::max(largest,
                       mask.dims[0] * mask.strides[0] * byteWidth(mask.type));
  }
  auto allocated = device.allocate(largest, "attention's mask");
  AMP_TRY(allocated.status());
  copy = std::move(*allocated);
  bytes = largest;
  return copy.get();
}

Expected<std::unique_ptr<Launch>> TameMask::prepareCopy(const View &bias) {
  auto fields = [](const View &view) {
    return std::tie(view.buffer, view.type, view.offset, view.dims,
                    view.strides);
  };
  if (held && fields(*held) == fields(bias))
    return {nullptr};
  Expected<CUdeviceptr> target = address();
  AMP_TRY(target.status());
  Expected<CUfunction> function =
      kernels.find("amp_tame_mask_" + std::string(toString(bias.type)));
  AMP_TRY(function.status());

  View mask = tameMaskLayout(bias);
  int64_t rows = mask.dims[0] * mask.dims[1] * mask.dims[2];
  KernelCall call = callOnRows(*function, rows);
  call.parameters = {memory.address(bias), *target};
  for (int64_t scalar :
       {rows, mask.dims[1], mask.dims[2], mask.dims[3], mask.strides[2],
        bias.strides[0], bias.strides[1], bias.strides[2]})
    call.parameters.push_back(scalar);
  held = bias;
  return {std::make_unique<KernelLaunch>(device, std::move(call))};
}

void TameMask::forgetIfWritten(const Step &step) {
  if (held && std::ranges::count(verifyStep(plan, step)->writes, held->buffer))
    held.reset();
}

} // namespace amp::rt::cuda
