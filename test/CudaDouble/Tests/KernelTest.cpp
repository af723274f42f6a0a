#include "Tests/Fixture.h"

#include <cmath>
#include <numeric>
#include <sstream>

using namespace testing;

namespace {

/// The kernel is `k(ptr %in, ptr %out, i64 %n)`. Its body is given %t, the
/// thread's index in the block; %i, its index in the grid; %x = in[i];
/// and %o = &out[i], where it defines the %y that is stored.
constexpr const char *kPrologue = R"(
@tile = internal addrspace(3) global [64 x float] undef
declare void @llvm.nvvm.barrier0()
declare float @__nv_erff(float)
declare float @__nv_rsqrtf(float)
declare float @__nv_unheard_of(float)
define ptx_kernel void @k(ptr addrspace(1) %in, ptr %out, i64 %n) #0 {
  %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %block = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
  %width = call i32 @llvm.nvvm.read.ptx.sreg.ntid.x()
  %first = mul i32 %block, %width
  %i = add i32 %first, %t
  %p = getelementptr float, ptr addrspace(1) %in, i32 %i
  %x = load float, ptr addrspace(1) %p
  %o = getelementptr float, ptr %out, i32 %i
)";

constexpr const char *kEpilogue = R"(
  store float %y, ptr %o
  ret void
}
attributes #0 = { "nvvm.maxntid"="128" "target-cpu"="sm_75" }
)";

constexpr const char *kHeader =
    ".version 7.8\n.target sm_80\n.visible .entry k(\n";

/// Stores %x in the tile, runs `between`, and reads the opposite end.
std::string reverseThroughTile(const std::string &between) {
  return R"(
    %mine = getelementptr float, ptr addrspace(3) @tile, i32 %t
    store float %x, ptr addrspace(3) %mine
  )" + between +
         R"(
    %u = sub i32 63, %t
    %theirs = getelementptr float, ptr addrspace(3) @tile, i32 %u
    %y = load float, ptr addrspace(3) %theirs)";
}

constexpr const char *kBarrier =
    "call void @llvm.nvvm.barrier.cta.sync.aligned.all(i32 0)";

/// Runs `instruction` in the threads below 5 alone.
std::string inSomeThreads(const std::string &instruction) {
  return "%few = icmp ult i32 %t, 5\nbr i1 %few, label %some, label %all\n"
         "some:\n" +
         instruction + "\nbr label %all\nall:\n%y = fneg float %x";
}

std::string shuffle(const std::string &mode, int operand, int control) {
  return "call float @llvm.nvvm.shfl.sync." + mode +
         ".f32(i32 -1, float %x, i32 " + std::to_string(operand) + ", i32 " +
         std::to_string(control) + ")";
}

class Kernel : public DoubleTest {
protected:
  CUresult load(const std::string &body) {
    std::string ptx = kHeader;
    std::istringstream lines(kPrologue + body + kEpilogue);
    for (std::string line; std::getline(lines, line);)
      ptx += "//ir " + line + "\n";
    if (CUresult status = cuModuleLoadData(&module, ptx.c_str()))
      return status;
    return cuModuleGetFunction(&function, own(module, cuModuleUnload), "k");
  }

  CUresult launch(unsigned blocks, unsigned threads, unsigned gridY = 1) {
    void *parameters[] = {&in, &out, &n};
    return cuLaunchKernel(function, blocks, gridY, 1, threads, 1, 1, 0, stream,
                          parameters, nullptr);
  }

  /// Runs a body over `values`, which default to 0, 1, 2 and so on.
  CUresult run(const std::string &body, unsigned blocks, unsigned threads,
               std::vector<float> values = {}) {
    ampDoubleClearFault();
    count = size_t{blocks} * threads;
    if (values.empty()) {
      values.resize(count);
      std::iota(values.begin(), values.end(), 0.0F);
    }
    in = upload(values);
    out = allocate(count * sizeof(float));
    EXPECT_OK(load(body));
    EXPECT_OK(launch(blocks, threads));
    return cuStreamSynchronize(stream);
  }

  void expectResults(const std::function<int(int)> &expected) {
    std::vector<float> results = download(out, count);
    for (int i = 0; i < static_cast<int>(count); ++i)
      ASSERT_EQ(results[i], expected(i)) << "at " << i;
  }

  CUmodule module = nullptr;
  CUfunction function = nullptr;
  CUdeviceptr in = 0, out = 0;
  int64_t n = 100;
  size_t count = 0;
};

TEST_F(Kernel, RunsEveryThreadWithTheParametersOfItsLaunch) {
  ASSERT_OK(run("%f = sitofp i64 %n to float\n%y = fadd float %x, %f", 3, 5));
  expectResults([](int i) { return i + 100; });
  n = 7;
  ASSERT_OK(launch(3, 5));
  n = 0;
  expectResults([](int i) { return i + 7; });
}

TEST_F(Kernel, CallsLibdeviceAndIntrinsics) {
  ASSERT_OK(run(R"(%a = call float @__nv_rsqrtf(float %x)
                   %b = call float @__nv_erff(float %a)
                   %y = call float @llvm.maximum.f32(float %b, float 0.5))",
                1, 2, {4, 100}));
  EXPECT_THAT(download(out, 2), ElementsAre(FloatEq(0.5204999F), 0.5F));
  EXPECT_REFUSED(load("%y = call float @__nv_unheard_of(float %x)"),
                 "does not model __nv_unheard_of");
}

