// Chooses the order in which each value's elements lie in memory.
#pragma once

#include "Graph/Fusion.h"

namespace amp::codegen {

/// Values that it leaves out are row-major, which is what `lookup` gives. For a
/// value that is not stored, the layout says which order reads it fastest.
llvm::DenseMap<Value, Layout> assignLayouts(mlir::Block &block,
                                            const Partition &partition);

} // namespace amp::codegen
