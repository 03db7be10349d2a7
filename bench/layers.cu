// The layers of a transformer and four other common kernels, each beside a scalar C twin, as in kernels.cu.
//
//   nvcc -O2 -lineinfo -Xcompiler -fno-tree-vectorize layers.cu -o layers
//   ptxemu run ./layers [scale=1] [kernel name]
#include <algorithm>

#include "harness.cuh"

constexpr int CHANNELS = 768;

__device__ inline float warp_sum(float value) {
  for (int offset = 16; offset > 0; offset /= 2) value += __shfl_xor_sync(0xffffffff, value, offset);
  return value;
}

// A warp for each token, and three passes over its channels.
__global__ void layernorm(int channels, const float *in, const float *weight, const float *bias, float *out) {
  int lane = threadIdx.x % 32;
  size_t token = blockIdx.x * (blockDim.x / 32) + threadIdx.x / 32;
  in += token * channels;
  out += token * channels;
  float sum = 0, squares = 0;
  for (int i = lane; i < channels; i += 32) sum += in[i];
  float mean = warp_sum(sum) / channels;
  for (int i = lane; i < channels; i += 32) squares += (in[i] - mean) * (in[i] - mean);
  float scale = rsqrtf(warp_sum(squares) / channels + 1e-5f);
  for (int i = lane; i < channels; i += 32) out[i] = (in[i] - mean) * scale * weight[i] + bias[i];
}

static Result run_layernorm(double scale) {
  int tokens = round_up(scale * 4096, 8);
  vector<float> in = random_floats((size_t)tokens * CHANNELS), out(in.size());
  vector<float> weight = random_floats(CHANNELS), bias = random_floats(CHANNELS);
  DeviceArray<float> din(in), dweight(weight), dbias(bias), dout(out);
  double kernel =
      kernel_seconds([&] { layernorm<<<tokens / 8, 256>>>(CHANNELS, din.data, dweight.data, dbias.data, dout.data); });
  double twin = best_seconds([&] {
    for (size_t at = 0; at < in.size(); at += CHANNELS) {
      float sum = 0, squares = 0;
      for (int i = 0; i < CHANNELS; i++) sum += in[at + i];
      float mean = sum / CHANNELS;
      for (int i = 0; i < CHANNELS; i++) squares += (in[at + i] - mean) * (in[at + i] - mean);
      float factor = 1 / sqrtf(squares / CHANNELS + 1e-5f);
      for (int i = 0; i < CHANNELS; i++) out[at + i] = (in[at + i] - mean) * factor * weight[i] + bias[i];
    }
  });
  return {kernel, twin, dout.matches(out, 1e-4)};
}

// Four elements for each thread, through libdevice's tanh.
__host__ __device__ inline float gelu_of(float x) { return 0.5f * x * (1 + tanhf(0.7978846f * (x + 0.044715f * x * x * x))); }

__global__ void gelu(const float4 *in, float4 *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  float4 x = in[i];
  out[i] = {gelu_of(x.x), gelu_of(x.y), gelu_of(x.z), gelu_of(x.w)};
}

static Result run_gelu(double scale) {
  int n = round_up(scale * (1 << 21), 1024);
  vector<float> in = random_floats(n), out(n);
  for (float &x : in) x = 6 * x - 3;
  DeviceArray<float> din(in), dout(out);
  double kernel = kernel_seconds([&] { gelu<<<n / 1024, 256>>>((float4 *)din.data, (float4 *)dout.data); });
  double twin = best_seconds([&] {
    for (int i = 0; i < n; i++) out[i] = gelu_of(in[i]);
  });
  return {kernel, twin, dout.matches(out, 1e-5)};
}

// A linear layer. A block makes a 64 by 64 tile of the output, and each thread 4 by 4 of that in registers.
__global__ void linear(int n, const float *in, const float *weight, float *out) {
  __shared__ __align__(16) float tile_in[16][64], tile_weight[16][64];
  int tx = threadIdx.x, ty = threadIdx.y, row = (ty * 16 + tx) / 4, part = tx % 4 * 4;
  float sums[4][4] = {};
  for (int base = 0; base < n; base += 16) {
    float4 a = *(const float4 *)&in[(blockIdx.y * 64 + row) * n + base + part];
    float4 b = *(const float4 *)&weight[(blockIdx.x * 64 + row) * n + base + part];
    for (int k = 0; k < 4; k++) {
      tile_in[part + k][row] = (&a.x)[k];
      tile_weight[part + k][row] = (&b.x)[k];
    }
    __syncthreads();
    for (int k = 0; k < 16; k++) {
      a = *(float4 *)&tile_in[k][ty * 4];
      b = *(float4 *)&tile_weight[k][tx * 4];
      for (int i = 0; i < 4; i++)
        for (int j = 0; j < 4; j++) sums[i][j] += (&a.x)[i] * (&b.x)[j];
    }
    __syncthreads();
  }
  for (int i = 0; i < 4; i++)
    *(float4 *)&out[(blockIdx.y * 64 + ty * 4 + i) * n + blockIdx.x * 64 + tx * 4] = {sums[i][0], sums[i][1], sums[i][2],
                                                                                      sums[i][3]};
}

