// RUN: amp-opt %s --amp-paint --split-input-file --verify-diagnostics

func.func @pin_overflows(%x: tensor<4xf32>) -> tensor<4xf32> {
  %big = amp.constant dense<1.0e5> : tensor<4xf32>
  // expected-error @below {{is pinned to 'f16', but constant reaches 1.00e+05}}
  %y = amp.add %x, %big {amp.pin = f16} : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
  return %y : tensor<4xf32>
}
