// The input is a policy.

#include "Choices/Choices.h"
#include "Support/Models.h"

using namespace mlir;
using namespace amp;

bool fuzz::feed(const Parts &parts) {
  return checkReported([&](MLIRContext &context) {
    auto read = [&](StringRef text) {
      return readChoices(
          text, [&](unsigned) { return emitError(UnknownLoc::get(&context)); },
          [](unsigned line) { return std::to_string(line); });
    };
    FailureOr<Choices> choices = read(parts.front().bytes);
    if (failed(choices))
      return false;
    std::string text = writeChoices(*choices);
    FailureOr<Choices> again = read(text);
    require(succeeded(again) && writeChoices(*again) == text,
            "a saved policy does not read back as it was: " + text);
    return true;
  });
}

bool fuzz::mutate(Part &part, const std::string &donor, Random &random) {
  return random() % 2 && mutateJson(part.bytes, donor, random);
}
