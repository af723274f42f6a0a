#include "OpTable.h"

#include "llvm/ADT/StringSet.h"

namespace amp::torch {

static constexpr llvm::StringLiteral kText =
#include "amp/Formats/Torch/Ops.inc"
    ;

namespace {
struct Table {
  Table();
  llvm::StringMap<OpRule> rules;
  llvm::StringMap<Aliasing> aliasing;
  llvm::StringSet<> keepingShape;
};
} // namespace

Table::Table() {
  llvm::StringMap<Aliasing> kinds = {{"may alias", Aliasing::Perhaps},
                                     {"aliases", Aliasing::Always},
                                     {"aliases by layout", Aliasing::ByLayout}};
  StringRef section;
  for (StringRef line : llvm::split(kText, '\n')) {
    line = line.split('#').first.trim();
    if (line.consume_front("[")) {
      section = line.drop_back();
      continue;
    }
    SmallVector<StringRef> parts, names;
    line.split(parts, '|');
    OpRule rule{section};
    for (StringRef part : llvm::drop_begin(parts)) {
      auto [condition, wide] = part.split(':');
      llvm::SplitString(wide,
                        rule.exceptions.emplace_back(condition.trim()).names);
    }
    llvm::SplitString(parts.front(), names);
    for (StringRef name : names)
      if (kinds.contains(section))
        aliasing[name] = kinds[section];
      else if (section == "keeps its shape")
        keepingShape.insert(name);
      else
        rules[name] = rule;
  }
}

static const Table &getTable() {
  static const Table kTable;
  return kTable;
}

Aliasing getAliasing(StringRef base) {
  return getTable().aliasing.lookup(base);
}

bool keepsShape(StringRef base) {
  return getTable().keepingShape.contains(base);
}

const OpRule *findOpRule(StringRef base) {
  auto found = getTable().rules.find(base);
  return found == getTable().rules.end() ? nullptr : &found->second;
}

static bool holds(StringRef word, Node &node) {
  auto isF32 = [&](StringRef name) {
    Item *item = node.findItem(name);
    return item && item->isTensor() && item->variable->element.isF32();
  };
  bool onCpu = node.getSelf() && node.getSelf()->device.starts_with("cpu");
  if (word == "cpu" || word == "gpu")
    return onCpu == (word == "cpu");
  return word == "always" || isF32(word);
}

ArrayRef<StringRef> OpRule::getWide(Node &node) const {
  for (const Exception &exception : exceptions)
    if (llvm::all_of(llvm::split(exception.condition, ' '),
                     [&](StringRef word) { return holds(word, node); }))
      return exception.names;
  return {};
}

} // namespace amp::torch
