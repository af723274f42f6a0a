// One op and its operands, as the code that evaluates ops sees them.
#pragma once

#include "Execute/Kernels.h"
#include "amp/Dialect/Parameters.h"

namespace amp::exec {

using Sequence = std::vector<Array>;

/// What a value holds: a tensor, a sequence, or nothing.
struct Datum {
  std::optional<Array> tensor;
  std::shared_ptr<const Sequence> sequence;

  Datum() = default;
  Datum(Array array) : tensor(std::move(array)) {}
  Datum(rt::Tensor array) : tensor(std::move(array)) {}
  Datum(Sequence items)
      : sequence(std::make_shared<Sequence>(std::move(items))) {}

  /// These fail for anything else.
  const Array &getTensor() const;
  const Sequence &getSequence() const;
};
using Data = llvm::SmallVector<Datum, 1>;

struct Call : Parameters {
  Call(mlir::Operation *op, ArrayRef<Datum> operands, Kernels &kernels)
      : Parameters(op), op(op), operands(operands), kernels(kernels) {}

  bool has(size_t index) const {
    return index < operands.size() && operands[index].tensor;
  }
  /// Fails if the operand is absent.
  const Array &operator[](size_t index) const;
  /// Empty if the operand is absent.
  Dims readInts(size_t index) const {
    return has(index) ? exec::readInts((*this)[index]) : Dims();
  }
  DType getResultType(unsigned index = 0) const;

  mlir::Operation *op;
  ArrayRef<Datum> operands;
  Kernels &kernels;
};

/// Typed ops. `shapes` are the results', which the shape rules have checked.
Array evaluatePointwise(const Call &call);
/// Nothing if the op is of another family.
std::optional<Array> evaluateRows(const Call &call, const Dims &shape);
std::optional<Array> evaluateWindow(const Call &call, const Dims &shape);
Array evaluateMovement(const Call &call, const Dims &shape);
Data evaluateSplit(const Call &call);

/// Evaluates a foreign op.
using Routine = Data (*)(const Call &call);
/// Null if the op has none.
Routine findRoutine(ForeignOp op);
Routine findSequenceRoutine(llvm::StringRef kind);
Routine findTensorListRoutine(llvm::StringRef kind);
Data cropAndResize(const Call &call);
Data suppressCombined(const Call &call);
Data drawRandom(const Call &call);

/// The row-major offsets, in an array of `dims`, that GatherElements reads.
Dims locateElements(const Dims &dims, const Array &indices, int64_t axis);
Array gatherElements(const Array &array, const Array &indices, int64_t axis);
/// Surrounds an axis with copies of `fill`.
Array padAxis(const Array &array, int64_t axis, int64_t before, int64_t after,
              const Array &fill);

} // namespace amp::exec
