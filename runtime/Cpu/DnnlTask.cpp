#include "Cpu/DnnlTask.h"

#include "Plan/Views.h"

#include <cstring>

namespace amp::rt::cpu {
namespace {

std::byte *bytesOf(const dnnl::memory &array) {
  return static_cast<std::byte *>(array.get_data_handle());
}

int64_t sizeOf(const dnnl::memory::desc &desc) {
  return static_cast<int64_t>(desc.get_size());
}

void appendActivation(dnnl::post_ops &postOps, Activation activation) {
  using enum dnnl::algorithm;
  switch (activation) {
  case Activation::None:
    return;
  case Activation::Relu:
    return postOps.append_eltwise(eltwise_relu, 0, 0);
  case Activation::GeluTanh:
    return postOps.append_eltwise(eltwise_gelu_tanh, 0, 0);
  case Activation::GeluErf:
    return postOps.append_eltwise(eltwise_gelu_erf, 0, 0);
  case Activation::Relu6:
    return postOps.append_eltwise(eltwise_clip, 0, 6);
  case Activation::Swish:
    return postOps.append_eltwise(eltwise_swish, 1, 0);
  case Activation::HardSwish:
    return postOps.append_eltwise(eltwise_hardswish, 1.0F / 6, 0.5F);
  }
}

} // namespace

const dnnl::engine &dnnlEngine() {
  static const dnnl::engine kEngine(dnnl::engine::kind::cpu, 0);
  return kEngine;
}

dnnl::memory::data_type toDnnl(DType type) {
  using Type = dnnl::memory::data_type;
  if (type == DType::F32)
    return Type::f32;
  return type == DType::F16 ? Type::f16 : Type::bf16;
}

dnnl::primitive_attr makeAttributes(std::optional<float> residualScale,
                                    Activation activation) {
  dnnl::post_ops postOps;
  if (residualScale)
    postOps.append_sum(*residualScale);
  appendActivation(postOps, activation);
  dnnl::primitive_attr attributes;
  attributes.set_post_ops(postOps);
  attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  // The environment can otherwise let oneDNN compute f32 in a low type.
  attributes.set_fpmath_mode(dnnl::fpmath_mode::strict);
  return attributes;
}

bool isOptimised(const dnnl::primitive_desc &primitive) {
  return primitive &&
         !std::string_view(primitive.impl_info_str()).starts_with("ref");
}

DnnlOperand packedOperand(const View &view, DType type, const Dims &dims,
                          dnnl::memory::format_tag format) {
  Rows stored = Rows{.length = elementCount(view.dims)}.packed(view.type);
  return {&view, stored, stored.packed(type), {dims, toDnnl(type), format}};
}

DnnlTask::DnnlTask(const dnnl::primitive_desc &description, HostMemory &memory)
    : memory(memory), description(description), primitive(description),
      stream(dnnlEngine()) {
  arguments[DNNL_ARG_SCRATCHPAD] = temporary(description.scratchpad_desc());
}

dnnl::memory DnnlTask::temporary(const dnnl::memory::desc &desc) {
  dnnl::memory array(desc, dnnlEngine(), DNNL_MEMORY_NONE);
  temporaries.emplace_back(array, reserved);
  reserved += alignUp(sizeOf(desc));
  return array;
}

/// Steps that share weights, as those of an unrolled loop do, share this too.
struct PackedConstant {
  Rows stored, staged;
  dnnl::memory::desc source;
  dnnl::memory array;
};

dnnl::memory DnnlTask::prepareConstant(const DnnlOperand &operand,
                                       const dnnl::memory::desc &wanted) {
  const View &view = *operand.view;
  bool stages = operand.staged != operand.stored;
  if (!stages && wanted == operand.desc)
    return {wanted, dnnlEngine(), memory.address(view, byteWidth(view.type))};

  auto &packings = memory.packings(view);
  for (const auto &known : packings)
    if (known->stored == operand.stored && known->staged == operand.staged &&
        known->source == operand.desc && known->array.get_desc() == wanted)
      return known->array;
  dnnl::memory kept(wanted, dnnlEngine(), memory.allocate(sizeOf(wanted)));
  packings.push_back(std::make_shared<PackedConstant>(
      PackedConstant{operand.stored, operand.staged, operand.desc, kept}));
  if (wanted == operand.desc) {
    copyRows(operand.stored, memory.address(view), operand.staged,
             bytesOf(kept));
    return kept;
  }
  AlignedBytes staging = allocateAligned(sizeOf(operand.desc));
  copyRows(operand.stored, memory.address(view), operand.staged, staging.get());
  dnnl::memory plain(operand.desc, dnnlEngine(), staging.get());
  dnnl::reorder(plain, kept).execute(stream, plain, kept);
  stream.wait();
  return kept;
}

void DnnlTask::bindInput(int argument, const DnnlOperand &operand) {
  dnnl::memory::desc wanted =
      description.query_md(dnnl::query::exec_arg_md, argument);
  if (memory.isConstant(*operand.view)) {
    arguments[argument] = prepareConstant(operand, wanted);
    return;
  }
  std::byte *address = memory.address(*operand.view);
  dnnl::memory array(operand.desc, dnnlEngine(), address);
  if (operand.staged != operand.stored) {
    array = temporary(operand.desc);
    copiesIn.push_back({operand.stored, address, operand.staged, array});
  } else if (argument == DNNL_ARG_SRC) {
    direct.emplace_back(array, address);
  }
  if (wanted != operand.desc) {
    dnnl::memory reordered = temporary(wanted);
    reorders.push_back({dnnl::reorder(array, reordered), array, reordered});
    array = reordered;
  }
  arguments[argument] = array;
}

void DnnlTask::bindOutput(const DnnlOperand &out, const View *residual,
                          const Rows &residualRows) {
  std::byte *address = memory.address(*out.view);
  dnnl::memory array(out.desc, dnnlEngine(), address);
  if (out.staged != out.stored) {
    array = temporary(out.desc);
    copyOut = Copy{out.stored, address, out.staged, array};
  } else {
    direct.emplace_back(array, address);
  }
  if (residual)
    copiesIn.push_back(
        {residualRows, memory.address(*residual), out.staged, array});
  arguments[DNNL_ARG_DST] = array;
}

void DnnlTask::bindWeightScale(float scale) {
  dnnl::memory array({{1}, toDnnl(DType::F32), dnnl::memory::format_tag::a},
                     dnnlEngine());
  std::memcpy(array.get_data_handle(), &scale, sizeof scale);
  arguments[DNNL_ARG_ATTR_SCALES | DNNL_ARG_WEIGHTS] = array;
}

void DnnlTask::run(std::byte *workspace) {
  for (const auto &[array, offset] : temporaries)
    array.set_data_handle(workspace + offset);
  for (int64_t part = 0; part < repeats; ++part) {
    auto locate = [&](const Copy &copy) {
      return copy.address + part * copy.stored.packedBytes();
    };
    for (const auto &[array, address] : direct)
      array.set_data_handle(address + part * sizeOf(array.get_desc()));
    for (const Copy &copy : copiesIn)
      copyRows(copy.stored, locate(copy), copy.staged, bytesOf(copy.array));
    for (Reorder &reorder : reorders)
      reorder.primitive.execute(stream, reorder.from, reorder.to);
    primitive.execute(stream, arguments);
    stream.wait();
    if (copyOut)
      copyRows(copyOut->staged, bytesOf(copyOut->array), copyOut->stored,
               locate(*copyOut));
  }
}

} // namespace amp::rt::cpu
