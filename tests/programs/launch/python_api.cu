// Kernels for test_python_api.py.
__constant__ float weights[2];
__device__ int total;

struct Pair { int first; float second; };

__global__ void numbers(double *out, signed char a, unsigned short b, long long c, float d, double e, bool f, Pair g) {
  out[0] = a, out[1] = b, out[2] = c, out[3] = d, out[4] = e, out[5] = f, out[6] = g.first, out[7] = g.second;
}

template <class T> __global__ void fill(T *out, T value) {
  out[blockIdx.x * blockDim.x + threadIdx.x] = value;  // OVERRUN
}
template __global__ void fill(float *, float);
template __global__ void fill(int *, int);

__global__ void distance(long *out, const int *a, const int *b) { *out = b ? b - a : -1; }

__global__ void weigh(const float *x) { atomicAdd(&total, int(x[threadIdx.x] * weights[threadIdx.x])); }

__global__ void shape(unsigned *out) {
  extern __shared__ unsigned scratch[];
  if (blockIdx.x + blockIdx.y + threadIdx.x + threadIdx.y + threadIdx.z) return;
  scratch[99] = gridDim.y;
  out[0] = gridDim.x, out[1] = ((volatile unsigned *)scratch)[99], out[2] = blockDim.z, out[3] = __CUDA_ARCH__, out[4] = ANSWER;
}

__global__ void racy(int *out) { *out = threadIdx.x; }
