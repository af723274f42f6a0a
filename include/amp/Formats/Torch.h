// The archives that torch.export.save writes.
#pragma once

#include "amp/Formats/SourceModel.h"

namespace amp {

/// Whether the path is meant as one.
inline bool isTorch(llvm::StringRef path) { return path.ends_with(".pt2"); }

/// Reads and imports a model, or returns null after reporting why not. Nothing
/// is unpickled.
std::unique_ptr<SourceModel> importTorch(llvm::StringRef path,
                                         mlir::MLIRContext &context);

} // namespace amp
