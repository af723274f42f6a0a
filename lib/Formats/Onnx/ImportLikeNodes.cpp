// Most nodes of a large graph are like an earlier one in all but their names,
// and need not be checked and typed again.

#include "Importer.h"

using namespace mlir;
using namespace amp;
using namespace amp::onnx_format;

/// Keeps what is remembered small, where all nodes differ.
static constexpr size_t kMostKinds = 1 << 14, kLongestKey = 1024;

/// Whether types alone decide what a node makes of a value.
static bool isSettled(Type type, Type unknown) {
  Type element = getElementType(type);
  return element != unknown && !element.isF64();
}

bool Importer::makeKey(const Scope &scope, const onnx::NodeProto &node,
                       ValueRange operands, std::string &key) {
  // A batch norm's types depend on its producer.
  if (operands.empty() || node.op_type() == "BatchNormalization")
    return false;
  key.clear();
  auto add = [&](auto value) {
    key.append(reinterpret_cast<const char *>(&value), sizeof(value));
  };
  for (const std::string *text : {&node.op_type(), &node.domain()}) {
    add(text->size());
    key += *text;
  }
  add(operands.size());
  for (Type type : operands.getTypes()) {
    if (!isSettled(type, unknown))
      return false;
    add(type);
  }
  add(node.output_size());
  for (const std::string &name : node.output()) {
    if (scope.declarations.contains(name))
      return false;
    const onnx::TypeProto *annotation = scope.annotations.lookup(name);
    add(name.empty());
    add(annotation ? importType(*annotation, context) : Type());
  }
  for (const onnx::AttributeProto &attribute : node.attribute()) {
    if (attribute.has_g() || attribute.graphs_size() || attribute.has_t())
      return false;
    add(attribute.ByteSizeLong());
    if (!attribute.AppendToString(&key))
      return false;
  }
  return key.size() <= kLongestKey;
}

Operation *Importer::buildLike(StringRef key, OperationState &state) {
  Operation *like = kinds.lookup(key);
  if (!like)
    return nullptr;
  return builder.insert(Operation::create(
      state.location, like->getName(), like->getResultTypes(), state.operands,
      like->getAttrDictionary(), /*properties=*/nullptr, /*successors=*/{},
      /*numRegions=*/0));
}

void Importer::remember(StringRef key, const onnx::NodeProto &node,
                        Operation *op) {
  // An attribute that became an operand is an op of its own.
  if (kinds.size() < kMostKinds &&
      std::cmp_equal(op->getNumOperands(), node.input_size()) &&
      llvm::all_of(op->getResultTypes(),
                   [&](Type type) { return isSettled(type, unknown); }))
    kinds[key] = op;
}
