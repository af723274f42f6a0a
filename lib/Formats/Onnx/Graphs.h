// Walks over ONNX's nested graphs.
#pragma once

#include "../UniqueNames.h"
#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/ADT/StringSet.h"

#include <onnx/onnx_pb.h>

namespace amp::onnx_format {

/// The node's name, or else that of its first output.
std::string getLabel(const onnx::NodeProto &node);
/// The graphs in the node's attributes.
std::vector<onnx::GraphProto *> getSubgraphs(onnx::NodeProto &node);
/// Visits a graph and all that are nested in it.
void forEachGraph(onnx::GraphProto &graph,
                  llvm::function_ref<void(onnx::GraphProto &)> visit);
/// The names that a graph defines itself.
llvm::StringSet<> getLocalNames(const onnx::GraphProto &graph);
/// Visits each mention of an outer value in the node's graphs.
void forEachCapture(onnx::NodeProto &node,
                    llvm::function_ref<void(std::string &)> visit);

/// Puts nodes after those that they read, moving as few as it can. Some
/// converters leave them out of order. A cycle stays out of order, and the
/// nodes before `first` stay where they are.
void sortNodes(onnx::GraphProto &graph, int first = 0);

template <typename Field, typename Predicate>
void eraseIf(Field &field, Predicate shouldErase) {
  // Moving pointers keeps the addresses that the records hold.
  auto kept =
      std::stable_partition(field.pointer_begin(), field.pointer_end(),
                            [&](auto *item) { return !shouldErase(*item); });
  field.erase(field.begin() + (kept - field.pointer_begin()), field.end());
}

} // namespace amp::onnx_format
