// A plan: everything a back end needs to run one model at one set of shapes.
#pragma once

#include "amp/Runtime/Status.h"
#include "amp/Runtime/Tensor.h"

#include <array>
#include <memory>
#include <variant>

namespace amp::rt {

/// Every buffer starts on this boundary, which cuBLASLt's heuristics assume.
inline constexpr int64_t kBufferAlignment = 256;

/// An index into Plan::buffers.
using BufferId = int32_t;

/// A run of bytes: a slot of the arena, or a constant.
///
/// Slots overlap only where their lifetimes do not. A slot lives from the first
/// step that writes it (from the start, for an input) to the last that touches
/// it (to the end, for an output). Several steps may each write a part of it.
struct Buffer {
  int64_t size = 0;
  /// The slot's place in the arena. Unused for a constant.
  int64_t offset = 0;
  /// A constant's `size` bytes. The pointer shares ownership of its storage.
  std::shared_ptr<const std::byte> constant;
};

/// A strided array inside a buffer. Offset and strides count elements.
struct View {
  BufferId buffer = -1;
  DType type = DType::F32;
  int64_t offset = 0;
  Dims dims;
  Dims strides;
};

/// What a library call applies last. Those after GeluTanh are for the CPU, and
/// not for f64.
enum class Activation : uint8_t {
  None,
  Relu,
  GeluTanh,
  GeluErf,
  Relu6,
  Swish,
  HardSwish
};
/// In the order of Activation.
inline constexpr std::array<std::string_view, 7> kActivations = {
    "none", "relu", "gelu_tanh", "gelu_erf", "relu6", "swish", "hard_swish"};

/// out = activation(alpha * lhs * rhs + beta * residual + bias), summed in f32
/// (in f64 for f64 operands) and rounded once. No dimension is zero.
///
/// lhs is [batch, M, K] and rhs is [batch, K, N]. They share a float type. In
/// each, one of the last two strides is 1 and the other spans at least that
/// dimension; a batch stride of 0 repeats one matrix. out is [batch, M, N] with
/// innermost stride 1, in the operands' type or f32. residual is like out, and
/// does not overlap it. bias is [N], packed, in out's type.
struct MatmulStep {
  View lhs, rhs, out;
  std::optional<View> bias, residual;
  float alpha = 1, beta = 1;
  Activation activation = Activation::None;
};

/// out = activation(correlate(input, filter) + bias + residual), summed in f32.
/// No dimension is zero.
///
/// There are two or three spatial dimensions. Dims are in the order [N, C, ...]
/// and, for the filter, [K, C / groups, ...]; all are packed channels-last,
/// which only their strides show. bias is [K], packed. residual is like out,
/// and does not overlap it. All have one type: f16, bf16 or f32.
struct ConvStep {
  View input, filter, out;
  std::optional<View> bias, residual;
  Dims strides, dilations, padsBefore, padsAfter;
  int64_t groups = 1;
  Activation activation = Activation::None;
};

/// out = softmax(scale * query * key^T + bias) * value, for each batch and
/// head, with the scores in f32. A row whose bias is all -inf gives zeros. No
/// dimension is zero.
///
/// query is [B, H, M, D], key [B, H, N, D], value [B, H, N, E] and out
/// [B, H, M, E]. They have one type, f16, bf16 or f32, and their rows are
/// contiguous and apart. bias is [B, H, M, N], in that type or f32. Its rows
/// are contiguous, and strides of 0 repeat them.
struct AttentionStep {
  View query, key, value, out;
  std::optional<View> bias;
  float scale = 1;
};

/// A pointer that a kernel takes, and the bytes that it may touch through it.
struct KernelArgument {
  BufferId buffer = -1;
  int64_t byteOffset = 0;
  int64_t byteSize = 0;
  /// What the kernel assumes of the pointer, in bytes.
  int64_t alignment = 1;
  bool writes = false;
};

/// A generated kernel. Steps may share a symbol.
struct KernelStep {
  std::string symbol;
  std::vector<KernelArgument> arguments;
  /// 64-bit parameters that follow the pointers, such as outer sizes.
  std::vector<int64_t> scalars;
  /// CUDA: the launch. Shared memory is declared statically in the kernel.
  std::array<int64_t, 3> grid = {1, 1, 1}, block = {1, 1, 1};
  /// CPU: the count of independent work items, which threads share in ranges.
  int64_t workItems = 0;
};

struct Step {
  /// The source nodes that the step computes, for messages and profiles.
  std::string name;
  std::variant<MatmulStep, ConvStep, KernelStep, AttentionStep> work;
  /// What it reads and writes, each element once, and its arithmetic. Only
  /// profiles use them.
  int64_t bytes = 0, flops = 0;
};
/// In the order of Step::work.
inline constexpr std::array<std::string_view, 4> kStepKinds = {
    "matmul", "conv", "kernel", "attention"};

/// An input or output: a dense row-major array at the start of its buffer. An
/// input has an arena slot, which steps only read. An output may be any buffer.
struct Port {
  std::string name;
  DType type = DType::F32;
  Dims dims;
  BufferId buffer = -1;
};

/// A kernel compiled for this process. It does work items [begin, end).
using HostKernel = void (*)(void *const *arguments, const int64_t *scalars,
                            int64_t begin, int64_t end);

/// Owns the machine code of a CPU plan's kernels.
class HostCode {
public:
  virtual ~HostCode() = default;
  /// Null if there is no such kernel.
  virtual HostKernel find(const std::string &symbol) const = 0;
};

enum class DeviceKind : uint8_t { Cpu, Cuda };

struct Target {
  DeviceKind kind = DeviceKind::Cpu;
  /// CUDA: the compute capability, 80 for sm_80.
  int sm = 0;
};

struct Plan {
  Target target;
  /// Each source op's result is rounded to its type, as any runtime might.
  bool exact = false;
  /// f32 contractions may use TF32.
  bool tf32 = false;

  int64_t arenaSize = 0;
  std::vector<Buffer> buffers;
  std::vector<Port> inputs, outputs;
  std::vector<Step> steps;

  /// The kernels of a CUDA plan, as one module. Empty if it has none.
  std::string ptx;
  /// The kernels of a CPU plan.
  std::shared_ptr<const HostCode> hostCode;
};

/// Checks every rule stated in this file, and CUDA's launch limits. The
/// libraries accept many wrong descriptors, so back ends call this first.
Status verify(const Plan &plan);

} // namespace amp::rt
