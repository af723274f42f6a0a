// Symbolic shapes, and the small tensors of sizes that they are computed from.
#pragma once

#include "amp/Analysis/Dim.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace amp {

using Shape = llvm::SmallVector<Dim, 4>;

/// One element of a small tensor: `integer` for integers and booleans, `real`
/// for floats. Either may be unknown. Its history is that of `integer`.
struct Element {
  /// Also a float that depends on sizes and is a whole number.
  Dim integer;
  std::optional<double> real;
  /// Any other float that depends on sizes, as the bits of a double.
  Dim bits;
};

/// What is known of a value.
struct ShapeFacts {
  /// Nothing if even the rank is unknown.
  std::optional<Shape> shape;
  /// Row-major, if the value is small and comes from constants and sizes.
  std::optional<llvm::SmallVector<Element, 0>> contents;
  /// The last sizes of a value whose rank is unknown.
  llvm::SmallVector<Dim, 0> tail;
  /// One more than the greatest element, for positions that count upward.
  Dim limit;

  std::optional<llvm::SmallVector<int64_t>> getStaticShape() const;
};

/// How a size, or an element of a tensor of sizes, came about.
struct SizeStep {
  enum class Kind : uint8_t {
    /// Axis `index` of argument `operand`.
    Input,
    /// An axis of the constant `op`, and the same once `op` reads it as axis
    /// `index` of `operand`.
    Stored,
    Weight,
    /// An element of the constant `op`.
    Literal,
    /// `how` is the operator or function.
    Arithmetic,
    /// Element `index` of `operand`, which gives `op` its sizes.
    Given,
    /// Spatial axis `index` of a convolution or pool, and of a transposed one.
    /// For a window, `how` says what it does beside dividing by its stride.
    Window,
    Spread,
    /// `op` works it out, as `how` says.
    Derived,
    /// Only the model's annotation says so.
    Annotated
  };
  Kind kind = Kind::Derived;
  mlir::Operation *op = nullptr;
  unsigned operand = 0, index = 0;
  int64_t stride = 1;
  std::string how;
  llvm::SmallVector<unsigned, 2> from;
  Element value;
};

/// An op that cannot work on the shapes that it is given.
struct ShapeError {
  mlir::Operation *op;
  std::string message;
  /// The sizes that do not go together.
  llvm::SmallVector<std::pair<Dim, Dim>, 0> clashes;
  /// What was known of the operands then.
  llvm::SmallVector<ShapeFacts, 0> operands;
  /// If `op` returns: the output that is declared otherwise.
  std::optional<unsigned> output;
  /// In a loop's body: the iteration, and the state that has changed by then.
  std::string circumstance;
  /// It is in a branch, and data may choose another that works.
  bool isAvoidable = false;
};

/// What an op needs of sizes that are not constant.
struct SizeCondition {
  /// How `a` must relate to `b`.
  enum class Kind : uint8_t { Equal, Broadcasts, AtLeast, MultipleOf };
  Kind kind;
  Dim a, b;
  mlir::Operation *op = nullptr;
  /// The op runs only where this is 1.
  Dim guard = 1;
  /// Whether the op runs also depends on data.
  bool isOptional = false;
};

/// A dynamic size of the inputs.
struct InputSize {
  unsigned symbol;
  /// For messages: "height", or "axis 2 of 'x'".
  std::string name;
  /// The arguments and axes that have it.
  llvm::SmallVector<std::pair<unsigned, unsigned>, 1> axes;
};

/// One number of a model, supposed to be another.
struct Amendment {
  /// A step of kind Weight, Given, Window or Spread says which number.
  SizeStep::Kind kind;
  mlir::Operation *op;
  unsigned operand, index;
  double value;
  bool operator==(const Amendment &) const = default;
};

