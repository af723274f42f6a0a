// Two dense layers, and the exponentials of a softmax.
func.func @main(%x: tensor<1x4x16xf32>) -> tensor<1x4x8xf32> {
  %zero = "tosa.const"() <{values = dense<0.0> : tensor<1xf32>}> : () -> tensor<1xf32>
  %hidden = "tosa.const"() <{values = dense<0.125> : tensor<1x16x32xf32>}> : () -> tensor<1x16x32xf32>
  %output = "tosa.const"() <{values = dense<0.25> : tensor<1x32x8xf32>}> : () -> tensor<1x32x8xf32>
  %0 = tosa.matmul %x, %hidden, %zero, %zero : (tensor<1x4x16xf32>, tensor<1x16x32xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<1x4x32xf32>
  %1 = tosa.tanh %0 : (tensor<1x4x32xf32>) -> tensor<1x4x32xf32>
  %2 = tosa.matmul %1, %output, %zero, %zero : (tensor<1x4x32xf32>, tensor<1x32x8xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<1x4x8xf32>
  %3 = tosa.exp %2 : (tensor<1x4x8xf32>) -> tensor<1x4x8xf32>
  return %3 : tensor<1x4x8xf32>
}
