// The flag that would change each kind of decision.

#include "Wording.h"
#include "amp/Dialect/Names.h"

using namespace amp;
using namespace amp::report;

/// Quoted for a shell, so that it can be pasted.
static std::string makeFlag(llvm::StringRef flag, const Node &node) {
  std::string text = flag.str() + " '";
  for (char letter : node.name.empty() ? node.op : node.name)
    text += letter == '\'' ? "'\\''" : std::string(1, letter);
  return text + "'";
}

static std::string findWideRemedy(const Job &job, const Node &node) {
  const std::string &low = job.policy.dtype;
  std::string allow = makeFlag("--allow", node) + " makes it " + low;
  std::string check = "; check the result with --verify";
  // bf16 has the range of f32, and fewer digits than f16.
  std::string orBf16 =
      low == "f16" ? "--dtype bf16 has the range for it; or " : "";
  switch (*node.ground) {
  case Ground::NoLowForm:
    if (node.hazard == kQuantizedMark)
      return "only a pin in a --policy changes its type";
    if (job.module.get()->hasAttr(kFormatAttr))
      return "";
    return "export the model with a later opset" +
           std::string(low == "bf16" ? ", or use --dtype f16" : "");
  case Ground::UnfitConstant:
    return orBf16 + "rescale the constant in the model";
  case Ground::Guard:
    return makeFlag("--allow", node) + " overrides the guard" + check;
  case Ground::Region:
    return allow + " all the same" + check;
  case Ground::Roofline:
    return lacksLowType(job) ? kTargetRemedy.str()
                             : allow + ", and so may leaving out --target";
  case Ground::Casts:
  case Ground::NotFed:
    return allow + ", at the cost of casts";
  case Ground::FedFromWide:
    if (const Node *root = job.outcome.getCauses(node).back();
        root->ground == Ground::List)
      return allow + ", and " + makeFlag("--infer", *root) +
             " takes its cause off the deny list" + check;
    return allow + check;
  default:
    return allow + check;
  }
}

static std::string findPinRemedy(const Node &node) {
  switch (node.pinner) {
  case Outcome::Pinner::Samples:
    return "the samples call for this pin; without --calibrate it is not made";
  case Outcome::Pinner::Policy:
    return makeFlag(node.isLow() ? "--deny" : "--allow", node) +
           " overrides the pin";
  case Outcome::Pinner::Attribute:
    return "remove its amp.pin attribute";
  case Outcome::Pinner::None:
    break;
  }
  return "it shares its type with a pinned op; remove that pin";
}

std::string report::findRemedy(const Job &job, const Node &node) {
  if (node.kind != Kind::Op || !node.precision)
    return "";
  if (node.precision == kF64)
    return "f64 is never narrowed; export the model in f32";
  if (node.isUndescribed)
    return "no flag changes an op that has no schema; export the model with "
           "standard ops in its place";
  if (!node.ground)
    return "";
  if (node.ground == Ground::Pin)
    return findPinRemedy(node);
  if (node.ground == Ground::UserList)
    return "take that entry off the list";
  return node.isLow() && node.hazard != kQuantizedMark
             ? makeFlag("--deny", node) + " keeps it f32"
             : findWideRemedy(job, node);
}
