// What every importer starts from.
#pragma once

#include "amp/Dialect/Names.h"
#include "amp/Dialect/Precision.h"
#include "amp/Formats/SourceModel.h"
#include "mlir/IR/Builders.h"

namespace amp {

/// Gives the model a module with one empty function, and puts `builder` in
/// that. ONNX's has no `format`.
inline mlir::func::FuncOp startModule(SourceModel &model,
                                      mlir::OpBuilder &builder,
                                      llvm::StringRef format = {}) {
  mlir::Location nowhere = builder.getUnknownLoc();
  model.module = mlir::ModuleOp::create(nowhere);
  if (!format.empty())
    model.module.get()->setAttr(kFormatAttr, builder.getStringAttr(format));
  builder.setInsertionPointToStart(model.module->getBody());
  auto function = mlir::func::FuncOp::create(builder, nowhere, "main",
                                             builder.getFunctionType({}, {}));
  builder.setInsertionPointToStart(function.addEntryBlock());
  return function;
}

inline mlir::Type withoutShape(mlir::Type type) {
  return mlir::isa<mlir::TensorType>(type)
             ? mlir::UnrankedTensorType::get(getElementType(type))
             : type;
}

} // namespace amp
