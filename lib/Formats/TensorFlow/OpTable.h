// The types of a node's inputs and outputs, from ops.txt and its attributes.
#pragma once

#include "Messages.h"

namespace amp::tf {

/// One input or output.
struct Site {
  DataType type = DT_INVALID;
  /// The attribute that states the type, if one does, and the place in its
  /// list.
  StringRef attribute;
  std::optional<int> position;
  /// It is a tensor list, and `type` is that of its elements.
  bool isList = false;
  /// Mixed precision may change its type.
  bool isPainted = false;
  /// What a function's edges call an output.
  StringRef name;
};

struct Sites {
  SmallVector<Site, 0> inputs, outputs;
  /// The float types that the painted sites may take.
  FloatSet allowed = kF32 | kF64;
};

bool isKnownOp(StringRef op);
/// Nothing for an op that the table lacks, or after setting `problem`.
std::optional<Sites> findSites(const Node &node, std::string &problem);
/// Nothing for a function whose types depend on attributes.
std::optional<Sites> findSites(const Prototype &prototype);

/// The input that an output has its shape from.
struct ShapeSource {
  unsigned input;
  /// The input's elements are the sizes.
  bool holdsSizes;
};
std::optional<ShapeSource> findShapeSource(StringRef op, unsigned output);

} // namespace amp::tf
