// RUN: amp-opt %s --amp-paint | FileCheck %s --check-prefixes=CHECK,F16 -DLOW=f16
// RUN: amp-opt %s --amp-paint=dtype=bf16 | FileCheck %s --check-prefixes=CHECK,BF16 -DLOW=bf16
// RUN: amp-opt %s --amp-paint --allow square 2>&1 | FileCheck %s --check-prefix=USER

// Guards keep the least that they must. test/Onnx/test_guards.py checks values.

// USER: warning: {{.*}}amp.mul 'square' goes low by --allow 'square', although its products are summed
// USER: help: --verify

!t = tensor<8x8xf32>
!row = tensor<8x1xf32>

// CHECK-LABEL: @spread_ends_with_the_norm
func.func @spread_ends_with_the_norm(%x: !t) -> !t {
  %h = amp.matmul %x, %x : (!t, !t) -> !t
  %axes = amp.constant dense<1> : tensor<1xi64>
  // CHECK: amp.mul {{.*}}its products are summed{{.*}}amp.type = f32
  // USER: amp.mul {{.*}}by --allow 'square'", amp.type = f16
  %s = amp.mul %h, %h : (!t, !t) -> !t loc("square")
  %m = amp.reduce_mean %s, %axes : (!t, tensor<1xi64>) -> !row
  // CHECK: amp.sqrt {{.*}}amp.type = f32
  %r = amp.sqrt %m : (!row) -> !row
  // CHECK: amp.div {{.*}}"its divisor could round to zero in [[LOW]]", amp.type = f32
  %n = amp.div %h, %r : (!t, !row) -> !t
  // CHECK: amp.add {{.*}}amp.type = [[LOW]]
  %a = amp.add %n, %h : (!t, !t) -> !t
  %y = amp.matmul %a, %a : (!t, !t) -> !t
  return %y : !t
}

// The divisor has nothing to do with the dividend, so nothing bounds the result.
// CHECK-LABEL: @spread_goes_on
func.func @spread_goes_on(%x: !t, %d: !t) -> !t {
  %h = amp.matmul %x, %x : (!t, !t) -> !t
  %n = amp.div %h, %d : (!t, !t) -> !t
  // CHECK: amp.add {{.*}}"fed from amp.div, which must stay wide", amp.type = f32
  %a = amp.add %n, %h : (!t, !t) -> !t
  // CHECK: amp.matmul {{.*}}amp.type = [[LOW]]
  %y = amp.matmul %a, %a : (!t, !t) -> !t
  return %y : !t
}

// CHECK-LABEL: @no_hazard
// CHECK-NOT: amp.type = f32
// CHECK: return
func.func @no_hazard(%x: !t, %mask: tensor<8x8xi64>) -> !t {
  %h = amp.matmul %x, %x : (!t, !t) -> !t
  %k = amp.matmul %x, %h : (!t, !t) -> !t
  %one = amp.constant dense<1.0> : !t
  // A gate, a divisor that is at least 1, a small offset, and masking.
  %gated = amp.mul %h, %k : (!t, !t) -> !t
  %size = amp.abs %gated : (!t) -> !t
  %divisor = amp.add %size, %one : (!t, !t) -> !t
  %q = amp.div %gated, %divisor : (!t, !t) -> !t
  %low = amp.constant dense<-20.0> : !t
  %masked = amp.add %q, %low : (!t, !t) -> !t
  %p = amp.softmax %masked : (!t) -> !t
  %m = amp.cast %mask : tensor<8x8xi64> to !t
  %kept = amp.mul %p, %m : (!t, !t) -> !t
  %y = amp.matmul %kept, %h : (!t, !t) -> !t
  return %y : !t
}

// CHECK-LABEL: @mask
func.func @mask(%x: !t, %keep: tensor<8x8xi1>) -> !t {
  %h = amp.matmul %x, %x : (!t, !t) -> !t
  %zero = amp.constant dense<0.0> : !t
  %clamped = amp.constant dense<-65504.0> : !t
  // F16: amp.where {{.*}}leaves no headroom in f16", amp.type = f32
  %bias = amp.where %keep, %zero, %clamped : (tensor<8x8xi1>, !t, !t) -> !t
  // F16: amp.add {{.*}}overflows f16", amp.type = f32
  // BF16: amp.add {{.*}}round them away in bf16", amp.type = f32
  %s = amp.add %h, %bias : (!t, !t) -> !t
  // CHECK: amp.softmax {{.*}}amp.type = f32
  %p = amp.softmax %s : (!t) -> !t
  // CHECK: amp.mul {{.*}}amp.type = [[LOW]]
  %g = amp.mul %p, %h : (!t, !t) -> !t
  %y = amp.matmul %g, %h : (!t, !t) -> !t
  return %y : !t
}

// bf16 holds every byte exactly, but not every sum of two.
// CHECK-LABEL: @integers
func.func @integers(%bytes: tensor<8x8xui8>, %w: !t) -> (!t, !t) {
  %f = amp.cast %bytes : tensor<8x8xui8> to !t
  // CHECK: amp.matmul {{.*}}amp.type = [[LOW]]
  %a = amp.matmul %f, %w : (!t, !t) -> !t
  %sum = amp.add %f, %f : (!t, !t) -> !t
  // F16: amp.matmul {{.*}}amp.type = f16
  // BF16: amp.matmul {{.*}}exactly only up to 256", amp.type = f32
  %b = amp.matmul %sum, %w : (!t, !t) -> !t
  return %a, %b : !t, !t
}

// The chain into a sine ends at the layer before it.
// CHECK-LABEL: @angle
func.func @angle(%x: !t) -> !t {
  // CHECK: amp.matmul {{.*}}amp.type = [[LOW]]
  %h = amp.matmul %x, %x : (!t, !t) -> !t
  %rate = amp.constant dense<30.0> : !t
  // CHECK: amp.mul {{.*}}it computes the angle of amp.sin{{.*}}amp.type = f32
  %a = amp.mul %h, %rate : (!t, !t) -> !t
  %s = amp.sin %a : (!t) -> !t
  // CHECK: amp.matmul {{.*}}amp.type = [[LOW]]
  %y = amp.matmul %s, %s : (!t, !t) -> !t
  return %y : !t
}
