// The graph of models/model.json, and what becomes of its parts on import.
#pragma once

#include "../NodeBuilder.h"
#include "Archive.h"
#include "amp/Formats/Edits.h"
#include "amp/Support/Limits.h"

#include <deque>
#include <nlohmann/json_fwd.hpp>

namespace amp::torch {

using Json = nlohmann::json;
using llvm::ArrayRef;
using llvm::SmallVector;
using llvm::StringRef;
using mlir::Type;
using mlir::Value;

/// Between PyTorch's numbers for dtypes, and element types.
Type importElement(int64_t dtype, mlir::MLIRContext *context);
int64_t exportElement(Type element);

struct Node;
struct Storage;

/// A tensor, or a symbolic number, that has a name in a graph.
struct Variable {
  std::string name;
  bool isTensor = false;
  Type element;
  /// Nothing for the result of an op that raised.
  std::optional<Ints> sizes;
  /// The text of each size that is dynamic, or of the number itself.
  SmallVector<std::string, 0> symbols;
  std::string device;
  bool isContiguous = false;
  /// A node or the graph's outputs name it, if only to measure it.
  bool isRead = false;

  // From Aliases.h.
  Storage *storage = nullptr;
  /// What it is another name for, and the node if that rearranges it.
  Variable *parent = nullptr;
  Node *view = nullptr;
  bool mayBeCopy = false;
  size_t lastRead = 0;

  // From the import.
  Value value;
  /// How many writes to its storage `value` has seen.
  size_t version = 0;
  /// Where each element lies in the storage, once that is needed.
  Value positions;
  /// Of `value`, or of what it is a cast of.
  ValueId id = kNoValue;
};

/// How a node reads a variable in the module.
struct Use {
  Value source;
  /// The op that has it as an operand, perhaps through a cast. With none, the
  /// node takes it in whichever type it has.
  mlir::Operation *owner = nullptr;
  unsigned operand = 0;
  /// PyTorch's type promotion applies to it.
  bool promotes = false;
  /// An op between the variable and `source`, which holds it to its type.
  mlir::Operation *barrier = nullptr;

  ValueId sourceId = kNoValue;
  std::optional<NodeId> ownerId, barrierId;
};

/// An argument, or one element of a list.
struct Item {
  enum class Kind : uint8_t { None, Variable, Int, Real, Bool, Text, Other };
  Kind kind = Kind::Other;
  int64_t integer = 0;
  double real = 0;
  std::string text;
  Variable *variable = nullptr;
  /// The variable's name in the JSON.
  Json *name = nullptr;
  Use use;

  bool isTensor() const { return variable && variable->isTensor; }
};

struct Argument {
  std::string name;
  SmallVector<Item, 1> items;
};

struct Graph;

struct Node {
  Json *json = nullptr;
  /// With its module's path: "layer1.0.conv1/conv2d".
  std::string name;
  /// "aten.add_", and the name of the op that does the same out of place, as
  /// "add". `base` is empty for an op of any other library.
  std::string op, base, overload;
  bool isInPlace = false;
  std::vector<Argument> arguments;
  /// Null where there is none.
  SmallVector<Variable *, 1> outputs;
  std::vector<std::unique_ptr<Graph>> graphs;
  llvm::StringMap<std::string> metadata;

  /// What it writes to, from Aliases.h.
  SmallVector<Variable *, 0> written;
  /// It is a conversion, and a write would show if it made no copy.
  bool mustCopy = false;

  // From the import.
  /// It is a cast that the passes place afresh.
  bool isCast = false;
  /// Its graphs are imported.
  bool isOpen = false;
  /// Its `dtype` argument, given or not, says the type of its result.
  bool statesType = false;

  Argument *find(StringRef wanted);
  /// The first item of that argument, or null if it is left out or None.
  Item *findItem(StringRef wanted);
  /// Its first argument, if that is a tensor.
  Variable *getSelf() const;
  SmallVector<Item *> getTensors();
};

struct Graph {
  Json *json = nullptr;
  /// Null for an input that is no variable.
  std::vector<Variable *> inputs;
  std::vector<Item> outputs;
  std::deque<Node> nodes;
  std::deque<Variable> variables;
};

/// What the program says of one of its inputs.
struct InputSpec {
  /// Its key in the weights' or the constants' index, if it is stored.
  std::string key;
  /// An output of the program replaces what is stored.
  bool isUpdated = false;
  /// For a running program's graph; see kRoleAttr.
  std::string role, name;
  SmallVector<double, 0> example;
};

struct Program {
  Program(StringRef text, mlir::MLIRContext *context);
  ~Program();

  std::unique_ptr<Json> json;
  Graph graph;
  llvm::StringMap<InputSpec> inputs;
  /// It is a running program's graph, whose names and weights have to stay.
  bool isLive = false;
};

/// Throws Malformed, which names the entry.
Json parseJson(StringRef text, StringRef entry);

} // namespace amp::torch
