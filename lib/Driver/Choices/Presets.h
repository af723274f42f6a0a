// Policies that keep a model within what a runtime documents.
#pragma once

#include "amp/Analysis/Policy.h"
#include "mlir/IR/BuiltinOps.h"

namespace amp {

struct Preset;

/// Null if no preset has the name.
const Preset *findPreset(llvm::StringRef name);
/// Their names, for messages.
std::string listPresets();

/// The list entries that keep from `low` each of the module's op types that the
/// runtime lacks in it at the opset.
PolicyOptions getPresetLists(const Preset &preset, mlir::ModuleOp module,
                             mlir::Type low, int opset);

} // namespace amp
