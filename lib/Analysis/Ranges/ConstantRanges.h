// The ranges of constants, as they are once narrowed if they fit.
#pragma once

#include "amp/Analysis/Ranges.h"

namespace amp {

class ConstantRanges {
public:
  explicit ConstantRanges(mlir::Type low) : low(low) {}

  struct Entry {
    Range range;
    Fit fit;
    /// The share of the elements that are not zero.
    double density = 1;
  };
  Entry get(mlir::ElementsAttr elements);

private:
  Entry ofFloats(mlir::ElementsAttr elements) const;

  mlir::Type low;
  llvm::DenseMap<mlir::Attribute, Entry> known;
};

} // namespace amp
