#include "Tests/Fixture.h"

#include <cudnn_graph.h>

// For the handle attribute of a plan.
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

using namespace testing;

namespace {

using Dims = std::vector<int64_t>;
using Handle = cudnnBackendDescriptor_t;

struct Tensor {
  int64_t uid = 0;
  Dims dims;
  CUdeviceptr address = 0;
  /// Channels-last if empty.
  Dims strides;
  int64_t alignment = 16;
};

/// y = relu(conv(x, w) + bias), or the convolution alone.
struct Problem {
  Tensor x, w, bias, y;
  bool fused = false;
  Dims strides = {1, 1}, dilations = {1, 1}, before = {0, 0}, after = {0, 0};
  cudnnDataType_t type = CUDNN_DATA_FLOAT, virtualType = CUDNN_DATA_FLOAT;
  cudnnConvolutionMode_t mode = CUDNN_CROSS_CORRELATION;
  cudnnBackendHeurMode_t heuristics = CUDNN_HEUR_MODE_FALLBACK;
  CUdeviceptr workspace = 0;
};

/// Starts as a valid problem, which each test changes: [1 2 3] with [10 1].
class Cudnn : public DoubleTest {
protected:
  void SetUp() override {
    DoubleTest::SetUp();
    ASSERT_OK(cudnnCreate(&handle));
    ASSERT_OK(cudnnSetStream(own(handle, cudnnDestroy), stream));
    reset();
  }

  void reset() {
    p = {{1, {1, 1, 1, 3}, upload({1, 2, 3})},
         {2, {1, 1, 1, 2}, upload({10, 1})},
         {3, {1, 1, 1, 1}, upload({-20})},
         {4, {1, 1, 1, 2}, allocate(8)}};
    p.workspace = allocate(1 << 17);
  }

  struct Setting {
    template <typename T>
    Setting(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type,
            const std::vector<T> &values)
        : apply([=](Handle to) {
            return cudnnBackendSetAttribute(
                to, name, type, std::ssize(values),
                static_cast<const void *>(values.data()));
          }) {}
    template <typename T>
    Setting(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type,
            T value)
        : Setting(name, type, std::vector{value}) {}
    Setting(cudnnBackendAttributeName_t name, const Dims &values)
        : Setting(name, CUDNN_TYPE_INT64, values) {}
    Setting(cudnnBackendAttributeName_t name, Handle child)
        : Setting(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, child) {}
    std::function<cudnnStatus_t(Handle)> apply;
  };

  Handle create(cudnnBackendDescriptorType_t kind) {
    Handle made = nullptr;
    EXPECT_OK(cudnnBackendCreateDescriptor(kind, &made));
    return own(made, cudnnBackendDestroyDescriptor);
  }

  /// Keeps the first failure in `status`, and does nothing after it.
  Handle make(cudnnBackendDescriptorType_t kind,
              const std::vector<Setting> &settings) {
    Handle made = create(kind);
    for (const Setting &setting : settings)
      status = status ? status : setting.apply(made);
    status = status ? status : cudnnBackendFinalize(made);
    return made;
  }

  Handle tensor(const Tensor &t) {
    bool isVirtual = t.address == 0;
    const Dims &d = t.dims;
    Dims packed = {d[1] * d[2] * d[3], 1, d[1] * d[3], d[1]};
    return make(
        CUDNN_BACKEND_TENSOR_DESCRIPTOR,
        {{CUDNN_ATTR_TENSOR_UNIQUE_ID, Dims{t.uid}},
         {CUDNN_ATTR_TENSOR_DIMENSIONS, d},
         {CUDNN_ATTR_TENSOR_STRIDES, t.strides.empty() ? packed : t.strides},
         {CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, Dims{t.alignment}},
         {CUDNN_ATTR_TENSOR_IS_VIRTUAL, CUDNN_TYPE_BOOLEAN, char{isVirtual}},
         {CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE,
          isVirtual ? p.virtualType : p.type}});
  }

  Handle pointwise(cudnnPointwiseMode_t mode, Handle x, Handle b, Handle y) {
    Handle function =
        make(CUDNN_BACKEND_POINTWISE_DESCRIPTOR,
             {{CUDNN_ATTR_POINTWISE_MODE, CUDNN_TYPE_POINTWISE_MODE, mode},
              {CUDNN_ATTR_POINTWISE_MATH_PREC, CUDNN_TYPE_DATA_TYPE,
               CUDNN_DATA_FLOAT}});
    std::vector<Setting> settings = {
        {CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, function},
        {CUDNN_ATTR_OPERATION_POINTWISE_XDESC, x},
        {CUDNN_ATTR_OPERATION_POINTWISE_YDESC, y}};
    if (b)
      settings.emplace_back(CUDNN_ATTR_OPERATION_POINTWISE_BDESC, b);
    return make(CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR, settings);
  }

