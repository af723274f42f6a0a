#include "Json.h"

#include "Reply.h"
#include "llvm/ADT/StringSet.h"

#include <nlohmann/json.hpp>

using namespace amp;
using Json = nlohmann::ordered_json;

namespace {
/// One member of the options, read as the type that its name calls for.
struct Option {
  void require(bool holds, const std::string &wanted) const {
    if (!holds)
      throw std::invalid_argument(name + " must be " + wanted + ", not " +
                                  value.dump());
  }

  bool getSwitch() const {
    require(value.is_boolean(), "true or false");
    return value;
  }

  int getCount() const {
    require(value.is_number_unsigned() && value >= 1 && value <= INT_MAX,
            "a whole number of at least 1");
    return value;
  }

  std::string getText() const {
    require(value.is_string(), "a string");
    return value;
  }

  std::vector<std::string> getNames() const {
    require(value.is_array() &&
                llvm::all_of(value, std::mem_fn(&Json::is_string)),
            "a list of names");
    return value;
  }

  std::string getNumber() const {
    require(value.is_number(), "a number");
    return value.dump();
  }

  /// As --tolerance spells them.
  std::vector<std::string> getTolerances() const {
    Json byName = value.is_object() ? value : Json{{"", value}};
    require(llvm::all_of(byName, std::mem_fn(&Json::is_number)),
            "a number, or numbers by output name");
    std::vector<std::string> spelt;
    for (const auto &[output, number] : byName.items())
      spelt.push_back((output.empty() ? "" : output + "=") + number.dump());
    return spelt;
  }

  std::optional<rt::DeviceKind> getDevice() const {
    require(value == "auto" || value == "cpu" || value == "cuda",
            "auto, cpu or cuda");
    if (value == "auto")
      return std::nullopt;
    return value == "cpu" ? rt::DeviceKind::Cpu : rt::DeviceKind::Cuda;
  }

  std::vector<std::pair<std::string, rt::Dims>> getShapes() const {
    auto isShape = [](const Json &shape) {
      return shape.is_array() &&
             llvm::all_of(shape, std::mem_fn(&Json::is_number_unsigned)) &&
             rt::checkedByteSize(rt::DType::F64, shape.get<rt::Dims>());
    };
    require(value.is_object() && llvm::all_of(value, isShape),
            "lists of sizes, by input name");
    std::vector<std::pair<std::string, rt::Dims>> shapes;
    for (const auto &[input, shape] : value.items())
      shapes.emplace_back(input, shape.get<rt::Dims>());
    return shapes;
  }

  const std::string &name;
  const Json &value;
};
} // namespace

static Json parseOptions(llvm::StringRef json) {
  // Copying and printing a value recurse.
  static constexpr int kDeepest = 16;
  llvm::StringSet<> names;
  auto inspect = [&](int depth, Json::parse_event_t event, const Json &parsed) {
    if (depth == 1 && event == Json::parse_event_t::key) {
      const auto &name = parsed.get_ref<const std::string &>();
      require(names.insert(name).second,
              "the option '" + name + "' is given twice");
    }
    require(depth <= kDeepest, "the options are nested too deeply");
    // The system would take it for the end of a path.
    require(!parsed.is_string() || parsed.get_ref<const std::string &>().find(
                                       '\0') == std::string::npos,
            "a string in the options holds a null character");
    return true;
  };
  const std::string wanted = "the options must be a JSON object";
  Json members;
  try {
    members = Json::parse(json, inspect);
  } catch (const Json::parse_error &problem) {
    require(false, wanted + ", but are not JSON at byte " +
                       std::to_string(problem.byte));
  } catch (const Json::out_of_range &) {
    require(false, "a number in the options is too large");
  }
  require(members.is_object(), wanted);
  return members;
}

