// A dialect that amp-opt has never heard of, and that knows nothing of it. A
// real one would be written in TableGen.
#pragma once

#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpDefinition.h"

namespace npu {

template <typename Self, unsigned Operands>
struct NpuOp : mlir::Op<Self, mlir::OpTrait::OneResult,
                        mlir::OpTrait::VariadicOperands> {
  using NpuOp::Op::Op;
  static llvm::ArrayRef<llvm::StringRef> getAttributeNames() { return {}; }
  mlir::LogicalResult verify() {
    if ((*this)->getNumOperands() == Operands)
      return mlir::success();
    return this->emitOpError() << "needs " << Operands << " operands";
  }
};

/// A constant, whose elements are its attribute `data`.
struct WeightOp : NpuOp<WeightOp, 0> {
  using NpuOp::NpuOp;
  static llvm::StringRef getOperationName() { return "npu.weight"; }
};

/// Converts to the result's element type.
struct ConvertOp : NpuOp<ConvertOp, 1> {
  using NpuOp::NpuOp;
  static llvm::StringRef getOperationName() { return "npu.convert"; }
};

/// A matrix product.
struct DenseOp : NpuOp<DenseOp, 2> {
  using NpuOp::NpuOp;
  static llvm::StringRef getOperationName() { return "npu.dense"; }
};

/// An activation that has no counterpart in amp.
struct SquashOp : NpuOp<SquashOp, 1> {
  using NpuOp::NpuOp;
  static llvm::StringRef getOperationName() { return "npu.squash"; }
};

struct NpuDialect : mlir::Dialect {
  explicit NpuDialect(mlir::MLIRContext *context)
      : Dialect(getDialectNamespace(), context,
                mlir::TypeID::get<NpuDialect>()) {
    addOperations<WeightOp, ConvertOp, DenseOp, SquashOp>();
  }
  static llvm::StringRef getDialectNamespace() { return "npu"; }
};

} // namespace npu
