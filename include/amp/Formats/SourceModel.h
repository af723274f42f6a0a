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

  /// Whether it is a folder. `write` is then given an empty one to fill.
  virtual bool isFolder() const { return false; }
  /// Whether its inputs and outputs have to keep their types.
  virtual bool fixesInterface() const { return false; }

  /// Text that the file keeps beside the graph, if the format has a place for
  /// it.
  virtual std::optional<std::string> getMetadata(llvm::StringRef key) const {
    return std::nullopt;
  }
  /// An empty value removes the key. Once one is set, each node that is written
  /// goes by the name that it was imported with.
  virtual void setMetadata(llvm::StringRef key, llvm::StringRef value) {}

  /// The scopes that an exporter noted beside a node's name, or empty.
  virtual std::string getScope(NodeId node) const { return {}; }
  /// The name that a value was imported with, or empty.
  virtual std::string getValueName(ValueId value) const { return {}; }

  /// Whether the format, at the model's version, has casts to a float type.
  virtual bool canCastTo(mlir::Type element) const { return true; }
  /// Raises the model's version as little as lets `ops` work in `low`, and says
  /// so, or warns that it cannot. A raised model is imported again, into
  /// `module` and `map`. `getType` gives what is known of a value's shape.
  virtual mlir::LogicalResult
  admit(mlir::Type low, llvm::ArrayRef<mlir::Operation *> ops, bool needsCasts,
        llvm::function_ref<mlir::Type(mlir::Value)> getType) {
    return mlir::success();
  }

  /// Holds one function, the model's graph.
  mlir::OwningOpRef<mlir::ModuleOp> module;
  SourceMap map;
  /// The files that its weights were read from, besides the model's own.
  std::vector<std::string> dataFiles;
};

} // namespace amp
