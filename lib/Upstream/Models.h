// What the models of the upstream dialects share. They know ops by name, so a
// program that converts one dialect need not link the others.
#pragma once

#include "amp/Dialect/PrecisionDialect.h"

namespace amp::upstream {

using Groups = llvm::SmallVector<TypeGroup, 2>;

/// Both interfaces for one dialect. Its ops' interface forwards here.
class DialectModel : public PrecisionDialectInterface {
public:
  using PrecisionDialectInterface::PrecisionDialectInterface;

  virtual Groups getTypeGroups(mlir::Operation *op) const { return {}; }
  virtual mlir::ElementsAttr getPayload(mlir::Operation *op) const {
    return {};
  }
  virtual void setPayload(mlir::Operation *op,
                          mlir::ElementsAttr payload) const {}
  /// arith's casts, which work on tensors.
  mlir::Value createCast(mlir::OpBuilder &builder, mlir::Location location,
                         mlir::Value value, mlir::Type to) const override;
};

std::unique_ptr<DialectModel> createArithModel(mlir::Dialect *dialect);
std::unique_ptr<DialectModel> createLinalgModel(mlir::Dialect *dialect);
std::unique_ptr<DialectModel> createScfModel(mlir::Dialect *dialect);
std::unique_ptr<DialectModel> createTensorModel(mlir::Dialect *dialect);
std::unique_ptr<DialectModel> createTosaModel(mlir::Dialect *dialect);

/// The op's name without its dialect's.
inline llvm::StringRef getMnemonic(mlir::Operation *op) {
  return op->getName().stripDialect();
}
bool isNamed(mlir::Operation *op, llvm::StringRef name);

/// The operands of the terminator of one of the op's regions.
llvm::MutableArrayRef<mlir::OpOperand> getYielded(mlir::Operation *op,
                                                  unsigned region);

/// The value of a scalar `arith.constant`, or null.
mlir::FloatAttr getScalar(mlir::Value value);
mlir::FloatAttr convertScalar(mlir::FloatAttr number, mlir::Type to);
/// The float types in which the number neither overflows nor vanishes.
FloatSet getTypesHolding(mlir::FloatAttr number);
/// Gives `use` a constant of its own.
void setScalar(mlir::OpOperand &use, mlir::FloatAttr number);
/// Sets `use`, and erases the op that it read if nothing else does.
void replaceOperand(mlir::OpOperand &use, mlir::Value value);

} // namespace amp::upstream
