// The parts of `verify`, and the check of a run's inputs.
#pragma once

#include "amp/Runtime/Backend.h"

namespace amp::rt {

/// No memory is this large, and sums of a few sizes below it cannot overflow.
inline constexpr int64_t kMaxPlanBytes = int64_t{1} << 56;

/// The buffers that a step touches.
struct Accesses {
  std::vector<BufferId> reads, writes;
};

/// Checks the rules that concern one step alone.
Expected<Accesses> verifyStep(const Plan &plan, const Step &step);

/// Checks that `size` bytes at `offset` lie inside a buffer that exists.
Status verifyExtent(const Plan &plan, BufferId buffer, int64_t offset,
                    int64_t size);

/// Checks that arrays fit the input ports of a verified plan.
Status verifyInputs(const Plan &plan, std::span<const Tensor> inputs);
Status verifyInputs(const Plan &plan, std::span<const PlacedTensor> inputs);

/// "step 3 'conv1'", for messages.
std::string describeStep(const Plan &plan, size_t index);

/// The bytes of a port of a verified plan.
inline int64_t byteSize(const Port &port) {
  return elementCount(port.dims) * byteWidth(port.type);
}

} // namespace amp::rt
