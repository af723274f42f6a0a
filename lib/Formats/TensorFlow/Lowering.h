// Writes one node as typed ops, which mean what ONNX's do.
#pragma once

#include "OpTable.h"
#include "amp/Analysis/Shapes.h"
#include "amp/Dialect/Names.h"
#include "mlir/IR/Builders.h"

namespace amp::tf {

using Ints = SmallVector<int64_t>;
using Values = SmallVector<Value>;
using Attributes = ArrayRef<mlir::NamedAttribute>;

/// A value, and which of the node's inputs it is, if any. Null stands for an
/// operand that is left out.
struct Term {
  Term(Value value = {}, std::optional<unsigned> input = std::nullopt)
      : value(value), input(input) {}
  Value value;
  std::optional<unsigned> input;
};

class Lowering {
public:
  Lowering(const Node &node, const Sites &sites, ArrayRef<Value> inputs,
           ArrayRef<unsigned> readers, mlir::ImplicitLocOpBuilder builder,
           const ShapeAnalysis &shapes)
      : node(node), sites(sites), readers(readers), b(builder), inputs(inputs),
        shapes(shapes) {}

  Term in(size_t index) const { return {inputs[index], index}; }
  /// The first `count` inputs, or all.
  SmallVector<Term> ins(size_t count = SIZE_MAX) const;
  /// An input in f32. The cast is the passes' to move, and is written out if it
  /// stays.
  Term widen(unsigned index);
  size_t countInputs() const { return inputs.size(); }
  Type getOutput(unsigned index = 0) const {
    return importElement(sites.outputs[index].type, b.getContext());
  }

  /// What is known of an input before the model runs.
  std::optional<int64_t> rank(unsigned index) const;
  std::optional<int64_t> size(unsigned index, int64_t axis) const;
  std::optional<Ints> readInts(unsigned index) const;
  std::optional<int64_t> readInt(unsigned index) const;
  std::optional<double> readReal(unsigned index) const;

  bool getFlag(StringRef name, bool otherwise = false) const;
  int64_t getInt(StringRef name, int64_t otherwise = 0) const;
  float getReal(StringRef name, float otherwise) const;
  StringRef getString(StringRef name) const { return getAttr(node, name).s(); }
  Ints getInts(StringRef name) const {
    return llvm::to_vector_of<int64_t>(getAttr(node, name).list().i());
  }
  bool isChannelsLast() const {
    return !getString("data_format").starts_with("NC");
  }

  /// `name` lacks its "amp.". The result has the first operand's element type
  /// unless another is given.
  Value make(StringRef name, ArrayRef<Term> operands,
             Attributes attributes = {}, Type element = {});
  Value make(StringRef name, Value operand, Attributes attributes = {},
             Type element = {}) {
    return make(name, ArrayRef<Term>(Term(operand)), attributes, element);
  }
  mlir::Operation *makeOp(StringRef name, ArrayRef<Term> operands,
                          Attributes attributes, ArrayRef<Type> elements);
  /// An ONNX operator that has no typed op. Further results are indices.
  Value makeOnnx(StringRef kind, ArrayRef<Term> operands,
                 Attributes parameters = {}, ArrayRef<Type> elements = {});
  /// Marks the op that stands for the node on the lists and in reports. By
  /// default that is the last.
  Value lead(Value value) {
    leader = value.getDefiningOp();
    return value;
  }

  mlir::NamedAttribute attr(StringRef name, mlir::Attribute value) {
    return b.getNamedAttr(name, value);
  }
  mlir::NamedAttribute intAttr(StringRef name, int64_t value) {
    return attr(name, b.getI64IntegerAttr(value));
  }
  mlir::NamedAttribute intsAttr(StringRef name, ArrayRef<int64_t> values) {
    return attr(name, b.getDenseI64ArrayAttr(values));
  }
  mlir::NamedAttribute realAttr(StringRef name, float value) {
    return attr(name, b.getF32FloatAttr(value));
  }
  mlir::NamedAttribute textAttr(StringRef name, StringRef value) {
    return attr(name, b.getStringAttr(value));
  }

  mlir::NamedAttribute strict() { return attr(kStrictAttr, b.getUnitAttr()); }

  Value ints(ArrayRef<int64_t> values) {
    return makeConstant(b.getI64TensorAttr(values));
  }
  Value integer(int64_t value) {
    return number(static_cast<double>(value), b.getI64Type());
  }
  /// A scalar, by default of the first output's type.
  Value number(double value, Type element = {});

  /// Between integers and booleans alone.
  Term convert(Term x, Type element);
  Term toIndex(Term x) { return convert(x, b.getI64Type()); }
  Value compare(StringRef name, Term x, Term y) {
    return make(name, {x, y}, {}, b.getI1Type());
  }
  Value where(Term condition, Term x, Term y) {
    return make("where", {condition, x, y}, {}, getElement(x));
  }
  Value reshape(Term x, Term sizes) {
    return make("reshape", {x, sizes}, intAttr("allowzero", 1));
  }
  Value transpose(Term x, ArrayRef<int64_t> order) {
    return make("transpose", x, intsAttr("perm", order));
  }
  Value unsqueeze(Term x, ArrayRef<int64_t> axes) {
    return make("unsqueeze", {x, ints(axes)});
  }
  Value slice(Term x, int64_t start, int64_t end) {
    return make("slice", {x, ints(start), ints(end)});
  }
  Value concat(ArrayRef<Term> lists) {
    return make("concat", lists, intAttr("axis", 0));
  }
  /// The sizes of the axes from `start` up to `end`.
  Value measure(Term x, int64_t start = 0, int64_t end = INT64_MAX);
  /// The type that the node states for an input, and otherwise the value's own.
  Type getElement(const Term &term) const;

  const Node &node;
  const Sites &sites;
  /// How often each output is read.
  ArrayRef<unsigned> readers;
  mlir::ImplicitLocOpBuilder b;

  struct Made {
    mlir::Operation *op;
    SmallVector<Term, 2> operands;
  };
  SmallVector<Made> made;
  mlir::Operation *leader = nullptr;
  mlir::Operation *widening = nullptr;

private:
  Value makeConstant(mlir::DenseElementsAttr elements);

  ArrayRef<Value> inputs;
  const ShapeAnalysis &shapes;
};

/// Gives the node's outputs, or nothing if what it needs is not known.
using Lowerer = std::function<Values(Lowering &)>;
using Lowerers = llvm::StringMap<Lowerer>;

void addMathLowerers(Lowerers &lowerers);
void addLayerLowerers(Lowerers &lowerers);
void addDataLowerers(Lowerers &lowerers);
void addSelectionLowerers(Lowerers &lowerers);
/// Null if the op has none.
const Lowerer *findLowerer(StringRef op);

} // namespace amp::tf
