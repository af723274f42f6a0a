// What inlining has to remember for the calls to be restored.
#pragma once

#include "Model.h"
#include "llvm/ADT/StringMap.h"

#include <deque>

namespace amp::onnx_format {

using NodeList = google::protobuf::RepeatedPtrField<onnx::NodeProto>;
using FunctionList = google::protobuf::RepeatedPtrField<onnx::FunctionProto>;

using CallId = int;
inline constexpr CallId kNoCall = -1;

/// Where a node of the inlined graph was written.
struct NodeOrigin {
  /// Null for a node that was added beside one.
  const onnx::NodeProto *node = nullptr;
  /// The call whose function holds it.
  CallId call = kNoCall;
  /// It is in the function's body itself, and not in a graph within that.
  bool isDirect = false;

  /// The call that it is folded into, among those of its own graph.
  CallId getOwner() const { return isDirect ? call : kNoCall; }
};

struct InlinedCall {
  NodeOrigin site;
  const onnx::FunctionProto *function = nullptr;
  /// The values of the function's attributes, defaults included.
  llvm::StringMap<const onnx::AttributeProto *> attributes;
  bool staysInlined = false;
};

/// Finds the function that a node calls.
class FunctionIndex {
public:
  explicit FunctionIndex(const FunctionList &functions);
  /// Null if it calls none.
  const onnx::FunctionProto *find(const onnx::NodeProto &node) const;

private:
  llvm::StringMap<const onnx::FunctionProto *> functions;
};

struct InlinedCalls {
  /// Lists the calls and nodes that inlining the graph will give.
  void plan(const onnx::GraphProto &graph);
  /// Marks the inlined nodes, since passes move, delete and add nodes.
  void markAll(onnx::GraphProto &graph);
  void mark(onnx::NodeProto &node, const NodeOrigin &origin);
  /// Empty for a node without a mark.
  NodeOrigin getOrigin(const onnx::NodeProto &node) const;
  static void unmark(onnx::NodeProto &node);
  /// The callers around it then stay inlined too.
  void keepInlined(CallId id);

  /// As the model had them.
  FunctionList functions;
  int opsetCount = 0;
  /// ONNX's opset while the functions were inlined.
  int64_t opset = 0;
  bool hasDefaults = false;
  /// Each comes before the calls inside it.
  std::vector<InlinedCall> calls;
  std::vector<NodeOrigin> origins;
  /// Of the casts in functions' subgraphs, by their results. Patching may write
  /// one that fills an output anew.
  llvm::StringMap<NodeOrigin> innerCasts;
  /// The calling nodes that no function holds.
  std::deque<onnx::NodeProto> sites;

private:
  void plan(const NodeList &nodes, CallId call, bool isDirect,
            const FunctionIndex &index);
};

/// Visits each node, and then those of its graphs.
void forEachNode(NodeList &nodes,
                 llvm::function_ref<void(onnx::NodeProto &)> visit);

/// Says what is wrong with the names of a call, or of a function that is
/// called, or nothing. Inlining would hide it, or blame other names.
std::string findNameFault(InlinedCalls &calls);
/// Fails, without inlining, if that would not end or would pass a limit.
mlir::LogicalResult checkExpansion(const Model &model);

/// The element type that each value now has, by name.
using ElementTypes = llvm::StringMap<mlir::Type>;

/// A function that computes what some inlined nodes do.
struct OutlinedCall {
  onnx::FunctionProto function;
  /// The graph's names for its inputs and outputs. An input that no node reads
  /// is empty.
  std::vector<std::string> inputs, outputs;
  /// The calling node as it was, with its inputs and outputs where the new
  /// function has them.
  onnx::NodeProto site;
};

/// Moves the nodes of `body` into a function that is as like the call's own as
/// they allow. `escapes` says whether other nodes read a value.
OutlinedCall outline(const InlinedCalls &calls, CallId id,
                     onnx::GraphProto &body, const ElementTypes &elements,
                     llvm::function_ref<bool(llvm::StringRef)> escapes);

} // namespace amp::onnx_format
