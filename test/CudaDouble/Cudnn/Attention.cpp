#include "Cudnn/Attention.h"

#include "Core/Arithmetic.h"

#include <algorithm>

namespace amp::cudadouble {
namespace {

constexpr cudnnStatus_t kUnmatched = CUDNN_STATUS_NOT_SUPPORTED_GRAPH_PATTERN;
constexpr auto kMatmul = CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR;
constexpr auto kReduction = CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR;
constexpr auto kPointwise = CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR;

/// Any of the three kinds of operation.
struct Node {
  cudnnBackendDescriptorType_t kind;
  int mode;
  Tensor first;
  std::optional<Tensor> second;
  Tensor result;
};

Node readNode(const Descriptor &operation) {
  auto tensor = [&](Descriptor::Name name) {
    return Tensor(operation.child(name));
  };
  auto requireF32 = [](const Descriptor &function, Descriptor::Name name) {
    require(function.value<int>(name) == CUDNN_DATA_FLOAT,
            CUDNN_STATUS_NOT_SUPPORTED_DATA_TYPE,
            "the compute type must be f32");
  };
  if (operation.kind == kMatmul) {
    requireF32(operation.child(CUDNN_ATTR_OPERATION_MATMUL_DESC),
               CUDNN_ATTR_MATMUL_COMP_TYPE);
    return {kMatmul, 0, tensor(CUDNN_ATTR_OPERATION_MATMUL_ADESC),
            tensor(CUDNN_ATTR_OPERATION_MATMUL_BDESC),
            tensor(CUDNN_ATTR_OPERATION_MATMUL_CDESC)};
  }
  if (operation.kind == kReduction) {
    const Descriptor &function =
        operation.child(CUDNN_ATTR_OPERATION_REDUCTION_DESC);
    requireF32(function, CUDNN_ATTR_REDUCTION_COMP_TYPE);
    return {kReduction, function.value<int>(CUDNN_ATTR_REDUCTION_OPERATOR),
            tensor(CUDNN_ATTR_OPERATION_REDUCTION_XDESC), std::nullopt,
            tensor(CUDNN_ATTR_OPERATION_REDUCTION_YDESC)};
  }
  require(operation.kind == kPointwise, kUnmatched,
          "attention has no operation of type ", operation.kind);
  Pointwise pointwise(operation);
  require(pointwise.alpha1 == 1 && pointwise.alpha2 == 1, kUnmatched,
          "attention's operations take no alphas");
  return {kPointwise, pointwise.mode, pointwise.x, pointwise.b, pointwise.y};
}

class AttentionGraph final : public OperationGraph {
public:
  explicit AttentionGraph(std::vector<Node> nodes);

  const Tensor &output() const override { return tensors.at(out); }
  bool isFused() const override { return true; }
  std::string summary() const override;
  void compute(const Bindings &bindings, bool tf32) const override;

private:
  /// Removes the operation on `first` from those still to be matched.
  std::optional<Node> find(cudnnBackendDescriptorType_t kind, int mode,
                           const Tensor &first);
  Node take(cudnnBackendDescriptorType_t kind, int mode, const Tensor &first,
            const Tensor *second = nullptr);
  int64_t add(const Tensor &tensor, const Dims &dims, bool isVirtual,
              Element type);
  int64_t addHeads(const Tensor &tensor, const Dims &dims, size_t innermost);
  void addBias(const Tensor &tensor, Dims dims);

