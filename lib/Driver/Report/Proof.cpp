// What a clean check says.

#include "Report.h"

using namespace amp;
using namespace amp::report;

static std::string countProved(const ShapeProof &proof) {
  std::string text = llvm::formatv("{0} proved", proof.proved);
  if (proof.inferred)
    text += llvm::formatv(", {0} passed by their format's own inference",
                          proof.inferred);
  return text + llvm::formatv(", {0} not seen into", proof.unseen).str();
}

static std::vector<std::string> explainProof(const ShapeProof &proof) {
  std::vector<std::string> notes;
  notes.reserve(proof.requirements.size() + 1);
  for (const ShapeProof::Requirement &requirement : proof.requirements)
    notes.push_back(requirement.text + ", for " + requirement.reason);
  if (proof.unseen) {
    std::vector<std::string> examples = proof.unseenExamples;
    examples.resize(proof.unseen);
    notes.push_back("the check cannot see into " +
                    listSome(examples, proof.unseenExamples.size()) +
                    ": unknown ops, and sizes that depend on them or on data");
  } else if (!proof.inferred && proof.suitsRealInputs) {
    notes.push_back(llvm::formatv(
        "the graph is sound{0}, so a shape error when it runs is its "
        "runtime's fault",
        !proof.requirements.empty() ? " for such inputs"
        : proof.hasDynamicInputs    ? " for inputs of any size"
                                    : ""));
  }
  return notes;
}

void amp::printProof(const Job &job) {
  job.say() << makePrintable(job.options.path)
            << ": no shape or type errors in " << job.outcome.summary.ops
            << (job.outcome.summary.ops == 1 ? " op: " : " ops: ")
            << countProved(*job.proof) << "\n";
  for (const std::string &note : explainProof(*job.proof))
    job.diagnostics.addNote(note);
}

Json report::makeProofJson(const std::optional<ShapeProof> &proof) {
  if (!proof)
    return nullptr;
  Json requirements = Json::array();
  for (const ShapeProof::Requirement &requirement : proof->requirements)
    requirements.push_back(
        {{"text", requirement.text}, {"node", requirement.node}});
  return {{"proved", proof->proved},
          {"inferred", proof->inferred},
          {"unseen", proof->unseen},
          {"requirements", std::move(requirements)}};
}
