// One op's arithmetic as host code that takes its length at run time, so that
// it serves every shape.
#pragma once

#include "amp/Runtime/Plan.h"
#include "mlir/IR/OperationSupport.h"

namespace amp::codegen {

/// `element` is a plain element type.
rt::DType toDType(mlir::Type element);
mlir::Type toElementType(rt::DType type, mlir::MLIRContext *context);

/// A pointwise op, or a reduction or normalisation of one row.
struct SpanOp {
  mlir::OperationName name;
  /// Those that name axes are left out.
  llvm::ArrayRef<mlir::NamedAttribute> attributes;
  /// Nothing for an operand that is absent.
  llvm::ArrayRef<std::optional<rt::DType>> operands;
  rt::DType result;
  /// For `amp.pow`: the exponent, if it is to be compiled in.
  std::optional<float> exponent;
};

class SpanKernel {
public:
  static mlir::FailureOr<SpanKernel> compile(const SpanOp &op);

  /// `pointers` has an entry for each operand and then the result's. Each holds
  /// `length` packed elements, but a reduction writes one.
  void run(llvm::ArrayRef<const std::byte *> pointers, int64_t length) const;
  bool reduces() const { return isReduction; }

private:
  std::shared_ptr<const rt::HostCode> code;
  rt::HostKernel entry = nullptr;
  /// Which pointer each of the kernel's parameters takes.
  llvm::SmallVector<rt::BufferId, 4> parameters;
  bool isReduction = false;
};

struct ResizedAxis {
  int64_t inputSize, outputSize;
  double scale;
};
/// For each output position, `taps` input positions and their weights.
struct ResizeTable {
  int64_t taps = 1;
  std::vector<int64_t> positions;
  std::vector<double> weights;
};
/// `resize` is an `amp.resize`, of which only the attributes count.
ResizeTable makeResizeTable(mlir::Operation *resize, const ResizedAxis &axis);

/// Why neither a plan nor a span kernel can follow the op's attributes.
std::optional<std::string> checkModes(mlir::Operation *op);

} // namespace amp::codegen