SessionOptions amp::readSessionOptions(llvm::StringRef json) {
  Json members = parseOptions(json);
  SessionOptions options;
  for (const auto &[name, value] : members.items()) {
    Option option{name, value};
    if (name == "device")
      options.device = option.getDevice();
    else if (name == "threads")
      options.threads = option.getCount();
    else if (name == "exact")
      options.exact = option.getSwitch();
    else if (name == "tf32")
      options.tf32 = option.getSwitch();
    else if (name == "embed_kernel_ir") // For tests on the CUDA double.
      options.embedKernelIR = option.getSwitch();
    else if (name == "interpret")
      options.interpret = option.getSwitch();
    else if (name == "input_shapes")
      options.inputShapes = option.getShapes();
    else if (name == "outputs")
      options.outputs = option.getNames();
    else if (name == "signature")
      options.signature = option.getText();
    else if (name == "cache_size")
      options.cacheSize = option.getCount();
    else
      throw std::invalid_argument("there is no option '" + name + "'");
  }
  require(!options.interpret || options.device != rt::DeviceKind::Cuda,
          "interpret and the device cuda exclude each other");
  return options;
}

static void addArgument(const Option &option, Arguments &given) {
  std::string flag = option.name;
  std::ranges::replace(flag, '_', '-');
  auto isOneOf = [&](std::initializer_list<llvm::StringRef> names) {
    return llvm::is_contained(names, option.name);
  };
  if (isOneOf({"dtype", "target", "signature", "policy"})) {
    given.add(flag, option.getText());
  } else if (option.name == "save_policy") {
    given.add(flag, asFileName(option.getText()));
  } else if (isOneOf({"lists_only", "repair_only", "ignore_saved", "exact",
                      "tf32", "embed_kernel_ir"})) {
    // Only this one can say anything by being off: it overrides a policy's.
    if (option.getSwitch() || option.name == "lists_only")
      given.addSwitch(flag, option.getSwitch());
  } else if (isOneOf({"allow", "infer", "clear", "deny", "unlist", "low_io",
                      "outputs", "explain", "calibrate", "verify", "report"})) {
    for (const std::string &each : option.value.is_string()
                                       ? std::vector{option.getText()}
                                       : option.getNames())
      given.add(flag, option.name == "report" ? asFileName(each) : each);
  } else if (option.name == "min_low_share") {
    given.add(flag, option.getNumber());
  } else if (option.name == "tolerance") {
    for (const std::string &each : option.getTolerances())
      given.add(flag, each);
  } else if (option.name == "input_shapes") {
    for (const auto &[input, dims] : option.getShapes())
      given.add("input-shape",
                llvm::formatv("{0}={1:$[x]}", input,
                              llvm::make_range(dims.begin(), dims.end())));
  } else {
    throw std::invalid_argument("there is no option '" + option.name + "'");
  }
}

Arguments amp::readArguments(llvm::StringRef json) {
  Json members = parseOptions(json);
  Arguments given;
  for (const auto &[name, value] : members.items())
    addArgument({name, value}, given);
  return given;
}

static Json writePorts(llvm::ArrayRef<SessionPort> ports) {
  Json list = Json::array();
  for (const SessionPort &port : ports) {
    Json shape = port.dims ? Json::array() : Json();
    for (int64_t size : port.dims.value_or(rt::Dims()))
      shape.push_back(size < 0 ? Json() : Json(size));
    list.push_back(
        {{"name", port.name},
         {"type", port.type ? Json(rt::toString(*port.type)) : Json()},
         {"shape", std::move(shape)},
         {"has_default", port.hasDefault}});
  }
  return list;
}

std::string amp::writeSessionState(const SessionState &state) {
  Json json = {
      {"inputs", writePorts(state.inputs)},
      {"outputs", writePorts(state.outputs)},
      {"device", state.device == rt::DeviceKind::Cuda ? "cuda" : "cpu"},
      {"device_name", state.deviceName},
      {"notes", state.notes},
      {"compilations", state.compilations}};
  return json.dump(-1, ' ', /*ensure_ascii=*/true,
                   Json::error_handler_t::replace);
}
