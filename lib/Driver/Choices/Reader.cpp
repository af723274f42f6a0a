// Reads a policy, and says where and why a wrong one is wrong.

#include "Choices/Choices.h"

#include <cmath>

using namespace mlir;
using namespace amp;

namespace {
class ChoicesReader {
public:
  ChoicesReader(LineReporter report,
                function_ref<std::string(unsigned)> getOrigin)
      : report(report), getOrigin(getOrigin) {}

  FailureOr<Choices> read(const JsonTree &root);

private:
  using Kind = JsonTree::Kind;

  LogicalResult expect(bool holds, const JsonTree &value, const Twine &subject,
                       StringRef wanted) {
    if (holds)
      return success();
    return report(value.line)
           << subject << " must be " << wanted << ", not " << value.describe();
  }
  LogicalResult expect(bool holds, const JsonTree &member, StringRef wanted) {
    return expect(holds, member, "'" + member.key + "'", wanted);
  }
  static bool isOneOf(const JsonTree &value, ArrayRef<StringRef> texts) {
    return value.kind == Kind::String && llvm::is_contained(texts, value.text);
  }
  static bool isWithin(const JsonTree &value, double least, double most) {
    return value.kind == Kind::Number && value.number >= least &&
           value.number <= most;
  }
  static bool isCount(const JsonTree &value, double least) {
    return isWithin(value, least, INT_MAX) &&
           value.number == std::floor(value.number);
  }

  LogicalResult checkKeys(const JsonTree &object, ArrayRef<std::string> keys);
  LogicalResult readVersion(const JsonTree &member);
  LogicalResult readNames(const JsonTree &member,
                          std::vector<std::string> &names);
  LogicalResult readList(const JsonTree &member,
                         std::vector<std::string> &patterns);
  LogicalResult readPinField(const JsonTree &field, Pin &pin);
  LogicalResult readPin(const JsonTree &entry, bool isKeyed);
  LogicalResult readTolerance(const JsonTree &member);
  LogicalResult readMember(const JsonTree &member);

  LineReporter report;
  function_ref<std::string(unsigned)> getOrigin;
  Choices choices;
  /// Where each pattern, and each pin's node, was first seen.
  llvm::StringMap<std::pair<std::string, unsigned>> listed;
  std::map<std::pair<std::string, std::optional<unsigned>>,
           std::pair<std::string, unsigned>>
      pinned;
};
} // namespace

LogicalResult ChoicesReader::checkKeys(const JsonTree &object,
                                       ArrayRef<std::string> keys) {
  for (const JsonTree &member : object.members) {
    if (llvm::is_contained(keys, member.key))
      continue;
    InFlightDiagnostic error = report(member.keyLine);
    error << "unknown key '" << member.key << "'";
    error.attachNote() << "help: the nearest key is '"
                       << findNearestNames(member.key, keys).front()
                       << "'; the keys are " << llvm::join(keys, ", ");
    return error;
  }
  return success();
}

LogicalResult ChoicesReader::readVersion(const JsonTree &member) {
  if (failed(expect(isCount(member, 1), member, "a whole number from 1 on")))
    return failure();
  if (member.number > kPolicyVersion)
    return report(member.line)
           << "the policy has version " << member.text
           << ", which needs a newer amp-opt: this one reads version "
           << kPolicyVersion;
  return success();
}

LogicalResult ChoicesReader::readNames(const JsonTree &member,
                                       std::vector<std::string> &names) {
  if (failed(expect(member.kind == Kind::Array, member, "an array of names")))
    return failure();
  for (const JsonTree &name : member.members) {
    if (failed(expect(name.kind == Kind::String && !name.text.empty(), name,
                      "each entry of '" + member.key + "'",
                      "a name or a glob")))
      return failure();
    names.push_back(name.text);
  }
  return success();
}

LogicalResult ChoicesReader::readList(const JsonTree &member,
                                      std::vector<std::string> &patterns) {
  if (failed(readNames(member, patterns)))
    return failure();
  for (const JsonTree &name : member.members) {
    const auto &[list, line] =
        listed.try_emplace(name.text, member.key, name.line).first->second;
    if (list != member.key)
      return report(name.line)
             << "'" << name.text << "' cannot be in both '" << list
             << "' (line " << line << ") and '" << member.key << "'";
    choices.lists.origins.try_emplace(name.text, getOrigin(name.line));
  }
  return success();
}

