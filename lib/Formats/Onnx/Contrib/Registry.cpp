#include "Contrib/Registry.h"

const onnx::OpSchema *amp::onnx_format::findSchema(const std::string &name,
                                                   int version,
                                                   const std::string &domain) {
  return onnx::OpSchemaRegistry::Schema(name, version, domain);
}
