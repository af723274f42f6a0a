#include "NodeRaiser.h"

#include "Contrib/Registry.h"
#include "Convert.h"
#include "Graphs.h"
#include "amp/Dialect/Constants.h"

#include <onnx/defs/attr_proto_util.h>
#include <onnx/defs/schema.h>
#include <onnx/version_converter/convert.h>

using namespace mlir;
using namespace amp;
using namespace amp::onnx_format;

/// The name of the node that is shown, which the converter's own lack.
static constexpr StringLiteral kSubject = "subject";

int64_t onnx_format::getLeastIrVersion(int opset) {
  // The opset that came with each version from 7 on.
  static constexpr std::array kFirstOpsets = {12, 15, 19, 21, 23, 24, 25};
  return 6 + llvm::count_if(kFirstOpsets,
                            [&](int first) { return first <= opset; });
}

/// The converter changes none of these, so it need not copy them.
static bool isBulky(const onnx::AttributeProto &attribute) {
  return attribute.has_t() || attribute.has_g() ||
         attribute.has_sparse_tensor() || attribute.has_tp() ||
         !attribute.tensors().empty() || !attribute.graphs().empty();
}

/// A model of the node alone, with plain names. `names` leads back from them.
static onnx::ModelProto isolate(const onnx::NodeProto &node,
                                ArrayRef<RaisedInput> inputs, int opset,
                                llvm::StringMap<std::string> &names) {
  onnx::ModelProto model;
  model.set_ir_version(getLeastIrVersion(opset));
  model.add_opset_import()->set_version(opset);
  onnx::GraphProto &graph = *model.mutable_graph();
  onnx::NodeProto &copy = *graph.add_node();
  copy.set_op_type(node.op_type());
  copy.set_name(kSubject.str());
  for (const onnx::AttributeProto &attribute : node.attribute())
    if (!isBulky(attribute))
      *copy.add_attribute() = attribute;
  auto rename = [&](const std::string &name) {
    std::string plain = "value" + std::to_string(names.size()) + "_";
    names[plain] = name;
    return plain;
  };
  for (auto [name, input] : llvm::zip(node.input(), inputs)) {
    copy.add_input(name.empty() ? "" : rename(name));
    if (name.empty())
      continue;
    onnx::ValueInfoProto &info = *graph.add_input();
    info.set_name(*copy.input().rbegin());
    // Only ranks matter, and without sizes more nodes are alike.
    if (auto ranked = dyn_cast_if_present<RankedTensorType>(input.type))
      *info.mutable_type() = exportType(ranked.clone(
          SmallVector<int64_t>(ranked.getRank(), ShapedType::kDynamic)));
    else if (isa_and_present<TensorType>(input.type))
      *info.mutable_type() = exportType(input.type);
  }
  // The converter goes by the number of inputs.
  while (!copy.input().empty() && copy.input().rbegin()->empty())
    copy.mutable_input()->RemoveLast();
  for (const std::string &name : node.output()) {
    copy.add_output(name.empty() ? "" : rename(name));
    if (!name.empty())
      graph.add_output()->set_name(*copy.output().rbegin());
  }
  return model;
}

llvm::Expected<onnx::GraphProto>
NodeRaiser::convert(const onnx::ModelProto &model) {
  std::string key = model.SerializeAsString();
  if (auto found = converted.find(key); found != converted.end())
    return found->second;
  onnx::GraphProto graph;
  try {
    graph = onnx::version_conversion::ConvertVersion(model, to).graph();
  } catch (const std::exception &problem) {
    // Its assertions begin with a place in ONNX's own sources.
    StringRef cause = problem.what();
    if (cause.contains(" failed: "))
      cause = cause.split(" failed: ").second;
    return llvm::createStringError("ONNX's version converter says: " + cause);
  }
  // As nodes, new constants suit any graph and any IR version.
  onnx::GraphProto result;
  for (onnx::TensorProto tensor : graph.initializer()) {
    onnx::NodeProto &constant = *result.add_node();
    constant.set_op_type("Constant");
    constant.add_output(tensor.name());
    tensor.clear_name();
    *constant.add_attribute() = onnx::MakeAttribute("value", tensor);
  }
  result.mutable_node()->MergeFrom(graph.node());
  *result.mutable_output() = graph.output();
  return converted[key] = std::move(result);
}

static void assign(onnx::NodeProto &node, onnx::AttributeProto attribute) {
  auto *existing =
      const_cast<onnx::AttributeProto *>(findAttribute(node, attribute.name()));
  *(existing ? existing : node.add_attribute()) = std::move(attribute);
}

/// Before opset 11 a resize has no half-pixel offset, and takes the nearest
/// pixel below when it enlarges and above when it shrinks.
static llvm::Error keepSampling(const onnx::NodeProto &node,
                                ArrayRef<RaisedInput> inputs,
                                onnx::NodeProto &raised) {
  assign(raised, onnx::MakeAttribute("coordinate_transformation_mode",
                                     std::string("asymmetric")));
  const onnx::AttributeProto *mode = findAttribute(node, "mode");
  if (mode && mode->s() != "nearest")
    return llvm::Error::success();
  bool enlarges = true, shrinks = node.op_type() == "Resize";
  if (ElementsAttr scales = inputs.back().elements; shrinks && scales) {
    SmallVector<double> factors = getReals(scales);
    enlarges = llvm::any_of(factors, [](double scale) { return scale > 1; });
    shrinks = llvm::any_of(factors, [](double scale) { return scale < 1; });
  }
  if (enlarges && shrinks)
    return llvm::createStringError("it may both enlarge and shrink, and no "
                                   "later Resize rounds as it then does");
  assign(raised, onnx::MakeAttribute("nearest_mode",
                                     std::string(shrinks ? "ceil" : "floor")));
  return llvm::Error::success();
}

