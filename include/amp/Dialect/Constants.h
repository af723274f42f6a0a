// Reading, making and converting the elements of constants.
#pragma once

#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Value.h"

#include <memory>

namespace amp {

/// Row-major elements, with one byte for each boolean.
struct ConstantBytes {
  llvm::ArrayRef<char> bytes;
  /// Keeps `bytes` alive where they had to be expanded. Otherwise it is null,
  /// and they live as long as the context.
  std::shared_ptr<const void> owner;
};

/// Whether the dialect can hold constants of this element type: booleans,
/// integers of 8 to 64 bits, f16, bf16, f32 and f64.
bool isPlainElement(mlir::Type element);
/// The bytes that one element takes.
int64_t getByteWidth(mlir::Type element);

/// Checks that getBytes can read `elements`.
mlir::LogicalResult
verifyElements(mlir::ElementsAttr elements,
               llvm::function_ref<mlir::InFlightDiagnostic()> emitError);
ConstantBytes getBytes(mlir::ElementsAttr elements);
llvm::SmallVector<int64_t> getInts(mlir::ElementsAttr elements);
llvm::SmallVector<double> getReals(mlir::ElementsAttr elements);

/// The elements of the `amp.constant` that defines `value`, or null.
mlir::ElementsAttr getConstant(mlir::Value value);

/// A few elements are copied into a dense attribute. More become a resource
/// called after `name`, which aliases the bytes and shares their owner.
mlir::ElementsAttr makeElements(mlir::RankedTensorType type,
                                llvm::StringRef name, ConstantBytes data);

/// Converts between float types, rounding to nearest even.
mlir::ElementsAttr convertElements(mlir::ElementsAttr elements, mlir::Type to);

/// What narrowing does to a float constant.
struct Fit {
  /// A finite element becomes infinite.
  bool overflows = false;
  /// The elements are so small that rounding moves them by over 1%, in L2 norm.
  bool vanishes = false;
  /// The largest finite magnitude.
  double largest = 0;
  /// The extremes, infinities included. Both are 0 if there are none.
  double least = 0, greatest = 0;
};
Fit checkFit(mlir::ElementsAttr elements, mlir::Type low);

} // namespace amp
