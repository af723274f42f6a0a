// The CUDA form of the kernel that PlanBuilder::addScale launches.

extern "C" [[clang::nvptx_kernel]] void
scale(const float *in, float *out, long long count, long long factor) {
  int i = __nvvm_read_ptx_sreg_ctaid_x() * __nvvm_read_ptx_sreg_ntid_x() +
          __nvvm_read_ptx_sreg_tid_x();
  if (i < count)
    out[i] = in[i] * static_cast<float>(factor);
}