/// The converter takes some nodes for unchanged whose meaning has changed.
llvm::Error NodeRaiser::mend(const onnx::NodeProto &node,
                             ArrayRef<RaisedInput> inputs,
                             onnx::NodeProto &itself, bool expanded) const {
  StringRef kind = node.op_type();
  if ((kind == "Resize" || kind == "Upsample") && crosses(11))
    return keepSampling(node, inputs, itself);
  bool differs = (kind == "Scan" && crosses(9)) ||
                 (kind == "Dropout" && crosses(10) && node.output_size() > 1 &&
                  !node.output(1).empty()) ||
                 (kind == "GroupNormalization" && crosses(21) && !expanded);
  if (kind == "Hardmax" && crosses(13)) {
    const onnx::AttributeProto *given = findAttribute(node, "axis");
    int64_t axis = given ? given->i() : 1;
    auto ranked = dyn_cast_if_present<RankedTensorType>(inputs.front().type);
    differs = axis != -1 && (!ranked || axis != ranked.getRank() - 1);
  }
  if (differs)
    return llvm::createStringError(
        "ONNX's version converter would change what it computes");
  // The schema would miss the attributes that were held back.
  if (llvm::any_of(node.attribute(), isBulky))
    return llvm::Error::success();
  try {
    onnx::OpSchemaRegistry::Schema(itself.op_type(), to)->Verify(itself);
  } catch (const std::exception &problem) {
    return llvm::createStringError(
        Twine("ONNX's version converter leaves it malformed: ") +
        problem.what());
  }
  return llvm::Error::success();
}

llvm::Expected<NodeRaiser::Raised>
NodeRaiser::raise(const onnx::NodeProto &node, ArrayRef<RaisedInput> inputs) {
  const onnx::OpSchema *schema = findSchema(node.op_type(), from, "");
  // An op that the opset lacks must not come to mean a later standard one.
  const onnx::OpSchema *later = findSchema(node.op_type(), to, "");
  if (schema == later)
    return Raised();
  if (!schema)
    return llvm::createStringError("it is no operator of opset " + Twine(from) +
                                   ", and the name is taken later");

  llvm::StringMap<std::string> names;
  onnx::ModelProto shown = isolate(node, inputs, from, names);
  llvm::Expected<onnx::GraphProto> graph = convert(shown);
  if (!graph)
    return graph.takeError();
  // A result may have passed to a new value, and its old one be a step to it.
  llvm::StringMap<std::string> results;
  for (auto [was, is] : llvm::zip(shown.graph().output(), graph->output())) {
    results[is.name()] = names[was.name()];
    names.erase(was.name());
  }
  for (const auto &result : results)
    names[result.first()] = result.second;
  names[""] = "";

  Raised raised;
  std::string label = getLabel(node);
  for (auto [index, step] : llvm::enumerate(*graph->mutable_node())) {
    for (std::string &name : llvm::concat<std::string>(
             *step.mutable_input(), *step.mutable_output())) {
      if (!names.contains(name))
        names[name] = makeName(label + "/" + step.op_type() + "_output");
      name = names[name];
    }
    // A node that has been replaced by another op comes last.
    bool isLast = static_cast<int>(index) + 1 == graph->node_size();
    if (step.name() == kSubject || (isLast && !raised.itself)) {
      raised.itself = std::move(step);
      continue;
    }
    // This one restores a flattened softmax's shape, where a 0 is a size.
    if (step.op_type() == "Reshape" && raised.itself && to >= 14)
      assign(step, onnx::MakeAttribute("allowzero", int64_t{1}));
    step.set_name(makeName(label + "/" + step.op_type()));
    (raised.itself ? raised.after : raised.before).push_back(std::move(step));
  }
  if (!raised.itself)
    return llvm::createStringError("ONNX's version converter drops it");
  if (llvm::Error error =
          mend(node, inputs, *raised.itself, graph->node_size() > 1))
    return std::move(error);
  return raised;
}

void NodeRaiser::update(onnx::NodeProto &node, const onnx::NodeProto &raised) {
  std::string label = getLabel(node);
  node.set_op_type(raised.op_type());
  *node.mutable_input() = raised.input();
  *node.mutable_output() = raised.output();
  if (getLabel(node) != label)
    node.set_name(label);
  for (int i = node.attribute_size(); i-- > 0;)
    if (!isBulky(node.attribute(i)) &&
        !findAttribute(raised, node.attribute(i).name()))
      node.mutable_attribute()->DeleteSubrange(i, 1);
  for (onnx::AttributeProto attribute : raised.attribute()) {
    const onnx::AttributeProto *old = findAttribute(node, attribute.name());
    if (old && old->has_doc_string())
      attribute.set_doc_string(old->doc_string());
    assign(node, std::move(attribute));
  }
}
