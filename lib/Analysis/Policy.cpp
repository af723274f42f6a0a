#include "amp/Analysis/Policy.h"

#include "amp/Dialect/Names.h"
#include "amp/Dialect/Ops.h"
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

static auto getLists(const PolicyOptions &options) {
  return std::array{std::pair{List::Allow, &options.allow},
                    std::pair{List::Infer, &options.infer},
                    std::pair{List::Clear, &options.clear},
                    std::pair{List::Deny, &options.deny}};
}

std::optional<std::string> amp::findFault(const PolicyOptions &options) {
  if (options.dtype != "f16" && options.dtype != "bf16")
    return "dtype must be f16 or bf16, not '" + options.dtype + "'";
  llvm::StringMap<List> seen;
  for (auto [list, patterns] : getLists(options))
    for (const std::string &pattern : *patterns)
      if (List first = seen.try_emplace(pattern, list).first->second;
          first != list)
        return llvm::formatv("'{0}' cannot be on both the {1} and the {2} list",
                             pattern, toString(first), toString(list));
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

  // A node's name, such as "add[0", need not be a valid glob.
  for (auto [list, patterns] : getLists(options))
    for (const std::string &pattern : *patterns)
      rules.push_back(
          {{list, pattern},
           llvm::expectedToOptional(llvm::GlobPattern::create(pattern))});
}

int Policy::Rule::match(Operation *op) const {
  StringRef node = getNodeName(op);
  std::array types = {getOpType(op), op->getName().getStringRef(),
                      op->getName().stripDialect()};
  if (!node.empty() && pattern == node)
    return 4;
  if (llvm::is_contained(types, pattern))
    return 3;
  if (glob && !node.empty() && glob->match(node))
    return 2;
  return glob && (glob->match(types[0]) || glob->match(types[1])) ? 1 : 0;
}

Policy::Entry Policy::lookup(Operation *op) const {
  auto shipped = defaults.find(
      isa<ForeignOp>(op) ? getOpType(op) : op->getName().getStringRef());
  Entry best{shipped == defaults.end() ? List::None : shipped->second};
  int closest = 1;
  // Deny comes last, and so wins a tie.
  for (const Rule &rule : rules)
    if (int closeness = rule.match(op); closeness >= closest) {
      closest = closeness;
      best = {rule.list, rule.pattern};
    }
  return best;
}

void Policy::warnOfUnmatched(Operation *root) const {
  for (const Rule &rule : rules) {
    WalkResult search = root->walk([&](PrecisionOpInterface op) {
      return rule.match(op) ? WalkResult::interrupt() : WalkResult::advance();
    });
    if (!search.wasInterrupted())
      emitWarning(root->getLoc())
          << "--" << toString(rule.list) << " '" << rule.pattern
          << "' matches no node or op type";
  }
}
