// A model file that has been imported, and can be written back with edits.
#pragma once

#include "amp/Formats/Edits.h"
#include "mlir/IR/BuiltinOps.h"

namespace amp {

/// Gives the stream for an output file, or null after reporting why not.
using OutputOpener = llvm::function_ref<llvm::raw_ostream *(llvm::StringRef)>;

class SourceModel {
public:
  virtual ~SourceModel() = default;

  /// The other files that `write` makes beside `path`.
  virtual std::vector<std::string>
  getCompanions(llvm::StringRef path) const = 0;

  /// Patches the source and writes it. The module's weights alias the source,
  /// so they must not be read afterwards.
  virtual mlir::LogicalResult write(const Edits &edits, llvm::StringRef path,
                                    OutputOpener open) = 0;

  /// Holds one function, the model's graph.
  mlir::OwningOpRef<mlir::ModuleOp> module;
  SourceMap map;
  /// The files that its weights were read from, besides the model's own.
  std::vector<std::string> dataFiles;
};

} // namespace amp
