// Writes a policy with one entry on each line, so that it is easy to edit.

#include "Choices/Choices.h"
#include "llvm/Support/JSON.h"

#include <nlohmann/json.hpp>
#include <set>

using namespace mlir;
using namespace amp;

static std::string spellJson(const nlohmann::ordered_json &value) {
  return value.dump(-1, ' ', /*ensure_ascii=*/false,
                    nlohmann::json::error_handler_t::replace);
}

/// JSON cannot hold a name that is not UTF-8, but a glob can stand for it.
static std::vector<std::string> spellNames(ArrayRef<std::string> names) {
  std::set<std::string> sorted;
  for (std::string name : names) {
    if (!llvm::json::isUTF8(name))
      std::ranges::replace_if(
          name, [](char byte) { return !llvm::isASCII(byte); }, '?');
    sorted.insert(spellJson(name));
  }
  return {sorted.begin(), sorted.end()};
}

static std::string spellPin(const Pin &pin) {
  std::string text = "{\"node\": " + spellJson(pin.node);
  if (pin.index)
    text += ", \"index\": " + std::to_string(*pin.index);
  text += ", \"type\": " + spellJson(pin.type);
  if (!pin.reason.empty())
    text += ", \"reason\": " + spellJson(pin.reason);
  return text + "}";
}

std::string amp::writeChoices(const Choices &choices) {
  std::vector<std::string> members;
  auto add = [&](StringRef key, const std::string &text) {
    members.push_back(("\"" + key + "\": " + text).str());
  };
  auto addArray = [&](StringRef key, ArrayRef<std::string> entries) {
    if (!entries.empty())
      add(key, "[\n    " + llvm::join(entries, ",\n    ") + "\n  ]");
  };
  add("version", spellJson(kPolicyVersion));
  if (choices.dtype)
    add("dtype", spellJson(*choices.dtype));
  if (choices.sm)
    add("target", spellJson("sm_" + std::to_string(*choices.sm)));
  if (choices.listsOnly)
    add("lists_only", spellJson(*choices.listsOnly));
  if (choices.minLowShare)
    add("min_low_share", spellJson(*choices.minLowShare));
  nlohmann::ordered_json tolerances;
  for (const auto &[name, value] : choices.tolerances)
    tolerances[name.empty() ? "*" : name] = value;
  if (!tolerances.empty())
    add("tolerance", spellJson(tolerances));
  addArray("low_io", spellNames(choices.lowIo));
  for (auto [list, patterns] : getLists(choices.lists))
    addArray(getListKey(list), spellNames(*patterns));
  addArray("pins", llvm::map_to_vector(choices.pins, spellPin));
  return "{\n  " + llvm::join(members, ",\n  ") + "\n}\n";
}
