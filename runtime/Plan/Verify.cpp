// The rules for a plan as a whole: buffers, ports and lifetimes.
#include "Plan/Verify.h"

#include <algorithm>
#include <map>

namespace amp::rt {
namespace {

std::string describeBuffer(size_t id) { return "buffer " + std::to_string(id); }

std::string describeArray(DType type, const Dims &dims) {
  return std::string(toString(type)) + " " + toString(dims);
}

Status verifyBuffer(const Plan &plan, const Buffer &buffer) {
  if (buffer.size < 0 || buffer.size >= kMaxPlanBytes)
    return Status::error("its size is negative or too large");
  if (buffer.constant)
    return {};
  if (buffer.offset < 0 || buffer.offset > plan.arenaSize - buffer.size)
    return Status::error("lies outside the arena");
  if (buffer.offset % kBufferAlignment != 0)
    return Status::error("does not start on a 256-byte boundary");
  return {};
}

Status verifyPort(const Plan &plan, const Port &port) {
  std::optional<int64_t> size = checkedByteSize(port.type, port.dims);
  if (!size)
    return Status::error("shape " + toString(port.dims) + " is impossible");
  return verifyExtent(plan, port.buffer, 0, *size);
}

/// Follows the arena's slots through a run.
class Lifetimes {
public:
  explicit Lifetimes(const Plan &plan)
      : plan(plan), lives(plan.buffers.size()) {}

  Status addInput(BufferId id) {
    if (plan.buffers[id].constant)
      return Status::error("is a constant, not a slot of the arena");
    if (lives[id] && plan.buffers[id].size > 0)
      return Status::error("shares " + describeBuffer(id) +
                           " with another input");
    lives[id] = Life{kStart, kStart};
    return {};
  }

  Status read(BufferId id, int64_t time) {
    std::optional<Life> &life = lives[id];
    if (life)
      life->last = time;
    else if (!plan.buffers[id].constant)
      return Status::error("reads " + describeBuffer(id) +
                           " before anything writes it");
    return {};
  }

  Status write(BufferId id, int64_t time) {
    if (plan.buffers[id].constant)
      return Status::error("writes " + describeBuffer(id) +
                           ", which is a constant");
    int64_t first = lives[id].value_or(Life{time, time}).first;
    if (first == kStart)
      return Status::error("writes " + describeBuffer(id) +
                           ", which is an input");
    lives[id] = Life{first, time};
    return {};
  }

  Status verifyDisjoint() const {
    struct Slot {
      size_t id;
      int64_t begin, end;
      Life life;
    };
    std::vector<Slot> slots;
    for (size_t id = 0; id < lives.size(); ++id) {
      const Buffer &buffer = plan.buffers[id];
      if (const std::optional<Life> &life = lives[id]; life && buffer.size > 0)
        slots.push_back(
            {id, buffer.offset, buffer.offset + buffer.size, *life});
    }
    // In order of birth, each slot evicts the dead ones that lie in its way.
    // Those that are left are disjoint, so each is looked at only once more.
    std::ranges::stable_sort(slots, {},
                             [](const Slot &slot) { return slot.life.first; });
    std::map<int64_t, Slot> byEnd;
    for (const Slot &slot : slots) {
      for (auto other = byEnd.upper_bound(slot.begin);
           other != byEnd.end() && other->second.begin < slot.end;
           other = byEnd.erase(other))
        if (other->second.life.last >= slot.life.first)
          return Status::error(describeBuffer(other->second.id) + " and " +
                               describeBuffer(slot.id) +
                               " overlap while both are live");
      byEnd.emplace(slot.end, slot);
    }
    return {};
  }

private:
  /// Times are step indices, and inputs arrive before the first.
  static constexpr int64_t kStart = -1;
  struct Life {
    int64_t first, last;
  };

