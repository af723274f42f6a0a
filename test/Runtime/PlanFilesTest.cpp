#include "amp/Runtime/PlanFiles.h"

#include "Plan/PlanJson.h"
#include "Support/PlanBuilder.h"
#include "Support/Testing.h"

#include <cmath>
#include <cstring>
#include <nlohmann/json.hpp>

namespace amp::rt::test {
namespace {

using Json = nlohmann::json;

auto fieldsOf(const View &view) {
  return std::tuple(view.buffer, view.type, view.offset, view.dims,
                    view.strides);
}

auto fieldsOf(const std::optional<View> &view) {
  return view ? std::optional(fieldsOf(*view)) : std::nullopt;
}

auto fieldsOf(const MatmulStep &step) {
  return std::tuple(fieldsOf(step.lhs), fieldsOf(step.rhs), fieldsOf(step.out),
                    fieldsOf(step.bias), fieldsOf(step.residual), step.alpha,
                    step.beta, step.activation);
}

auto fieldsOf(const ConvStep &step) {
  return std::tuple(fieldsOf(step.input), fieldsOf(step.filter),
                    fieldsOf(step.out), fieldsOf(step.bias),
                    fieldsOf(step.residual), step.strides, step.dilations,
                    step.padsBefore, step.padsAfter, step.groups,
                    step.activation);
}

auto fieldsOf(const AttentionStep &step) {
  return std::tuple(fieldsOf(step.query), fieldsOf(step.key),
                    fieldsOf(step.value), fieldsOf(step.out),
                    fieldsOf(step.bias), step.scale);
}

auto fieldsOf(const KernelStep &step) {
  std::vector<Dims> arguments;
  arguments.reserve(step.arguments.size());
  for (const auto &[buffer, offset, size, alignment, writes] : step.arguments)
    arguments.push_back({buffer, offset, size, alignment, writes});
  return std::tuple(step.symbol, arguments, step.scalars, step.grid,
                    step.block);
}

std::string bytesOf(const Buffer &buffer) {
  if (!buffer.constant)
    return "";
  return {reinterpret_cast<const char *>(buffer.constant.get()),
          static_cast<size_t>(buffer.size)};
}

class PlanFiles : public testing::Test {
protected:
  void SetUp() override {
    builder.plan.exact = builder.plan.tf32 = true;
    builder.addMatmul(DType::BF16, {.batch = 2,
                                    .offset = 3,
                                    .bias = true,
                                    .activation = Activation::GeluTanh,
                                    .alpha = 0.1F,
                                    .beta = -INFINITY});
    View image = builder
                     .addConv(DType::F32, {.filter = {16, 4, 3, 3},
                                           .strides = {2, 1},
                                           .dilations = {1, 2},
                                           .padsBefore = {1, 0},
                                           .padsAfter = {0, 3},
                                           .offset = 4,
                                           .residual = true,
                                           .activation = Activation::Relu})
                     .out;
    builder.addScale(image, INT64_MIN);
    builder.plan.steps[0].name = "\"naïve\"\n";
    ASSERT_THAT(savePlan(builder.plan, folder.path), succeeds());
  }

  Status load() { return loadPlan(folder.path).status(); }

  /// Loads the plan with one value of its JSON replaced.
  Status loadWith(const std::string &pointer, const Json &value) {
    std::string original = readBytes(jsonPath);
    Json json = Json::parse(original);
    json.at(Json::json_pointer(pointer)) = value;
    writeBytes(jsonPath, json.dump());
    Status status = load();
    writeBytes(jsonPath, original);
    return status;
  }

