// Random numbers. An op draws the same ones on every run, so that a model and
// its conversion can be compared.
#include "Execute/Call.h"
#include "amp/Dialect/Names.h"
#include "llvm/Support/xxhash.h"

#include <random>

using namespace mlir;

namespace amp::exec {

Data drawRandom(const Call &call) {
  StringRef kind = cast<ForeignOp>(call.op).getKind();
  rt::Tensor drawn =
      allocate(DType::F64,
               kind.ends_with("Like") ? call[0].dims : call.getInts("shape"));
  std::mt19937_64 engine(call.get("seed")
                             ? llvm::bit_cast<uint64_t>(call.getReal("seed", 0))
                             : llvm::xxh3_64bits(getNodeName(call.op)));
  bool isNormal = kind.starts_with("RandomNormal");
  double shift = call.getReal(isNormal ? "mean" : "low", 0);
  double scale =
      isNormal ? call.getReal("scale", 1) : call.getReal("high", 1) - shift;
  std::normal_distribution<double> normal;
  std::uniform_real_distribution<double> uniform;
  std::generate_n(reinterpret_cast<double *>(drawn.data.data()),
                  rt::elementCount(drawn.dims), [&] {
                    return shift + scale * (isNormal ? normal(engine)
                                                     : uniform(engine));
                  });
  return {convert(Array(std::move(drawn)), call.getResultType())};
}

} // namespace amp::exec