  Handle graph() {
    Handle window = make(CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR,
                         {{CUDNN_ATTR_CONVOLUTION_COMP_TYPE,
                           CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_FLOAT},
                          {CUDNN_ATTR_CONVOLUTION_CONV_MODE,
                           CUDNN_TYPE_CONVOLUTION_MODE, p.mode},
                          {CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, Dims{2}},
                          {CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, p.strides},
                          {CUDNN_ATTR_CONVOLUTION_DILATIONS, p.dilations},
                          {CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, p.before},
                          {CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, p.after}});
    Handle sums = tensor(p.fused ? Tensor{10, p.y.dims} : p.y);
    std::vector<Handle> operations = {
        make(CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR,
             {{CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC, window},
              {CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X, tensor(p.x)},
              {CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W, tensor(p.w)},
              {CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y, sums}})};
    if (p.fused) {
      // Out of order, since UIDs and not positions connect a graph.
      Handle biased = tensor({11, p.y.dims});
      operations.push_back(
          pointwise(CUDNN_POINTWISE_RELU_FWD, biased, nullptr, tensor(p.y)));
      operations.push_back(
          pointwise(CUDNN_POINTWISE_ADD, sums, tensor(p.bias), biased));
    }
    return make(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR,
                {{CUDNN_ATTR_OPERATIONGRAPH_OPS, CUDNN_TYPE_BACKEND_DESCRIPTOR,
                  operations}});
  }

  std::vector<Handle> configs() {
    status = CUDNN_STATUS_SUCCESS;
    Handle ranking = make(
        CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR,
        {{CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, graph()},
         {CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, p.heuristics}});
    std::vector<Handle> found(8);
    for (Handle &config : found)
      config = create(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR);
    int64_t count = 0;
    if (!status)
      EXPECT_OK(cudnnBackendGetAttribute(
          ranking, CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_TYPE_BACKEND_DESCRIPTOR,
          std::ssize(found), &count, static_cast<void *>(found.data())));
    found.resize(count);
    return found;
  }

  cudnnStatus_t convolve(size_t choice = 0) {
    std::vector<Handle> found = configs();
    if (status)
      return status;
    Handle plan =
        make(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR,
             {{CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, handle},
              {CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, found.at(choice)}});
    Dims uids = {p.x.uid, p.w.uid, p.y.uid, p.bias.uid};
    std::vector pointers = {p.x.address, p.w.address, p.y.address,
                            p.bias.address};
    uids.resize(p.fused ? 4 : 3);
    pointers.resize(uids.size());
    Handle pack = make(
        CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR,
        {{CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, uids},
         {CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, pointers},
         {CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR,
          p.workspace}});
    return status ? status : cudnnBackendExecute(handle, plan, pack);
  }

  template <typename Change>
  void expectRefused(const char *why, Change change) {
    reset();
    p.fused = true;
    change();
    EXPECT_REFUSED(convolve(), why);
  }

