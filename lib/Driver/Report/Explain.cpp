// --explain: one decision, traced to its root cause.

#include "Wording.h"
#include "amp/Analysis/NameMatching.h"
#include "amp/Dialect/Constants.h"
#include "amp/Dialect/Likeness.h"

using namespace amp;
using namespace amp::report;

/// For one pattern. A report is the place for more.
static constexpr size_t kMostAnswers = 20;
/// A longer chain of causes loses its middle.
static constexpr size_t kMostSteps = 12;

static void printLine(const Job &job, const llvm::Twine &text) {
  job.say() << makePrintable(text.str()) << "\n";
}

static std::string listUsers(const Outcome &outcome, const Node &node) {
  return listSome(llvm::map_to_vector(node.users, [&](Outcome::Index user) {
    return describe(outcome.nodes[user]);
  }));
}

static std::string giveReason(const Outcome &outcome, const Node &node) {
  if (node.kind == Kind::Op)
    return node.reason;
  std::string users = listUsers(outcome, node);
  if (node.kind == Kind::Constant)
    return users.empty()     ? "nothing reads it"
           : !node.precision ? "it holds no floats"
                             : "a constant is stored as its readers need it, "
                               "if it fits; it is read by " +
                                   users;
  if (node.kind == Kind::Input && node.owner)
    return "it shares its type with " + describe(outcome.nodes[*node.owner]);
  if (node.kind == Kind::Input || node.kind == Kind::Output)
    return "inputs and outputs keep their types, unless --low-io names them";
  return llvm::formatv(
      "it converts {0} from {1} for {2}, and moves {3}",
      node.inputs.empty() ? "a value" : describe(outcome.nodes[node.inputs[0]]),
      node.from, users.empty() ? "no reader" : users, formatBytes(node.bytes));
}

static std::string giveRanges(const Job &job, const Node &node) {
  llvm::SmallVector<std::string> parts;
  if (node.bounds != Interval())
    parts.push_back("proved within " + formatRange(node.bounds));
  if (std::optional<Interval> measured = getMeasuredRange(job, node))
    parts.push_back("measured " + formatRange(*measured));
  if (mlir::ElementsAttr elements =
          node.kind == Kind::Constant && (node.precision & ~kF64)
              ? getAnyConstant(node.source->getResult(0))
              : nullptr) {
    Fit fit =
        checkFit(elements, mlir::Float16Type::get(node.source->getContext()));
    parts.push_back("it holds " + formatRange({fit.least, fit.greatest}));
  }
  return llvm::join(parts, ", ");
}

static void printStep(const Job &job, const Node &node, llvm::StringRef lead) {
  printLine(job, lead + describe(node) + " is " + node.type + ": " +
                     giveReason(job.outcome, node));
  if (node.line)
    printLine(job, "    --> " + node.line->toString());
  if (std::string ranges = giveRanges(job, node); !ranges.empty())
    printLine(job, "    range: " + ranges);
}

static void printTrace(const Job &job, const Node &node, llvm::StringRef lead) {
  llvm::SmallVector<const Node *> chain = job.outcome.getCauses(node);
  for (auto [step, link] : llvm::enumerate(chain))
    if (step + 1 < kMostSteps || step + 1 == chain.size())
      printStep(job, *link, step ? "  because " : lead);
    else if (step + 1 == kMostSteps)
      printLine(job, "  and so on through " +
                         countOf(chain.size() - kMostSteps, "op"));
  if (std::string remedy = findRemedy(job, node); !remedy.empty())
    printLine(job, "  help: " + remedy);
}

static const Node &findProducer(const Outcome &outcome, const Node &node) {
  const Node *producer = &node;
  while (!producer->inputs.empty() &&
         (producer == &node || producer->kind == Kind::Cast))
    producer = &outcome.nodes[producer->inputs.front()];
  return *producer;
}

/// What is not an op has its type for the sake of the ops beside it.
static void explain(const Job &job, const Node &node) {
  const Outcome &outcome = job.outcome;
  printTrace(job, node, "");
  if (node.kind == Kind::Cast || node.kind == Kind::Output)
    if (const Node &producer = findProducer(outcome, node);
        producer.kind == Kind::Op)
      printTrace(job, producer, "  its source ");
  if (node.kind == Kind::Op || !node.precision)
    return;
  for (const Node *reader = &node; !reader->users.empty();) {
    reader = &outcome.nodes[reader->users.front()];
    if (reader->kind == Kind::Op)
      return printTrace(job, *reader, "  its reader ");
  }
}

/// A new cast has the name of its operand, and an output often that of its op.
/// Such a name means the original.
static llvm::SmallVector<const Node *> listNamed(const Outcome &outcome) {
  llvm::SmallVector<const Node *> named;
  for (const Node &node : outcome.nodes) {
    bool isEcho = (node.kind == Kind::Cast || node.kind == Kind::Output) &&
                  !node.inputs.empty() &&
                  findProducer(outcome, node).name == node.name;
    if (!node.name.empty() && !isEcho &&
        !(node.kind == Kind::Input && node.owner))
      named.push_back(&node);
  }
  return named;
}

/// By its name or that of a result, then by a glob, then by op type.
static llvm::SmallVector<const Node *>
findNodes(const Outcome &outcome, llvm::StringRef pattern,
          llvm::ArrayRef<const Node *> named,
          llvm::ArrayRef<std::string> names) {
  if (!pattern.empty() && !llvm::is_contained(names, pattern))
    for (const Node &node : outcome.getOps())
      if (llvm::is_contained(node.tensors, pattern))
        return {&node};
  auto found = llvm::map_to_vector(matchNames(pattern, names),
                                   [&](unsigned i) { return named[i]; });
  // A scope's constants and casts would only repeat what is said of its ops.
  auto isOp = [](const Node *node) { return node->kind == Kind::Op; };
  if (llvm::any_of(found, isOp))
    llvm::erase_if(found, std::not_fn(isOp));
  if (found.empty())
    for (const Node &node : outcome.nodes)
      if (node.op == pattern)
        found.push_back(&node);
  return found;
}

/// True if the model had such a node, which the passes removed.
static bool explainRemoval(const Job &job, llvm::StringRef name) {
  auto node = llvm::find_if(job.arrival.nodes,
                            [&](const Node &it) { return it.name == name; });
  if (node == job.arrival.nodes.end())
    return false;
  printLine(job,
            describe(*node) + " is gone" +
                (node->kind == Kind::Cast
                     ? ": casts are placed afresh, and this one is not needed"
                     : ""));
  return true;
}

mlir::LogicalResult amp::printExplanations(Job &job) {
  if (job.options.explain.empty())
    return mlir::success();
  llvm::SmallVector<const Node *> named = listNamed(job.outcome);
  auto names =
      llvm::map_to_vector(named, [](const Node *node) { return node->name; });
  bool answered = true;
  for (const std::string &pattern : job.options.explain) {
    auto found = findNodes(job.outcome, pattern, named, names);
    for (const Node *node : llvm::ArrayRef(found).take_front(kMostAnswers))
      explain(job, *node);
    if (found.size() > kMostAnswers)
      printLine(job, "'" + pattern + "' matches " +
                         countOf(found.size() - kMostAnswers, "more node") +
                         "; --report FILE.html has them all");
    if (!found.empty() || explainRemoval(job, pattern))
      continue;
    mlir::InFlightDiagnostic diagnostic = job.error();
    diagnostic << "--explain '" << pattern << "' matches no node";
    suggestNearestNames(diagnostic, pattern, names);
    answered = false;
  }
  return mlir::success(answered);
}