static Result run_linear(double scale) {
  int n = round_up(384 * cbrt(scale), 64);
  vector<float> in = random_floats(n * n), weight = random_floats(n * n), out(n * n);
  DeviceArray<float> din(in), dweight(weight), dout(out);
  double kernel = kernel_seconds([&] { linear<<<dim3(n / 64, n / 64), dim3(16, 16)>>>(n, din.data, dweight.data, dout.data); });
  double twin = best_seconds([&] {
    for (int row = 0; row < n; row++)
      for (int column = 0; column < n; column++) {
        float sum = 0;
        for (int k = 0; k < n; k++) sum += in[row * n + k] * weight[column * n + k];
        out[row * n + column] = sum;
      }
  });
  return {kernel, twin, dout.matches(out, 1e-4)};
}

// A step of the AdamW optimiser, with 64-bit indices.
__host__ __device__ inline void adamw_step(size_t i, const float *gradient, float *weight, float *mean, float *variance) {
  mean[i] = 0.9f * mean[i] + 0.1f * gradient[i];
  variance[i] = 0.999f * variance[i] + 0.001f * gradient[i] * gradient[i];
  weight[i] -= 1e-3f * (mean[i] / (sqrtf(variance[i]) + 1e-8f) + 0.01f * weight[i]);
}

__global__ void adamw(size_t n, const float *gradient, float *weight, float *mean, float *variance) {
  size_t i = (size_t)blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) adamw_step(i, gradient, weight, mean, variance);
}

static Result run_adamw(double scale) {
  size_t n = round_up(scale * (1 << 22), 512);
  vector<float> gradient = random_floats(n), weight = random_floats(n), mean(n), variance(n);
  DeviceArray<float> dgradient(gradient), dweight(weight), dmean(mean), dvariance(variance);
  double kernel = kernel_seconds([&] { adamw<<<n / 512, 512>>>(n, dgradient.data, dweight.data, dmean.data, dvariance.data); });
  double twin = best_seconds([&] {
    for (size_t i = 0; i < n; i++) adamw_step(i, gradient.data(), weight.data(), mean.data(), variance.data());
  });
  return {kernel, twin, dweight.matches(weight, 1e-4)};
}

// A step of the heat equation in three dimensions, in blocks that are narrower than a warp.
__host__ __device__ inline float heat_at(const float *t, int i, int n) {
  return t[i] + 0.1f * (t[i - 1] + t[i + 1] + t[i - n] + t[i + n] + t[i - n * n] + t[i + n * n] - 6 * t[i]);
}

__global__ void heat(int n, const float *in, float *out) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  int z = blockIdx.z * blockDim.z + threadIdx.z, i = (z * n + y) * n + x;
  if (x > 0 && y > 0 && z > 0 && x < n - 1 && y < n - 1 && z < n - 1) out[i] = heat_at(in, i, n);
}

static Result run_heat(double scale) {
  int n = round_up(160 * cbrt(scale), 16);
  vector<float> in = random_floats((size_t)n * n * n), out(in.size());
  DeviceArray<float> din(in), dout(out);
  double kernel = kernel_seconds([&] { heat<<<dim3(n / 16, n / 4, n / 4), dim3(16, 4, 4)>>>(n, din.data, dout.data); });
  double twin = best_seconds([&] {
    for (int z = 1; z < n - 1; z++)
      for (int y = 1; y < n - 1; y++)
        for (int x = 1, i = (z * n + y) * n + 1; x < n - 1; x++, i++) out[i] = heat_at(in.data(), i, n);
  });
  return {kernel, twin, dout.matches(out, 1e-5)};
}

// A binary search for each thread.
__host__ __device__ inline int place_of(int key, int n, const int *sorted) {
  int low = 0;
  for (int high = n; low < high;) {
    int middle = (low + high) / 2;
    if (sorted[middle] < key) low = middle + 1;
    else high = middle;
  }
  return low;
}

__global__ void search(int n, const int *sorted, const int *keys, int *places) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  places[i] = place_of(keys[i], n, sorted);
}

