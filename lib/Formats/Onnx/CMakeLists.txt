amp_mlir_library(AmpOnnx
  Convert.cpp
  ExternalData.cpp
  File.cpp
  Functions.cpp
  Graphs.cpp
  Importer.cpp
  ImportNodes.cpp
  ImportTypes.cpp
  Patcher.cpp
  Schemas.cpp
  TypedOps.cpp
  PRECOMPILE <onnx/defs/schema.h>
  LINK AmpEdits ONNX::onnx ONNX::onnx_proto protobuf::libprotobuf)
