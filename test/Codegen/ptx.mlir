// RUN: amp-opt %s --amp-print-ptx=target=sm_75 -o /dev/null > %t.75.ptx
// RUN: amp-opt %s --amp-print-ptx=target=sm_80 -o /dev/null > %t.80.ptx
// RUN: amp-opt %s --amp-print-ptx=target=sm_90 -o /dev/null > %t.90.ptx
// RUN: ptxas -arch=sm_75 --warn-on-spills -Werror %t.75.ptx -o %t.cubin
// RUN: ptxas -arch=sm_80 --warn-on-spills -Werror %t.80.ptx -o %t.cubin
// RUN: ptxas -arch=sm_90 --warn-on-spills -Werror %t.90.ptx -o %t.cubin
// RUN: FileCheck %s --input-file=%t.80.ptx --implicit-check-not=.extern --implicit-check-not=sqrt.approx

// A newer GPU takes older PTX.
// RUN: amp-opt %s --amp-print-ptx=target=sm_120 -o /dev/null > %t.120.ptx
// RUN: ptxas -arch=sm_120 %t.120.ptx -o %t.cubin

// CHECK: .version 7.8
// CHECK: .target sm_80
func.func @kernels(%x: tensor<64x512xf16>, %scale: tensor<512xf16>, %huge: tensor<5000000001xbf16>)
    -> (tensor<64x512xf16>, tensor<64x512xf16>, tensor<5000000001xbf16>) {
  // Each thread moves 16 bytes at once.
  // CHECK-LABEL: .entry loop_0
  // CHECK:     ld.global.nc.v4.b32
  // CHECK-NOT: ld.global
  // CHECK:     st.global.v4.b32
  // CHECK-NOT: st.global
  %0 = amp.gelu %x : (tensor<64x512xf16>) -> tensor<64x512xf16>

  // CHECK-LABEL: .entry rows_1
  // CHECK: ld.global.nc.v4.b32
  // CHECK: shfl.sync.bfly
  // CHECK: st.global.v4.b32
  %1 = amp.layer_norm %x, %scale : (tensor<64x512xf16>, tensor<512xf16>) -> tensor<64x512xf16>

  // The bound does not fit in 32 bits.
  // CHECK-LABEL: .entry loop_2
  // CHECK: setp.{{.*}}64 {{.*}}, 500000000{{[01]}};
  %2 = amp.tanh %huge : (tensor<5000000001xbf16>) -> tensor<5000000001xbf16>
  return %0, %1, %2 : tensor<64x512xf16>, tensor<64x512xf16>, tensor<5000000001xbf16>
}
