#include "Version.h"

#include "amp/Driver/Driver.h"
#include "amp/Runtime/Backend.h"
#include "amp/Runtime/Inventory.h"
#include "llvm/Config/llvm-config.h"

using namespace amp;

static void printFindings(llvm::raw_ostream &os,
                          llvm::ArrayRef<rt::Finding> findings) {
  for (const auto &[part, text] : findings)
    os << llvm::formatv("{0,-10}", part + ":") << makePrintable(text) << "\n";
}

void amp::printVersion(llvm::raw_ostream &os) {
  os << "amp-opt " AMP_VERSION "\n"
     << "built with MLIR " LLVM_VERSION_STRING ", ONNX " AMP_ONNX_VERSION
     << ", oneDNN " << rt::getDnnlVersion();
  for (const auto &[part, version] : rt::listCudaVersions())
    os << ", " << part << " " << version;
  os << "\n`amp-run --devices` lists the processors and NVIDIA libraries that "
        "it finds.\n";
}

void amp::printDevices(llvm::raw_ostream &os) {
  auto cpu = rt::createCpuBackend(0);
  printFindings(
      os, {{"cpu", cpu.ok() ? (*cpu)->description() : cpu.status().message()}});
  std::vector<rt::Finding> parts = rt::listCudaParts();
  printFindings(os, parts);

  auto gpu = rt::createCudaBackend();
  std::string cause = gpu.status().message();
  bool isListed = llvm::any_of(parts, [&](const rt::Finding &part) {
    return cause.starts_with(part.text);
  });
  printFindings(os, {{"auto", gpu.ok()   ? "cuda, on " + (*gpu)->description()
                              : isListed ? "cpu"
                                         : "cpu, since " + cause}});
}
