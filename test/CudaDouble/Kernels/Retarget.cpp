#include "Kernels/Retarget.h"

#include "Core/Calls.h"
#include "Kernels/DeviceMath.h"

#include "llvm/ADT/StringSwitch.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/Module.h"

using namespace llvm;

namespace amp::cudadouble {
namespace {

constexpr unsigned kSharedAddressSpace = 3;

[[noreturn]] void unsupported(const Twine &what) {
  refuse(CUDA_ERROR_NOT_SUPPORTED, "the double does not model ", what.str());
}

bool isShared(const Value *value) {
  const auto *global = dyn_cast<GlobalVariable>(value);
  return global && global->getAddressSpace() == kSharedAddressSpace;
}

/// Whether a pointer leads only to a thread's own stack or a constant table,
/// which are ordinary host memory.
bool isHostMemory(const Value *pointer) {
  SmallVector<const Value *> objects;
  getUnderlyingObjects(pointer, objects, nullptr, /*MaxLookup=*/0);
  return all_of(objects, [](const Value *object) {
    return isa<AllocaInst, GlobalVariable>(object) && !isShared(object);
  });
}

/// Parses a launch bound such as "128,2".
Dim3 launchBound(const Function &kernel, StringRef attribute) {
  StringRef text = kernel.getFnAttribute(attribute).getValueAsString();
  if (text.empty())
    return {};
  Dim3 bound = {1, 1, 1};
  for (uint32_t &size : bound) {
    auto [first, rest] = text.split(',');
    first.trim().getAsInteger(10, size);
    text = rest;
  }
  return bound;
}

class Retargeter {
public:
  Retargeter(Module &module, HostKernel &result)
      : module(module), result(result), builder(module.getContext()) {}

  void rewrite(Instruction &instruction);
  void placeSharedVariables();
  void addEntry(Function &kernel, const std::string &name);

private:
  Constant *hostAddress(const void *address) {
    return ConstantExpr::getIntToPtr(
        builder.getInt64(reinterpret_cast<uintptr_t>(address)),
        builder.getPtrTy());
  }

  template <typename Hook>
  Value *call(Hook *hook, Type *resultType, ArrayRef<Value *> arguments) {
    SmallVector<Type *> types;
    for (Value *argument : arguments)
      types.push_back(argument->getType());
    return builder.CreateCall(FunctionType::get(resultType, types, false),
                              hostAddress(reinterpret_cast<const void *>(hook)),
                              arguments);
  }

  Value *toInteger(Value *pointer) {
    return builder.CreatePtrToInt(pointer, builder.getInt64Ty());
  }

  void checkAccess(Use &pointer, Value *size, Align alignment, bool writes);
  void checkAccess(Use &pointer, Type *type, Align alignment, bool writes) {
    uint64_t size = module.getDataLayout().getTypeStoreSize(type);
    checkAccess(pointer, builder.getInt64(size), alignment, writes);
  }
  void rewriteCall(CallInst &old);
  Value *readRegister(StringRef name);
  Value *shuffle(CallInst &old, StringRef name);

