// The patterns that a low type would break, found from ranges and dataflow.
#pragma once

#include "amp/Analysis/Ranges.h"

namespace amp {

enum class HazardKind : uint8_t {
  /// A value would overflow, or vanish.
  Magnitude,
  /// A divisor, or the argument of a logarithm, could round to zero.
  Epsilon,
  /// A product of like-sized values.
  Square,
  /// A loop's running sum.
  Sum,
  /// A float comes from an integer, or goes to one.
  Integer,
  Angle,
  /// What a training step stores in a variable.
  Update,
};
llvm::StringRef toString(HazardKind kind);

/// One place that must be wide: a definition, or else a use.
struct Hazard {
  HazardKind kind;
  mlir::Value definition;
  mlir::OpOperand *use = nullptr;
  /// The op that the pattern is found from, such as the Sin of an angle.
  mlir::Operation *anchor = nullptr;
  std::string reason;
  /// Its result may be huge, so what it feeds is wide too, as after a deny op.
  bool spreads = false;
};

/// The same for a function and for its conversion.
std::vector<Hazard> findHazards(mlir::func::FuncOp function,
                                const RangeAnalysis &ranges,
                                const ShapeAnalysis &shapes, mlir::Type low);

} // namespace amp
