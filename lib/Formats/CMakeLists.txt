amp_mlir_library(AmpEdits Edits.cpp LINK AmpDialect)

add_subdirectory(NumPy)
add_subdirectory(Onnx)
add_subdirectory(TensorFlow)
