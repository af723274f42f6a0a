// Each op takes as long as its arithmetic or its memory traffic, whichever is
// longer, at the GPU's peak rates. Nothing is fused, and launches are free.

#include "Painting/Traffic.h"
#include "amp/Analysis/Costs.h"
#include "amp/Dialect/Constants.h"
#include "llvm/ADT/IntEqClasses.h"
#include "llvm/ADT/MapVector.h"

using namespace mlir;
using namespace amp;

namespace {
/// The maker's peak figures: dense TFLOP/s, without TF32, and GB/s.
struct Gpu {
  int sm;
  StringLiteral name;
  double f32, low, bandwidth;
};

class Roofline {
public:
  Roofline(const Canvas &canvas, int sm);
  double timeOps(SlotId id, Type type) const;
  double timeCasts(const Flow &flow) const;
  /// bf16 arithmetic came with sm_80.
  bool supports(Type type) const { return !type.isBF16() || gpu->sm >= 80; }

  const Gpu *gpu;

private:
  const Canvas &canvas;
};
} // namespace

static constexpr std::array<Gpu, 7> kGpus = {{
    {75, "T4", 8.1, 65, 320},
    {80, "A100", 19.5, 312, 2039},
    {86, "A10", 31.2, 125, 600},
    {89, "L4", 30.3, 121, 300},
    {90, "H100", 67, 989, 3350},
    {100, "B200", 75, 2250, 8000},
    {120, "RTX 5090", 104.8, 209.5, 1792},
}};

Roofline::Roofline(const Canvas &canvas, int sm)
    : gpu(&kGpus.front()), canvas(canvas) {
  for (const Gpu &other : kGpus)
    if (other.sm <= sm)
      gpu = &other;
}

double Roofline::timeOps(SlotId id, Type type) const {
  Operation *op = canvas.getOp(id);
  double flops = canvas.slots[id].painted ? countFlops(op, canvas.shapes) *
                                                countTrips(op->getBlock())
                                          : 0;
  double rate = isLow(type) && supports(type) ? gpu->low : gpu->f32;
  return std::max(flops / (rate * 1e12),
                  countTraffic(canvas, id) *
                      static_cast<double>(getByteWidth(type)) /
                      (gpu->bandwidth * 1e9));
}

double Roofline::timeCasts(const Flow &flow) const {
  FloatSet needed = 0;
  for (const Flow::End &consumer : flow.consumers)
    needed |= toFloatSet(consumer.getType(canvas));
  needed &= ~toFloatSet(flow.producer.getType(canvas));
  return llvm::popcount(needed) * flow.elements * kCastBytes /
         (gpu->bandwidth * 1e9);
}

namespace {
/// Low ops that are connected, or share a cast.
struct Island {
  SmallVector<SlotId> slots;
  SmallVector<const Flow *> flows;
};
} // namespace

static llvm::MapVector<unsigned, Island> findIslands(const Canvas &canvas,
                                                     ArrayRef<Flow> flows) {
  auto isLowSlot = [&](SlotId id) {
    return canvas.nodes[id].choice.type == canvas.low;
  };
  auto getLowEnds = [&](const Flow &flow) {
    SmallVector<SlotId> ends;
    for (const Flow::End &end :
         llvm::concat<const Flow::End>(ArrayRef(flow.producer), flow.consumers))
      if (end.slot && isLowSlot(*end.slot))
        ends.push_back(*end.slot);
    return ends;
  };
  llvm::IntEqClasses classes(canvas.slots.size());
  for (const Flow &flow : flows) {
    SmallVector<SlotId> ends = getLowEnds(flow);
    for (SlotId end : ends)
      classes.join(ends.front(), end);
  }
  classes.compress();

  llvm::MapVector<unsigned, Island> islands;
  for (SlotId id : canvas.select(isLowSlot))
    islands[classes[id]].slots.push_back(id);
  for (const Flow &flow : flows)
    if (SmallVector<SlotId> ends = getLowEnds(flow); !ends.empty())
      islands[classes[ends.front()]].flows.push_back(&flow);
  return islands;
}

/// Whether the user, or the model as it came, has asked for the low type.
static bool mustStayLow(const Canvas &canvas, SlotId id) {
  Ground ground = canvas.nodes[id].choice.ground;
  return canvas.getWide(id) != canvas.f32 ||
         (ground != Ground::List && ground != Ground::FedFromAllow &&
          ground != Ground::Casts);
}

void amp::putBackIslands(Canvas &canvas, func::FuncOp function,
                         Estimate &estimate) {
  Roofline roofline(canvas, estimate.sm);
  std::vector<Flow> flows = collectFlows(canvas, function);
  for (auto &[leader, island] : findIslands(canvas, flows)) {
    if (llvm::any_of(island.slots,
                     [&](SlotId id) { return mustStayLow(canvas, id); }))
      continue;
    auto timeAs = [&](Type type) {
      double seconds = 0;
      for (SlotId id : island.slots) {
        canvas.nodes[id].choice.type = type;
        seconds += roofline.timeOps(id, type);
      }
      for (const Flow *flow : island.flows)
        seconds += roofline.timeCasts(*flow);
      return seconds;
    };
    double wide = timeAs(canvas.f32), mixed = timeAs(canvas.low);
    if (mixed <= wide && roofline.supports(canvas.low))
      continue;
    std::string reason =
        roofline.supports(canvas.low)
            ? llvm::formatv("on sm_{0} its island of {1} op{2} is estimated to "
                            "take {3:F2} times as long in {4}, casts included",
                            estimate.sm, island.slots.size(),
                            island.slots.size() == 1 ? "" : "s", mixed / wide,
                            canvas.low)
                  .str()
            : llvm::formatv("sm_{0} has no {1} arithmetic", estimate.sm,
                            canvas.low)
                  .str();
    for (SlotId id : island.slots)
      canvas.settle(id, canvas.f32, Ground::Roofline, reason);
    ++estimate.islandsPutBack;
  }
}

void amp::estimateTimes(const Canvas &canvas, func::FuncOp function,
                        Estimate &estimate) {
  Roofline roofline(canvas, estimate.sm);
  estimate.gpu = roofline.gpu->name.str();
  for (SlotId id : canvas.ids()) {
    estimate.wideSeconds += roofline.timeOps(id, canvas.getWide(id));
    estimate.mixedSeconds += roofline.timeOps(id, canvas.nodes[id].choice.type);
  }
  for (const Flow &flow : collectFlows(canvas, function))
    estimate.mixedSeconds += roofline.timeCasts(flow);
}
