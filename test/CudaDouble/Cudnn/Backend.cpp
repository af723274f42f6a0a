// cuDNN's handle and backend calls.
#include "Core/Clock.h"
#include "Core/Context.h"
#include "Core/Memory.h"
#include "Core/Stream.h"
#include "Cudnn/Attention.h"
#include "Cudnn/Engines.h"

#include <algorithm>
#include <bit>
#include <cstdio>

using namespace amp::cudadouble;

// For the handle attributes of graphs and plans.
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

namespace {

struct Handle : Object {
  static constexpr const char *kKind = "cuDNN handle";
  static constexpr bool kOwnedByContext = true;
  CUstream stream = nullptr;
};

thread_local std::array<char, 256> lastError;

cudnnStatus_t toCudnnStatus(CUresult status) {
  return status == CUDA_ERROR_INVALID_VALUE ||
                 status == CUDA_ERROR_INVALID_HANDLE
             ? kBad
             : CUDNN_STATUS_EXECUTION_FAILED_CUDA_DRIVER;
}

template <typename Body>
cudnnStatus_t enterCudnn(const char *function, const Body &body) {
  return enter(function, CUDNN_STATUS_INTERNAL_ERROR, toCudnnStatus, [&] {
    try {
      body();
    } catch (const Refusal &refusal) {
      std::snprintf(lastError.data(), lastError.size(), "%s", refusal.what());
      throw;
    }
  });
}

std::shared_ptr<Descriptor> lookupFinalized(cudnnBackendDescriptor_t handle) {
  std::shared_ptr<Descriptor> descriptor = lookup<Descriptor>(handle);
  require(descriptor->finalized, CUDNN_STATUS_NOT_INITIALIZED,
          "the descriptor is not finalized");
  return descriptor;
}

void finalize(Descriptor &descriptor) {
  descriptor.requireComplete();
  switch (descriptor.kind) {
  case CUDNN_BACKEND_TENSOR_DESCRIPTOR:
    (void)Tensor(descriptor);
    break;
  case CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR:
    (void)Convolution(descriptor);
    break;
  case CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR:
    (void)Pointwise(descriptor);
    break;
  case CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR:
    if (descriptor.has(CUDNN_ATTR_OPERATIONGRAPH_HANDLE))
      lookup<Handle>(
          descriptor.value<void *>(CUDNN_ATTR_OPERATIONGRAPH_HANDLE));
    descriptor.graph = matchAttention(descriptor);
    if (!descriptor.graph)
      descriptor.graph = std::make_shared<ConvolutionGraph>(descriptor);
    break;
  case CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR:
    requireUsable();
    descriptor.graph =
        descriptor.child(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH).graph;
    break;
  case CUDNN_BACKEND_ENGINE_DESCRIPTOR:
  case CUDNN_BACKEND_ENGINECFG_DESCRIPTOR:
    require(descriptor.graph != nullptr, kBad,
            "the double has only the engines that its heuristics return");
    break;
  case CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR: {
    requireUsable();
    requireSafeDuringCapture("making a plan");
    lookup<Handle>(descriptor.value<void *>(CUDNN_ATTR_EXECUTION_PLAN_HANDLE));
    const Descriptor &config =
        descriptor.child(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG);
    descriptor.graph = config.graph;
    descriptor.engine = config.engine;
    break;
  }
  default:
    break;
  }
}

/// The arguments of cudnnBackendGetAttribute that receive the answer.
struct Query {
  cudnnBackendAttributeType_t type;
  int64_t capacity;
  int64_t *count;
  void *elements;

  /// Gives the count, and returns how many elements to write.
  int64_t begin(cudnnBackendAttributeType_t expected, size_t size) const {
    require(type == expected, CUDNN_STATUS_BAD_PARAM_ATTRIBUTE_TYPE,
            "wrong attribute type");
    require(capacity == 0 || (capacity > 0 && elements), kBad,
            "nowhere to put the elements");
    auto available = static_cast<int64_t>(size);
    int64_t written = std::min(available, capacity);
    if (count)
      *count = capacity == 0 ? available : written;
    return written;
  }

  template <typename T>
  void answer(cudnnBackendAttributeType_t expected,
              const std::vector<T> &values) const {
    std::copy_n(values.begin(), begin(expected, values.size()),
                static_cast<T *>(elements));
  }

