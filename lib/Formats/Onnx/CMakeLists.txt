amp_mlir_library(AmpOnnx
  Binary.cpp
  Bodies.cpp
  Convert.cpp
  ExternalData.cpp
  File.cpp
  Graphs.cpp
  Importer.cpp
  ImportLikeNodes.cpp
  ImportNodes.cpp
  ImportTypes.cpp
  Metadata.cpp
  NodeRaiser.cpp
  Opset.cpp
  Patcher.cpp
  Schemas.cpp
  ShapeRule.cpp
  SourceLines.cpp
  TensorData.cpp
  TensorWriter.cpp
  Text.cpp
  TypedOps.cpp
  PRECOMPILE <onnx/defs/schema.h>
  LINK AmpEdits AmpImport ONNX::onnx ONNX::onnx_proto protobuf::libprotobuf)
target_include_directories(AmpOnnx PRIVATE .)
add_subdirectory(Contrib)
add_subdirectory(Functions)
