// Teaches amp-opt's passes the npu dialect.
#pragma once

#include "Npu.h"
#include "amp/Dialect/PrecisionDialect.h"
#include "mlir/IR/BuiltinTypes.h"

namespace npu {

/// All of the op's floats share one type.
template <typename Op>
struct OneType : amp::PrecisionOpInterface::ExternalModel<OneType<Op>, Op> {
  llvm::SmallVector<amp::TypeGroup, 2>
  getTypeGroups(mlir::Operation *op) const {
    return amp::groupFloats(op);
  }
};

/// A constant is in no group: it is narrowed to suit its readers.
struct Weight : amp::PrecisionOpInterface::ExternalModel<Weight, WeightOp> {
  llvm::SmallVector<amp::TypeGroup, 2> getTypeGroups(mlir::Operation *) const {
    return {};
  }
  mlir::ElementsAttr getPayload(mlir::Operation *op) const {
    return op->getAttrOfType<mlir::ElementsAttr>("data");
  }
  void setPayload(mlir::Operation *op, mlir::ElementsAttr payload) const {
    op->setAttr("data", payload);
  }
};

struct Precision : amp::PrecisionDialectInterface {
  using PrecisionDialectInterface::PrecisionDialectInterface;

  llvm::StringRef getLikeness(mlir::Operation *op) const override {
    return mlir::isa<DenseOp>(op)     ? "amp.matmul"
           : mlir::isa<WeightOp>(op)  ? "amp.constant"
           : mlir::isa<ConvertOp>(op) ? "amp.cast"
                                      : "";
  }
  llvm::StringRef getList(mlir::Operation *op) const override {
    return mlir::isa<SquashOp>(op) ? "infer" : "";
  }
  llvm::SmallVector<int64_t>
  getSummedSizes(mlir::Operation *op) const override {
    auto type =
        mlir::dyn_cast<mlir::RankedTensorType>(op->getOperand(0).getType());
    return {type && type.getRank() ? type.getShape().back()
                                   : mlir::ShapedType::kDynamic};
  }
  mlir::Value createCast(mlir::OpBuilder &builder, mlir::Location location,
                         mlir::Value value, mlir::Type to) const override {
    auto name = builder.getStringAttr(ConvertOp::getOperationName());
    return builder.create(location, name, value, to)->getResult(0);
  }
};

inline void registerPrecision(mlir::DialectRegistry &registry) {
  registry.addExtension(+[](mlir::MLIRContext *context, NpuDialect *dialect) {
    dialect->addInterfaces<Precision>();
    DenseOp::attachInterface<OneType<DenseOp>>(*context);
    SquashOp::attachInterface<OneType<SquashOp>>(*context);
    WeightOp::attachInterface<Weight>(*context);
  });
}

} // namespace npu
