// Places every slot in one arena, sharing bytes where lifetimes allow.
#include "Steps/Operands.h"
#include "Steps/PlanBuilder.h"

namespace amp::codegen {
namespace {

using Visitor = llvm::function_ref<void(rt::BufferId &, int64_t time)>;

template <typename LibraryStep>
void visitWork(LibraryStep &step, int64_t time, Visitor visit) {
  forEachView(step, [&](rt::View &view) { visit(view.buffer, time); });
}

void visitWork(rt::KernelStep &step, int64_t time, Visitor visit) {
  for (rt::KernelArgument &argument : step.arguments)
    visit(argument.buffer, time);
}

/// Visits each mention of a buffer, in the order of time.
void visitBuffers(rt::Plan &plan, Visitor visit) {
  int64_t time = 0;
  for (rt::Port &port : plan.inputs)
    visit(port.buffer, time);
  for (rt::Step &step : plan.steps) {
    ++time;
    std::visit([&](auto &work) { visitWork(work, time, visit); }, step.work);
  }
  for (rt::Port &port : plan.outputs)
    visit(port.buffer, time + 1);
}

/// Keeps the buffers in use, numbered in the order of their first mention.
void compactBuffers(rt::Plan &plan) {
  std::vector<rt::Buffer> kept;
  std::vector<rt::BufferId> numbers(plan.buffers.size(), -1);
  visitBuffers(plan, [&](rt::BufferId &id, int64_t) {
    if (numbers[id] < 0) {
      numbers[id] = static_cast<rt::BufferId>(kept.size());
      kept.push_back(std::move(plan.buffers[id]));
    }
    id = numbers[id];
  });
  plan.buffers = std::move(kept);
}

struct Slot {
  rt::BufferId id = -1;
  int64_t first = 0, last = 0;
  int64_t size = 0, offset = 0;
};

std::vector<Slot> findSlots(rt::Plan &plan) {
  std::vector<Slot> slots(plan.buffers.size());
  visitBuffers(plan, [&](rt::BufferId &id, int64_t time) {
    const rt::Buffer &buffer = plan.buffers[id];
    if (slots[id].id < 0 && !buffer.constant)
      slots[id] = {id, time, time,
                   static_cast<int64_t>(
                       llvm::alignTo(buffer.size, rt::kBufferAlignment))};
    slots[id].last = time;
  });
  std::erase_if(slots, [](const Slot &slot) { return slot.size == 0; });
  return slots;
}

} // namespace

// Largest first, each at the lowest offset that is free while it lives: small
// slots then fill the gaps that large ones leave.
void planArena(rt::Plan &plan) {
  compactBuffers(plan);
  std::vector<Slot> slots = findSlots(plan), placed;
  std::ranges::stable_sort(slots, std::greater<>(), &Slot::size);
  for (Slot &slot : slots) {
    for (const Slot &other : placed) {
      if (other.offset >= slot.offset + slot.size)
        break;
      if (other.first <= slot.last && slot.first <= other.last)
        slot.offset = std::max(slot.offset, other.offset + other.size);
    }
    placed.insert(
        std::ranges::upper_bound(placed, slot.offset, {}, &Slot::offset), slot);
    plan.buffers[slot.id].offset = slot.offset;
    plan.arenaSize = std::max(plan.arenaSize, slot.offset + slot.size);
  }
}

} // namespace amp::codegen
