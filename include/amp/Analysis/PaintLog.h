// What painting knew when it chose, for reports and --explain.
#pragma once

#include "amp/Analysis/Interval.h"
#include "mlir/IR/Operation.h"

namespace amp {

/// The kind of reason that an op has its type for.
enum class Ground : uint8_t {
  /// It is on the allow or the deny list as shipped.
  List,
  /// The user moved it to the allow or the deny list.
  UserList,
  /// It is on no list, or is f64.
  Unlisted,
  /// Its opset, or the quantized group that it is in, has no low form of it.
  NoLowForm,
  Pin,
  /// It reads a constant that overflows or vanishes. The cause, if any, passed
  /// the constant on.
  UnfitConstant,
  /// It is part of a hazardous pattern, which the cause anchors.
  Guard,
  /// It is fed from the cause, which must stay wide.
  FedFromWide,
  /// It is fed from the cause, an allow op.
  FedFromAllow,
  /// It may go low only after an allow op, and none feeds it.
  NotFed,
  /// Either type is safe, and this one moves fewer bytes.
  Casts,
  /// On the target, the casts around its island cost more than it gains.
  Roofline,
  /// The program asks for f32 around it.
  Region,
};

/// The `hazard` of an op that keeps its type for a quantized group's sake.
inline constexpr llvm::StringLiteral kQuantizedMark = "quantized";

/// A roofline model's figures for one run. Nothing here was measured.
struct Estimate {
  /// The GPU that stands for the compute capability, such as "A100".
  std::string gpu;
  int sm = 0;
  double wideSeconds = 0, mixedSeconds = 0;
  /// The connected sets of low ops that were put back in f32.
  int64_t islandsPutBack = 0;
};

/// Its ops outlive the insertion of casts.
struct PaintLog {
  struct Entry {
    Ground ground = Ground::Unlisted;
    /// Another op that the choice follows from, or null. Causes form no cycle.
    mlir::Operation *cause = nullptr;
    /// For Ground::Guard: "magnitude", "epsilon", "square", "sum", "integer" or
    /// "angle". For Ground::NoLowForm: kQuantizedMark, or empty.
    llvm::StringRef hazard;
    /// What the range analysis proves of the op's first float result.
    Interval bounds;
  };
  llvm::DenseMap<mlir::Operation *, Entry> ops;
  /// Present if there is a target.
  std::optional<Estimate> estimate;
};

} // namespace amp