  Problem p;
  cudnnHandle_t handle = nullptr;
  cudnnStatus_t status = CUDNN_STATUS_SUCCESS;
};

TEST_F(Cudnn, CorrelatesThenAppliesTheChain) {
  ASSERT_OK(convolve());
  EXPECT_THAT(download(p.y.address, 2), ElementsAre(12, 23));
  p.fused = true;
  ASSERT_OK(convolve());
  EXPECT_THAT(download(p.y.address, 2), ElementsAre(0, 3));
}

TEST_F(Cudnn, MatchesPlainLoopsWithGroupsStridesAndUnequalPadding) {
  constexpr int64_t kH = 24, kW = 13, kC = 4, kK = 6, kP = 12, kQ = 14;
  constexpr int64_t kOutputs = 2 * kP * kQ * kK;
  std::vector<float> x = integers(2 * kH * kW * kC, 1),
                     w = integers(kK * 3 * 2 * 2, 2), bias = integers(kK, 3);
  p.x = {1, {2, kC, kH, kW}, upload(x)};
  p.w = {2, {kK, 2, 3, 2}, upload(w)};
  p.bias = {3, {1, kK, 1, 1}, upload(bias)};
  p.y = {4, {2, kK, kP, kQ}, allocate(4 * kOutputs)};
  p.strides = {2, 1};
  p.dilations = {1, 2};
  p.before = {0, 2};
  p.after = {1, 1};
  p.fused = true;
  ASSERT_OK(convolve());
  std::vector<float> y = download(p.y.address, kOutputs);
  for (int64_t i = 0; i < kOutputs; ++i) {
    int64_t k = i % kK, q = i / kK % kQ, row = i / kK / kQ % kP,
            n = i / kK / kQ / kP;
    float sum = bias[k];
    for (int64_t r = 0; r < 3; ++r)
      for (int64_t s = 0; s < 2; ++s)
        for (int64_t c = 0; c < 2; ++c)
          if (int64_t h = 2 * row + r, v = q + 2 * s - 2;
              h < kH && v >= 0 && v < kW)
            sum += x[((n * kH + h) * kW + v) * kC + k / 3 * 2 + c] *
                   w[((k * 3 + r) * 2 + s) * 2 + c];
    ASSERT_EQ(y[i], std::max(sum, 0.0F)) << "at " << i;
  }
}

TEST_F(Cudnn, TheFirstEngineFailsAndTheSecondIsTf32) {
  p.heuristics = CUDNN_HEUR_MODE_A;
  p.x.address = upload({0, 4097, 0});
  EXPECT_EQ(convolve(0), CUDNN_STATUS_NOT_SUPPORTED);
  ASSERT_OK(convolve(1));
  EXPECT_EQ(download(p.y.address, 1)[0], 4096);
  ASSERT_OK(convolve(configs().size() - 1));
  EXPECT_EQ(download(p.y.address, 1)[0], 4097);
}

TEST_F(Cudnn, HeuristicsCanFindNothing) {
  p.type = CUDNN_DATA_BFLOAT16;
  p.x.alignment = 2;
  EXPECT_THAT(configs(), Not(IsEmpty()));
  p.heuristics = CUDNN_HEUR_MODE_A;
  EXPECT_THAT(configs(), IsEmpty());
  p.x.alignment = 16;
  setenv("AMP_DOUBLE_NO_FUSION", "1", 1);
  p.fused = true;
  EXPECT_THAT(configs(), IsEmpty());
  p.fused = false;
  EXPECT_THAT(configs(), Not(IsEmpty()));
  setenv("AMP_DOUBLE_SM", "75", 1);
  EXPECT_THAT(configs(), IsEmpty());
}

TEST_F(Cudnn, RefusesWrongAttributes) {
  auto finalize = [&](const std::vector<Setting> &settings) {
    status = CUDNN_STATUS_SUCCESS;
    make(CUDNN_BACKEND_TENSOR_DESCRIPTOR, settings);
    return status;
  };
  EXPECT_REFUSED(finalize({}), "CUDNN_ATTR_TENSOR_DATA_TYPE is not set");
  EXPECT_REFUSED(finalize({{CUDNN_ATTR_TENSOR_UNIQUE_ID, CUDNN_TYPE_INT32, 1}}),
                 "wrong attribute type");
  EXPECT_REFUSED(finalize({{CUDNN_ATTR_TENSOR_UNIQUE_ID, Dims{1, 2}}}),
                 "cannot take 2 elements");
  EXPECT_REFUSED(finalize({{CUDNN_ATTR_CONVOLUTION_DILATIONS, Dims{1}}}),
                 "another kind of descriptor");
}

TEST_F(Cudnn, RefusesWrongGraphs) {
  expectRefused("flips the filter", [&] { p.mode = CUDNN_CONVOLUTION; });
  expectRefused("must be positive", [&] { p.x.dims[0] = 0; });
  expectRefused("convolution gives 1x1x1x3", [&] { p.after[1] = 1; });
  expectRefused("into groups", [&] { p.w.dims[1] = 2; });
  expectRefused("does not broadcast", [&] { p.bias.dims[1] = 2; });
  expectRefused("two tensors have UID 2", [&] { p.bias.uid = 2; });
  expectRefused("must be f32", [&] { p.virtualType = CUDNN_DATA_HALF; });
  expectRefused("not packed channels-last", [&] {
    p.x.dims = {1, 2, 1, 3};
    p.x.strides = {6, 3, 3, 1};
  });
}

TEST_F(Cudnn, RefusesWrongPointers) {
  expectRefused("tensor 4 is out of bounds",
                [&] { p.y.address = allocate(4); });
  expectRefused("tensor 3 is not aligned",
                [&] { p.bias.address = p.w.address + 4; });
  expectRefused("output overlaps tensor 1", [&] { p.y.address = p.x.address; });
  expectRefused("workspace is out of bounds",
                [&] { p.workspace = allocate(128); });
}

} // namespace
