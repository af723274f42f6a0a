// Either flag is enough for upstream's ops.
// RUN: split-file %s %t
// RUN: mlir-opt %t/upstream.mlir --load-pass-plugin=%plugin --pass-pipeline='builtin.module(auto-mixed-precision{dtype=bf16})' | FileCheck %s
// RUN: mlir-opt %t/upstream.mlir --load-dialect-plugin=%plugin --pass-pipeline='builtin.module(amp-paint{dtype=bf16},amp-insert-casts)' | FileCheck %s
// CHECK: linalg.matmul {{.*}}ins({{.*}} : tensor<8x8xbf16>, tensor<8x8xbf16>) outs({{.*}} : tensor<8x8xf32>)

// RUN: mlir-opt %t/amp.mlir --load-dialect-plugin=%plugin --load-pass-plugin=%plugin --pass-pipeline='builtin.module(auto-mixed-precision)' | FileCheck %s --check-prefix=AMP
// AMP: amp.matmul {{.*}} -> tensor<8x8xf16>

// RUN: not mlir-opt %t/amp.mlir --load-pass-plugin=%plugin 2>&1 | FileCheck %s --check-prefix=FORGOTTEN
// FORGOTTEN: Dialect `amp' not found

// RUN: not mlir-opt %t/upstream.mlir --load-pass-plugin=%plugin --pass-pipeline='builtin.module(auto-mixed-precision{dtype=f8})' 2>&1 | FileCheck %s --check-prefix=OPTION
// OPTION: error: dtype must be f16 or bf16, not 'f8'

// It has no MLIR or LLVM of its own, and asks for none.
// RUN: llvm-nm --demangle %plugin | FileCheck %s --check-prefix=SYMBOLS
// SYMBOLS-DAG: U mlir::Operation::erase()
// SYMBOLS-DAG: U llvm::StringMapImpl::RehashTable
// RUN: llvm-readelf --needed-libs %plugin | not grep -E 'MLIR|LLVM'

//--- upstream.mlir
func.func @main(%x: tensor<8x8xf32>) -> tensor<8x8xf32> {
  %0 = linalg.matmul ins(%x, %x : tensor<8x8xf32>, tensor<8x8xf32>) outs(%x : tensor<8x8xf32>) -> tensor<8x8xf32>
  return %0 : tensor<8x8xf32>
}

//--- amp.mlir
func.func @main(%x: tensor<8x8xf32>) -> tensor<8x8xf32> {
  %0 = amp.matmul %x, %x : (tensor<8x8xf32>, tensor<8x8xf32>) -> tensor<8x8xf32>
  return %0 : tensor<8x8xf32>
}
