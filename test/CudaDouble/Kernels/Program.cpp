#include "Kernels/Program.h"

#include "Core/Calls.h"
#include "Kernels/Retarget.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/AsmParser/Parser.h"
#include "llvm/ExecutionEngine/Orc/ExecutionUtils.h"
#include "llvm/ExecutionEngine/Orc/LLJIT.h"
#include "llvm/IR/Verifier.h"
#include "llvm/Support/SourceMgr.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Transforms/Utils/Cloning.h"

#include <map>
#include <numeric>
#include <set>

using namespace llvm;

namespace amp::cudadouble {
namespace {

/// The newest PTX that a CUDA 13.0 driver compiles.
constexpr double kNewestPtx = 9.0;
constexpr size_t kMaxStaticSharedBytes = size_t{48} << 10;

void orRefuse(Error error) {
  if (error)
    refuse(CUDA_ERROR_JIT_COMPILER_NOT_FOUND,
           "cannot compile for the host: ", toString(std::move(error)));
}

template <typename T>
T orRefuse(Expected<T> value) {
  orRefuse(value.takeError());
  return std::move(*value);
}

std::unique_ptr<orc::LLJIT> createJit() {
  InitializeNativeTarget();
  InitializeNativeTargetAsmPrinter();
  auto machine = orRefuse(orc::JITTargetMachineBuilder::detectHost());
  // These narrow to bf16 by flushing denormals, which a GPU keeps.
  machine.addFeatures({"-avx512bf16", "-avxneconvert"});
  machine.setCodeGenOptLevel(CodeGenOptLevel::Less);
  auto jit = orRefuse(orc::LLJITBuilder()
                          .setJITTargetMachineBuilder(std::move(machine))
                          .create());
  // Generic intrinsics and half-precision conversions become calls to these.
  for (const char *library : {"libm.so.6", "libgcc_s.so.1"})
    jit->getMainJITDylib().addGenerator(
        orRefuse(orc::DynamicLibrarySearchGenerator::Load(library, '\0')));
  return jit;
}

struct Ptx {
  std::string ir;
  std::set<std::string> entries;
};

/// Checks the directives against the device, and collects the embedded IR.
Ptx readPtx(StringRef text) {
  Ptx ptx;
  double version = 0;
  int target = 0;
  for (StringRef line : split(text, '\n')) {
    if (line.consume_front("//ir ")) {
      ptx.ir.append(line).push_back('\n');
      continue;
    }
    line = line.split("//").first.trim();
    if (line.consume_front(".version")) {
      line.trim().getAsDouble(version);
    } else if (line.consume_front(".target")) {
      line.split("sm_").second.take_while(isDigit).getAsInteger(10, target);
    } else if (line.starts_with(".extern .func")) {
      refuse(CUDA_ERROR_INVALID_PTX, "unresolved function: ", line.str());
    } else if (line.contains(".entry ")) {
      StringRef name = line.split(".entry ").second.split('(').first;
      ptx.entries.insert(name.trim().str());
    }
  }
  require(version != 0 && target != 0, CUDA_ERROR_INVALID_PTX,
          "the PTX lacks .version or .target");
  require(version <= kNewestPtx, CUDA_ERROR_UNSUPPORTED_PTX_VERSION, "PTX ",
          version, " is newer than the driver");
  require(target <= deviceSm(), CUDA_ERROR_INVALID_PTX, "PTX for sm_", target,
          " cannot run on sm_", deviceSm());
  require(!ptx.ir.empty(), CUDA_ERROR_NOT_SUPPORTED,
          "the double runs a module's embedded IR, and this one has none; "
          "compile with --embed-kernel-ir");
  return ptx;
}

bool isKernel(const GlobalValue *value) {
  const auto *function = dyn_cast<Function>(value);
  return function && function->getCallingConv() == CallingConv::PTX_Kernel;
}

} // namespace

struct Program::State {
  orc::ThreadSafeContext context{std::make_unique<LLVMContext>()};
  std::unique_ptr<Module> module;
  std::set<std::string> entries;
  std::unique_ptr<orc::LLJIT> jit;
  std::map<std::string, HostKernel> compiled;
};

Program::Program(std::string_view text) : state(std::make_unique<State>()) {
  Ptx ptx = readPtx(text);
  state->entries = std::move(ptx.entries);
  SMDiagnostic diagnostic;
  state->module = state->context.withContextDo([&](LLVMContext *context) {
    return parseAssemblyString(ptx.ir, diagnostic, *context);
  });
  require(state->module != nullptr, CUDA_ERROR_INVALID_PTX, "line ",
          diagnostic.getLineNo(),
          " of the embedded IR: ", diagnostic.getMessage().str());
  std::string problems;
  raw_string_ostream stream(problems);
  if (verifyModule(*state->module, &stream))
    refuse(CUDA_ERROR_INVALID_PTX, "the embedded IR is invalid: ", problems);
  state->jit = createJit();
}

Program::~Program() = default;

const HostKernel &Program::kernel(const std::string &name) {
  if (auto found = state->compiled.find(name); found != state->compiled.end())
    return found->second;
  Function *original = state->module->getFunction(name);
  require(state->entries.contains(name) && original && isKernel(original),
          CUDA_ERROR_NOT_FOUND, "the PTX and its IR do not both have a kernel ",
          name);

  ValueToValueMapTy mapping;
  std::unique_ptr<Module> module =
      CloneModule(*state->module, mapping, [&](const GlobalValue *value) {
        return value == original || !isKernel(value);
      });
  std::string entryName = name + ".entry";
  HostKernel kernel = retarget(*module->getFunction(name), entryName);
  size_t shared =
      std::reduce(kernel.sharedSizes.begin(), kernel.sharedSizes.end());
  require(shared <= kMaxStaticSharedBytes, CUDA_ERROR_INVALID_PTX, name,
          " declares ", shared, " bytes of shared memory, more than 48 KiB");

  module->setTargetTriple(state->jit->getTargetTriple());
  module->setDataLayout(state->jit->getDataLayout());
  orRefuse(state->jit->addIRModule({std::move(module), state->context}));
  kernel.entry =
      orRefuse(state->jit->lookup(entryName)).toPtr<decltype(kernel.entry)>();
  return state->compiled[name] = std::move(kernel);
}

} // namespace amp::cudadouble
