// A cuDNN backend descriptor: typed attributes, fixed once it is finalized.
#pragma once

#include "Core/Handles.h"

#include <cudnn_graph.h>

#include <cstring>
#include <map>
#include <optional>

namespace amp::cudadouble {

struct OperationGraph;

/// One way to run a graph.
struct Engine {
  int64_t index = 0;
  std::vector<cudnnBackendNumericalNote_t> notes;
  int64_t workspace = 0;
  /// Heuristics may offer a configuration that then fails to make a plan.
  bool plans = true;
  double milliseconds = 1;
  /// Its place in AMP_DOUBLE_TIMES, if that has several.
  std::optional<size_t> candidate;
  bool isCompiled = false;
};

struct Descriptor : Object {
  static constexpr const char *kKind = "cuDNN descriptor";
  static constexpr bool kOwnedByContext = false;

  using Name = cudnnBackendAttributeName_t;
  struct Attribute {
    cudnnBackendAttributeType_t type;
    std::vector<std::byte> bytes;
    /// Copies, so the originals may be destroyed.
    std::vector<std::shared_ptr<const Descriptor>> children;
  };

  /// Refuses a name, type or count that this kind of descriptor does not take.
  void set(Name name, cudnnBackendAttributeType_t type, int64_t count,
           const void *elements);
  /// Refuses unless every required attribute is set.
  void requireComplete() const;

  bool has(Name name) const { return attributes.contains(name); }
  template <typename T>
  std::vector<T> values(Name name) const {
    const std::vector<std::byte> &bytes = attributes.at(name).bytes;
    std::vector<T> result(bytes.size() / sizeof(T));
    std::memcpy(static_cast<void *>(result.data()), bytes.data(), bytes.size());
    return result;
  }
  template <typename T>
  T value(Name name) const {
    return values<T>(name).front();
  }
  bool flag(Name name) const { return has(name) && value<char>(name) != 0; }
  /// An attribute that may be given as a float or a double.
  double real(Name name, double otherwise) const;
  const Descriptor &child(Name name) const {
    return *attributes.at(name).children.front();
  }

  cudnnBackendDescriptorType_t kind{};
  bool finalized = false;
  std::map<Name, Attribute> attributes;
  /// What finalizing, or a query that filled this descriptor, worked out.
  std::shared_ptr<const OperationGraph> graph;
  Engine engine;
};

/// Refuses a kind of descriptor that the double does not model.
void requireModelled(cudnnBackendDescriptorType_t kind);

} // namespace amp::cudadouble
