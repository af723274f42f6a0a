// An archive that has been read, and how it is imported and patched.
#pragma once

#include "Aliases.h"
#include "Weights.h"
#include "amp/Formats/Torch.h"

namespace amp::torch {

class Model final : public SourceModel {
public:
  Model(StringRef path, mlir::MLIRContext *context);

  std::vector<std::string> getCompanions(StringRef) const override {
    return {};
  }
  mlir::LogicalResult write(const Edits &edits, StringRef output,
                            OutputOpener open) override;
  std::optional<std::string> getMetadata(StringRef key) const override;
  void setMetadata(StringRef key, StringRef value) override;
  std::string getValueName(ValueId value) const override {
    return valueNames.lookup(value);
  }

  mlir::MLIRContext *context;
  std::string path;
  Archive archive;
  Program program;
  Weights weights;
  std::deque<Storage> storages;

  // From the import.
  /// The input that each constant stands for.
  llvm::DenseMap<NodeId, Variable *> constants;
  llvm::DenseMap<ValueId, std::string> valueNames;

private:
  llvm::StringMap<Bytes> extras;
};

/// Fills in the model's module and map.
mlir::LogicalResult importProgram(Model &model);
/// Applies the edits to the model's JSON and weights, and gives the JSON's
/// text.
std::string patchProgram(Model &model, const Edits &edits);

} // namespace amp::torch