  const Plan &plan;
  std::vector<std::optional<Life>> lives;
};

Status followStep(const Plan &plan, int64_t index, Lifetimes &lifetimes) {
  Expected<Accesses> accesses = verifyStep(plan, plan.steps[index]);
  AMP_TRY(accesses.status());
  for (BufferId id : accesses->reads)
    AMP_TRY(lifetimes.read(id, index));
  for (BufferId id : accesses->writes)
    AMP_TRY(lifetimes.write(id, index));
  return {};
}

Status verifyPlan(const Plan &plan) {
  if (plan.target.kind == DeviceKind::Cuda && plan.target.sm <= 0)
    return Status::error("the CUDA target has no compute capability");
  if (plan.arenaSize < 0 || plan.arenaSize >= kMaxPlanBytes)
    return Status::error("the arena's size is negative or too large");
  for (size_t id = 0; id < plan.buffers.size(); ++id)
    AMP_TRY(verifyBuffer(plan, plan.buffers[id]).within(describeBuffer(id)));

  Lifetimes lifetimes(plan);
  for (const Port &port : plan.inputs) {
    std::string context = "input '" + port.name + "'";
    AMP_TRY(verifyPort(plan, port).within(context));
    AMP_TRY(lifetimes.addInput(port.buffer).within(context));
  }
  int64_t end = std::ssize(plan.steps);
  for (int64_t index = 0; index < end; ++index)
    AMP_TRY(
        followStep(plan, index, lifetimes).within(describeStep(plan, index)));
  for (const Port &port : plan.outputs) {
    std::string context = "output '" + port.name + "'";
    AMP_TRY(verifyPort(plan, port).within(context));
    if (byteSize(port) > 0)
      AMP_TRY(lifetimes.read(port.buffer, end).within(context));
  }
  return lifetimes.verifyDisjoint();
}

} // namespace

Status verify(const Plan &plan) {
  return verifyPlan(plan).within("invalid plan");
}

Status verifyExtent(const Plan &plan, BufferId buffer, int64_t offset,
                    int64_t size) {
  if (buffer < 0 || buffer >= std::ssize(plan.buffers))
    return Status::error("there is no buffer " + std::to_string(buffer));
  int64_t available = plan.buffers[buffer].size;
  if (offset < 0 || size < 0 || offset > available - size)
    return Status::error(std::to_string(size) + " bytes at offset " +
                         std::to_string(offset) + " do not fit in the " +
                         std::to_string(available) + " of " +
                         describeBuffer(buffer));
  return {};
}

template <typename Array>
static Status verifyInput(const Port &port, const Array &input) {
  if (input.type != port.type || input.dims != port.dims)
    return Status::error("input '" + port.name + "' is " +
                         describeArray(input.type, input.dims) +
                         ", but the plan takes " +
                         describeArray(port.type, port.dims));
  if constexpr (std::is_same_v<Array, Tensor>)
    if (std::ssize(input.data) != byteSize(port))
      return Status::error("input '" + port.name + "' holds " +
                           std::to_string(input.data.size()) +
                           " bytes, but its shape needs " +
                           std::to_string(byteSize(port)));
  return {};
}

static Status verifyInput(const Port &port, const PlacedTensor &input) {
  return std::visit([&](const auto &array) { return verifyInput(port, array); },
                    input);
}

template <typename Array>
static Status verifyEachInput(const Plan &plan, std::span<const Array> inputs) {
  if (inputs.size() != plan.inputs.size())
    return Status::error("expected " + std::to_string(plan.inputs.size()) +
                         " inputs, but got " + std::to_string(inputs.size()));
  for (size_t i = 0; i < inputs.size(); ++i)
    AMP_TRY(verifyInput(plan.inputs[i], inputs[i]));
  return {};
}

Status verifyInputs(const Plan &plan, std::span<const Tensor> inputs) {
  return verifyEachInput(plan, inputs);
}

Status verifyInputs(const Plan &plan, std::span<const PlacedTensor> inputs) {
  return verifyEachInput(plan, inputs);
}

std::string describeStep(const Plan &plan, size_t index) {
  return "step " + std::to_string(index) + " '" + plan.steps[index].name + "'";
}

} // namespace amp::rt
