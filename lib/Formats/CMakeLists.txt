amp_mlir_library(AmpEdits Edits.cpp LINK AmpDialect)
amp_mlir_library(AmpImport NodeBuilder.cpp Traceback.cpp LINK AmpDialect)

add_subdirectory(NumPy)
add_subdirectory(Onnx)
add_subdirectory(TensorFlow)
add_subdirectory(Torch)
