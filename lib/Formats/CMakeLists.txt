amp_mlir_library(AmpEdits Edits.cpp LINK AmpDialect)
amp_mlir_library(AmpImport Formulas.cpp NodeBuilder.cpp Traceback.cpp
  LINK AmpDialect MLIRDialectUtils)

add_subdirectory(NumPy)
add_subdirectory(Onnx)
add_subdirectory(TensorFlow)
add_subdirectory(Torch)