  std::vector<Node> unmatched;
  int64_t query, key, value, out, scale;
  std::optional<int64_t> bias;
};

std::optional<Node> AttentionGraph::find(cudnnBackendDescriptorType_t kind,
                                         int mode, const Tensor &first) {
  auto found = std::ranges::find_if(unmatched, [&](const Node &node) {
    return node.kind == kind && node.mode == mode && node.first == first;
  });
  if (found == unmatched.end())
    return std::nullopt;
  Node node = *found;
  unmatched.erase(found);
  return node;
}

Node AttentionGraph::take(cudnnBackendDescriptorType_t kind, int mode,
                          const Tensor &first, const Tensor *second) {
  std::optional<Node> node = find(kind, mode, first);
  require(node && (!second || node->second == *second), kUnmatched,
          "attention needs an operation of type ", kind, " and mode ", mode,
          " on tensor ", first.uid);
  return *node;
}

int64_t AttentionGraph::add(const Tensor &tensor, const Dims &dims,
                            bool isVirtual, Element type) {
  addTensor(tensor, isVirtual);
  require(tensor.dims == dims, CUDNN_STATUS_BAD_PARAM_SHAPE_MISMATCH, "tensor ",
          tensor.uid, " is ", toString(tensor.dims), ", not ", toString(dims));
  require(tensor.type == type, CUDNN_STATUS_NOT_SUPPORTED_DATA_TYPE, "tensor ",
          tensor.uid, " must be ", nameOf(type));
  return tensor.uid;
}

void requireAlignedRows(const Tensor &tensor, size_t innermost) {
  for (size_t i = 0; i < 4; ++i)
    require(i == innermost ? tensor.strides[i] == 1
                           : tensor.strides[i] * sizeOf(tensor.type) % 16 == 0,
            CUDNN_STATUS_NOT_SUPPORTED_LAYOUT, "the rows of tensor ",
            tensor.uid, " are not contiguous and aligned");
  require(tensor.alignment >= 16 && !tensor.isByValue,
          CUDNN_STATUS_NOT_SUPPORTED_LAYOUT, "tensor ", tensor.uid,
          " must be on the device, aligned to 16 bytes");
}

int64_t AttentionGraph::addHeads(const Tensor &tensor, const Dims &dims,
                                 size_t innermost) {
  add(tensor, dims, /*isVirtual=*/false, type);
  requireAlignedRows(tensor, innermost);
  require(dims[innermost] % 8 == 0 && dims[innermost] <= 256,
          CUDNN_STATUS_NOT_SUPPORTED_SHAPE, "a head cannot have a size of ",
          dims[innermost]);
  return tensor.uid;
}

void AttentionGraph::addBias(const Tensor &tensor, Dims dims) {
  for (size_t axis : {0, 1})
    if (tensor.dims[axis] == 1)
      dims[axis] = 1;
  bias = add(tensor, dims, /*isVirtual=*/false,
             tensor.type == Element::F32 ? Element::F32 : type);
  requireAlignedRows(tensor, 3);
}

AttentionGraph::AttentionGraph(std::vector<Node> nodes)
    : unmatched(std::move(nodes)) {
  auto start = std::ranges::find_if(unmatched, [](const Node &node) {
    return node.kind == kMatmul && !node.first.isVirtual;
  });
  require(start != unmatched.end() && start->first.dims.size() == 4 &&
              start->second->dims.size() == 4,
          kUnmatched, "no matmul takes a query and a key of rank 4");
  Node products = take(kMatmul, 0, Tensor(start->first));
  type = products.first.type;
  require(type != Element::F32, CUDNN_STATUS_NOT_SUPPORTED_DATA_TYPE,
          "fused attention takes f16 or bf16");
  const Dims &q = products.first.dims;
  int64_t keys = products.second->dims[3];
  const Dims scores = {q[0], q[1], q[2], keys}, rows = {q[0], q[1], q[2], 1};
  query = addHeads(products.first, q, 3);
  key = addHeads(*products.second, {q[0], q[1], q[3], keys}, 2);
  auto keep = [&](const Node &node, const Dims &dims) {
    add(node.result, dims, /*isVirtual=*/true, Element::F32);
    return node.result;
  };

  Node scaled = take(kPointwise, CUDNN_POINTWISE_MUL, keep(products, scores));
  scale = add(*scaled.second, {1, 1, 1, 1}, /*isVirtual=*/false, Element::F32);
  require(scaled.second->isByValue, kUnmatched, "the scale goes by value");
  Tensor x = keep(scaled, scores);
  if (std::optional<Node> biased = find(kPointwise, CUDNN_POINTWISE_ADD, x)) {
    addBias(*biased->second, scores);
    x = keep(*biased, scores);
  }
  Tensor top = keep(take(kReduction, CUDNN_REDUCE_TENSOR_MAX, x), rows);
  x = keep(take(kPointwise, CUDNN_POINTWISE_SUB, x, &top), scores);
  x = keep(take(kPointwise, CUDNN_POINTWISE_EXP, x), scores);
  Tensor total = keep(take(kReduction, CUDNN_REDUCE_TENSOR_ADD, x), rows);
  Tensor logarithm = keep(take(kPointwise, CUDNN_POINTWISE_LOG, total), rows);
  keep(take(kPointwise, CUDNN_POINTWISE_ADD, top, &logarithm), rows);
  x = take(kPointwise, CUDNN_POINTWISE_DIV, x, &total).result;
  add(x, scores, /*isVirtual=*/true, type);

  Node mixed = take(kMatmul, 0, x);
  int64_t width = mixed.result.dims.back();
  value = addHeads(*mixed.second, {q[0], q[1], keys, width}, 3);
  out = addHeads(mixed.result, {q[0], q[1], q[2], width}, 3);
  require(unmatched.empty(), kUnmatched, "attention has operations left over");
  require(!output().at(0).overlapsItself(), CUDNN_STATUS_BAD_PARAM,
          "the output overlaps itself");
}

std::string AttentionGraph::summary() const {
  return concat("ops=attention type=", nameOf(type),
                " q=", toString(tensors.at(query).dims),
                " v=", toString(tensors.at(value).dims),
                " bias=", bias ? toString(tensors.at(*bias).dims) : "none");
}

/// As a fused kernel does it, in base 2 and with a fused multiply-add. Huge
/// scores therefore overflow, and a row with no weight gives zeros.
void softmaxInBase2(std::span<float> row) {
  constexpr float kLog2E = std::numbers::log2e_v<float>;
  float shift = std::ranges::max(row) * kLog2E, total = 0;
  if (shift == -INFINITY)
    shift = 0;
  for (float &x : row) {
    x = std::exp2(std::fma(x, kLog2E, -shift));
    total += x;
  }
  for (float &x : row)
    x = total == 0 ? 0 : x / total;
}

void AttentionGraph::compute(const Bindings &bindings, bool) const {
  auto arrayOf = [&](int64_t uid) {
    return tensors.at(uid).at(bindings.addresses.at(uid));
  };
  std::vector<float> q = arrayOf(query).read<float>(),
                     k = arrayOf(key).read<float>(),
                     v = arrayOf(value).read<float>(), added;
  const Dims &dims = output().dims;
  int64_t rows = dims[2], width = dims[3], depth = tensors.at(key).dims[2],
          keys = tensors.at(key).dims[3];
  if (bias) {
    Array repeated = arrayOf(*bias);
    for (size_t axis : {0, 1}) {
      if (repeated.dims[axis] == 1)
        repeated.strides[axis] = 0;
      repeated.dims[axis] = dims[axis];
    }
    added = repeated.read<float>();
  }
  std::vector<float> scores(rows * keys), result(product(dims));
  float factor = bindings.scalars.at(scale);
  for (int64_t head = 0; head < dims[0] * dims[1]; ++head) {
    multiply(&q[head * rows * depth], &k[head * depth * keys], scores.data(),
             rows, keys, depth);
    for (int64_t i = 0; i < rows * keys; ++i)
      scores[i] =
          scores[i] * factor + (bias ? added[head * rows * keys + i] : 0);
    for (int64_t row = 0; row < rows; ++row)
      softmaxInBase2({&scores[row * keys], static_cast<size_t>(keys)});
    multiply(scores.data(), &v[head * keys * width],
             &result[head * rows * width], rows, width, keys);
  }
  arrayOf(out).write<float>(result);
}

} // namespace

std::shared_ptr<OperationGraph> matchAttention(const Descriptor &graph) {
  const auto &operations =
      graph.attributes.at(CUDNN_ATTR_OPERATIONGRAPH_OPS).children;
  if (std::ranges::count(operations, kMatmul, &Descriptor::kind) == 0)
    return nullptr;
  std::vector<Node> nodes;
  nodes.reserve(operations.size());
  for (const auto &operation : operations)
    nodes.push_back(readNode(*operation));
  return std::make_shared<AttentionGraph>(std::move(nodes));
}

} // namespace amp::cudadouble
