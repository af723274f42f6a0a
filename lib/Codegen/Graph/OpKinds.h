// What fusion and the emitters need to know of each op.
#pragma once

#include "Graph/Shapes.h"
#include "amp/Dialect/Geometry.h"

namespace amp::codegen {

enum class OpKind : uint8_t {
  Constant,
  /// Computes each element from its index.
  Generator,
  /// Reads one operand at an index that follows from the result's alone.
  View,
  Pointwise,
  /// Reads operands at indices that are clamped, chosen or loaded.
  Movement,
  /// Folds many elements into each result: pools, interpolation, contractions.
  Window,
  /// Needs statistics of whole rows: reductions, softmax, normalisations.
  Row,
};
OpKind getKind(Operation *op);

/// Whether the op keeps its operand's elements in their row-major order.
bool isReshape(Operation *op);
/// Whether the op is a cast to a float type that holds every value of its
/// input's.
bool isWidening(Operation *op);
/// The value before any such cast.
Value skipWidening(Value value);
/// Whether the op clips to [0, 6].
bool isRelu6(Operation *op);
/// The only op that uses the value, if it does so once. Or null.
Operation *getOnlyUser(Value value);
/// The value of a constant whose elements are all alike.
std::optional<double> getUniformReal(Value tensor);
/// The one element of such a constant, or null.
mlir::ElementsAttr findUniform(Value tensor);

/// The `kind` of a foreign op that exists only on the way to a plan. It has an
/// AttentionStep's query, key, value and bias, and a `scale`. Its result is
/// [B, M, H, E].
inline constexpr llvm::StringLiteral kAttention = "fused attention";
bool isAttention(Operation *op);

/// Whether the op becomes a library call. Other contractions are kernels.
bool isLibraryCall(Operation *op);
/// Whether each operand is written to its place by a kernel of its own, which
/// is cheaper than choosing among many for each element.
bool isWideConcat(Operation *op);

/// The operands whose elements are read at run time.
SmallVector<Value> getDataOperands(Operation *op);

/// How a Row op divides its input.
struct RowSpace {
  Shape shape;
  /// The axes along a row, ascending.
  rt::Dims axes;

  int64_t getLength() const { return getCount(pick(shape, axes)); }
  int64_t getRowCount() const;
  /// The shape with 1 for each axis along a row.
  rt::Dims getReducedShape() const;
  bool operator==(const RowSpace &) const = default;
};
RowSpace getRowSpace(Operation *op);
/// Whether a Row op has a result for each element, not one for each row.
bool isNormalisation(Operation *op);

/// The window of a convolution or pool, with explicit padding.
SmallVector<WindowAxis> resolveWindow(Operation *op);

/// Windows of at most this many taps are unrolled, so that the loop around them
/// vectorises.
inline constexpr int64_t kMaxUnrolledTaps = 16;
/// How many copies of the code that reads an operand a Window op holds.
int64_t countTapCopies(Operation *op);

} // namespace amp::codegen
