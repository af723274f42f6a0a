// What ops.txt says of ATen's ops.
#pragma once

#include "Program.h"

namespace amp::torch {

/// Whether an op's results share memory with its first argument.
enum class Aliasing : uint8_t {
  Never,
  /// It copies only if it has to.
  Perhaps,
  Always,
  /// And it depends on how that memory is laid out.
  ByLayout
};
Aliasing getAliasing(StringRef base);

/// Whether its first result has the shape of its first tensor.
bool keepsShape(StringRef base);

/// For an op that has no typed form, or cannot take it.
struct OpRule {
  StringRef list;
  struct Exception {
    StringRef condition;
    SmallVector<StringRef> names;
  };
  SmallVector<Exception, 0> exceptions;

  /// The arguments, and the numbers of the results, that stay f32.
  ArrayRef<StringRef> getWide(Node &node) const;
};
/// Null if there is none.
const OpRule *findOpRule(StringRef base);

} // namespace amp::torch
