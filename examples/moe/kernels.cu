// The kernels of the mixture-of-experts layer. Each block works on one token, a row of width floats.
// kernels.ptx is compiled from this file by the command in main.go.

#define KERNEL extern "C" __attribute__((global)) void
#define TOKEN __nvvm_read_ptx_sreg_ctaid_x()
#define EACH(i, width) for (int i = __nvvm_read_ptx_sreg_tid_x(); i < width; i += __nvvm_read_ptx_sreg_ntid_x())

// sort makes row i of sorted the token that from[i] names.
KERNEL sort(float *sorted, const float *tokens, const int *from, int width) {
  EACH(i, width) sorted[TOKEN * width + i] = tokens[from[TOKEN] * width + i];
}

// expert stands for an expert's network.
KERNEL expert(float *tokens, float weight, int width) {
  EACH(i, width) tokens[TOKEN * width + i] *= weight;
}

// combine mixes the two results of each token, whose rows are in at.
KERNEL combine(float *out, const float *results, const int *at, int width) {
  const float *first = results + at[2 * TOKEN] * width, *second = results + at[2 * TOKEN + 1] * width;
  EACH(i, width) out[TOKEN * width + i] = 0.75f * first[i] + 0.25f * second[i];
}