  /// Descriptors are returned by filling ones that the caller has created.
  void answer(cudnnBackendDescriptorType_t kind, const Descriptor &from,
              const std::vector<Engine> &engines) const {
    int64_t written = begin(CUDNN_TYPE_BACKEND_DESCRIPTOR, engines.size());
    for (int64_t i = 0; i < written; ++i) {
      auto target = lookup<Descriptor>(static_cast<void **>(elements)[i]);
      require(target->kind == kind, CUDNN_STATUS_BAD_PARAM_DESCRIPTOR_TYPE,
              "the wrong kind of descriptor to fill");
      target->graph = from.graph;
      target->engine = engines[i];
      target->finalized = true;
    }
  }
};

void getAttribute(const Descriptor &descriptor, Descriptor::Name name,
                  const Query &query) {
  auto requireKind = [&](cudnnBackendDescriptorType_t kind) {
    require(descriptor.kind == kind, kBad, "attribute ", name,
            " belongs to another kind of descriptor");
  };
  const Engine &engine = descriptor.engine;
  switch (name) {
  case CUDNN_ATTR_ENGINEHEUR_RESULTS:
    requireKind(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR);
    return query.answer(
        CUDNN_BACKEND_ENGINECFG_DESCRIPTOR, descriptor,
        rankEngines(*descriptor.graph, descriptor.value<cudnnBackendHeurMode_t>(
                                           CUDNN_ATTR_ENGINEHEUR_MODE)));
  case CUDNN_ATTR_ENGINECFG_ENGINE:
    requireKind(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR);
    return query.answer(CUDNN_BACKEND_ENGINE_DESCRIPTOR, descriptor, {engine});
  case CUDNN_ATTR_ENGINE_GLOBAL_INDEX:
    requireKind(CUDNN_BACKEND_ENGINE_DESCRIPTOR);
    return query.answer(CUDNN_TYPE_INT64, Dims{engine.index});
  case CUDNN_ATTR_ENGINE_NUMERICAL_NOTE:
    requireKind(CUDNN_BACKEND_ENGINE_DESCRIPTOR);
    return query.answer(CUDNN_TYPE_NUMERICAL_NOTE, engine.notes);
  case CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE:
    requireKind(CUDNN_BACKEND_ENGINE_DESCRIPTOR);
    return query.answer(CUDNN_TYPE_BEHAVIOR_NOTE,
                        std::vector(engine.isCompiled ? 1 : 0,
                                    CUDNN_BEHAVIOR_NOTE_RUNTIME_COMPILATION));
  case CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE:
    requireKind(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
    return query.answer(CUDNN_TYPE_INT64, Dims{engine.workspace});
  default:
    refuse(CUDNN_STATUS_NOT_SUPPORTED,
           "the double does not model reading attribute ", name);
  }
}

/// Checks a variant pack against the graph, and returns what it gives.
Bindings bind(const OperationGraph &graph, const Descriptor &pack,
              const Workspace &workspace) {
  auto uids = pack.values<int64_t>(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS);
  auto pointers =
      pack.values<CUdeviceptr>(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS);
  require(uids.size() == pointers.size(), kBad,
          "the UIDs and the pointers differ in count");
  Bindings bindings;
  auto &addresses = bindings.addresses;
  for (size_t i = 0; i < uids.size(); ++i) {
    auto tensor = graph.tensors.find(uids[i]);
    require(tensor != graph.tensors.end() && !tensor->second.isVirtual &&
                addresses.emplace(uids[i], pointers[i]).second,
            kBad, "UID ", uids[i], " is unknown, virtual or repeated");
  }
  for (const auto &[uid, tensor] : graph.tensors)
    require(tensor.isVirtual || addresses.contains(uid), kBad, "tensor ", uid,
            " has no pointer");

  const Tensor &output = graph.output();
  Array written = output.at(addresses.at(output.uid));
  std::vector<Array> arrays;
  for (auto [uid, address] : addresses) {
    const Tensor &tensor = graph.tensors.at(uid);
    if (tensor.isByValue) {
      const auto *scalar = std::bit_cast<const float *>(address);
      requireHostPointer(scalar, "a tensor that goes by value");
      bindings.scalars[uid] = *scalar;
      continue;
    }
    const Array &array = arrays.emplace_back(tensor.at(address));
    require(address % tensor.alignment == 0,
            CUDNN_STATUS_BAD_PARAM_MISALIGNED_POINTER, array.name,
            " is not aligned to ", tensor.alignment, " bytes");
    array.requireInBounds();
    require(uid == output.uid || !array.overlaps(written), kBad,
            "the output overlaps ", array.name);
  }
  workspace.requireValid(arrays);
  return bindings;
}

} // namespace

const char *cudnnGetErrorString(cudnnStatus_t status) {
  switch (CUDNN_STATUS_CATEGORY(status)) {
  case CUDNN_STATUS_SUCCESS:
    return "CUDNN_STATUS_SUCCESS";
  case CUDNN_STATUS_CATEGORY(CUDNN_STATUS_NOT_INITIALIZED):
    return "CUDNN_STATUS_NOT_INITIALIZED";
  case CUDNN_STATUS_BAD_PARAM:
    return "CUDNN_STATUS_BAD_PARAM";
  case CUDNN_STATUS_NOT_SUPPORTED:
    return "CUDNN_STATUS_NOT_SUPPORTED";
  case CUDNN_STATUS_EXECUTION_FAILED:
    return "CUDNN_STATUS_EXECUTION_FAILED";
  default:
    return "CUDNN_STATUS_INTERNAL_ERROR";
  }
}

void cudnnGetLastErrorString(char *message, size_t capacity) {
  std::snprintf(message, capacity, "%s", lastError.data());
  lastError[0] = '\0';
}

size_t cudnnGetVersion() { return CUDNN_VERSION + libraryPatch(); }

cudnnStatus_t cudnnCreate(cudnnHandle_t *handle) {
  return enterCudnn(__func__, [&] {
    requireUsable();
    requireSafeDuringCapture("creating a handle");
    create<Handle>(handle);
  });
}

cudnnStatus_t cudnnDestroy(cudnnHandle_t handle) {
  return enterCudnn(__func__, [&] {
    requireCurrent();
    requireSafeDuringCapture("destroying a handle");
    destroy<Handle>(handle);
  });
}

cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t streamId) {
  return enterCudnn(__func__, [&] {
    requireUsable();
    findStream(streamId);
    lookup<Handle>(handle)->stream = streamId;
  });
}

