// What an op or a step is called that stands for several nodes.
#pragma once

#include "amp/Dialect/Names.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringExtras.h"

namespace amp::codegen {

/// Each name once. An op that has none is left out, or goes by its type.
inline std::string joinNames(llvm::ArrayRef<mlir::Operation *> ops,
                             bool orTypes) {
  llvm::SetVector<llvm::StringRef> names;
  for (mlir::Operation *op : ops)
    if (llvm::StringRef name = getNodeName(op); !name.empty() || orTypes)
      names.insert(name.empty() ? getOpType(op) : name);
  return llvm::join(names, ", ");
}

} // namespace amp::codegen
