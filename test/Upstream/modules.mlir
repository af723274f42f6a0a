// RUN: split-file %s %t

// Modules as importers write them.
// RUN: amp-opt %t/nested.mlir 2>%t/summary | FileCheck %s --check-prefix=NESTED
// RUN: FileCheck %s --check-prefix=SUMMARY --implicit-check-not=--calibrate <%t/summary
// RUN: mlir-opt %t/nested.mlir --load-pass-plugin=%plugin --pass-pipeline='builtin.module(auto-mixed-precision)' | FileCheck %s --check-prefix=NESTED
// NESTED:  linalg.matmul {{.*}}xf16>) outs
// SUMMARY: 1 of 1 ops low, 100.0% {{.*}} weights 256 B -> 128 B

// RUN: amp-opt %t/shapes.mlir | FileCheck %s --check-prefix=SHAPES
// SHAPES:      tosa.cast {{.*}} : (tensor<*xf16>) -> tensor<1x8x8xf32>
// SHAPES:      tosa.matmul {{.*}} : (tensor<1x8x8xf16>, tensor<1x8x8xf16>,
// SHAPES-NEXT: tosa.cast {{.*}} : (tensor<1x8x8xf32>) -> tensor<?x8x8xf32>

// RUN: amp-opt %t/resize.mlir --dtype bf16 --allow '*' | mlir-opt --pass-pipeline='builtin.module(func.func(tosa-to-linalg))'
// RUN: amp-opt %t/resize.mlir --allow '*' | FileCheck %s --check-prefix=RESIZE
// RESIZE: tosa.resize {{.*}} -> tensor<1x8x8x4xf16>

// RUN: amp-opt %t/unreached.mlir --amp-paint --allow-unregistered-dialect --verify-diagnostics

//--- nested.mlir
module attributes {torch.debug_module_name = "Net"} {
  ml_program.global private mutable @global_seed(dense<0> : tensor<i64>) : tensor<i64>
  module @inner {
    func.func private @elsewhere(tensor<8x8xf32>)
    func.func @forward(%x: tensor<8x8xf32>) -> (tensor<8x8xf32>, index, complex<f32>) {
      %w = arith.constant dense<0.5> : tensor<8x8xf32>
      %0 = linalg.matmul ins(%x, %w : tensor<8x8xf32>, tensor<8x8xf32>) outs(%x : tensor<8x8xf32>) -> tensor<8x8xf32>
      %1 = index.constant 1
      %2 = complex.constant [0.0 : f32, 1.0 : f32] : complex<f32>
      return %0, %1, %2 : tensor<8x8xf32>, index, complex<f32>
    }
  }
}

//--- shapes.mlir
func.func @main(%x: tensor<*xf16>) -> tensor<?x8x8xf32> {
  %zero = "tosa.const"() <{values = dense<0.0> : tensor<1xf32>}> : () -> tensor<1xf32>
  %0 = tosa.cast %x : (tensor<*xf16>) -> tensor<1x8x8xf32>
  %1 = tosa.matmul %0, %0, %zero, %zero : (tensor<1x8x8xf32>, tensor<1x8x8xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<1x8x8xf32>
  %2 = tosa.cast %1 : (tensor<1x8x8xf32>) -> tensor<?x8x8xf32>
  return %2 : tensor<?x8x8xf32>
}

//--- resize.mlir
func.func @main(%x: tensor<1x4x4x4xf32>) -> tensor<1x8x8x4xf32> {
  %scale = tosa.const_shape {values = dense<[4, 2, 4, 2]> : tensor<4xindex>} : () -> !tosa.shape<4>
  %offset = tosa.const_shape {values = dense<-1> : tensor<2xindex>} : () -> !tosa.shape<2>
  %border = tosa.const_shape {values = dense<1> : tensor<2xindex>} : () -> !tosa.shape<2>
  %0 = tosa.resize %x, %scale, %offset, %border {mode = "BILINEAR"} : (tensor<1x4x4x4xf32>, !tosa.shape<4>, !tosa.shape<2>, !tosa.shape<2>) -> tensor<1x8x8x4xf32>
  return %0 : tensor<1x8x8x4xf32>
}

//--- unreached.mlir
"util.func"() ({
^bb0(%x: tensor<8x8xf32>):
  // expected-warning @below {{linalg.matmul keeps its types, since it is not in a func.func}}
  // expected-note @below {{help: convert before the functions are rewritten}}
  %0 = linalg.matmul ins(%x, %x : tensor<8x8xf32>, tensor<8x8xf32>) outs(%x : tensor<8x8xf32>) -> tensor<8x8xf32>
  "util.return"(%0) : (tensor<8x8xf32>) -> ()
}) {sym_name = "main"} : () -> ()

func.func @buffers(%x: memref<8x8xf32>) {
  // expected-warning @below {{linalg.matmul keeps its types, since it works on buffers}}
  // expected-note @below {{help: convert before bufferization}}
  linalg.matmul ins(%x, %x : memref<8x8xf32>, memref<8x8xf32>) outs(%x : memref<8x8xf32>)
  return
}
