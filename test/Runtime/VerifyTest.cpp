// Each case breaks one rule in a valid plan.
#include "Support/PlanBuilder.h"
#include "Support/Testing.h"

namespace amp::rt::test {
namespace {

class Verify : public testing::Test {
protected:
  Verify() : plan(builder.plan) {
    builder.addMatmul(DType::F16, {.batch = 2, .bias = true, .residual = true});
    builder.addConv(DType::F32,
                    {.filter = {16, 4, 3, 3}, .bias = true, .residual = true});
    builder.addScale(conv().out, 2);
  }

  MatmulStep &matmul() { return std::get<MatmulStep>(plan.steps[0].work); }
  ConvStep &conv() { return std::get<ConvStep>(plan.steps[1].work); }
  KernelStep &kernel() { return std::get<KernelStep>(plan.steps[2].work); }
  /// Adds the step when it is first asked for.
  AttentionStep &attention() {
    if (plan.steps.size() == 3)
      builder.addAttention(
          DType::F16, {.isMerged = true, .biasVaries = {true, false, false}});
    return std::get<AttentionStep>(plan.steps[3].work);
  }
  /// Leaves only the library calls, in a plan for the CPU.
  void moveToCpu() {
    plan.target = {};
    plan.steps.pop_back();
    plan.outputs.pop_back();
  }
  Buffer &bufferOf(const View &view) { return plan.buffers[view.buffer]; }
  // NOLINTBEGIN(bugprone-unchecked-optional-access): a throw fails the test.
  View &biasOf(auto &step) { return step.bias.value(); }
  View &residualOf(auto &step) { return step.residual.value(); }
  // NOLINTEND(bugprone-unchecked-optional-access)

  /// Makes the matmul write, and add, column ranges of one earlier result.
  void shareColumns(int64_t outColumn, int64_t residualColumn) {
    MatmulStep step = matmul();
    step.out = builder.addMatmul(DType::F16, {.batch = 2, .n = 40}).out;
    step.out.dims[2] = 16;
    step.residual = step.out;
    step.out.offset = outColumn;
    step.residual->offset = residualColumn;
    plan.steps.push_back({"second", step});
  }