  PlanBuilder builder{{DeviceKind::Cuda, 89}};
  TemporaryFolder folder;
  std::filesystem::path jsonPath = folder.path / "plan.json";
  std::filesystem::path weightsPath = folder.path / "weights.safetensors";
};

TEST_F(PlanFiles, KeepEveryField) {
  Expected<Plan> loaded = loadPlan(folder.path);
  ASSERT_THAT(loaded.status(), succeeds());
  auto summarise = [](const Plan &plan) {
    std::vector<std::tuple<int64_t, int64_t, std::string>> buffers;
    buffers.reserve(plan.buffers.size());
    for (const Buffer &buffer : plan.buffers)
      buffers.emplace_back(buffer.size, buffer.offset, bytesOf(buffer));
    std::vector<std::tuple<std::string, DType, Dims, BufferId>> ports;
    for (const std::vector<Port> *list : {&plan.inputs, &plan.outputs})
      for (const auto &[name, type, dims, buffer] : *list)
        ports.emplace_back(name, type, dims, buffer);
    return std::tuple(plan.target.kind, plan.target.sm, plan.exact, plan.tf32,
                      plan.arenaSize, plan.ptx, buffers, ports,
                      plan.inputs.size(), plan.steps.size(),
                      plan.steps.at(0).name,
                      fieldsOf(std::get<MatmulStep>(plan.steps.at(0).work)),
                      fieldsOf(std::get<ConvStep>(plan.steps.at(1).work)),
                      fieldsOf(std::get<KernelStep>(plan.steps.at(2).work)));
  };
  EXPECT_EQ(summarise(*loaded), summarise(builder.plan));
}

TEST_F(PlanFiles, KeepAttention) {
  builder.addAttention(
      DType::F16,
      {.isMerged = true, .offset = 8, .biasVaries = {true, false, false}});
  builder.addAttention(DType::BF16, {.scale = 0.1F});
  ASSERT_THAT(savePlan(builder.plan, folder.path), succeeds());
  Expected<Plan> loaded = loadPlan(folder.path);
  ASSERT_THAT(loaded.status(), succeeds());
  for (size_t i : {3, 4})
    EXPECT_EQ(fieldsOf(std::get<AttentionStep>(loaded->steps.at(i).work)),
              fieldsOf(std::get<AttentionStep>(builder.plan.steps[i].work)));
  EXPECT_THAT(loadWith("/steps/3/scale", "big"), failsWith("scale"));
}

TEST_F(PlanFiles, KeepEveryActivation) {
  for (size_t i = 0; i < kActivations.size(); ++i) {
    auto activation = static_cast<Activation>(i);
    std::get<ConvStep>(builder.plan.steps[1].work).activation = activation;
    Expected<ParsedPlan> parsed = parsePlanJson(printPlanJson(builder.plan));
    ASSERT_THAT(parsed.status(), succeeds());
    EXPECT_EQ(std::get<ConvStep>(parsed->plan.steps[1].work).activation,
              activation);
  }
  // A saved plan is for CUDA.
  EXPECT_THAT(loadWith("/steps/1/activation", "hard_swish"),
              failsWith("for the CPU alone"));
}

TEST_F(PlanFiles, CostsAreKeptButMayBeAbsent) {
  builder.plan.steps[1].bytes = 123;
  builder.plan.steps[1].flops = int64_t{1} << 40;
  ASSERT_THAT(savePlan(builder.plan, folder.path), succeeds());
  Expected<Plan> loaded = loadPlan(folder.path);
  ASSERT_THAT(loaded.status(), succeeds());
  EXPECT_EQ(loaded->steps[1].bytes, 123);
  EXPECT_EQ(loaded->steps[1].flops, int64_t{1} << 40);

  Json json = Json::parse(readBytes(jsonPath));
  for (Json &step : json["steps"])
    ASSERT_EQ(step.erase("bytes") + step.erase("flops"), 2U);
  json.erase("crc32");
  writeBytes(jsonPath, json.dump());
  loaded = loadPlan(folder.path);
  ASSERT_THAT(loaded.status(), succeeds());
  EXPECT_EQ(loaded->steps[1].bytes + loaded->steps[1].flops, 0);
}

TEST_F(PlanFiles, WeightsFollowTheSafetensorsFormat) {
  std::string file = readBytes(weightsPath);
  uint64_t headerSize = 0;
  std::memcpy(&headerSize, file.data(), 8);
  Json header = Json::parse(file.substr(8, headerSize));
  std::string data = file.substr(8 + headerSize);
  size_t covered = 0;
  for (int id : {1, 3, 5}) {
    std::string bytes = bytesOf(builder.plan.buffers[id]);
    const Json &entry = header.at("buffer." + std::to_string(id));
    EXPECT_EQ(entry["dtype"], "U8");
    EXPECT_EQ(entry["shape"], Json::array({bytes.size()}));
    EXPECT_EQ(entry["data_offsets"],
              Json::array({covered, covered + bytes.size()}));
    EXPECT_EQ(data.substr(covered, bytes.size()), bytes);
    covered += bytes.size();
  }
  EXPECT_EQ(covered, data.size());
}

TEST_F(PlanFiles, AMissingFileIsNamed) {
  for (const char *name : {"weights.safetensors", "kernels.ptx", "plan.json"}) {
    std::filesystem::remove(folder.path / name);
    EXPECT_THAT(load(), failsWith(name, "No such file"));
  }
}

TEST_F(PlanFiles, TruncationIsRefused) {
  for (const std::filesystem::path &path : {jsonPath, weightsPath}) {
    std::string whole = readBytes(path);
    for (size_t size : {size_t{0}, size_t{5}, size_t{40}, whole.size() - 2}) {
      writeBytes(path, whole.substr(0, size));
      EXPECT_THAT(load(), failsWith(path.string())) << size;
    }
    writeBytes(path, whole);
  }
}

TEST_F(PlanFiles, WrongJsonIsExplained) {
  EXPECT_THAT(loadWith("", Json::array()), failsWith("not an amp-opt plan"));
  EXPECT_THAT(loadWith("/version", 2), failsWith("has version 2"));
  EXPECT_THAT(loadWith("/steps/0/kind", "fft"),
              failsWith("unknown kind of step 'fft'"));
  EXPECT_THAT(loadWith("/steps/0/lhs", Json::object()),
              failsWith("steps: item 0: lhs: 'buffer' is missing"));
  EXPECT_THAT(loadWith("/steps/0/lhs/buffer", int64_t{1} << 32),
              failsWith("a smaller integer"));
  EXPECT_THAT(loadWith("/steps/2/grid", Json::array({1, 1})),
              failsWith("another length"));
  EXPECT_THAT(loadWith("/arena_size", 1e300),
              failsWith("arena_size: expected an integer"));
  EXPECT_THAT(loadWith("/buffers/1/size", 8),
              failsWith("'buffer.1' is not the 8 bytes"));
  EXPECT_THAT(loadWith("/buffers/0/constant", true),
              failsWith("no tensor 'buffer.0'"));
  EXPECT_THAT(loadWith("/steps/1/groups", 3),
              failsWith("invalid plan", "groups"));
}

TEST_F(PlanFiles, EveryValueIsTypeChecked) {
  Json values = Json::parse(readBytes(jsonPath)).flatten();
  for (const auto &entry : values.items())
    EXPECT_THAT(loadWith(entry.key(), Json::array({Json::object()})),
                failsWith("plan.json"))
        << entry.key();
}

TEST_F(PlanFiles, AHugeWeightsHeaderIsRefused) {
  writeBytes(weightsPath, std::string(8, '\xff') + "{}");
  EXPECT_THAT(load(), failsWith("not a safetensors file"));
}

TEST_F(PlanFiles, SavingFailsWithItsCause) {
  EXPECT_THAT(savePlan(builder.plan, folder.path / "absent"),
              failsWith("cannot write", "absent"));
  EXPECT_THAT(savePlan(Plan(), folder.path), failsWith("only a CUDA plan"));
  builder.plan.arenaSize = 0;
  EXPECT_THAT(savePlan(builder.plan, folder.path), failsWith("invalid plan"));
}

} // namespace
} // namespace amp::rt::test
