// What the lowering of one TensorFlow node can read.
#pragma once

#include "../NodeBuilder.h"
#include "OpTable.h"
#include "amp/Analysis/Shapes.h"

namespace amp::tf {

class Lowering final : public NodeBuilder {
public:
  Lowering(const Node &node, const Sites &sites, ArrayRef<Value> inputs,
           ArrayRef<unsigned> readers, mlir::ImplicitLocOpBuilder builder,
           const ShapeAnalysis &shapes)
      : NodeBuilder(builder), node(node), sites(sites), readers(readers),
        inputs(inputs), shapes(shapes) {}

  Term in(size_t index) const { return {inputs[index], index}; }
  /// The first `count` inputs, or all.
  SmallVector<Term> ins(size_t count = SIZE_MAX) const;
  /// An input in f32. The cast is the passes' to move, and is written out if it
  /// stays.
  Term widen(unsigned index);
  size_t countInputs() const { return inputs.size(); }
  Type getOutput(unsigned index = 0) const override {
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

  /// The type that the node states for an input, and otherwise the value's own.
  Type getElement(const Term &term) const override;

  const Node &node;
  const Sites &sites;
  /// How often each output is read.
  ArrayRef<unsigned> readers;
  mlir::Operation *widening = nullptr;

private:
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
