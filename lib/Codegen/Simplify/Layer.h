// A convolution or a linear layer with constant weights, whichever ops spell
// it.
#pragma once

#include "Graph/Editor.h"

namespace amp::codegen {

struct Layer {
  /// The contraction, and the addition of its bias if that is an op.
  SmallVector<Operation *, 2> ops;
  /// A constant. Its axis `outputAxis`, the first or last, counts the outputs.
  Value weights;
  int64_t outputAxis = 0;
  /// A constant with an element for each output, or null.
  Value bias;

  /// Nothing for f64, whose weights no rewrite touches.
  static std::optional<Layer> match(Operation *op);

  bool isConv() const { return mlir::isa<ConvOp>(ops.front()); }
  Value getInput() const { return ops.front()->getOperand(0); }
  Value getResult() const { return ops.back()->getResult(0); }
  Type getType() const { return getElementType(weights); }
  int64_t getOutputCount() const { return getShape(weights)[outputAxis]; }
  /// The axis of the result that counts the outputs.
  int64_t getChannelAxis() const {
    return isConv() ? 1 : getRank(getResult()) - 1;
  }

  /// The same layer with other weights, which may have more outputs.
  Value rebuild(Editor &b, Value newWeights, Value newBias) const;
  /// A constant that broadcasts to the result and varies at most by channel, as
  /// a number for each channel. Empty for any other value.
  SmallVector<double> readChannels(Value value) const;
};

} // namespace amp::codegen
