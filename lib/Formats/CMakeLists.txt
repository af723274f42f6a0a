add_subdirectory(NumPy)
add_subdirectory(Onnx)
