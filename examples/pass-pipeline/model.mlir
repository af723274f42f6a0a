// The last weight is too large for f16, though not for bf16.
func.func @main(%x: tensor<2x8xf32>) -> tensor<2x4xf32> {
  %w = "npu.weight"() {data = dense<0.25> : tensor<8x8xf32>} : () -> tensor<8x8xf32>
  %huge = "npu.weight"() {data = dense<1.0e5> : tensor<8x4xf32>} : () -> tensor<8x4xf32>
  %0 = "npu.dense"(%x, %w) : (tensor<2x8xf32>, tensor<8x8xf32>) -> tensor<2x8xf32>
  %1 = "npu.squash"(%0) : (tensor<2x8xf32>) -> tensor<2x8xf32>
  %2 = "npu.dense"(%1, %w) : (tensor<2x8xf32>, tensor<8x8xf32>) -> tensor<2x8xf32>
  %3 = "npu.dense"(%2, %huge) : (tensor<2x8xf32>, tensor<8x4xf32>) -> tensor<2x4xf32>
  return %3 : tensor<2x4xf32>
}
