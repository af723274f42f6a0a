extern "C" float __nv_expf(float);
extern "C" double __nv_exp(double);

namespace {

using Index = long long;
using f16 = _Float16;
using f32 = float;
using f64 = double;

/// Converted with integer arithmetic, since sm_75 has no bf16 instructions.
struct bf16 {
  unsigned short bits;

  explicit bf16(float value) {
    unsigned wide = __builtin_bit_cast(unsigned, value);
    bits = value != value ? 0x7fc0 : (wide + 0x7fff + (wide >> 16 & 1)) >> 16;
  }
  explicit operator float() const {
    return __builtin_bit_cast(float, static_cast<unsigned>(bits) << 16);
  }
};

float exponential(float x) { return __nv_expf(x); }
double exponential(double x) { return __nv_exp(x); }

Index threadIndex() {
  return Index{__nvvm_read_ptx_sreg_ctaid_x()} * __nvvm_read_ptx_sreg_ntid_x() +
         __nvvm_read_ptx_sreg_tid_x();
}

} // namespace
