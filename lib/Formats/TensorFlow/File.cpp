// Reads GraphDef files and SavedModel folders.

#include "../Protobuf.h"
#include "Model.h"
#include "amp/Analysis/NameMatching.h"
#include "amp/Runtime/StrayFiles.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

#include <filesystem>
#include <fstream>
#include <google/protobuf/io/zero_copy_stream_impl.h>
#include <google/protobuf/text_format.h>
#include <google/protobuf/util/message_differencer.h>

using namespace mlir;
namespace fs = std::filesystem;
namespace proto = google::protobuf;

namespace amp::tf {

const Body &Model::getBody(const Function &function) {
  return bodies.try_emplace(&function, function, functions).first->second;
}
static LogicalResult parse(Model &model, const std::string &path,
                           proto::Message &message, StringRef what) {
  static constexpr int kMostNesting = 100;
  auto error = [&](int line = 0) {
    return emitError(FileLineColLoc::get(model.context, path, line, 0));
  };
  std::ifstream file(path, std::ios::binary);
  if (!file)
    return error() << "cannot read it: "
                   << std::generic_category().message(errno);
  if (!model.isText)
    return message.ParseFromIstream(&file)
               ? success()
               : error() << rt::explainStrayFile(
                     path, ("it is not " + what + ", or is damaged").str());
  proto::io::IstreamInputStream stream(&file);
  proto::TextFormat::Parser parser;
  FirstError first;
  parser.RecordErrorsTo(&first);
  parser.SetRecursionLimit(kMostNesting);
  return parser.Parse(&stream, &message)
             ? success()
             : error(first.line) << rt::explainStrayFile(
                   path, ("it is not " + what + " in text form: " + first.text)
                             .str());
}

static LogicalResult addEndpoint(Model &model, std::vector<Endpoint> &endpoints,
                                 StringRef key, StringRef tensor,
                                 const TensorShape *shape = nullptr) {
  std::optional<Port> port = model.graph->read(tensor);
  if (tensor.empty())
    return model.error() << "the signature's '" << key
                         << "' is sparse or ragged, which is not supported";
  if (!port)
    return model.error() << "the graph has no tensor '" << tensor << "'";
  endpoints.push_back({key.str(), tensor.str(), *port, shape});
  return success();
}

/// A placeholder that nothing reads is an input, not an output.
static LogicalResult findGraphOutputs(Model &model,
                                      ArrayRef<std::string> wanted) {
  Body &graph = *model.graph;
  for (StringRef name : wanted) {
    name = dropFirstPort(name);
    std::optional<unsigned> node = graph.find(name.split(':').first);
    if (!node) {
      InFlightDiagnostic error = model.error()
                                 << "--outputs names '" << name
                                 << "', but there is no such node";
      suggestNearestNames(error, name,
                          llvm::map_to_vector(graph.entries, [](auto &entry) {
                            return entry.node->name();
                          }));
      return error;
    }
    if (const auto &sites = graph.entries[*node].sites;
        sites && sites->outputs.empty())
      model.targets.push_back(*node);
    else if (failed(addEndpoint(model, model.outputs, name, name)))
      return failure();
  }
  if (!wanted.empty())
    return success();
  // No output would lead to a cycle that nothing else consumes.
  if (std::optional<unsigned> cycle =
          graph.sort(llvm::to_vector(llvm::seq(graph.nodeCount))).cycle) {
    const Node &node = *graph.entries[*cycle].node;
    return model.error() << node.op() << " '" << node.name()
                         << "' depends on itself";
  }
  DenseSet<unsigned> awaited;
  for (const Body::Entry &entry : graph.entries)
    awaited.insert_range(entry.controls);
  for (auto [number, entry] : llvm::enumerate(graph.entries)) {
    if (awaited.contains(number) ||
        entry.is({"Placeholder", "Assert", "PrintV2"}) ||
        llvm::any_of(entry.readers, std::identity()))
      continue;
    const std::string &name = entry.node->name();
    size_t count = entry.sites ? entry.sites->outputs.size() : 1;
    if (!count || isVariableWriter(entry.node->op()))
      model.targets.push_back(number);
    else
      for (size_t i = 0; i < (entry.is({"Merge", "FusedBatchNorm",
                                        "FusedBatchNormV2", "FusedBatchNormV3"})
                                  ? 1
                                  : count);
           ++i) {
        std::string tensor = i ? name + ":" + std::to_string(i) : name;
        if (failed(addEndpoint(model, model.outputs, tensor, tensor)))
          return failure();
      }
  }
  return success();
}

static LogicalResult readSignature(Model &model, StringRef name) {
  for (const MetaGraph::NamedSignature &signature :
       model.meta->signature_def()) {
    bool isChosen = signature.key() == name;
    for (auto [entries, endpoints] :
         {std::pair(&signature.value().inputs(), &model.inputs),
          std::pair(&signature.value().outputs(), &model.outputs)})
      for (const Signature::Entry &entry : *entries) {
        const auto &info = entry.value();
        if (isChosen &&
            failed(addEndpoint(model, *endpoints, entry.key(), info.name(),
                               info.has_tensor_shape() ? &info.tensor_shape()
                                                       : nullptr)))
          return failure();
        if (std::optional<Port> port =
                isChosen ? std::nullopt : model.graph->read(info.name()))
          model.reserved.push_back({entry.key(), info.name(), *port});
      }
  }
  // The order of a map's entries is chance.
  for (auto *endpoints : {&model.inputs, &model.outputs})
    llvm::sort(*endpoints, [](const Endpoint &a, const Endpoint &b) {
      return a.key < b.key;
    });
  return success();
}

/// The graph that has the signature: the one for serving, if several do.
static LogicalResult readSavedModel(Model &model, StringRef signature) {
  fs::path file = fs::path(model.folder) / kSavedModelFile.str();
  if (std::error_code ignored; !fs::exists(file, ignored))
    return model.error()
           << (fs::exists(file.string() + "txt", ignored)
                   ? "a SavedModel in text form is not supported; save it "
                     "without as_text"
                   : "it is a folder, not a file, and holds no saved_model.pb");
  if (failed(parse(model, file, *model.message, "a SavedModel")))
    return failure();
  std::vector<std::string> known;
  for (MetaGraph &meta : *model.message->mutable_meta_graphs())
    for (const MetaGraph::NamedSignature &each : meta.signature_def()) {
      if (!each.key().starts_with("__"))
        known.push_back(each.key());
      if (each.key() == signature &&
          (!model.meta ||
           llvm::is_contained(meta.meta_info_def().tags(), "serve")))
        model.meta = &meta;
    }
  if (model.meta)
    return success();
  llvm::sort(known);
  InFlightDiagnostic error = model.error()
                             << "it has no signature '" << signature << "'";
  error.attachNote()
      << (known.empty()
              ? "help: save it with signatures=, or with Keras's model.export"
              : "help: --signature takes one of: " + llvm::join(known, ", "));
  return error;
}

/// The order of a map's entries is chance, so it does not count.
static bool isSame(const Function &a, const Function &b) {
  proto::util::MessageDifferencer differencer;
  for (const proto::Descriptor *type :
       {Function::descriptor(), Node::descriptor(), FunctionRef::descriptor()})
    for (int i = 0; i < type->field_count(); ++i)
      if (type->field(i)->is_repeated() && type->field(i)->message_type() &&
          type->field(i)->message_type() != Node::descriptor())
        differencer.TreatAsSet(type->field(i));
  return differencer.Compare(a, b);
}

/// TensorFlow refuses the same. What is known of an op goes by its name.
static LogicalResult findFunctions(Model &model) {
  for (const Function &function :
       model.meta->graph_def().library().function()) {
    StringRef name = function.signature().name();
    if (name.empty())
      return model.error() << "a function lacks its name";
    if (isKnownOp(name))
      return model.error() << "the function '" << name << "' has an op's name";
    const Function *&known = model.functions[name];
    if (known && !isSame(*known, function))
      return model.error() << "two functions are called '" << name << "'";
    known = &function;
  }
  return success();
}

static LogicalResult readModel(Model &model, StringRef path,
                               const TensorFlowOptions &options) {
  if (llvm::sys::fs::is_directory(path))
    model.folder = path;
  else if (llvm::sys::path::filename(path) == kSavedModelFile)
    model.folder = fs::path(path.str()).has_parent_path()
                       ? llvm::sys::path::parent_path(path)
                       : ".";
  StringRef signature = options.signature.empty()
                            ? "serving_default"
                            : StringRef(options.signature);
  if (model.isFolder() && !options.outputs.empty())
    return model.error()
           << "--outputs is for a graph; a SavedModel goes by --signature";
  if (!model.isFolder() && !options.signature.empty())
    return model.error()
           << "--signature is for a SavedModel; a graph goes by --outputs";
  if (model.isFolder()) {
    if (failed(readSavedModel(model, signature)))
      return failure();
  } else {
    model.isText = path.ends_with(".pbtxt");
    model.meta = model.message->add_meta_graphs();
    if (failed(parse(model, path.str(), *model.meta->mutable_graph_def(),
                     "a TensorFlow graph")))
      return failure();
  }
  const Graph &graph = model.meta->graph_def();
  if (graph.node().empty())
    return model.error() << "it is not a TensorFlow graph, or has no nodes";
  if (failed(findFunctions(model)))
    return failure();
  if (const std::string &problem =
          model.graph.emplace(graph, model.functions).problem;
      !problem.empty())
    return model.error() << problem;
  if (!model.isFolder())
    return findGraphOutputs(model, options.outputs);
  return success(succeeded(readSignature(model, signature)) &&
                 succeeded(loadVariables(model)));
}

} // namespace amp::tf

bool amp::isSavedModel(StringRef path) {
  return llvm::sys::fs::is_directory(path) ||
         llvm::sys::path::filename(path) == tf::kSavedModelFile;
}

bool amp::isTensorFlow(StringRef path) {
  if (isSavedModel(path) || path.ends_with(".pbtxt"))
    return true;
  // An ONNX model may be called .pb too. It starts with its version, a number.
  static constexpr int kNumberField = 0x08;
  return path.ends_with(".pb") &&
         (!llvm::sys::fs::is_regular_file(path) ||
          std::ifstream(path.str(), std::ios::binary).get() != kNumberField);
}

std::unique_ptr<amp::SourceModel>
amp::importTensorFlow(StringRef path, MLIRContext &context,
                      const TensorFlowOptions &options) {
  context.loadDialect<AmpDialect>();
  auto model = std::make_unique<tf::Model>();
  model->context = &context;
  if (failed(tf::readModel(*model, path, options)) ||
      failed(tf::importGraph(*model, options)))
    return nullptr;
  if (model->isFolder())
    model->dataFiles = {model->folder};
  return model;
}
