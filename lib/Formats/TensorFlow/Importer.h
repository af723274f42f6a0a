// Builds the amp dialect from a graph, with each call's function in its place.
#pragma once

#include "Frames.h"
#include "Lowering.h"
#include "Model.h"
#include "amp/Support/Limits.h"

namespace amp::tf {

/// One of an instance's nodes.
struct NodeRef {
  Instance &instance;
  unsigned number;

  const Body::Entry &entry() const { return instance.body->entries[number]; }
  const Node &node() const { return *entry().node; }
  Imported &imported() const { return instance.entries[number]; }
  Value input(size_t index) const { return imported().inputs[index].source; }
  Use &use(size_t index) const { return imported().inputs[index]; }
};

class Importer {
public:
  explicit Importer(Model &model)
      : model(model), context(model.context), builder(context) {}

  LogicalResult run(const TensorFlowOptions &options);

private:
  // Importer.cpp
  mlir::Location locate(NodeRef at);
  mlir::InFlightDiagnostic error(NodeRef at);
  Instance &addInstance(const Body &body);
  Value addArgument(NodeRef at, Type type);
  LogicalResult addArguments(Instance &top, ArrayRef<unsigned> needed);
  /// Refuses at once a graph whose calls come to too many nodes.
  LogicalResult checkCalls(ArrayRef<unsigned> needed);
  LogicalResult checkCount(int64_t nodes);
  FailureOr<std::vector<unsigned>>
  sort(Instance &instance, ArrayRef<unsigned> roots,
       const llvm::DenseSet<unsigned> &stops = {});
  LogicalResult importBody(Instance &instance, ArrayRef<unsigned> order,
                           ArrayRef<Port> results);
  void numberAll();

  // ImportNodes.cpp
  Type getType(const Site &site, const TensorShape *shape = nullptr);
  /// The type of an unknown op's output is first told by what reads it.
  void learnType(Value value, Type wanted);
  LogicalResult readInput(NodeRef at, unsigned index);
  LogicalResult readInputs(NodeRef at);
  /// Whether an output is known outside by a name that no cast can take over,
  /// since others of the node's are read too.
  bool keepsOutputs(NodeRef at) const;
  /// The types that the node's painted sites may take.
  FloatSet getAllowed(NodeRef at);
  void stamp(NodeRef at, mlir::Operation *op, ArrayRef<Term> operands,
             FloatSet allowed);
  LogicalResult importNode(NodeRef at, bool isFlat);
  LogicalResult importAnyNode(NodeRef at, bool isFlat);
  LogicalResult importConstant(NodeRef at);
  bool importAlias(NodeRef at);
  bool importLowered(NodeRef at);
  void importForeign(NodeRef at, bool isFlat);

  // ImportCalls.cpp
  /// Gives a float tensor an op of its own, whose type becomes that of a
  /// function's parameter or result. Casts then never cross the boundary.
  Value pass(NodeRef at, Use &use, const Site &site, bool isFixed = false);
  /// Null unless it can be imported for these many values.
  const Function *findCallee(NodeRef at, StringRef name, size_t inputs,
                             size_t outputs);
  FailureOr<Instance *>
  importFunction(NodeRef at, const Function &callee, ArrayRef<Value> arguments,
                 StringRef attribute,
                 std::optional<int> position = std::nullopt,
                 bool isOnlyCall = false);
  /// Each gives false if the node is not of its kind, or has to stay foreign.
  FailureOr<bool> importCall(NodeRef at);
  FailureOr<bool> importBranches(NodeRef at);
  FailureOr<bool> importWhile(NodeRef at);

  /// Says which float types may pass through a conditional or a loop.
  void stampCarrier(NodeRef at, mlir::Operation *op);
  LogicalResult checkNesting(NodeRef at);
  /// Imports an arm of a conditional, and gives what it yields.
  using Arm = llvm::function_ref<FailureOr<SmallVector<Use *>>()>;
  FailureOr<mlir::Operation *> buildIf(NodeRef at, Value condition,
                                       Arm whenTrue, Arm whenFalse);
  /// `test` is given the state, and gives the condition.
  FailureOr<mlir::Operation *>
  buildLoop(NodeRef at, ArrayRef<Use *> initial, ArrayRef<Site> sites,
            llvm::function_ref<FailureOr<Value>(mlir::ValueRange)> test,
            Arm step);

  // ImportFrames.cpp
  LogicalResult importSteps(Instance &instance, const Steps &steps);
  LogicalResult importConditional(Instance &instance, const Step &step);
  LogicalResult importLoop(Instance &instance, const Step &step);

  Model &model;
  mlir::MLIRContext *context;
  mlir::OpBuilder builder;
  mlir::func::FuncOp function;
  /// Kept up as ops are made: a lowering needs ranks, channels and constants.
  std::optional<ShapeAnalysis> shapes;
  llvm::StringMap<SourceLine> lines;
  /// The shape of the variable that a handle stands for.
  llvm::DenseMap<Value, const TensorShape *> handles;
  /// The graph's nodes whose outputs are known outside by name.
  llvm::DenseSet<unsigned> fetched;
  /// The casts that no node has.
  llvm::DenseSet<mlir::Operation *> widenings;
  int64_t compounds = 0;
  int64_t importedNodes = 0;
  size_t filledBytes = 0;
  /// How many regions the next op lies in.
  int nesting = 0;
};

} // namespace amp::tf
