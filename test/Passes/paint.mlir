// RUN: amp-opt %s --amp-paint=lists-only=true | FileCheck %s -DLOW=f16 --check-prefixes=CHECK,F16
// RUN: amp-opt %s --amp-paint=dtype=bf16 --lists-only | FileCheck %s -DLOW=bf16 --check-prefixes=CHECK,BF16
// RUN: amp-opt %s --amp-paint --lists-only --deny 'f*' --allow exp --clear nothing 2>&1 | FileCheck %s --check-prefix=USER

// USER: warning: --clear 'nothing' matches no node or op type

!t = tensor<4x4xf32>

// CHECK-LABEL: @lists
func.func @lists(%x: !t) -> !t {
  // CHECK: amp.tanh {{.*}}"on the infer list, but no allow op feeds it", amp.type = f32
  %a = amp.tanh %x : (!t) -> !t
  // CHECK: amp.transpose {{.*}}amp.list = "clear"{{.*}}amp.type = [[LOW]]
  %b = amp.transpose %a : (!t) -> !t
  // CHECK: amp.matmul {{.*}}"on the allow list", amp.type = [[LOW]]
  // USER: amp.matmul {{.*}}"on the deny list by --deny 'f*'", amp.type = f32
  %c = amp.matmul %b, %b : (!t, !t) -> !t loc("first")
  // CHECK: amp.add {{.*}}and fed from amp.matmul 'first'", amp.type = [[LOW]]
  %d = amp.add %c, %x : (!t, !t) -> !t
  // CHECK: amp.exp {{.*}}"on the deny list", amp.type = f32
  // USER: amp.exp {{.*}}amp.type = f16
  %e = amp.exp %d : (!t) -> !t
  %f = amp.relu %e : (!t) -> !t
  // CHECK: amp.mul {{.*}}"fed from amp.exp, which must stay wide", amp.type = f32
  %g = amp.mul %f, %c : (!t, !t) -> !t
  // An allow op ends the spread.
  %h = amp.matmul %g, %g : (!t, !t) -> !t
  // CHECK: amp.sigmoid {{.*}}amp.type = [[LOW]]
  %i = amp.sigmoid %h : (!t) -> !t
  // F16: amp.softplus {{.*}}amp.type = f32
  // BF16: amp.softplus {{.*}}amp.type = bf16
  %j = amp.softplus %i : (!t) -> !t
  // CHECK: amp.sin {{.*}}"on no list, so it keeps its type", amp.type = f32
  %y = amp.sin %j : (!t) -> !t
  return %y : !t
}

// A path from f32 to f32 never rounds.
// CHECK-LABEL: @clear
func.func @clear(%x: !t) -> (!t, !t) {
  // CHECK: amp.relu {{.*}}amp.type = f32
  %a = amp.relu %x : (!t) -> !t
  %b = amp.matmul %a, %a : (!t, !t) -> !t
  return %a, %b : !t, !t
}

// CHECK-LABEL: @constants
func.func @constants(%x: !t) -> (!t, !t, !t) {
  %huge = amp.constant dense<1.0e5> : !t
  %tiny = amp.constant dense<1.0e-12> : !t
  %moved = amp.transpose %huge : (!t) -> !t
  // F16: amp.matmul {{.*}}which overflows in f16", amp.type = f32
  // BF16: amp.matmul {{.*}}amp.type = bf16
  %a = amp.matmul %x, %moved : (!t, !t) -> !t
  %b = amp.matmul %x, %x : (!t, !t) -> !t
  // F16: amp.add {{.*}}which vanishes in f16", amp.type = f32
  %c = amp.add %b, %tiny : (!t, !t) -> !t
  // CHECK: amp.gemm {{.*}}"pinned", amp.type = f32
  %d = amp.gemm %x, %x {amp.pin = f32} : (!t, !t) -> !t
  return %a, %c, %d : !t, !t, !t
}
