// Writes one node of another format as typed ops, which mean what ONNX's do.
#pragma once

#include "amp/Dialect/Names.h"
#include "mlir/IR/Builders.h"

namespace amp {

using Ints = llvm::SmallVector<int64_t>;
using Values = llvm::SmallVector<mlir::Value>;
using Attributes = llvm::ArrayRef<mlir::NamedAttribute>;

/// A value, and which of the node's inputs it is, if any. Null stands for an
/// operand that is left out.
struct Term {
  Term(mlir::Value value = {}, std::optional<unsigned> input = std::nullopt)
      : value(value), input(input) {}
  mlir::Value value;
  std::optional<unsigned> input;
};

class NodeBuilder {
public:
  explicit NodeBuilder(mlir::ImplicitLocOpBuilder builder) : b(builder) {}
  virtual ~NodeBuilder() = default;

  /// The element type of one of the node's outputs.
  virtual mlir::Type getOutput(unsigned index = 0) const = 0;
  virtual mlir::Type getElement(const Term &term) const;

  /// `name` lacks its "amp.". The result has the first operand's element type
  /// unless another is given.
  mlir::Value make(llvm::StringRef name, llvm::ArrayRef<Term> operands,
                   Attributes attributes = {}, mlir::Type element = {});
  mlir::Value make(llvm::StringRef name, mlir::Value operand,
                   Attributes attributes = {}, mlir::Type element = {}) {
    return make(name, llvm::ArrayRef<Term>(Term(operand)), attributes, element);
  }
  mlir::Operation *makeOp(llvm::StringRef name, llvm::ArrayRef<Term> operands,
                          Attributes attributes,
                          llvm::ArrayRef<mlir::Type> elements);
  /// An ONNX operator that has no typed op. Further results are indices.
  mlir::Value makeOnnx(llvm::StringRef kind, llvm::ArrayRef<Term> operands,
                       Attributes parameters = {},
                       llvm::ArrayRef<mlir::Type> elements = {});
  /// Marks the op that stands for the node on the lists and in reports. By
  /// default that is the last.
  mlir::Value lead(mlir::Value value) {
    leader = value.getDefiningOp();
    return value;
  }

  mlir::NamedAttribute attr(llvm::StringRef name, mlir::Attribute value) {
    return b.getNamedAttr(name, value);
  }
  mlir::NamedAttribute intAttr(llvm::StringRef name, int64_t value) {
    return attr(name, b.getI64IntegerAttr(value));
  }
  mlir::NamedAttribute intsAttr(llvm::StringRef name,
                                llvm::ArrayRef<int64_t> values) {
    return attr(name, b.getDenseI64ArrayAttr(values));
  }
  mlir::NamedAttribute realAttr(llvm::StringRef name, float value) {
    return attr(name, b.getF32FloatAttr(value));
  }
  mlir::NamedAttribute textAttr(llvm::StringRef name, llvm::StringRef value) {
    return attr(name, b.getStringAttr(value));
  }

  mlir::NamedAttribute strict() { return attr(kStrictAttr, b.getUnitAttr()); }

  mlir::Value makeConstant(mlir::DenseElementsAttr elements);
  mlir::Value ints(llvm::ArrayRef<int64_t> values) {
    return makeConstant(b.getI64TensorAttr(values));
  }
  mlir::Value integer(int64_t value) {
    return number(static_cast<double>(value), b.getI64Type());
  }
  /// A scalar, by default of the first output's type.
  virtual mlir::Value number(double value, mlir::Type element = {});

  /// Between integers and booleans alone.
  Term convert(Term x, mlir::Type element);
  Term toIndex(Term x) { return convert(x, b.getI64Type()); }
  mlir::Value compare(llvm::StringRef name, Term x, Term y) {
    return make(name, {x, y}, {}, b.getI1Type());
  }
  mlir::Value where(Term condition, Term x, Term y) {
    return make("where", {condition, x, y}, {}, getElement(x));
  }
  mlir::Value reshape(Term x, Term sizes) {
    return make("reshape", {x, sizes}, intAttr("allowzero", 1));
  }
  mlir::Value transpose(Term x, llvm::ArrayRef<int64_t> order) {
    return make("transpose", x, intsAttr("perm", order));
  }
  mlir::Value unsqueeze(Term x, llvm::ArrayRef<int64_t> axes) {
    return make("unsqueeze", {x, ints(axes)});
  }
  mlir::Value slice(Term x, int64_t start, int64_t end) {
    return make("slice", {x, ints(start), ints(end)});
  }
  mlir::Value concat(llvm::ArrayRef<Term> lists) {
    return make("concat", lists, intAttr("axis", 0));
  }
  /// The sizes of the axes from `start` up to `end`.
  virtual mlir::Value measure(Term x, int64_t start = 0,
                              int64_t end = INT64_MAX);

  mlir::ImplicitLocOpBuilder b;

  struct Made {
    mlir::Operation *op;
    llvm::SmallVector<Term, 2> operands;
  };
  llvm::SmallVector<Made> made;
  mlir::Operation *leader = nullptr;
};

} // namespace amp
