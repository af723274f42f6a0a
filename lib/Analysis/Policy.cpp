#include "amp/Analysis/Policy.h"

#include "amp/Dialect/Likeness.h"
#include "amp/Dialect/Names.h"
#include "llvm/Support/JSON.h"

using namespace mlir;
using namespace amp;

static constexpr StringLiteral kDefaultLists =
#include "amp/Analysis/Lists.inc"
    ;

StringRef amp::toString(List list) {
  static constexpr std::array kNames = {"clear", "infer", "allow", "none",
                                        "deny"};
  return kNames[static_cast<size_t>(list)];
}

StringRef amp::getListKey(List list) {
  return list == List::None ? "unlist" : toString(list);
}

std::optional<int> amp::parseTarget(StringRef text) {
  int sm = 0;
  if (!text.consume_front("sm_") || text.getAsInteger(10, sm) || sm < 75)
    return std::nullopt;
  return sm;
}

std::optional<std::string> amp::findFault(const PolicyOptions &options) {
  if (options.dtype != "f16" && options.dtype != "bf16")
    return "dtype must be f16 or bf16, not '" + options.dtype + "'";
  llvm::StringMap<List> seen;
  for (auto [list, patterns] : getLists(options))
    for (const std::string &pattern : *patterns)
      if (List first = seen.try_emplace(pattern, list).first->second;
          first != list)
        return first == List::None || list == List::None
                   ? llvm::formatv(
                         "'{0}' cannot be both on the {1} list and on none",
                         pattern, toString(first == List::None ? list : first))
                         .str()
                   : llvm::formatv(
                         "'{0}' cannot be on both the {1} and the {2} list",
                         pattern, toString(first), toString(list))
                         .str();
  return std::nullopt;
}

Policy::Policy(const PolicyOptions &options, MLIRContext *context)
    : low(getMembers(options.dtype == "f16" ? kF16 : kBF16, context).front()) {
  llvm::json::Value shipped = llvm::cantFail(llvm::json::parse(kDefaultLists));
  for (StringRef section : {StringRef("common"), StringRef(options.dtype)})
    for (auto [list, patterns] : getLists(options))
      if (auto *names = shipped.getAsObject()->getObject(section)->getArray(
              toString(list)))
        for (const llvm::json::Value &name : *names)
          defaults[name.getAsString().value_or("")] = list;

  for (auto [list, patterns] : getLists(options))
    for (const std::string &pattern : *patterns) {
      auto origin = options.origins.find(pattern);
      rules.push_back(
          {{list, pattern,
            origin == options.origins.end() ? StringRef() : origin->second},
           NamePattern(pattern)});
    }
}

std::string Policy::Entry::describe() const {
  return origin.empty()
             ? llvm::formatv("--{0} '{1}'", getListKey(list), pattern).str()
             : llvm::formatv("the {0} entry '{1}' ({2})", getListKey(list),
                             pattern, origin)
                   .str();
}

int Policy::Rule::match(Operation *op) const {
  using Match = NamePattern::Match;
  if (isPart(op))
    return 0;
  StringRef node = getNodeName(op);
  Match byNode = node.empty() ? Match::None : matcher.match(node);
  Match byType = std::max(matcher.match(getSourceType(op)),
                          matcher.match(op->getName().getStringRef()));
  if (byNode == Match::Exact)
    return 4;
  if (byType == Match::Exact || pattern == op->getName().stripDialect())
    return 3;
  if (byNode == Match::Glob)
    return 2;
  return byType == Match::Glob ? 1 : 0;
}

Policy::Entry Policy::lookup(Operation *op) const {
  const PrecisionDialectInterface *describer = getDescriber(op);
  auto shipped =
      defaults.find(describer            ? getLikeness(op)
                    : isa<ForeignOp>(op) ? getOpType(op)
                                         : op->getName().getStringRef());
  Entry best{shipped == defaults.end() ? List::None : shipped->second};
  auto stamped = op->getAttrOfType<StringAttr>(kListedAttr);
  if (StringRef stated = stamped     ? stamped.getValue()
                         : describer ? describer->getList(op)
                                     : "";
      !stated.empty())
    for (List list : {List::Allow, List::Infer, List::Clear, List::Deny})
      if (stated == toString(list))
        best.list = list;
  int closest = 1;
  // Deny comes last, and so wins a tie.
  for (const Rule &rule : rules)
    if (int closeness = rule.match(op); closeness >= closest) {
      closest = closeness;
      best = {rule.list, rule.pattern, rule.origin};
    }
  return best;
}

void Policy::warnOfUnmatched(Operation *root) const {
  for (const Rule &rule : rules) {
    WalkResult search = root->walk([&](PrecisionOpInterface op) {
      return rule.match(op) ? WalkResult::interrupt() : WalkResult::advance();
    });
    if (search.wasInterrupted())
      continue;
    std::vector<std::string> names;
    root->walk([&](PrecisionOpInterface op) {
      if (!isDescribed(op) || isLike<ConstantOp, CastOp>(op))
        return;
      names.push_back(getSourceType(op).str());
      names.push_back(getNodeName(op).str());
    });
    InFlightDiagnostic warning = emitWarning(root->getLoc());
    warning << rule.describe() << " matches no node or op type";
    suggestNearestNames(warning, rule.pattern, names);
  }
}
