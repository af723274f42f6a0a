#include "Convert.h"

#include "amp/Dialect/Constants.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace amp;
using onnx::AttributeProto;
using onnx::TensorProto;

Type onnx_format::getUnknownElement(MLIRContext *context) {
  return importElement(TensorProto::UNDEFINED, context);
}

static std::string getElementName(int32_t code) {
  if (!TensorProto::DataType_IsValid(code))
    code = TensorProto::UNDEFINED;
  return StringRef(TensorProto::DataType_Name(code)).lower();
}

Type onnx_format::importElement(int32_t code, MLIRContext *context) {
  Builder builder(context);
  switch (code) {
  case TensorProto::FLOAT16:
    return builder.getF16Type();
  case TensorProto::BFLOAT16:
    return builder.getBF16Type();
  case TensorProto::FLOAT:
    return builder.getF32Type();
  case TensorProto::DOUBLE:
    return builder.getF64Type();
  case TensorProto::BOOL:
    return builder.getI1Type();
  case TensorProto::INT8:
    return builder.getI8Type();
  case TensorProto::INT16:
    return builder.getI16Type();
  case TensorProto::INT32:
    return builder.getI32Type();
  case TensorProto::INT64:
    return builder.getI64Type();
  case TensorProto::UINT8:
    return builder.getIntegerType(8, false);
  case TensorProto::UINT16:
    return builder.getIntegerType(16, false);
  case TensorProto::UINT32:
    return builder.getIntegerType(32, false);
  case TensorProto::UINT64:
    return builder.getIntegerType(64, false);
  default:
    return amp::OpaqueType::get(context, getElementName(code));
  }
}

int32_t onnx_format::exportElement(Type element) {
  if (element.isBF16())
    return TensorProto::BFLOAT16;
  if (element.isF16())
    return TensorProto::FLOAT16;
  for (int32_t code = 1; code <= TensorProto::DataType_MAX; ++code)
    if (importElement(code, element.getContext()) == element)
      return code;
  return TensorProto::UNDEFINED;
}

static std::string spellProto(const onnx::TypeProto &type) {
  if (type.has_tensor_type())
    return "tensor(" + getElementName(type.tensor_type().elem_type()) + ")";
  if (type.has_sparse_tensor_type())
    return "sparse_tensor(" +
           getElementName(type.sparse_tensor_type().elem_type()) + ")";
  if (type.has_sequence_type())
    return "seq(" + spellProto(type.sequence_type().elem_type()) + ")";
  if (type.has_optional_type())
    return "optional(" + spellProto(type.optional_type().elem_type()) + ")";
  if (type.has_map_type())
    return "map(" + getElementName(type.map_type().key_type()) + "," +
           spellProto(type.map_type().value_type()) + ")";
  return "";
}

onnx::TypeProto onnx_format::parseSpelling(StringRef text) {
  auto parseElement = [](StringRef name) {
    TensorProto::DataType code = TensorProto::UNDEFINED;
    return TensorProto::DataType_Parse(name.trim().upper(), &code) ? code : 0;
  };
  onnx::TypeProto type;
  auto [kind, inner] = text.trim().split('(');
  if (!inner.consume_back(")")) {
    // Schemas write a map's values without "tensor".
    if (int32_t code = parseElement(kind))
      type.mutable_tensor_type()->set_elem_type(code);
  } else if (kind == "tensor") {
    type.mutable_tensor_type()->set_elem_type(parseElement(inner));
  } else if (kind == "sparse_tensor") {
    type.mutable_sparse_tensor_type()->set_elem_type(parseElement(inner));
  } else if (kind == "seq") {
    *type.mutable_sequence_type()->mutable_elem_type() = parseSpelling(inner);
  } else if (kind == "optional") {
    *type.mutable_optional_type()->mutable_elem_type() = parseSpelling(inner);
  } else if (kind == "map") {
    auto [key, value] = inner.split(',');
    type.mutable_map_type()->set_key_type(parseElement(key));
    *type.mutable_map_type()->mutable_value_type() = parseSpelling(value);
  }
  return type;
}

Type onnx_format::importType(const onnx::TypeProto &type,
                             MLIRContext *context) {
  const onnx::TypeProto &item = type.sequence_type().elem_type();
  if (item.has_tensor_type())
    return SequenceType::get(
        context, importElement(item.tensor_type().elem_type(), context));
  if (!type.has_tensor_type()) {
    std::string spelled = spellProto(type);
    if (spelled.empty())
      return UnrankedTensorType::get(getUnknownElement(context));
    return amp::OpaqueType::get(context, spelled);
  }
  Type element = importElement(type.tensor_type().elem_type(), context);
  if (!type.tensor_type().has_shape())
    return UnrankedTensorType::get(element);
  SmallVector<int64_t> sizes;
  // Some exporters write -1 for a dynamic size.
  for (const auto &dim : type.tensor_type().shape().dim())
    sizes.push_back(dim.has_dim_value() && dim.dim_value() >= 0
                        ? dim.dim_value()
                        : ShapedType::kDynamic);
  return RankedTensorType::get(sizes, element);
}

