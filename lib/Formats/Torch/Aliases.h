// Which tensors share memory, and where that shows. A cast is a copy, so it
// must not come between a write and a reader under another name.
#pragma once

#include "Weights.h"

namespace amp::torch {

/// The memory of a tensor, and of all that may be views of it.
struct Storage {
  Variable *root = nullptr;
  bool isInput = false;
  /// An output replaces its contents after each run.
  bool isUpdated = false;
  /// A write to it shows under another name, or its layout is relied on. All
  /// its names keep their types. Any other write is as good as a new tensor.
  bool isShared = false;
  /// It is known what each write leaves in its target.
  bool isExact = true;
  /// Positions in the program.
  size_t lastRead = 0;
  std::vector<size_t> writtenAt;
  /// How many conversions copy it.
  size_t copies = 0;

  // From the import.
  /// Each write's target and result.
  std::vector<std::pair<Variable *, Value>> writes;
  /// Its elements as a vector, after so many writes.
  Value contents;
  size_t version = 0;
};

/// Fills in each variable's storage and each node's writes.
void findAliases(Program &program, const Weights &weights,
                 std::deque<Storage> &storages);

/// It gives its first argument another dtype, device or layout.
bool isConversion(const Node &node);
/// It only checks what is known of a tensor or a size.
bool isAssertion(const Node &node);
/// It runs its one graph once, and has no effect on types.
bool isWrapper(const Node &node);
bool isConditional(const Node &node);
/// What a wrapper or a conditional hands to its graphs.
SmallVector<Item *> getHandedItems(Node &node);

} // namespace amp::torch
