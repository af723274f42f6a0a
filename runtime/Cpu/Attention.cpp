// Attention, a block of queries at a time, so that its scores stay in cache.
#include "Cpu/DnnlTask.h"
#include "Plan/Views.h"

#include <algorithm>
#include <cmath>

namespace amp::rt::cpu {
namespace {

/// The scores of a block: a quarter of a typical core's second-level cache.
constexpr int64_t kBlockScores = int64_t{64} * 1024;

/// Rows of f32 elements.
struct FloatRows {
  float *first = nullptr;
  int64_t stride = 0;
};

class AttentionTask final : public Task {
public:
  AttentionTask(const AttentionStep &step, HostMemory &memory)
      : step(step), memory(memory), heads(step.out.dims[1]),
        queries(step.out.dims[2]), keys(step.key.dims[2]),
        blocks(countBlocks()), blockRows((queries + blocks - 1) / blocks) {
    blocks = (queries + blockRows - 1) / blockRows;
    workers = std::min<int64_t>(currentTeamSize(), countItems());
    TeamSize alone(1);
    scoresDesc = {
        {blockRows, keys}, toDnnl(DType::F32), dnnl::memory::format_tag::ab};
    dnnl::softmax_forward::primitive_desc description(
        dnnlEngine(), dnnl::prop_kind::forward_inference,
        dnnl::algorithm::softmax_accurate, scoresDesc, scoresDesc, /*axis=*/1,
        makeAttributes(std::nullopt, Activation::None));
    softmax = dnnl::softmax_forward(description);
    scratchDesc = description.scratchpad_desc();
    int64_t sizes = step.key.dims[3] + step.value.dims[3];
    floatBytes = alignUp((blockRows * keys + (blockRows + keys) * sizes) *
                         byteWidth(DType::F32));
    shareBytes =
        floatBytes + alignUp(static_cast<int64_t>(scratchDesc.get_size()));
    // Constants are aligned here, since the workers must not allocate.
    for (const View *view : {&step.query, &step.key, &step.value})
      locate(*view, 0, 0);
    if (step.bias)
      locate(*step.bias, 0, 0);
  }

  int64_t workspaceBytes() const override { return workers * shareBytes; }

  void run(std::byte *workspace) override {
    shareOut(workers, [&](int64_t worker) {
      attend(countItems() * worker / workers,
             countItems() * (worker + 1) / workers,
             workspace + worker * shareBytes);
    });
  }

private:
  int64_t countBlocks() const {
    constexpr int64_t kFewestRows = 32;
    int64_t rows = std::max(kBlockScores / keys, kFewestRows);
    int64_t matrices = step.out.dims[0] * heads;
    int64_t forThreads = (currentTeamSize() + matrices - 1) / matrices;
    return std::max((queries + rows - 1) / rows,
                    std::min(forThreads, queries / kFewestRows));
  }
  int64_t countItems() const { return step.out.dims[0] * heads * blocks; }

  /// `matrix` counts the heads of every batch.
  std::byte *locate(const View &view, int64_t matrix, int64_t row) const {
    int64_t width = byteWidth(view.type);
    return memory.address(view, width) +
           (matrix / heads * view.strides[0] +
            matrix % heads * view.strides[1] + row * view.strides[2]) *
               width;
  }

  /// f32 is used where it lies. Other types go through `spare`.
  FloatRows place(const View &view, int64_t matrix, int64_t row,
                  float *spare) const {
    if (view.type != DType::F32)
      return {spare, view.dims[3]};
    return {reinterpret_cast<float *>(locate(view, matrix, row)),
            std::max(view.strides[2], view.dims[3])};
  }

  void widen(const View &view, int64_t matrix, int64_t row, int64_t count,
             float *to) const {
    for (int64_t i = 0; i < count; ++i)
      convertElements(view.type, locate(view, matrix, row + i), DType::F32,
                      to + i * view.dims[3], view.dims[3]);
  }

  FloatRows read(const View &view, int64_t matrix, int64_t row, int64_t count,
                 float *spare) const {
    if (view.type != DType::F32)
      widen(view, matrix, row, count, spare);
    return place(view, matrix, row, spare);
  }

  /// The softmax of a row that the bias hides whole is NaN, and should be 0.
  void clearHiddenRows(int64_t matrix, int64_t first, int64_t count,
                       float *scores) const {
    for (int64_t i = 0; i < count; ++i) {
      std::span row(scores + i * keys, keys);
      if (!std::isnan(row.front()))
        continue;
      widen(*step.bias, matrix, first + i, 1, row.data());
      bool hidden =
          std::ranges::all_of(row, [](float x) { return x == -INFINITY; });
      std::ranges::fill(row, hidden ? 0 : NAN);
    }
  }

  void attend(int64_t begin, int64_t end, std::byte *share) const {
    int64_t depth = step.key.dims[3], width = step.value.dims[3];
    auto *scores = reinterpret_cast<float *>(share);
    float *keySpare = scores + blockRows * keys;
    float *valueSpare = keySpare + keys * depth;
    float *querySpare = valueSpare + keys * width;
    float *outSpare = querySpare + blockRows * depth;
    dnnl::stream stream(dnnlEngine());
    dnnl::memory array(scoresDesc, dnnlEngine(), scores);
    std::unordered_map<int, dnnl::memory> arguments = {
        {DNNL_ARG_SRC, array},
        {DNNL_ARG_DST, array},
        {DNNL_ARG_SCRATCHPAD, {scratchDesc, dnnlEngine(), share + floatBytes}}};
    auto check = [](dnnl_status_t status) {
      dnnl::error::wrap_c_api(status, "a product in attention failed");
    };

    FloatRows key, value;
    for (int64_t item = begin; item < end; ++item) {
      int64_t matrix = item / blocks, first = item % blocks * blockRows;
      int64_t rows = std::min(blockRows, queries - first);
      if (item == begin || first == 0) {
        key = read(step.key, matrix, 0, keys, keySpare);
        value = read(step.value, matrix, 0, keys, valueSpare);
      }
      FloatRows query = read(step.query, matrix, first, rows, querySpare);
      if (step.bias)
        widen(*step.bias, matrix, first, rows, scores);
      std::fill(scores + rows * keys, scores + blockRows * keys, 0.0F);
      check(dnnl_sgemm('N', 'T', rows, keys, depth, step.scale, query.first,
                       query.stride, key.first, key.stride, step.bias ? 1 : 0,
                       scores, keys));
      softmax.execute(stream, arguments);
      stream.wait();
      if (step.bias)
        clearHiddenRows(matrix, first, rows, scores);
      FloatRows out = place(step.out, matrix, first, outSpare);
      check(dnnl_sgemm('N', 'N', rows, width, keys, 1, scores, keys,
                       value.first, value.stride, 0, out.first, out.stride));
      for (int64_t i = 0; out.first == outSpare && i < rows; ++i)
        convertElements(DType::F32, outSpare + i * width, step.out.type,
                        locate(step.out, matrix, first + i), width);
    }
  }

  const AttentionStep &step;
  HostMemory &memory;
  int64_t heads, queries, keys;
  int64_t blocks, blockRows, workers = 1;
  /// A worker's share of the workspace: its floats, and then oneDNN's scratch.
  int64_t floatBytes = 0, shareBytes = 0;
  dnnl::memory::desc scoresDesc, scratchDesc;
  dnnl::primitive softmax;
};

} // namespace

TaskOrError prepare(const AttentionStep &step, const Plan &,
                    HostMemory &memory) {
  return {std::make_unique<AttentionTask>(step, memory)};
}

} // namespace amp::rt::cpu
