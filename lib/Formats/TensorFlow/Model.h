// A TensorFlow model in memory, and where the importer found each node and
// value.
#pragma once

#include "Body.h"
#include "amp/Dialect/Names.h"
#include "amp/Formats/TensorFlow.h"

#include <deque>

namespace amp::tf {

/// An input of a node, or a result of a body.
struct Use {
  Value source;
  /// An operand that stands for it. Without one, it is not the passes' to
  /// rewire.
  mlir::Operation *owner = nullptr;
  unsigned operand = 0;
  /// The same by number, since the passes erase ops.
  ValueId sourceId = kNoValue;
  std::optional<NodeId> ownerId;
};

/// What became of one of a body's entries.
struct Imported {
  SmallVector<Use, 2> inputs;
  /// A value is null if nothing reads that output.
  SmallVector<Value, 1> values;
  SmallVector<ValueId, 1> results;
  bool exists = false;
  /// It is a Cast that the passes may move, or a Const that they may convert.
  bool isCast = false;
  std::optional<NodeId> constant;
};

/// The graph, or a function as one node calls it. Each call is imported by
/// itself, since each may need other types.
struct Instance {
  const Body *body;
  /// The caller, its node, and the attribute that names the function: none if
  /// the node's op does.
  Instance *caller = nullptr;
  unsigned callNode = 0;
  StringRef attribute;
  std::optional<int> position;
  /// What its nodes' names start with in messages.
  std::string prefix;
  unsigned depth = 0;
  /// It does nothing but call one function, and so do all its callers.
  bool onlyCalls = false;
  std::vector<Imported> entries;
  SmallVector<Use, 0> returns;
};

/// A tensor of the graph that is known outside by its name.
struct Endpoint {
  std::string key, tensor;
  Port port;
  /// What a signature states of it.
  const TensorShape *shape = nullptr;
};

class Model : public SourceModel {
public:
  std::vector<std::string> getCompanions(StringRef path) const override {
    return {};
  }
  LogicalResult write(const Edits &edits, StringRef path,
                      OutputOpener open) override;
  std::optional<std::string> getMetadata(StringRef key) const override;
  void setMetadata(StringRef key, StringRef value) override;
  bool isFolder() const override { return !folder.empty(); }
  bool fixesInterface() const override { return isFolder(); }

  mlir::InFlightDiagnostic error() const {
    return mlir::emitError(mlir::UnknownLoc::get(context));
  }
  const Body &getBody(const Function &function);

  mlir::MLIRContext *context = nullptr;
  /// A SavedModel's. Empty for a GraphDef, which is put in one all the same.
  std::string folder;
  bool isText = false;
  std::shared_ptr<SavedModel> message = std::make_shared<SavedModel>();
  MetaGraph *meta = nullptr;

  Functions functions;
  std::optional<Body> graph;
  std::vector<Endpoint> inputs, outputs;
  /// What other signatures feed and fetch, which must keep its name and type.
  std::vector<Endpoint> reserved;
  /// The nodes to run besides those that the outputs need.
  SmallVector<unsigned> targets;
  /// The values of the variables that the model only reads, by node.
  llvm::DenseMap<unsigned, mlir::ElementsAttr> variables;

  /// The graph's comes first, and a callee after its caller.
  std::deque<Instance> instances;
  /// The element type that each value was imported with.
  std::vector<Type> elements;

private:
  std::map<const Function *, Body> bodies;
  std::map<std::string, std::string> metadata;
};

inline constexpr llvm::StringLiteral kSavedModelFile = "saved_model.pb";
/// Deeper calls stay foreign, which bounds the recursion.
inline constexpr unsigned kMostCallDepth = 100;

/// The node that holds the model's metadata, since a graph has no other place.
inline constexpr llvm::StringLiteral kMetadataNode = "amp_opt/metadata";

/// Fills in `variables`.
LogicalResult loadVariables(Model &model);
/// Builds the module and the instances.
LogicalResult importGraph(Model &model, const TensorFlowOptions &options);
/// Applies the edits to the message.
LogicalResult patch(Model &model, const Edits &edits);

/// The user's line for each "node@function" that the graph records one for.
llvm::StringMap<SourceLine> findSourceLines(const DebugInfo &info);

} // namespace amp::tf