struct ShapeOptions {
  /// Types that stand in for the arguments', where not null.
  llvm::SmallVector<mlir::Type> inputs;
  llvm::SmallVector<Amendment> amendments;
  bool keepsHistory = false, keepsConditions = false;
  /// Input sizes of the same name may differ.
  bool ignoresNames = false;
  /// Stop once this op has failed.
  mlir::Operation *stopAt = nullptr;
};

struct ShapeRule;

/// Infers the shapes in a function from those of its arguments. An error is
/// only what fails for every value of the symbols, and the sizes that it puts
/// in doubt are unknown, so no error follows from another.
class ShapeAnalysis {
public:
  explicit ShapeAnalysis(mlir::func::FuncOp function);
  ShapeAnalysis(mlir::func::FuncOp function, ShapeOptions options);

  /// For an importer that needs shapes as it goes: takes in an op that has been
  /// added since, or what to suppose of a region's argument.
  void extend(mlir::Operation *op);
  void assume(mlir::Value value, ShapeFacts known) {
    set(value, std::move(known));
  }

  /// Takes in the casts and constants that have been added since, as far as
  /// their sizes go.
  void adoptCastsAndConstants();

  const ShapeFacts &get(mlir::Value value) const;
  /// The value's type, with every size that is constant.
  mlir::Type getRefinedType(mlir::Value value) const;
  /// The value's elements, or null unless all are known.
  mlir::DenseElementsAttr getElements(mlir::Value value) const;

  mlir::func::FuncOp getFunction() const { return function; }
  const ShapeOptions &getOptions() const { return options; }
  const Symbols &getSymbols() const { return symbols; }
  llvm::ArrayRef<InputSize> getInputSizes() const { return inputSizes; }
  llvm::ArrayRef<SizeCondition> getConditions() const { return conditions; }
  llvm::ArrayRef<SizeStep> getHistory() const { return history; }
  const SizeStep &getStep(unsigned step) const { return history[step]; }

  /// How far an op's operands were checked.
  enum class Scrutiny : uint8_t { Rule, Format, None };
  Scrutiny getScrutiny(mlir::Operation *op) const {
    return scrutiny.lookup(op);
  }
  size_t countVisits() const { return visits; }
  size_t countValues() const { return facts.size(); }

  llvm::ArrayRef<ShapeError> getErrors() const { return errors; }
  /// Reports each error with its causes and fixes, and fails if there is one.
  mlir::LogicalResult emitErrors() const;

private:
  friend struct ShapeRule;
  /// Gives the size a step of its own, if history is kept.
  Dim record(Dim size, SizeStep step);
  void setInput(mlir::BlockArgument argument);
  void set(mlir::Value value, ShapeFacts known);
  void visit(mlir::Block &block);
  void finish(ShapeRule &rule);
  void checkOutputs(mlir::Operation *terminator);

  void visitIf(mlir::Operation *op);
  void visitLoop(mlir::Operation *op);
  int64_t boundTrips(mlir::Operation *op);
  void visitScan(mlir::Operation *op);
  struct Iteration;
  void iterate(ShapeRule &rule, const Iteration &loop);
  bool followIterations(ShapeRule &rule, const Iteration &loop,
                        llvm::SmallVectorImpl<ShapeFacts> &state);

  mlir::func::FuncOp function;
  ShapeOptions options;
  Symbols symbols;
  /// By the value's address, which keeps neighbours close. Most results share
  /// the facts of an operand.
  llvm::DenseMap<const void *, std::shared_ptr<const ShapeFacts>> facts;
  std::vector<ShapeError> errors;
  std::vector<InputSize> inputSizes;
  std::vector<SizeCondition> conditions;
  std::vector<SizeStep> history = {{}};
  llvm::DenseMap<mlir::Operation *, Scrutiny> scrutiny;
  size_t visits = 0;

  /// Of the region that is being visited; see SizeCondition.
  Dim guard = 1;
  bool isOptional = false;
  unsigned loopDepth = 0;
};

} // namespace amp