cudnnStatus_t
cudnnBackendCreateDescriptor(cudnnBackendDescriptorType_t descriptorType,
                             cudnnBackendDescriptor_t *descriptor) {
  return enterCudnn(__func__, [&] {
    requireModelled(descriptorType);
    create<Descriptor>(descriptor)->kind = descriptorType;
  });
}

cudnnStatus_t
cudnnBackendDestroyDescriptor(cudnnBackendDescriptor_t descriptor) {
  return enterCudnn(__func__, [&] { destroy<Descriptor>(descriptor); });
}

cudnnStatus_t
cudnnBackendSetAttribute(cudnnBackendDescriptor_t descriptor,
                         cudnnBackendAttributeName_t attributeName,
                         cudnnBackendAttributeType_t attributeType,
                         int64_t elementCount, const void *arrayOfElements) {
  return enterCudnn(__func__, [&] {
    lookup<Descriptor>(descriptor)
        ->set(attributeName, attributeType, elementCount, arrayOfElements);
  });
}

cudnnStatus_t cudnnBackendFinalize(cudnnBackendDescriptor_t descriptor) {
  bool declined = false;
  cudnnStatus_t status = enterCudnn(__func__, [&] {
    Descriptor &target = *lookup<Descriptor>(descriptor);
    finalize(target);
    declined = target.kind == CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR &&
               !target.engine.plans;
    target.finalized = !declined;
  });
  // No fault of the caller's, so it is not explained on stderr.
  return declined ? CUDNN_STATUS_NOT_SUPPORTED : status;
}

cudnnStatus_t
cudnnBackendGetAttribute(cudnnBackendDescriptor_t descriptor,
                         cudnnBackendAttributeName_t attributeName,
                         cudnnBackendAttributeType_t attributeType,
                         int64_t requestedElementCount, int64_t *elementCount,
                         void *arrayOfElements) {
  return enterCudnn(__func__, [&] {
    getAttribute(
        *lookupFinalized(descriptor), attributeName,
        {attributeType, requestedElementCount, elementCount, arrayOfElements});
  });
}

cudnnStatus_t cudnnBackendExecute(cudnnHandle_t handle,
                                  cudnnBackendDescriptor_t executionPlan,
                                  cudnnBackendDescriptor_t variantPack) {
  return enterCudnn(__func__, [&] {
    requireUsable();
    std::shared_ptr<Descriptor> plan = lookupFinalized(executionPlan);
    std::shared_ptr<Descriptor> pack = lookupFinalized(variantPack);
    require(plan->kind == CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR &&
                pack->kind == CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR,
            CUDNN_STATUS_BAD_PARAM_DESCRIPTOR_TYPE,
            "expected a plan and a variant pack");
    Workspace workspace{0, static_cast<size_t>(plan->engine.workspace)};
    if (pack->has(CUDNN_ATTR_VARIANT_PACK_WORKSPACE))
      workspace.address =
          pack->value<CUdeviceptr>(CUDNN_ATTR_VARIANT_PACK_WORKSPACE);
    Bindings bindings = bind(*plan->graph, *pack, workspace);
    Engine engine = plan->engine;
    bool tf32 = usesTf32(*plan->graph, engine);
    findStream(lookup<Handle>(handle)->stream)->enqueue([=] {
      // A plan owns its kernels, so it must outlive the graphs that launch it.
      const OperationGraph &graph = *lookup<Descriptor>(executionPlan)->graph;
      workspace.scribble();
      graph.compute(bindings, tf32);
      passTime(engine.milliseconds);
    });
    log(concat("cudnnBackendExecute ", plan->graph->summary(),
               " compute=", tf32 ? "tf32" : "f32", " engine=", nameOf(engine),
               engine.candidate ? concat(" candidate=", *engine.candidate)
                                : ""));
  });
}