static Result run_search(double scale) {
  int n = 100000, count = round_up(scale * (1 << 18), 256);
  vector<int> sorted = random_ints(n, 1 << 24), keys = random_ints(count, 1 << 24), places(count);
  std::sort(sorted.begin(), sorted.end());
  DeviceArray<int> dsorted(sorted), dkeys(keys), dplaces(places);
  double kernel = kernel_seconds([&] { search<<<count / 256, 256>>>(n, dsorted.data, dkeys.data, dplaces.data); });
  double twin = best_seconds([&] {
    for (int i = 0; i < count; i++) places[i] = place_of(keys[i], n, sorted.data());
  });
  return {kernel, twin, dplaces.matches(places)};
}

// A bitonic sort of each 512 keys, in shared memory.
constexpr int RUN = 512;

__host__ __device__ inline void order_pair(int *keys, int pair, int size, int stride) {
  int first = 2 * pair - (pair & (stride - 1)), a = keys[first], b = keys[first + stride];
  bool swaps = (a > b) == !(first & size);
  keys[first] = swaps ? b : a;
  keys[first + stride] = swaps ? a : b;
}

__global__ void bitonic(const int *in, int *out) {
  __shared__ int keys[RUN];
  for (int i = threadIdx.x; i < RUN; i += blockDim.x) keys[i] = in[blockIdx.x * RUN + i];
  for (int size = 2; size <= RUN; size *= 2)
    for (int stride = size / 2; stride > 0; stride /= 2) {
      __syncthreads();
      order_pair(keys, threadIdx.x, size, stride);
    }
  __syncthreads();
  for (int i = threadIdx.x; i < RUN; i += blockDim.x) out[blockIdx.x * RUN + i] = keys[i];
}

static Result run_bitonic(double scale) {
  int n = round_up(scale * (1 << 19), RUN);
  vector<int> in = random_ints(n, 1 << 24), out(n);
  DeviceArray<int> din(in), dout(out);
  double kernel = kernel_seconds([&] { bitonic<<<n / RUN, RUN / 2>>>(din.data, dout.data); });
  double twin = best_seconds([&] {
    out = in;
    for (int at = 0; at < n; at += RUN)
      for (int size = 2; size <= RUN; size *= 2)
        for (int stride = size / 2; stride > 0; stride /= 2)
          for (int pair = 0; pair < RUN / 2; pair++) order_pair(&out[at], pair, size, stride);
  });
  return {kernel, twin, dout.matches(out)};
}

// A step of PageRank, with a thread for each vertex. As in real graphs, a few vertices have most of the edges.
__host__ __device__ inline float rank_of(int vertex, const int *start, const int *source, const float *rank,
                                         const int *degree) {
  float sum = 0;
  for (int edge = start[vertex]; edge < start[vertex + 1]; edge++) sum += rank[source[edge]] / degree[source[edge]];
  return 0.15f + 0.85f * sum;
}

__global__ void pagerank(const int *start, const int *source, const float *rank, const int *degree, float *next) {
  int vertex = blockIdx.x * blockDim.x + threadIdx.x;
  next[vertex] = rank_of(vertex, start, source, rank, degree);
}

static Result run_pagerank(double scale) {
  int n = round_up(scale * (1 << 18), 256);
  vector<int> start(n + 1), degree(n);
  for (int vertex = 0; vertex < n; vertex++)
    start[vertex + 1] = start[vertex] + (int)(3 * pow((1 + next_random() % 10000) / 10000.0, -0.8));
  vector<int> source = random_ints(start[n], n);
  for (int from : source) degree[from]++;
  vector<float> rank = random_floats(n), next(n);
  DeviceArray<int> dstart(start), dsource(source), ddegree(degree);
  DeviceArray<float> drank(rank), dnext(next);
  double kernel =
      kernel_seconds([&] { pagerank<<<n / 256, 256>>>(dstart.data, dsource.data, drank.data, ddegree.data, dnext.data); });
  double twin = best_seconds([&] {
    for (int vertex = 0; vertex < n; vertex++)
      next[vertex] = rank_of(vertex, start.data(), source.data(), rank.data(), degree.data());
  });
  return {kernel, twin, dnext.matches(next, 1e-5)};
}

int main(int argc, char **argv) {
  return run_cases(argc, argv,
                   {{"layernorm", run_layernorm}, {"gelu", run_gelu}, {"linear", run_linear}, {"adamw", run_adamw},
                    {"heat", run_heat}, {"search", run_search}, {"bitonic", run_bitonic},
                    {"pagerank", run_pagerank}});
}
