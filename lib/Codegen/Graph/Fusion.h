// Decides which values are stored, and which are computed where they are used.
#pragma once

#include "Graph/Epilogues.h"
#include "Graph/OpKinds.h"

namespace amp::codegen {

/// A stored value, and the ops that compute it from other stored values.
struct Group {
  Value root;
  /// In program order. A cheap op may be in several groups.
  SmallVector<Operation *> ops;
  /// The rows that all of its Row ops share. They make it a row kernel.
  std::optional<RowSpace> rows;
  /// An estimate of the code for one element, in instructions.
  int64_t cost = 0;
};

/// Every value that the outputs need is a constant, an input, a key of one of
/// these maps, or computed inside a call or a group.
struct Partition {
  llvm::DenseMap<Value, LibraryCall> calls;
  llvm::DenseMap<Value, Group> groups;
};

Partition fuse(mlir::Block &block, rt::Target target, bool exact);

} // namespace amp::codegen
