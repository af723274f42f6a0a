// Tells how the sizes in a shape error came about.
#pragma once

#include "amp/Analysis/Shapes.h"

namespace amp::shape_check {

struct Note {
  std::optional<mlir::Location> location;
  std::string text;
};

/// A note for each operand at fault. The analysis must have kept its history.
llvm::SmallVector<Note> tellCauses(const ShapeAnalysis &shapes,
                                   const ShapeError &error);

/// The steps that a size follows from, itself first and then the nearest.
llvm::SetVector<unsigned> getAncestors(const ShapeAnalysis &shapes,
                                       const Dim &size);

/// "512 / 8", if a size is a whole fraction of an input's on the same axis.
std::string relateToInput(const ShapeAnalysis &shapes, const Dim &size,
                          size_t axis, size_t rank);

/// "Concat 'join'", or "the output 'y'".
std::string describePlace(mlir::func::FuncOp function, const ShapeError &error);
std::string formatElement(const Symbols &symbols, const Element &element);
/// "a, b and c".
std::string listAll(llvm::ArrayRef<std::string> items,
                    llvm::StringRef last = "and");

} // namespace amp::shape_check