onnx::TypeProto onnx_format::exportType(Type type) {
  onnx::TypeProto proto;
  if (auto opaque = dyn_cast<amp::OpaqueType>(type))
    return parseSpelling(opaque.getDescription());
  auto *tensor = (isa<SequenceType>(type)
                      ? proto.mutable_sequence_type()->mutable_elem_type()
                      : &proto)
                     ->mutable_tensor_type();
  tensor->set_elem_type(exportElement(getElementType(type)));
  if (auto ranked = dyn_cast<RankedTensorType>(type)) {
    onnx::TensorShapeProto *shape = tensor->mutable_shape();
    for (int64_t size : ranked.getShape())
      if (auto *dim = shape->add_dim(); size >= 0)
        dim->set_dim_value(size);
  }
  return proto;
}

void onnx_format::annotate(onnx::ValueInfoProto &info, Type element) {
  onnx::TypeProto *type = info.has_type() ? info.mutable_type() : nullptr;
  if (type && type->has_sequence_type())
    type = type->mutable_sequence_type()->mutable_elem_type();
  if (type && type->has_tensor_type() && isPlainElement(element))
    type->mutable_tensor_type()->set_elem_type(exportElement(element));
}

std::string onnx_format::spell(Type type) {
  if (auto opaque = dyn_cast<amp::OpaqueType>(type))
    return opaque.getDescription().str();
  std::string tensor =
      "tensor(" + getElementName(exportElement(getElementType(type))) + ")";
  return isa<SequenceType>(type) ? "seq(" + tensor + ")" : tensor;
}

Attribute onnx_format::importAttribute(const AttributeProto &attribute,
                                       MLIRContext *context) {
  Builder builder(context);
  switch (attribute.type()) {
  case AttributeProto::INT:
    return builder.getI64IntegerAttr(attribute.i());
  case AttributeProto::FLOAT:
    return builder.getF32FloatAttr(attribute.f());
  case AttributeProto::STRING:
    return builder.getStringAttr(attribute.s());
  case AttributeProto::INTS:
    return builder.getDenseI64ArrayAttr(llvm::to_vector(attribute.ints()));
  case AttributeProto::FLOATS:
    return builder.getDenseF32ArrayAttr(llvm::to_vector(attribute.floats()));
  case AttributeProto::STRINGS:
    return builder.getStrArrayAttr(
        llvm::to_vector_of<StringRef>(attribute.strings()));
  default:
    return {};
  }
}

AttributeProto onnx_format::exportAttribute(NamedAttribute attribute) {
  AttributeProto proto;
  proto.set_name(attribute.getName().str());
  TypeSwitch<Attribute>(attribute.getValue())
      .Case([&](IntegerAttr value) {
        proto.set_type(AttributeProto::INT);
        proto.set_i(value.getValue().getSExtValue());
      })
      .Case([&](FloatAttr value) {
        proto.set_type(AttributeProto::FLOAT);
        proto.set_f(static_cast<float>(value.getValueAsDouble()));
      })
      .Case([&](StringAttr value) {
        proto.set_type(AttributeProto::STRING);
        proto.set_s(value.str());
      })
      .Case([&](DenseI64ArrayAttr value) {
        proto.set_type(AttributeProto::INTS);
        proto.mutable_ints()->Assign(value.asArrayRef().begin(),
                                     value.asArrayRef().end());
      })
      .Case([&](DenseF32ArrayAttr value) {
        proto.set_type(AttributeProto::FLOATS);
        proto.mutable_floats()->Assign(value.asArrayRef().begin(),
                                       value.asArrayRef().end());
      })
      .Case([&](ArrayAttr value) {
        proto.set_type(AttributeProto::STRINGS);
        for (Attribute item : value)
          if (auto text = dyn_cast<StringAttr>(item))
            proto.add_strings(text.str());
      });
  return proto;
}

const AttributeProto *onnx_format::findAttribute(const onnx::NodeProto &node,
                                                 StringRef name) {
  for (const AttributeProto &attribute : node.attribute())
    if (attribute.name() == name)
      return &attribute;
  return nullptr;
}
