// For commands.gdb.
__device__ float results[4];

__device__ float scaled(int x, float factor) {
  return x * factor;
}

__global__ void kernel() {
  const int t = threadIdx.x;
  results[t] = scaled(t, 0.5f);
}

// A strong access of 16 bytes has code of its own on Arm.
__global__ void quads() {
  __align__(16) static unsigned long long pair[2];
  unsigned long long low, high;
  asm volatile("st.volatile.v2.u64 [%0], {5, 7};" : : "l"(pair) : "memory");
  asm volatile("ld.volatile.v2.u64 {%0, %1}, [%2];" : "=l"(low), "=l"(high) : "l"(pair) : "memory");
  if (low != 5 || high != 7) __trap();
}

int main() {
  kernel<<<1, 4>>>();
  quads<<<1, 1>>>();
  return cudaDeviceSynchronize();
}
