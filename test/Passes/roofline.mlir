// RUN: amp-opt %s --amp-paint | FileCheck %s --check-prefixes=CHECK,LOW
// RUN: amp-opt %s --amp-paint --target sm_90 | FileCheck %s --check-prefixes=CHECK,BACK
// RUN: amp-opt %s --amp-paint=sm=80 | FileCheck %s --check-prefixes=CHECK,BACK
// RUN: amp-opt %s --amp-paint --target sm_90 --allow thin | FileCheck %s --check-prefixes=CHECK,LOW
// RUN: amp-opt %s --amp-paint --target sm_90 --lists-only | FileCheck %s --check-prefixes=CHECK,LOW
// RUN: amp-opt %s --amp-paint --target sm_75 --dtype bf16 | FileCheck %s --check-prefix=OLD

!big = tensor<1024x1024xf32>
!thin = tensor<1024x8xf32>

func.func @islands(%a: !big, %b: !thin) -> (!big, !thin) {
  // Arithmetic bounds this one in f32.
  // CHECK: amp.matmul {{.*}}amp.type = f16
  // OLD: amp.matmul {{.*}}"sm_75 has no bf16 arithmetic", amp.type = f32
  %square = amp.matmul %a, %a : (!big, !big) -> !big
  // Memory bounds this one. It moves 16 bytes for each element of %b in f32, and
  // in f16 8 and 12 more for casts.
  %w = amp.constant dense<0.5> : tensor<8x8xf32>
  // LOW: amp.matmul {{.*}}amp.type = f16
  // BACK: amp.matmul {{.*}}island of 2 ops is estimated to take 1.25 times as long in f16, casts included", amp.type = f32
  %thin = amp.matmul %b, %w : (!thin, tensor<8x8xf32>) -> !thin loc("thin")
  // LOW: amp.relu {{.*}}amp.type = f16
  // BACK: amp.relu {{.*}}amp.type = f32
  %y = amp.relu %thin : (!thin) -> !thin
  return %square, %y : !big, !thin
}