TEST_F(Kernel, RoundsToHalfAndBFloat) {
  ASSERT_OK(run("%h = fptrunc float %x to half\n%y = fpext half %h to float", 1,
                3, {2049, 2051, 65520}));
  EXPECT_THAT(download(out, 3), ElementsAre(2048, 2052, INFINITY));
  ASSERT_OK(run("%h = fptrunc float %x to bfloat\n"
                "%y = fpext bfloat %h to float",
                1, 3, {257, 259, 0x1p-130F}));
  EXPECT_THAT(download(out, 3), ElementsAre(256, 260, 0x1p-130F));
}

TEST_F(Kernel, ShufflesWithinEachWarp) {
  ASSERT_OK(run("%y = " + shuffle("bfly", 5, 31), 2, 64));
  expectResults([](int i) { return i ^ 5; });
  ASSERT_OK(run("%y = " + shuffle("down", 3, 31), 1, 64));
  expectResults([](int i) { return i % 32 < 29 ? i + 3 : i; });
  ASSERT_OK(run("%y = " + shuffle("up", 3, 0), 1, 64));
  expectResults([](int i) { return i % 32 >= 3 ? i - 3 : i; });
  // Segments of eight lanes.
  ASSERT_OK(run("%y = " + shuffle("idx", 2, 24 << 8 | 31), 1, 64));
  expectResults([](int i) { return i / 8 * 8 + 2; });
}

TEST_F(Kernel, BarriersOrderSharedMemory) {
  for (const char *barrier : {kBarrier, "call void @llvm.nvvm.barrier0()"}) {
    ASSERT_OK(run(reverseThroughTile(barrier), 2, 64));
    expectResults([](int i) { return i ^ 63; });
  }
}

TEST_F(Kernel, EachBlockStartsWithPoisonedSharedMemory) {
  ASSERT_OK(run(R"(%y = load float, ptr addrspace(3) @tile
                   store float %x, ptr addrspace(3) @tile)",
                2, 1));
  EXPECT_THAT(download(out, 2), Each(IsNan()));
}

TEST_F(Kernel, FindsFaultsInSynchronisation) {
  EXPECT_REFUSED(run(reverseThroughTile(""), 1, 64), "no barrier between");
  EXPECT_REFUSED(run(inSomeThreads(kBarrier), 1, 64),
                 "a barrier that not all threads reach");
  EXPECT_REFUSED(run(inSomeThreads(shuffle("bfly", 1, 31)), 1, 32),
                 "a shuffle that not all lanes reach");
}

TEST_F(Kernel, FindsBadAccesses) {
  EXPECT_REFUSED(run(reverseThroughTile(kBarrier), 1, 65),
                 "thread (64,0,0): writes outside a shared variable");
  EXPECT_REFUSED(run("%y = fneg float %x", 2, 2, {1, 2, 3}),
                 "block (1,0,0), thread (1,0,0): reads 4 bytes at offset 12 of "
                 "an allocation of 12");
  EXPECT_EQ(launch(1, 1), CUDA_ERROR_ILLEGAL_ADDRESS);
  EXPECT_REFUSED(run(R"(%q = getelementptr float, ptr %o, i32 -1
                        store float %x, ptr %q
                        %y = fneg float %x)",
                     1, 1),
                 "writes 4 bytes at offset -4");
  EXPECT_REFUSED(run("%y = load float, ptr addrspace(1) %p, align 16", 1, 2),
                 "not aligned to 16");
  EXPECT_EQ(launch(1, 1), CUDA_ERROR_MISALIGNED_ADDRESS);
  EXPECT_REFUSED(run(R"(call void @llvm.assume(i1 true) ["align"(ptr %o, i64 8)]
                        %y = fneg float %x)",
                     1, 2),
                 "not aligned to 8");
}

TEST_F(Kernel, KeepsToTheLaunchLimits) {
  ASSERT_OK(load("%y = fneg float %x"));
  EXPECT_REFUSED(launch(0, 1), "a grid of 0x1x1");
  EXPECT_REFUSED(launch(1, 1, 65536), "a grid of 1x65536x1");
  EXPECT_REFUSED(launch(1, 1025), "outside the launch limits");
  EXPECT_REFUSED(launch(1, 129), "launch bounds");
}

TEST_F(Kernel, RefusesModulesThatCouldNotRun) {
  EXPECT_REFUSED(cuModuleLoadData(&module, kHeader), "--embed-kernel-ir");
  EXPECT_REFUSED(cuModuleLoadData(&module, ".version 9.1\n.target sm_75"),
                 "newer than the driver");
  EXPECT_REFUSED(cuModuleLoadData(&module, ".extern .func __nv_erff"),
                 "unresolved function");
  ASSERT_OK(load("%y = fneg float %x"));
  EXPECT_REFUSED(cuModuleGetFunction(&function, module, "other"),
                 "a kernel other");
  setenv("AMP_DOUBLE_SM", "75", 1);
  EXPECT_REFUSED(load("%y = fneg float %x"), "sm_80 cannot run on sm_75");
}

} // namespace
