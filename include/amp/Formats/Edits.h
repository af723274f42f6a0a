// What the passes changed, in terms that every format's writer can apply.
#pragma once

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace amp {

/// An importer's number for a node, a weight, or a graph's list of outputs.
using NodeId = unsigned;
/// An importer's number for a value. Inserted values continue the count.
using ValueId = unsigned;
inline constexpr ValueId kNoValue = ~0U;

/// Where each op and value came from. An op that the importer made up, such as
/// a constant for an attribute, is absent.
struct SourceMap {
  llvm::DenseMap<mlir::Operation *, NodeId> nodes;
  llvm::DenseMap<mlir::Value, ValueId> values;
};

struct Edits {
  struct Retype {
    ValueId value;
    mlir::Type element;
  };
  /// A node's payload, converted in place.
  struct ConvertConstant {
    NodeId node;
    mlir::ElementsAttr elements;
  };
  struct InsertConstant {
    ValueId result;
    mlir::ElementsAttr elements;
    /// The name of the constant that it is a copy of.
    llvm::StringRef original;
  };
  /// It belongs right after the definition of its input.
  struct InsertCast {
    ValueId result, input;
    mlir::Type element;
  };
  struct Rewire {
    NodeId node;
    unsigned operand;
    ValueId value;
  };
  /// The default of an input that is retyped.
  struct ConvertDefault {
    ValueId input;
    mlir::ElementsAttr elements;
  };

  ValueId valueCount = 0;
  /// The type that each of the source's values ends with, or null if it is
  /// gone. An annotation that contradicts it is stale.
  std::vector<mlir::Type> types;
  std::vector<Retype> retypes;
  std::vector<ConvertConstant> conversions;
  std::vector<InsertConstant> constants;
  std::vector<InsertCast> casts;
  std::vector<Rewire> rewires;
  std::vector<NodeId> removals;
  std::vector<ConvertDefault> defaults;
};

/// Remembers a function as it was imported, to tell later what has changed.
class EditRecorder {
public:
  /// Marks the function's casts, until `finish` is called.
  EditRecorder(mlir::func::FuncOp function, const SourceMap &source);

  /// Fails if a pass made a change that no edit can express.
  mlir::FailureOr<Edits> finish();

private:
  struct Node {
    llvm::SmallVector<ValueId, 2> operands, definitions;
    mlir::ElementsAttr payload;
    mlir::LocationAttr location;
    mlir::TypeID kind;
    bool imported = false, survives = false;
  };

  /// Takes the op's mark off. Nothing if a pass made the op.
  std::optional<NodeId> identify(mlir::Operation *op);

  mlir::func::FuncOp function;
  std::vector<ValueId> arguments;
  std::vector<Node> nodes;
  llvm::DenseMap<mlir::Operation *, NodeId> unmarked;
  std::vector<mlir::Type> types;
};

} // namespace amp
