#include "Plan/PlanJson.h"

#include "Guard.h"
#include "amp/Support/Limits.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <zlib.h>

namespace amp::rt {
namespace {

using Json = nlohmann::json;

constexpr std::string_view kFormat = "amp-plan";
/// Raise it with any change that an older reader would misread.
constexpr int64_t kVersion = 1;

template <typename T, typename Record>
constexpr bool kIs = std::is_same_v<std::remove_const_t<T>, Record>;

/// Calls `field(name, member)` for each saved member, for the writer and the
/// reader alike, so that the two cannot drift apart.
template <typename T, typename Field>
void forEachField(T &record, Field field) {
  if constexpr (kIs<T, MatmulStep> || kIs<T, ConvStep>) {
    field("out", record.out);
    field("bias", record.bias);
    field("residual", record.residual);
    field("activation", record.activation);
  }
  if constexpr (kIs<T, MatmulStep>) {
    field("lhs", record.lhs);
    field("rhs", record.rhs);
    field("alpha", record.alpha);
    field("beta", record.beta);
  } else if constexpr (kIs<T, ConvStep>) {
    field("input", record.input);
    field("filter", record.filter);
    field("strides", record.strides);
    field("dilations", record.dilations);
    field("pads_before", record.padsBefore);
    field("pads_after", record.padsAfter);
    field("groups", record.groups);
  } else if constexpr (kIs<T, AttentionStep>) {
    field("query", record.query);
    field("key", record.key);
    field("value", record.value);
    field("out", record.out);
    field("bias", record.bias);
    field("scale", record.scale);
  } else if constexpr (kIs<T, KernelStep>) {
    field("symbol", record.symbol);
    field("arguments", record.arguments);
    field("scalars", record.scalars);
    field("grid", record.grid);
    field("block", record.block);
  } else if constexpr (kIs<T, KernelArgument>) {
    field("buffer", record.buffer);
    field("byte_offset", record.byteOffset);
    field("byte_size", record.byteSize);
    field("alignment", record.alignment);
    field("writes", record.writes);
  } else if constexpr (kIs<T, View>) {
    field("buffer", record.buffer);
    field("type", record.type);
    field("offset", record.offset);
    field("dims", record.dims);
    field("strides", record.strides);
  } else if constexpr (kIs<T, Port>) {
    field("name", record.name);
    field("type", record.type);
    field("dims", record.dims);
    field("buffer", record.buffer);
  } else if constexpr (kIs<T, Buffer>) {
    field("size", record.size);
    field("offset", record.offset);
  } else {
    field("sm", record.target.sm);
    field("exact", record.exact);
    field("tf32", record.tf32);
    field("arena_size", record.arenaSize);
    field("buffers", record.buffers);
    field("inputs", record.inputs);
    field("outputs", record.outputs);
    field("steps", record.steps);
  }
}

template <typename T>
Json toJson(const T &value) {
  if constexpr (kIs<T, float>) {
    // JSON has no numbers for these.
    if (std::isnan(value))
      return "nan";
    if (std::isinf(value))
      return value > 0 ? "inf" : "-inf";
    return value;
  } else if constexpr (std::is_integral_v<T> || kIs<T, std::string>) {
    return value;
  } else if constexpr (kIs<T, DType>) {
    return toString(value);
  } else if constexpr (kIs<T, Activation>) {
    return kActivations[static_cast<size_t>(value)];
  } else if constexpr (kIs<T, std::optional<View>>) {
    return value ? toJson(*value) : Json();
  } else if constexpr (std::ranges::range<T>) {
    Json list = Json::array();
    for (const auto &element : value)
      list.push_back(toJson(element));
    return list;
  } else if constexpr (kIs<T, Step>) {
    Json step =
        std::visit([](const auto &work) { return toJson(work); }, value.work);
    step["name"] = value.name;
    step["bytes"] = value.bytes;
    step["flops"] = value.flops;
    step["kind"] = kStepKinds[value.work.index()];
    return step;
  } else {
    Json object;
    forEachField(value, [&](const char *name, const auto &member) {
      object[name] = toJson(member);
    });
    if constexpr (kIs<T, Buffer>)
      object["constant"] = value.constant != nullptr;
    return object;
  }
}

Status expect(bool holds, const char *what) {
  return holds ? Status() : Status::error(std::string("expected ") + what);
}

/// Empty unless `json` is a string.
std::string_view textOf(const Json &json) {
  return json.is_string() ? json.get_ref<const std::string &>()
                          : std::string_view();
}

template <typename T>
Status fromJson(const Json &json, T &value);

template <typename T>
Status readField(const Json &object, const char *name, T &member) {
  AMP_TRY(expect(object.is_object(), "an object"));
  auto found = object.find(name);
  if (found == object.end())
    return Status::error(std::string("'") + name + "' is missing");
  return fromJson(*found, member).within(name);
}

Status readFloat(const Json &json, float &value) {
  std::string_view text = textOf(json);
  if (text == "nan" || text == "inf" || text == "-inf") {
    value = std::stof(std::string(text));
    return {};
  }
  AMP_TRY(expect(json.is_number(), "a number"));
  value = json.get<float>();
  return {};
}

Status readStep(const Json &json, Step &step) {
  std::string kind;
  AMP_TRY(readField(json, "name", step.name));
  AMP_TRY(readField(json, "kind", kind));
  if (json.contains("bytes"))
    AMP_TRY(readField(json, "bytes", step.bytes));
  if (json.contains("flops"))
    AMP_TRY(readField(json, "flops", step.flops));
  if (kind == kStepKinds[0])
    return fromJson(json, step.work.emplace<0>());
  if (kind == kStepKinds[1])
    return fromJson(json, step.work.emplace<1>());
  if (kind == kStepKinds[2])
    return fromJson(json, step.work.emplace<2>());
  if (kind == kStepKinds[3])
    return fromJson(json, step.work.emplace<3>());
  return Status::error("unknown kind of step '" + kind + "'");
}

template <typename T>
Status fromJson(const Json &json, T &value) {
  if constexpr (kIs<T, float>) {
    return readFloat(json, value);
  } else if constexpr (kIs<T, bool>) {
    AMP_TRY(expect(json.is_boolean(), "true or false"));
    value = json.get<bool>();
  } else if constexpr (std::is_integral_v<T>) {
    AMP_TRY(expect(json.is_number_integer(), "an integer"));
    AMP_TRY(expect(json.is_number_unsigned()
                       ? std::in_range<T>(json.get<uint64_t>())
                       : std::in_range<T>(json.get<int64_t>()),
                   "a smaller integer"));
    value = json.get<T>();
  } else if constexpr (kIs<T, std::string>) {
    AMP_TRY(expect(json.is_string(), "a string"));
    value = textOf(json);
  } else if constexpr (kIs<T, DType>) {
    std::optional<DType> type = parseDType(textOf(json));
    if (!type)
      return Status::error("expected an element type");
    value = *type;
  } else if constexpr (kIs<T, Activation>) {
    auto found = std::ranges::find(kActivations, textOf(json));
    AMP_TRY(expect(found != kActivations.end(), "an activation"));
    value = static_cast<Activation>(found - kActivations.begin());
  } else if constexpr (kIs<T, std::optional<View>>) {
    return json.is_null() ? Status() : fromJson(json, value.emplace());
  } else if constexpr (std::ranges::range<T>) {
    AMP_TRY(expect(json.is_array(), "a list"));
    if (json.size() > limits::kNodes)
      return Status::error("it is over the limit of " +
                           std::to_string(limits::kNodes) + " items");
    if constexpr (requires { value.resize(0); })
      value.resize(json.size());
    AMP_TRY(expect(json.size() == value.size(), "a list of another length"));
    for (size_t i = 0; i < value.size(); ++i)
      AMP_TRY(fromJson(json[i], value[i]).within("item " + std::to_string(i)));
  } else if constexpr (kIs<T, Step>) {
    return readStep(json, value);
  } else {
    Status status;
    forEachField(value, [&](const char *name, auto &member) {
      if (status.ok())
        status = readField(json, name, member);
    });
    return status;
  }
  return {};
}

int64_t extendCrc(int64_t crc, const void *bytes, size_t size) {
  return static_cast<int64_t>(
      crc32_z(crc, static_cast<const Bytef *>(bytes), size));
}

bool nestsDeeper(const Json &json, int levels) {
  return json.is_structured() &&
         (levels == 0 ||
          std::any_of(json.begin(), json.end(), [&](const Json &item) {
            return nestsDeeper(item, levels - 1);
          }));
}

/// Of the fields but "crc32", without their layout.
int64_t sumFields(const Json &json) {
  int64_t crc = 0;
  for (const auto &[name, value] : json.items())
    if (name != "crc32") {
      // A model's names need not be valid UTF-8.
      std::string text =
          name + value.dump(-1, ' ', false, Json::error_handler_t::replace);
      crc = extendCrc(crc, text.data(), text.size());
    }
  return crc;
}

Expected<ParsedPlan> readPlan(const Json &json) {
  std::string format;
  if (!readField(json, "format", format).ok() || format != kFormat)
    return Status::error("it is not an amp-opt plan");
  int64_t version = 0;
  AMP_TRY(readField(json, "version", version));
  if (version != kVersion)
    return Status::error(
        "the plan has version " + std::to_string(version) +
        ", but this build reads version " + std::to_string(kVersion) +
        (version > kVersion ? "; upgrade amp-opt, or compile the model again"
                            : "; compile the model again"));

  ParsedPlan parsed;
  parsed.plan.target.kind = DeviceKind::Cuda;
  AMP_TRY(fromJson(json, parsed.plan));
  for (BufferId id = 0; id < std::ssize(parsed.plan.buffers); ++id) {
    bool isConstant = false;
    AMP_TRY(readField(json["buffers"][id], "constant", isConstant)
                .within("buffers: item " + std::to_string(id)));
    if (isConstant)
      parsed.constants.push_back(id);
  }
  if (json.contains("crc32")) {
    Checksums &sums = parsed.checksums.emplace();
    AMP_TRY(readField(json["crc32"], "kernels", sums.kernels).within("crc32"));
    AMP_TRY(readField(json["crc32"], "weights", sums.weights).within("crc32"));
    int64_t fields = 0;
    AMP_TRY(readField(json["crc32"], "fields", fields).within("crc32"));
    // Printing recurses, and no saved plan is that deep.
    parsed.isAltered = nestsDeeper(json, 32) || fields != sumFields(json);
  }
  return parsed;
}

} // namespace

Checksums Checksums::of(const Plan &plan) {
  Checksums sums{.kernels = extendCrc(0, plan.ptx.data(), plan.ptx.size())};
  for (const Buffer &buffer : plan.buffers)
    if (buffer.constant)
      sums.weights =
          extendCrc(sums.weights, buffer.constant.get(), buffer.size);
  return sums;
}

std::string printPlanJson(const Plan &plan) {
  Json json = toJson(plan);
  json["format"] = kFormat;
  json["version"] = kVersion;
  Checksums sums = Checksums::of(plan);
  json["crc32"] = {{"fields", sumFields(json)},
                   {"kernels", sums.kernels},
                   {"weights", sums.weights}};
  // A model's names need not be valid UTF-8.
  return json.dump(1, ' ', /*ensure_ascii=*/false,
                   Json::error_handler_t::replace) +
         "\n";
}

Expected<ParsedPlan> parsePlanJson(const std::string &text) {
  return guard([&] { return readPlan(Json::parse(text)); });
}

} // namespace amp::rt
