// Finds changes to a model that remove a shape error, by trying them.
#pragma once

#include "amp/Analysis/Shapes.h"

namespace amp::shape_check {

struct Advice {
  /// Each has been checked: "resizing 'up' to 64x64 makes the whole graph
  /// check".
  std::vector<std::string> helps;
  /// The analysis's other errors that the best of them removes too.
  llvm::SmallVector<size_t> alsoRemoves;
};

class FixFinder {
public:
  /// The analysis must have kept its history.
  explicit FixFinder(const ShapeAnalysis &shapes);

  /// With `sizesOnly`, strides and weights are taken to be right.
  Advice advise(const ShapeError &error, bool sizesOnly);
  /// A help line, if the model only fails because constants hold the batch
  /// `baked`, where its input `input` has `given`.
  std::optional<std::string> unbakeBatch(int64_t baked, int64_t given,
                                         llvm::StringRef input);

private:
  struct Trial;
  std::optional<ShapeAnalysis> analyse(llvm::ArrayRef<Amendment> amendments,
                                       mlir::Operation *stopAt = nullptr,
                                       bool keepsHistory = false);
  std::optional<Trial> attempt(const ShapeError &error,
                               llvm::ArrayRef<Amendment> amendments);

  const ShapeAnalysis &shapes;
  /// Ops that trials may still visit.
  int64_t budget;
};

using Candidate = llvm::SmallVector<Amendment, 2>;
/// Changes to one op each that may remove the error, the likeliest first.
std::vector<Candidate> proposeFixes(const ShapeAnalysis &shapes,
                                    const ShapeError &error);

/// Whether two errors, perhaps of two analyses, are at the same place.
inline bool isSamePlace(const ShapeError &a, const ShapeError &b) {
  return a.op == b.op && a.output == b.output;
}

} // namespace amp::shape_check