  PlanBuilder builder{{DeviceKind::Cuda, 80}};
  Plan &plan;
};

#define ACCEPTS(name, ...)                                                     \
  TEST_F(Verify, Accepts##name) {                                              \
    __VA_ARGS__;                                                               \
    EXPECT_THAT(verify(plan), succeeds());                                     \
  }

#define REJECTS(name, message, ...)                                            \
  TEST_F(Verify, Rejects##name) {                                              \
    __VA_ARGS__;                                                               \
    EXPECT_THAT(verify(plan), failsWith(message));                             \
  }

// clang-format off
ACCEPTS(ThePlanAsBuilt, (void)plan)
ACCEPTS(AnEmptyPlan, plan = Plan())

// Buffers and ports.
REJECTS(NoComputeCapability, "no compute capability", plan.target.sm = 0)
REJECTS(NegativeArena, "arena's size", plan.arenaSize = -1)
REJECTS(NegativeSize, "buffer 1: its size", plan.buffers[1].size = -1)
REJECTS(SlotPastArena, "outside the arena", plan.arenaSize -= 256)
REJECTS(SlotOffsetThatOverflows, "outside the arena",
        plan.buffers[0].offset = INT64_MAX - 255)
REJECTS(MisalignedSlot, "256-byte boundary", plan.buffers[0].offset = 16)
REJECTS(PortWithoutBuffer, "no buffer 99", plan.outputs[0].buffer = 99)
REJECTS(PortPastBuffer, "input 'b0': 482 bytes", ++plan.inputs[0].dims[0])
REJECTS(PortThatOverflows, "is impossible", plan.inputs[0].dims = {INT64_MAX})
REJECTS(ConstantInput, "is a constant, not a slot",
        plan.inputs[0].buffer = matmul().rhs.buffer)
REJECTS(InputsInOneSlot, "with another input",
        plan.inputs.push_back(plan.inputs[0]))
ACCEPTS(InputAsOutput, plan.outputs.push_back(plan.inputs[0]))
ACCEPTS(ConstantAsOutput, plan.outputs[0].buffer = matmul().rhs.buffer)

// Lifetimes.
REJECTS(WriteToConstant, "which is a constant",
        matmul().out.buffer = conv().filter.buffer)
REJECTS(WriteToInput, "which is an input",
        matmul().out.buffer = conv().input.buffer)
REJECTS(ReadBeforeWrite, "step 1 'scale': reads buffer 7 before",
        std::swap(plan.steps[1], plan.steps[2]))
REJECTS(UnwrittenOutput, "output 'b10': reads", plan.steps.pop_back())
REJECTS(ResultOverItsOperand, "overlap while both are live",
        bufferOf(matmul().out).offset = bufferOf(matmul().lhs).offset)
REJECTS(ResultOverALaterInput, "overlap while both are live",
        bufferOf(matmul().out).offset = bufferOf(conv().input).offset,
        plan.outputs.erase(plan.outputs.begin()))
REJECTS(ResultOverAnOutput, "overlap while both are live",
        plan.buffers.back().offset = bufferOf(matmul().out).offset)
ACCEPTS(ResultOverDeadSlots, plan.buffers.back().offset = 0,
        plan.outputs.erase(plan.outputs.begin()))

// Views.
REJECTS(ViewWithoutBuffer, "lhs: there is no buffer", matmul().lhs.buffer = -1)
REJECTS(WrongRank, "needs 3 dims", matmul().lhs.strides.pop_back())
REJECTS(ZeroDimension, "not positive", matmul().lhs.dims[1] = 0)
REJECTS(NegativeStride, "negative stride", matmul().lhs.strides[0] = -1)
REJECTS(NegativeOffset, "negative offset", matmul().lhs.offset = -1)
REJECTS(ViewPastBuffer, "do not fit", matmul().lhs.offset = 1)
REJECTS(StrideThatOverflows, "too large", matmul().lhs.strides[1] = INT64_MAX)
REJECTS(OffsetThatOverflows, "too large", matmul().lhs.offset = INT64_MAX)

// Matmuls.
REJECTS(IntegerMatmul, "float operands", matmul().lhs.type = DType::I16)
REJECTS(MixedOperands, "rhs: has type bf16", matmul().rhs.type = DType::BF16)
REJECTS(OtherOutType, "out: has type bf16", matmul().out.type = DType::BF16)
REJECTS(OtherBatch, "rhs: has shape", matmul().rhs.dims[0] = 1)
REJECTS(OtherInnerSize, "rhs: has shape", matmul().lhs.dims[2] = 8)
REJECTS(OtherOutShape, "out: has shape 2x4x16", matmul().out.dims[1] = 4)
REJECTS(NoUnitStride, "lhs: has neither", matmul().lhs.strides = {0, 48, 2})
REJECTS(ShortLeadingStride, "lhs: has neither", matmul().lhs.strides[1] = 23)
REJECTS(TransposedOut, "out: does not have contiguous rows",
        matmul().out.strides = {80, 1, 5})
REJECTS(RepeatedOut, "out overlaps itself", matmul().out.strides[0] = 0)
REJECTS(OtherResidualType, "residual: has type",
        residualOf(matmul()).type = DType::BF16)
REJECTS(OtherResidualShape, "residual: has shape",
        residualOf(matmul()).dims[0] = 1)
REJECTS(OtherBiasType, "bias: has type", biasOf(matmul()).type = DType::BF16)
REJECTS(OtherBiasLength, "bias: has shape", biasOf(matmul()).dims = {5})
REJECTS(UnpackedBias, "bias: is not packed", biasOf(matmul()).strides = {0})
REJECTS(ResidualInOut, "out overlaps an operand", shareColumns(0, 0))
REJECTS(SharedColumn, "out overlaps an operand", shareColumns(20, 5))
ACCEPTS(AdjacentColumns, shareColumns(20, 4))
ACCEPTS(RepeatedOperand, matmul().rhs.strides[0] = 0)
ACCEPTS(InterleavedBatch, matmul().out.strides = {16, 32, 1})

// Convolutions.
REJECTS(DoubleConv, "f16, bf16 or f32", conv().input.type = DType::F64)
REJECTS(OneSpatialDimension, "two or three", conv().input.dims.pop_back())
REJECTS(MixedFilter, "filter: has type", conv().filter.type = DType::F16)
REJECTS(ChannelsFirst, "input: is not packed channels-last",
        conv().input.strides = {336, 42, 6, 1})
REJECTS(SwappedStrides, "filter: is not packed channels-last",
        std::swap(conv().filter.strides[2], conv().filter.strides[3]))
REJECTS(NoGroups, "groups do not divide", conv().groups = 0)
REJECTS(UnevenGroups, "groups do not divide", conv().groups = 3)
REJECTS(OtherGroups, "not those of one group", conv().groups = 4)
REJECTS(MissingPad, "for each spatial", conv().padsAfter.pop_back())
REJECTS(NegativePad, "negative or too large", conv().padsBefore[0] = -1)
REJECTS(HugePad, "negative or too large", conv().padsAfter[0] = INT64_MAX)
REJECTS(ZeroStride, "is zero", conv().strides[1] = 0)
REJECTS(WindowPastInput, "larger than the padded", conv().dilations[1] = 3)
REJECTS(OtherImageSize, "not 2x16x6x4", conv().padsAfter[0] = 1)
REJECTS(OtherChannelCount, "bias: has shape", biasOf(conv()).dims = {8})
REJECTS(OtherResidualBatch, "residual: has shape",
        residualOf(conv()).dims[0] = 1)
REJECTS(ResidualInImage, "out overlaps", conv().residual = conv().out)

// Activations.
REJECTS(ErfGeluOnCuda, "for the CPU alone",
        matmul().activation = Activation::GeluErf)
REJECTS(HardSwishOnCuda, "for the CPU alone",
        conv().activation = Activation::HardSwish)
ACCEPTS(CpuActivations, moveToCpu(), matmul().activation = Activation::Swish,
        conv().activation = Activation::Relu6)
REJECTS(SwishInF64, "not for f64", moveToCpu(),
        builder.addMatmul(DType::F64, {.activation = Activation::Swish}))

// Attention.
ACCEPTS(Attention, attention())
ACCEPTS(LowAttentionBias, biasOf(attention()).type = DType::F16)
ACCEPTS(SharedKeys, attention().key.strides[1] = 0)
REJECTS(DoubleAttention, "f16, bf16 or f32",
        attention().query.type = DType::F64)
REJECTS(MixedKey, "key: has type", attention().key.type = DType::BF16)
REJECTS(MixedValue, "value: has type", attention().value.type = DType::BF16)
REJECTS(WideAttentionOut, "out: has type", attention().out.type = DType::F32)
REJECTS(QueryOfRank3, "query: needs 4 dims", attention().query.dims.pop_back())
REJECTS(ValuePastBuffer, "do not fit", ++attention().value.offset)
REJECTS(TransposedKey, "key: does not have contiguous rows",
        attention().key.strides = {0, 0, 1, 7})
REJECTS(RepeatedQueryRow, "query: does not have contiguous rows",
        attention().query.strides[2] = 0)
REJECTS(OtherDepth, "key: has shape", attention().key.dims[3] = 8)
REJECTS(OtherHeads, "key: has shape", attention().key.dims[1] = 1)
REJECTS(OtherValueCount, "value: has shape", attention().value.dims[2] = 6)
REJECTS(OtherWidth, "out: has shape", attention().out.dims[3] = 4)
REJECTS(RepeatedHeadInOut, "out overlaps itself",
        attention().out.strides[1] = 0)
REJECTS(OtherMaskType, "bias: has type", biasOf(attention()).type = DType::BF16)
REJECTS(UnexpandedMask, "bias: has shape", biasOf(attention()).dims[1] = 1)
REJECTS(MaskRepeatedInARow, "bias: does not have contiguous rows",
        biasOf(attention()).strides[3] = 0)
REJECTS(OutInValue, "out overlaps an operand",
        attention().out.buffer = attention().value.buffer)
REJECTS(UnwrittenValue, "reads buffer",
        attention().value = builder.addView(PlanBuilder::Role::Output,
                                            DType::F16, {2, 3, 7, 8}),
        plan.outputs.pop_back())

// Kernels.
REJECTS(NoSymbol, "no symbol", kernel().symbol.clear())
REJECTS(NoPtx, "no PTX", plan.ptx.clear())
REJECTS(NoHostCode, "no host code", plan.target = {})
REJECTS(NegativeWorkItems, "work items", plan.target = {},
        plan.hostCode = std::make_shared<KernelTable>(),
        kernel().workItems = -1)
REJECTS(ArgumentPastBuffer, "argument 1: 2561 bytes",
        ++kernel().arguments[1].byteSize)
REJECTS(ArgumentThatOverflows, "do not fit",
        kernel().arguments[0].byteOffset = INT64_MAX)
REJECTS(OddAlignment, "power of two", kernel().arguments[0].alignment = 12)
REJECTS(MisalignedArgument, "less aligned",
        kernel().arguments[0] = {conv().out.buffer, 8, 16, 16})
REJECTS(AlignmentAboveABuffers, "less aligned",
        kernel().arguments[0].alignment = 512)
REJECTS(EmptyGrid, "grid 0x1x1", kernel().grid[0] = 0)
REJECTS(WideGrid, "grid 2147483648x1x1", kernel().grid[0] = int64_t{1} << 31)
REJECTS(TallGrid, "grid 1x65536x1", kernel().grid = {1, 65536, 1})
REJECTS(DeepBlock, "block 1x1x65", kernel().block = {1, 1, 65})
REJECTS(LargeBlock, "1024 threads", kernel().block = {64, 17, 1})
REJECTS(ManyParameters, "4096 bytes", kernel().scalars.resize(511))
ACCEPTS(TheLargestLaunch, kernel().grid = {INT32_MAX, 65535, 65535},
        kernel().block = {16, 1, 64}, kernel().scalars.resize(510))
// clang-format on

} // namespace
} // namespace amp::rt::test