  Module &module;
  HostKernel &result;
  IRBuilder<> builder;
  uint64_t sites = 0;
};

void Retargeter::checkAccess(Use &pointer, Value *size, Align alignment,
                             bool writes) {
  if (isHostMemory(pointer))
    return;
  pointer.set(
      call(hooks::access, pointer->getType(),
           {toInteger(pointer), builder.CreateZExt(size, builder.getInt64Ty()),
            builder.getInt64(alignment.value()), builder.getInt64(writes)}));
}

Value *Retargeter::readRegister(StringRef name) {
  if (name == "warpsize")
    return builder.getInt32(32);
  hooks::Registers &registers = hooks::registers;
  auto [base, axis] = name.split('.');
  const uint32_t *first = StringSwitch<const uint32_t *>(base)
                              .Case("tid", registers.tid.data())
                              .Case("ntid", registers.ntid.data())
                              .Case("ctaid", registers.ctaid.data())
                              .Case("nctaid", registers.nctaid.data())
                              .Case("laneid", &registers.laneid)
                              .Case("warpid", &registers.warpid)
                              .Default(nullptr);
  if (!first || axis == "w")
    unsupported("the register " + name);
  return builder.CreateLoad(
      builder.getInt32Ty(),
      hostAddress(first + (axis.empty() ? 0 : axis[0] - 'x')));
}

Value *Retargeter::shuffle(CallInst &old, StringRef name) {
  auto [kind, type] = name.split('.');
  if (type != "f32" && type != "i32")
    unsupported("the shuffle " + name);
  Shuffle mode = StringSwitch<Shuffle>(kind)
                     .Case("up", Shuffle::Up)
                     .Case("down", Shuffle::Down)
                     .Case("bfly", Shuffle::Butterfly)
                     .Default(Shuffle::Index);
  Type *bits = builder.getInt32Ty();
  result.synchronizes = true;
  Value *received = call(
      hooks::shuffle, bits,
      {builder.getInt64(++sites), builder.getInt64(static_cast<int>(mode)),
       old.getArgOperand(0), builder.CreateBitCast(old.getArgOperand(1), bits),
       old.getArgOperand(2), old.getArgOperand(3)});
  return builder.CreateBitCast(received, old.getType());
}

void Retargeter::rewriteCall(CallInst &old) {
  Function *callee = old.getCalledFunction();
  if (!callee)
    unsupported("inline assembly or indirect calls");
  if (!callee->isDeclaration())
    return;
  StringRef name = callee->getName();
  Value *replacement = nullptr;
  if (name.consume_front("llvm.nvvm.read.ptx.sreg.")) {
    replacement = readRegister(name);
  } else if (name.consume_front("llvm.nvvm.shfl.sync.")) {
    replacement = shuffle(old, name);
  } else if (name == "llvm.nvvm.barrier.cta.sync.aligned.all") {
    // The parser upgrades llvm.nvvm.barrier0 to this.
    result.synchronizes = true;
    call(hooks::barrier, builder.getVoidTy(), {builder.getInt64(++sites)});
  } else if (name == "llvm.nvvm.nanosleep") {
    // It may sleep for no time at all.
  } else if (name == "llvm.trap") {
    call(hooks::trap, builder.getVoidTy(), {});
  } else if (name == "llvm.assume") {
    // NVPTX widens accesses on the strength of these, so they must be true.
    for (unsigned i = 0; i < old.getNumOperandBundles(); ++i) {
      OperandBundleUse bundle = old.getOperandBundleAt(i);
      if (bundle.getTagName() == "align" && bundle.Inputs.size() == 2)
        call(hooks::assumeAligned, builder.getVoidTy(),
             {toInteger(bundle.Inputs[0]),
              builder.CreateZExt(bundle.Inputs[1], builder.getInt64Ty())});
    }
  } else if (void *function = findDeviceMath(name)) {
    replacement =
        call(function, old.getType(), SmallVector<Value *>(old.args()));
  } else if (callee->isIntrinsic() && !callee->isTargetIntrinsic() &&
             (!old.mayReadOrWriteMemory() ||
              cast<IntrinsicInst>(old).isAssumeLikeIntrinsic())) {
    return;
  } else {
    unsupported(name);
  }
  if (replacement)
    old.replaceAllUsesWith(replacement);
  old.eraseFromParent();
}

void Retargeter::rewrite(Instruction &instruction) {
  builder.SetInsertPoint(&instruction);
  if (auto *load = dyn_cast<LoadInst>(&instruction)) {
    checkAccess(load->getOperandUse(0), load->getType(), load->getAlign(),
                /*writes=*/false);
  } else if (auto *store = dyn_cast<StoreInst>(&instruction)) {
    checkAccess(store->getOperandUse(1), store->getValueOperand()->getType(),
                store->getAlign(), /*writes=*/true);
  } else if (auto *atomic = dyn_cast<AtomicRMWInst>(&instruction)) {
    checkAccess(atomic->getOperandUse(0), atomic->getType(), atomic->getAlign(),
                /*writes=*/true);
  } else if (auto *fill = dyn_cast<MemIntrinsic>(&instruction)) {
    checkAccess(fill->getRawDestUse(), fill->getLength(),
                fill->getDestAlign().valueOrOne(), /*writes=*/true);
    if (auto *copy = dyn_cast<MemTransferInst>(fill))
      checkAccess(copy->getRawSourceUse(), copy->getLength(),
                  copy->getSourceAlign().valueOrOne(), /*writes=*/false);
  } else if (auto *old = dyn_cast<CallInst>(&instruction)) {
    rewriteCall(*old);
  } else if (instruction.mayReadOrWriteMemory()) {
    unsupported(instruction.getOpcodeName());
  }
}

void Retargeter::placeSharedVariables() {
  for (GlobalVariable &global : make_early_inc_range(module.globals())) {
    global.removeDeadConstantUsers();
    if (isShared(&global) && !global.use_empty()) {
      uint64_t address =
          kSharedBase + result.sharedSizes.size() * kSharedSpacing;
      result.sharedSizes.push_back(
          module.getDataLayout().getTypeAllocSize(global.getValueType()));
      global.replaceAllUsesWith(ConstantExpr::getIntToPtr(
          builder.getInt64(address), global.getType()));
    }
    if (global.use_empty())
      global.eraseFromParent();
    else
      global.setLinkage(GlobalValue::InternalLinkage);
  }
}

void Retargeter::addEntry(Function &kernel, const std::string &name) {
  Function *entry = Function::Create(
      FunctionType::get(builder.getVoidTy(), {builder.getPtrTy()}, false),
      GlobalValue::ExternalLinkage, name, module);
  builder.SetInsertPoint(BasicBlock::Create(module.getContext(), "", entry));
  SmallVector<Value *> arguments;
  for (Argument &parameter : kernel.args()) {
    Type *type = parameter.getType();
    uint64_t size = module.getDataLayout().getTypeStoreSize(type);
    if (size > 8 || parameter.hasByValAttr())
      unsupported("parameters of more than 8 bytes");
    result.parameters.push_back(
        {size, parameter.getParamAlign().valueOrOne().value()});
    arguments.push_back(builder.CreateLoad(
        type, builder.CreateConstGEP1_64(builder.getInt64Ty(), entry->getArg(0),
                                         parameter.getArgNo())));
  }
  builder.CreateCall(&kernel, arguments);
  builder.CreateRetVoid();
}

} // namespace

HostKernel retarget(Function &kernel, const std::string &entryName) {
  Module &module = *kernel.getParent();
  HostKernel result{kernel.getName().str()};
  Dim3 most = launchBound(kernel, "nvvm.maxntid");
  result.maxThreads = uint64_t{most[0]} * most[1] * most[2];
  result.requiredBlock = launchBound(kernel, "nvvm.reqntid");

  // Listed first, since rewriting adds loads and calls of its own.
  SmallVector<Instruction *> original;
  for (Function &function : module)
    for (Instruction &instruction : instructions(function))
      original.push_back(&instruction);
  Retargeter retargeter(module, result);
  for (Instruction *instruction : original)
    retargeter.rewrite(*instruction);
  retargeter.placeSharedVariables();
  retargeter.addEntry(kernel, entryName);

  for (Function &function : module) {
    if (function.isDeclaration() || function.getName() == entryName)
      continue;
    // They describe the code as it was, and name a GPU as the processor.
    function.setAttributes({});
    function.setCallingConv(CallingConv::C);
    function.setLinkage(GlobalValue::InternalLinkage);
  }
  return result;
}

} // namespace amp::cudadouble
