// The parts are the entries of a .pt2 archive.

#include "Support/Models.h"
#include "amp/Formats/Torch.h"

using namespace amp;

bool fuzz::feed(const Parts &parts) {
  std::string path = save("model.pt2", makeZip(parts, "model/"));
  return checkImport(
      [&](mlir::MLIRContext &context) { return importTorch(path, context); });
}

bool fuzz::mutate(Part &part, const std::string &donor, Random &random) {
  return mutateJson(part.bytes, donor, random);
}
