// Builds the amp dialect from a program.
#pragma once

#include "Lowering.h"
#include "Model.h"

namespace amp::torch {

class Importer {
public:
  explicit Importer(Model &model)
      : model(model), context(model.context), builder(context) {}

  mlir::LogicalResult run();

private:
  /// What the ops of a lowering are to the passes.
  enum class Role : uint8_t {
    Node,
    /// A node that keeps its types.
    FixedNode,
    /// They keep their types, and are no node of their own.
    Hidden
  };

  // Importer.cpp
  mlir::Location locate(const Node &node);
  Type getType(const Variable &variable);
  void importInputs();
  void importInput(Variable &input,
                   SmallVector<mlir::DictionaryAttr> &attributes);
  void importNodes(Graph &graph);
  void importWrapper(Node &node);
  void importConditional(Node &node);
  void bindInputs(Graph &graph, ArrayRef<Item *> handed);
  void numberAll();
  void number(Graph &graph);

  // ImportNodes.cpp
  Lowering startLowering(Node &node) {
    return {node, mlir::ImplicitLocOpBuilder(locate(node), builder)};
  }
  void importNode(Node &node);
  bool importCast(Node &node);
  /// Gives nothing, and leaves nothing, if the node has no typed form.
  Values lower(Lowering &lowering);
  /// Gives the op that stands for the node.
  mlir::Operation *seal(Lowering &lowering, Role role);
  mlir::Operation *importForeign(Node &node, bool isFixed);
  void annotate(const Node &node, mlir::Operation *op);

  // ImportMutations.cpp
  /// Sets the item's source to the variable's value as it now is. With
  /// `keepsType`, or for shared memory, it is behind a barrier.
  void read(Item &item, Node &reader, bool keepsType = false);
  void define(Variable *variable, Value value);
  void recordWrites(Node &node);
  Value readAgain(Variable &variable, Value stale, Node &reader);
  Value findPositions(Variable &variable, Node &reader);

  Model &model;
  mlir::MLIRContext *context;
  mlir::OpBuilder builder;
  mlir::func::FuncOp function;
  /// Stands for the graph where no node reads or defines.
  Node outside;
  int64_t compounds = 0;
  bool isAutocastOff = false;
};

/// Whether it is a cast that the passes place afresh. The writer drops the
/// source's own and writes those that are left, so they have no numbers.
bool isMovableCast(mlir::Operation *op);

} // namespace amp::torch