LogicalResult ChoicesReader::readPinField(const JsonTree &field, Pin &pin) {
  if (field.key == "index") {
    if (failed(expect(isCount(field, 0), field, "a whole number from 0 on")))
      return failure();
    pin.index = static_cast<unsigned>(field.number);
    return success();
  }
  if (field.key == "type") {
    pin.type = field.text;
    return expect(isOneOf(field, {"f32", "f16", "bf16"}), field,
                  "f32, f16 or bf16");
  }
  (field.key == "node" ? pin.node : pin.reason) = field.text;
  return expect(field.kind == Kind::String, field, "a string");
}

LogicalResult ChoicesReader::readPin(const JsonTree &entry, bool isKeyed) {
  Pin pin{.origin = getOrigin(entry.line)};
  if (isKeyed) {
    pin.node = entry.key;
    pin.type = entry.text;
    if (failed(expect(isOneOf(entry, {"f32", "f16", "bf16"}), entry,
                      "the pin of '" + entry.key + "'", "f32, f16 or bf16")))
      return failure();
  } else {
    if (failed(expect(entry.kind == Kind::Object, entry, "each pin",
                      "an object with 'node' and 'type'")) ||
        failed(checkKeys(entry, {"node", "type", "index", "reason"})))
      return failure();
    for (const JsonTree &field : entry.members)
      if (failed(readPinField(field, pin)))
        return failure();
    for (StringRef key : {"node", "type"})
      if (llvm::none_of(entry.members, [&](const JsonTree &field) {
            return field.key == key;
          }))
        return report(entry.line) << "the pin has no '" << key << "'";
  }
  const auto &[type, line] =
      pinned.try_emplace({pin.node, pin.index}, pin.type, entry.line)
          .first->second;
  if (type != pin.type)
    return report(entry.line)
           << "'" << pin.node << "' cannot be pinned to both " << type
           << " (line " << line << ") and " << pin.type;
  choices.pins.push_back(std::move(pin));
  return success();
}

LogicalResult ChoicesReader::readTolerance(const JsonTree &member) {
  bool byName = member.kind == Kind::Object;
  for (const JsonTree &value :
       byName ? ArrayRef(member.members) : ArrayRef(member)) {
    if (failed(expect(isWithin(value, 0, std::numeric_limits<double>::max()),
                      value, "a tolerance", "a number from 0 on")))
      return failure();
    choices.tolerances.emplace_back(byName && value.key != "*" ? value.key : "",
                                    value.number);
  }
  return success();
}

LogicalResult ChoicesReader::readMember(const JsonTree &member) {
  StringRef key = member.key;
  for (auto [list, patterns] : getLists(choices.lists))
    if (key == getListKey(list))
      return readList(member, *patterns);
  if (key == "low_io")
    return readNames(member, choices.lowIo);
  if (key == "tolerance")
    return readTolerance(member);
  if (key == "dtype") {
    choices.dtype = member.text;
    return expect(isOneOf(member, {"f16", "bf16"}), member, "f16 or bf16");
  }
  if (key == "target") {
    choices.sm = parseTarget(member.text);
    return expect(choices.sm.has_value(), member,
                  "a GPU from sm_75 on, such as sm_90");
  }
  if (key == "lists_only") {
    choices.listsOnly = member.truth;
    return expect(member.kind == Kind::Boolean, member, "true or false");
  }
  if (key == "min_low_share") {
    choices.minLowShare = member.number;
    return expect(isWithin(member, 0, 1), member, "a number from 0 to 1");
  }
  if (key != "pins")
    return success();
  bool isKeyed = member.kind == Kind::Object;
  return success(succeeded(expect(isKeyed || member.kind == Kind::Array, member,
                                  "an array or an object")) &&
                 llvm::all_of(member.members, [&](const JsonTree &entry) {
                   return succeeded(readPin(entry, isKeyed));
                 }));
}

FailureOr<Choices> ChoicesReader::read(const JsonTree &root) {
  if (failed(expect(root.kind == Kind::Object, root, "a policy", "an object")))
    return failure();
  // A newer version explains any key that is unknown here.
  for (const JsonTree &member : root.members)
    if (member.key == "version" && failed(readVersion(member)))
      return failure();
  if (failed(checkKeys(root, {"version", "allow", "infer", "clear", "deny",
                              "unlist", "pins", "dtype", "target", "lists_only",
                              "low_io", "tolerance", "min_low_share"})))
    return failure();
  for (const JsonTree &member : root.members)
    if (failed(readMember(member)))
      return failure();
  return std::move(choices);
}

FailureOr<Choices>
amp::readChoices(StringRef json, LineReporter report,
                 function_ref<std::string(unsigned)> getOrigin) {
  FailureOr<JsonTree> root = parseJsonTree(json, report);
  if (failed(root))
    return failure();
  return ChoicesReader(report, getOrigin).read(*root);
}
