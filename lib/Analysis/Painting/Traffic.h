// What moves through memory, in elements for each run of the function.
#pragma once

#include "Painting/Canvas.h"

namespace amp {

inline constexpr double kLowBytes = 2, kWideBytes = 4;
/// A cast reads one type and writes the other.
inline constexpr double kCastBytes = kLowBytes + kWideBytes;

/// A float tensor that is cast for the consumers that need another type.
struct Flow {
  /// A slot, or else something that keeps `fixed`.
  struct End {
    std::optional<SlotId> slot;
    mlir::Type fixed;
    mlir::Type getType(const Canvas &canvas) const {
      return slot ? canvas.nodes[*slot].choice.type : fixed;
    }
  };
  End producer;
  llvm::SmallVector<End, 2> consumers;
  double elements = 0;
};

/// Constants are left out, since they are narrowed for free.
std::vector<Flow> collectFlows(const Canvas &canvas,
                               mlir::func::FuncOp function);

/// What the slot's ops read and write in its type.
double countTraffic(const Canvas &canvas, SlotId id);

} // namespace amp
