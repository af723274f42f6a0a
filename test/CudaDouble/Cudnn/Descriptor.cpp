#include "Cudnn/Descriptor.h"

#include <algorithm>

namespace amp::cudadouble {
namespace {

enum Flags : uint8_t { kOptional = 0, kRequired = 1, kList = 2 };

struct Rule {
  cudnnBackendDescriptorType_t owner;
  cudnnBackendAttributeName_t name;
  const char *spelling;
  /// CUDNN_TYPE_DOUBLE admits a float too.
  cudnnBackendAttributeType_t type;
  int flags;
  /// The kind of descriptor that the attribute holds, where only one will do.
  std::optional<cudnnBackendDescriptorType_t> holds;
};

#define AMP_VALUE(owner, name, type, flags)                                    \
  {CUDNN_BACKEND_##owner##_DESCRIPTOR, CUDNN_ATTR_##owner##_##name,            \
   "CUDNN_ATTR_" #owner "_" #name, CUDNN_TYPE_##type, flags}
#define AMP_CHILD(owner, name, kind, flags)                                    \
  {CUDNN_BACKEND_##owner##_DESCRIPTOR,                                         \
   CUDNN_ATTR_##owner##_##name,                                                \
   "CUDNN_ATTR_" #owner "_" #name,                                             \
   CUDNN_TYPE_BACKEND_DESCRIPTOR,                                              \
   flags,                                                                      \
   CUDNN_BACKEND_##kind##_DESCRIPTOR}

// The two handles are deprecated, but nothing else tells cuDNN which device to
// plan for unless it is given a description of one.
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
constexpr Rule kRules[] = {
    AMP_VALUE(TENSOR, DATA_TYPE, DATA_TYPE, kRequired),
    AMP_VALUE(TENSOR, DIMENSIONS, INT64, kRequired | kList),
    AMP_VALUE(TENSOR, STRIDES, INT64, kRequired | kList),
    AMP_VALUE(TENSOR, UNIQUE_ID, INT64, kRequired),
    AMP_VALUE(TENSOR, BYTE_ALIGNMENT, INT64, kRequired),
    AMP_VALUE(TENSOR, IS_VIRTUAL, BOOLEAN, kOptional),
    AMP_VALUE(TENSOR, IS_BY_VALUE, BOOLEAN, kOptional),
    AMP_VALUE(CONVOLUTION, COMP_TYPE, DATA_TYPE, kRequired),
    AMP_VALUE(CONVOLUTION, CONV_MODE, CONVOLUTION_MODE, kRequired),
    AMP_VALUE(CONVOLUTION, SPATIAL_DIMS, INT64, kRequired),
    AMP_VALUE(CONVOLUTION, DILATIONS, INT64, kRequired | kList),
    AMP_VALUE(CONVOLUTION, FILTER_STRIDES, INT64, kRequired | kList),
    AMP_VALUE(CONVOLUTION, PRE_PADDINGS, INT64, kRequired | kList),
    AMP_VALUE(CONVOLUTION, POST_PADDINGS, INT64, kRequired | kList),
    AMP_VALUE(POINTWISE, MODE, POINTWISE_MODE, kRequired),
    AMP_VALUE(POINTWISE, MATH_PREC, DATA_TYPE, kRequired),
    AMP_VALUE(POINTWISE, NAN_PROPAGATION, NAN_PROPOGATION, kOptional),
    AMP_CHILD(OPERATION_CONVOLUTION_FORWARD, CONV_DESC, CONVOLUTION, kRequired),
    AMP_CHILD(OPERATION_CONVOLUTION_FORWARD, X, TENSOR, kRequired),
    AMP_CHILD(OPERATION_CONVOLUTION_FORWARD, W, TENSOR, kRequired),
    AMP_CHILD(OPERATION_CONVOLUTION_FORWARD, Y, TENSOR, kRequired),
    AMP_VALUE(OPERATION_CONVOLUTION_FORWARD, ALPHA, DOUBLE, kOptional),
    AMP_VALUE(OPERATION_CONVOLUTION_FORWARD, BETA, DOUBLE, kOptional),
    AMP_CHILD(OPERATION_POINTWISE, PW_DESCRIPTOR, POINTWISE, kRequired),
    AMP_CHILD(OPERATION_POINTWISE, XDESC, TENSOR, kRequired),
    AMP_CHILD(OPERATION_POINTWISE, BDESC, TENSOR, kOptional),
    AMP_CHILD(OPERATION_POINTWISE, YDESC, TENSOR, kRequired),
    AMP_VALUE(OPERATION_POINTWISE, ALPHA1, DOUBLE, kOptional),
    AMP_VALUE(OPERATION_POINTWISE, ALPHA2, DOUBLE, kOptional),
    AMP_VALUE(MATMUL, COMP_TYPE, DATA_TYPE, kRequired),
    AMP_CHILD(OPERATION_MATMUL, DESC, MATMUL, kRequired),
    AMP_CHILD(OPERATION_MATMUL, ADESC, TENSOR, kRequired),
    AMP_CHILD(OPERATION_MATMUL, BDESC, TENSOR, kRequired),
    AMP_CHILD(OPERATION_MATMUL, CDESC, TENSOR, kRequired),
    AMP_VALUE(REDUCTION, OPERATOR, REDUCTION_OPERATOR_TYPE, kRequired),
    AMP_VALUE(REDUCTION, COMP_TYPE, DATA_TYPE, kRequired),
    AMP_CHILD(OPERATION_REDUCTION, DESC, REDUCTION, kRequired),
    AMP_CHILD(OPERATION_REDUCTION, XDESC, TENSOR, kRequired),
    AMP_CHILD(OPERATION_REDUCTION, YDESC, TENSOR, kRequired),
    AMP_VALUE(OPERATIONGRAPH, OPS, BACKEND_DESCRIPTOR, kRequired | kList),
    AMP_VALUE(OPERATIONGRAPH, HANDLE, HANDLE, kOptional),
    AMP_CHILD(ENGINEHEUR, OPERATION_GRAPH, OPERATIONGRAPH, kRequired),
    AMP_VALUE(ENGINEHEUR, MODE, HEUR_MODE, kRequired),
    AMP_CHILD(EXECUTION_PLAN, ENGINE_CONFIG, ENGINECFG, kRequired),
    AMP_VALUE(EXECUTION_PLAN, HANDLE, HANDLE, kRequired),
    AMP_VALUE(VARIANT_PACK, UNIQUE_IDS, INT64, kRequired | kList),
    AMP_VALUE(VARIANT_PACK, DATA_POINTERS, VOID_PTR, kRequired | kList),
    AMP_VALUE(VARIANT_PACK, WORKSPACE, VOID_PTR, kOptional),
};
#undef AMP_VALUE
#undef AMP_CHILD

size_t elementSize(cudnnBackendAttributeType_t type) {
  switch (type) {
  case CUDNN_TYPE_BOOLEAN:
    return sizeof(bool);
  case CUDNN_TYPE_HANDLE:
  case CUDNN_TYPE_INT64:
  case CUDNN_TYPE_DOUBLE:
  case CUDNN_TYPE_VOID_PTR:
  case CUDNN_TYPE_BACKEND_DESCRIPTOR:
    return 8;
  default:
    return 4;
  }
}

} // namespace

void requireModelled(cudnnBackendDescriptorType_t kind) {
  require(kind == CUDNN_BACKEND_ENGINE_DESCRIPTOR ||
              kind == CUDNN_BACKEND_ENGINECFG_DESCRIPTOR ||
              std::ranges::count(kRules, kind, &Rule::owner) != 0,
          CUDNN_STATUS_NOT_SUPPORTED,
          "the double does not model descriptors of type ", kind);
}

void Descriptor::set(Name name, cudnnBackendAttributeType_t type, int64_t count,
                     const void *elements) {
  require(!finalized, CUDNN_STATUS_NOT_INITIALIZED,
          "the descriptor is already finalized");
  const Rule *rule = std::ranges::find(kRules, name, &Rule::name);
  require(rule != std::end(kRules), CUDNN_STATUS_NOT_SUPPORTED,
          "the double does not model attribute ", name);
  require(rule->owner == kind, CUDNN_STATUS_BAD_PARAM, rule->spelling,
          " belongs to another kind of descriptor");
  require(type == rule->type ||
              (type == CUDNN_TYPE_FLOAT && rule->type == CUDNN_TYPE_DOUBLE),
          CUDNN_STATUS_BAD_PARAM_ATTRIBUTE_TYPE, rule->spelling,
          " has the wrong attribute type");
  require(elements && (rule->flags & kList ? count > 0 : count == 1),
          CUDNN_STATUS_BAD_PARAM, rule->spelling, " cannot take ", count,
          " elements");

  const auto *bytes = static_cast<const std::byte *>(elements);
  Attribute attribute{type, {bytes, bytes + count * elementSize(type)}};
  for (int64_t i = 0; type == CUDNN_TYPE_BACKEND_DESCRIPTOR && i < count; ++i) {
    auto given = lookup<Descriptor>(static_cast<void *const *>(elements)[i]);
    require(given->finalized, CUDNN_STATUS_BAD_PARAM_NOT_FINALIZED,
            rule->spelling, " is not finalized");
    require(given->kind == rule->holds.value_or(given->kind),
            CUDNN_STATUS_BAD_PARAM_DESCRIPTOR_TYPE, rule->spelling,
            " is the wrong kind of descriptor");
    attribute.children.push_back(std::make_shared<Descriptor>(*given));
  }
  attributes.insert_or_assign(name, std::move(attribute));
}

void Descriptor::requireComplete() const {
  for (const Rule &rule : kRules)
    require(rule.owner != kind || !(rule.flags & kRequired) || has(rule.name),
            CUDNN_STATUS_BAD_PARAM, rule.spelling, " is not set");
}

double Descriptor::real(Name name, double otherwise) const {
  if (!has(name))
    return otherwise;
  return attributes.at(name).type == CUDNN_TYPE_FLOAT ? value<float>(name)
                                                      : value<double>(name);
}

} // namespace amp::cudadouble
