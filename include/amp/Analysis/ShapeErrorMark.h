// Lets a caller tell errors of shape from others without reading their words.
#pragma once

#include "mlir/IR/Diagnostics.h"

namespace amp {

inline constexpr llvm::StringLiteral kShapeErrorMark = "amp.shape_error";

/// Says that sizes disagree: among a model's ops, or with its inputs.
inline mlir::InFlightDiagnostic
markAsShapeError(mlir::InFlightDiagnostic error) {
  error.getUnderlyingDiagnostic()->getMetadata().emplace_back(
      llvm::StringRef(kShapeErrorMark));
  return error;
}

inline bool isShapeError(mlir::Diagnostic &diagnostic) {
  using Argument = mlir::DiagnosticArgument;
  return llvm::any_of(diagnostic.getMetadata(), [](const Argument &mark) {
    return mark.getKind() == Argument::DiagnosticArgumentKind::String &&
           mark.getAsString() == kShapeErrorMark;
  });
}

} // namespace amp
