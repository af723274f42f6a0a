// Applies the edits to the nodes of one instance.
#pragma once

#include "Model.h"

namespace amp::tf {

/// The edits, by what they concern.
class EditIndex {
public:
  EditIndex(const Model &model, const Edits &edits);

  /// The value that a use ends up reading.
  ValueId getFinal(const Use &use) const;
  /// DT_INVALID unless the value exists, and is a float tensor or a list of
  /// them.
  DataType getFloatType(ValueId value) const;

  /// Whether one of the source's values has another element type now.
  bool isRetyped(ValueId value) const { return retyped.contains(value); }

  /// What each cast converts, the source's and the inserted ones alike.
  llvm::DenseMap<ValueId, ValueId> castInputs;
  llvm::DenseMap<ValueId, mlir::ElementsAttr> copies;
  llvm::DenseMap<NodeId, mlir::ElementsAttr> conversions;

private:
  llvm::DenseMap<std::pair<NodeId, unsigned>, ValueId> rewires;
  std::vector<Type> elements;
  llvm::DenseSet<ValueId> retyped;
};

/// `nodes` are the instance's own, or a copy of them, and `function` holds them
/// unless they are the graph's.
LogicalResult patchBody(const Model &model, const EditIndex &edits,
                        const Instance &instance, Nodes &nodes,
                        Function *function);

} // namespace amp::tf
