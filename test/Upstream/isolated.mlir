// RUN: amp-opt %s --allow '*' | mlir-opt --mlir-print-op-generic | FileCheck %s

// Regions that take arguments, which only the generic syntax can print.
// CHECK:      "tosa.cond_if"
// CHECK-NEXT: ^bb0(%{{.*}}: tensor<4xf16>):
// CHECK:      ^bb0(%{{.*}}: tensor<4xf16>):
// CHECK:      (tensor<i1>, tensor<4xf16>) -> tensor<4xf16>
func.func @arguments_of_branches(%x: tensor<4xf32>, %which: tensor<i1>) -> tensor<4xf32> {
  %0 = "tosa.cond_if"(%which, %x) ({
  ^bb0(%a: tensor<4xf32>):
    %1 = tosa.abs %a : (tensor<4xf32>) -> tensor<4xf32>
    tosa.yield %1 : tensor<4xf32>
  }, {
  ^bb0(%a: tensor<4xf32>):
    tosa.yield %a : tensor<4xf32>
  }) : (tensor<i1>, tensor<4xf32>) -> tensor<4xf32>
  return %0 : tensor<4xf32>
}
