// The nodes of a graph or a function, with their edges resolved.
#pragma once

#include "OpTable.h"

namespace amp::tf {

using Functions = llvm::StringMap<const Function *>;

/// An output of one of a body's entries.
struct Port {
  unsigned entry = 0, index = 0;
  auto operator<=>(const Port &) const = default;
};

class Body {
public:
  /// A node. After the nodes come a function's arguments, which have none.
  struct Entry {
    const Node *node = nullptr;
    /// Nothing for an unknown op.
    std::optional<Sites> sites;
    SmallVector<Port, 2> inputs;
    SmallVector<unsigned, 0> controls;
    /// How often each output is read. Of an unknown op, only those that are
    /// read are known to exist.
    SmallVector<unsigned, 1> readers;
    /// Why the node is malformed. That matters only if it is needed.
    std::string problem;

    bool is(ArrayRef<StringRef> ops) const {
      return node && isOneOf(*node, ops);
    }
  };

  Body(const Graph &graph, const Functions &functions);
  Body(const Function &function, const Functions &functions);

  /// Resolves "node:1" in a graph, and "node:output:1" in a function, and
  /// counts a reader.
  std::optional<Port> read(StringRef tensor);
  std::optional<unsigned> find(StringRef name) const;
  /// The index that edges give an unknown op's output.
  unsigned getWrittenIndex(Port port) const;

  /// The nodes that `roots` need, each after those that it waits for, but for a
  /// loop's way back. Assertions are left out, and nothing is followed past
  /// `stops`. Fails with a node that is on a cycle.
  struct Order {
    std::vector<unsigned> nodes;
    std::optional<unsigned> cycle;
  };
  Order sort(ArrayRef<unsigned> roots,
             const llvm::DenseSet<unsigned> &stops = {}) const;

  /// Null for a graph.
  const Function *function = nullptr;
  unsigned nodeCount = 0;
  std::vector<Entry> entries;
  /// What a function returns, and the nodes that it has to run besides.
  SmallVector<Port> returns;
  SmallVector<unsigned> controlReturns;
  std::string problem;
  /// The outputs after each node's first, and the inputs that no edge gives.
  int64_t extraPorts = 0;

private:
  /// False if there are too many, which a few bytes can ask for.
  bool addPorts(size_t count);
  void addNodes(const Nodes &nodes, const Functions &functions);
  void connect(Entry &entry);

  llvm::StringMap<unsigned> names;
  /// Numbers the outputs that a function reads of its unknown ops.
  std::map<std::tuple<unsigned, StringRef, unsigned>, unsigned> unknownOutputs;
  std::map<Port, unsigned> writtenIndices;
};

} // namespace amp::tf
