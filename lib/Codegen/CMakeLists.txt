amp_mlir_library(AmpCodegen
  Codegen.cpp
  Passes.cpp
  Graph/Editor.cpp
  Graph/Epilogues.cpp
  Graph/Fusion.cpp
  Graph/Layouts.cpp
  Graph/OpKinds.cpp
  Graph/Prepare.cpp
  Graph/Runnable.cpp
  Graph/Shapes.cpp
  Kernels/CpuKernels.cpp
  Kernels/CudaKernels.cpp
  Kernels/Elements.cpp
  Kernels/Index.cpp
  Kernels/Kernel.cpp
  Kernels/KernelBuilder.cpp
  Kernels/Movement.cpp
  Kernels/Pointwise.cpp
  Kernels/Resize.cpp
  Kernels/Rows.cpp
  Kernels/Scalar.cpp
  Kernels/SpanKernel.cpp
  Kernels/Storage.cpp
  Kernels/Views.cpp
  Kernels/Windows.cpp
  Simplify/Attention.cpp
  Simplify/FoldAffines.cpp
  Simplify/FoldConstants.cpp
  Simplify/Functions.cpp
  Simplify/JoinLayers.cpp
  Simplify/Layer.cpp
  Simplify/Simplify.cpp
  Simplify/Surroundings.cpp
  Simplify/TidyViews.cpp
  Steps/Arena.cpp
  Steps/Counts.cpp
  Steps/LibrarySteps.cpp
  Steps/PlanBuilder.cpp
  Targets/Cache.cpp
  Targets/Host.cpp
  Targets/Lowering.cpp
  Targets/Optimize.cpp
  Targets/Ptx.cpp
  LINK
  AmpDialect AmpRuntime MLIRDialectUtils
  MLIRArithToLLVM MLIRControlFlowToLLVM MLIRGPUToNVVMTransforms MLIRMathToLLVM
  MLIRMathTransforms MLIRSCFToControlFlow
  MLIRBuiltinToLLVMIRTranslation MLIRLLVMToLLVMIRTranslation MLIRNVVMToLLVMIRTranslation
  LLVMBitReader LLVMLinker LLVMOrcJIT LLVMPasses
  LLVMNVPTXCodeGen LLVMNVPTXDesc LLVMNVPTXInfo LLVMX86CodeGen LLVMX86Desc LLVMX86Info
  PRECOMPILE
  <mlir/Dialect/Arith/IR/Arith.h> <mlir/Dialect/LLVMIR/LLVMDialect.h>
  <mlir/Dialect/Math/IR/Math.h> <mlir/Dialect/SCF/IR/SCF.h>)
target_include_directories(AmpCodegen PRIVATE .)
set_source_files_properties(Targets/Ptx.cpp PROPERTIES
  COMPILE_DEFINITIONS AMP_LIBDEVICE="${AMP_LIBDEVICE}" OBJECT_DEPENDS ${AMP_LIBDEVICE})
