// TensorFlow's GraphDef files and SavedModel folders.
#pragma once

#include "amp/Formats/SourceModel.h"

namespace amp {

struct TensorFlowOptions {
  /// Of a graph. By default they are the nodes that nothing consumes.
  std::vector<std::string> outputs;
  /// Of a SavedModel. By default it is "serving_default".
  std::string signature;
  /// Shapes that inputs will be given, by name or by glob. Some ops only get a
  /// typed form once their ranks or channels are known.
  std::vector<std::pair<std::string, std::vector<int64_t>>> inputShapes;
};

/// Whether the path is meant as a graph or a SavedModel.
bool isTensorFlow(llvm::StringRef path);
/// Whether it is a folder, or the saved_model.pb in one.
bool isSavedModel(llvm::StringRef path);

/// Reads and imports a model, or returns null after reporting why not.
std::unique_ptr<SourceModel> importTensorFlow(llvm::StringRef path,
                                              mlir::MLIRContext &context,
                                              const TensorFlowOptions &options);

/// Lets the shape analysis see through TensorFlow's foreign ops.
void registerTensorFlowShapeRule(mlir::DialectRegistry &registry);

} // namespace amp
