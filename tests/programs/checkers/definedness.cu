// Values that nothing wrote: where they come from, what carries them, and which uses matter.
#include <cuda_fp16.h>

#include "twins.h"

template <class T = int> T *given() { return fixed ? zeros<T>() : fresh<T>(); }

// Where they come from

__global__ void bump(int *words) { words[threadIdx.x]++; }  // uninitialized: fresh_buffer short_memset half_a_word copy_of_unwritten_words gap_between_rows pool_memory far_end_of_a_large_buffer hole_in_a_buffer_that_was_whole managed_memory managed_tail pinned_result

TWINS(fresh_buffer) {
  bump<<<1, 32>>>(Result(given()));  // SAYS: the host, in a result that cudaMemcpy copies
}

TWINS(short_memset) {
  int *words = fresh();
  OK(cudaMemset(words, 0, fixed ? 32 * sizeof(int) : 32));
  bump<<<1, 32>>>(Result(words));
}

TWINS(half_a_word) {
  int *words = fresh();
  OK(cudaMemset(words, 0, 32 * sizeof(int) - !fixed));
  bump<<<1, 32>>>(Result(words));
}

TWINS(copy_of_unwritten_words) {
  int *from = fresh(64), *to = zeros();
  OK(cudaMemset(from, 0, 32 * sizeof(int)));
  OK(cudaMemcpy(to, from, 64 * sizeof(int), cudaMemcpyDeviceToDevice));
  bump<<<1, fixed ? 32 : 64>>>(Result(to));
}

TWINS(gap_between_rows) {
  int *words = fresh();
  OK(cudaMemset2D(words, 256, 0, 128, 4));
  bump<<<1, 32>>>(words + (fixed ? 64 : 32));
  download(words, 1024);
}

TWINS(pool_memory) {
  int *words;
  OK(cudaMallocAsync(&words, 4096, 0));
  if (fixed) OK(cudaMemsetAsync(words, 0, 128));
  bump<<<1, 32>>>(Result(words));
}

TWINS(far_end_of_a_large_buffer) {
  const size_t count = 1 << 28;
  int *words = fresh(count);
  OK(cudaMemset(words + 1, 0, (count - 1 - !fixed) * sizeof(int)));
  bump<<<1, 1024>>>(Result(words + count / 2));
  bump<<<1, 1024>>>(Result(words + count - 1024));
}

__global__ void clear(int *words) { words[blockIdx.x * blockDim.x + threadIdx.x] = 0; }

// The shadow of a buffer that is all written is given back, and is needed again after the copy.
TWINS(hole_in_a_buffer_that_was_whole) {
  const size_t count = 1 << 20;
  int *words = fresh(count);
  clear<<<count / 256, 256>>>(words);
  bump<<<1, 32>>>(words);
  OK(cudaMemcpy(words + 4096, given(), sizeof(int), cudaMemcpyDeviceToDevice));
  bump<<<1, 1024>>>(Result(words + count / 2));
  bump<<<1, 32>>>(Result(words + 4096));
}

static int *managed(size_t count) {
  int *words;
  OK(cudaMallocManaged(&words, count * sizeof(int)));
  return words;
}

TWINS(managed_memory) {
  int *words = managed(32);
  if (fixed) memset(words, 0xcd, 32 * sizeof(int));
  bump<<<1, 32>>>(words);  // SAYS: managed memory is not cleared
}

TWINS(managed_tail) {
  int *words = managed(1 << 16);
  for (int i = 0; i < 31 + fixed; i++) words[i] = 0;
  bump<<<1, 32>>>(words);
}

TWINS(pinned_result) {
  int *words = given();
  bump<<<1, 32>>>(words);
  OK(cudaMemcpyAsync(pinned<int>(32), words, 32 * sizeof(int), cudaMemcpyDeviceToHost));
}

__global__ void sum_tile(int *out) {
  __shared__ int tile[64];
  if (fixed || blockIdx.x == 0 || threadIdx.x < 60) tile[threadIdx.x] = 1;
  __syncthreads();
  out[blockIdx.x * 64 + threadIdx.x] = tile[63 - threadIdx.x] * 2;  // uninitialized: tile_left_by_another_block
}

TWINS(tile_left_by_another_block) {
  sum_tile<<<2, 64>>>(Result());  // OPTIONS: --workers 1
}

__global__ void index_local_array(int *words, int count) {
  int values[16];
  for (int i = 0; i < count + threadIdx.x; i++) values[i] = i;
  words[threadIdx.x] = values[words[9] + 9] + 1;  // uninitialized: local_array
}

TWINS(local_array) {
  index_local_array<<<1, 4>>>(Result(), fixed ? 10 : 9);
}

__global__ void use_heap(int *out) {
  int *words = (int *)malloc(16);
  words[*out + !fixed] = 1;
  *out = words[0] + 1;  // uninitialized: device_heap
  free(words);
}

TWINS(device_heap) {
  use_heap<<<1, 1>>>(Result());
}

__global__ void scale_some(const int *in, int *out, int written, int used) {
  int value;
  if (threadIdx.x < written) value = in[threadIdx.x];
  __syncwarp();
  if (threadIdx.x < used) out[threadIdx.x] = value * in[32];  // uninitialized: variable_set_on_one_path
}

TWINS(variable_set_on_one_path) {
  scale_some<<<1, 32>>>(filled(64, 3), Result(), 20, 21 - fixed);  // SAYS: kept in a register
}

__global__ void sum_of_warp(int *out, int count, bool guards) {
  if (threadIdx.x >= count) return;
  int sum = 1;
  for (int step = 16; step; step /= 2) {
    const int other = __shfl_down_sync(~0u, sum, step);  // uninitialized: shuffle_from_exited_lane shuffle_beyond_the_block
    if (!guards || threadIdx.x + step < min(count, blockDim.x)) sum += other;
  }
  if (threadIdx.x == 0) *out = sum;
}

TWINS(shuffle_from_exited_lane) {
  sum_of_warp<<<1, 32>>>(Result(), 20, fixed);  // SAYS: does not take part
}

TWINS(shuffle_beyond_the_block) {
  sum_of_warp<<<1, 20>>>(Result(), 32, fixed);
}

__global__ void fetch_texel(cudaTextureObject_t texture, float *out) {
  out[threadIdx.x] = tex1Dfetch<float>(texture, threadIdx.x) + 1;  // uninitialized: texel
}

TWINS(texel) {
  float *texels = fresh<float>();
  OK(cudaMemset(texels, 0, 3 * sizeof(float)));
  cudaResourceDesc resource = {cudaResourceTypeLinear};
  resource.res.linear = {texels, cudaCreateChannelDesc<float>(), 4096};
  const cudaTextureDesc sampler = {};
  cudaTextureObject_t texture;
  OK(cudaCreateTextureObject(&texture, &resource, &sampler, nullptr));
  fetch_texel<<<1, 4 - fixed>>>(texture, Result<float>());
}

// Which uses matter

enum Use { STORE, LOOP, EXIT, INDEX, PRINT, VOTE };

__global__ void use(const int *in, int *out, Use how) {
  const int value = in[threadIdx.x];  // uninitialized: decides_a_store decides_a_loop decides_an_exit is_an_index is_printed decides_a_vote
  if (how == STORE && value == 7) out[threadIdx.x] = 1;
  for (int i = 0; how == LOOP && i < (value & 3); i++) atomicAdd(out, 1);
  if (how == EXIT && value < 0) return;
  if (how == INDEX) out[threadIdx.x] = out[32 + (value & 31)];
  if (how == PRINT) printf("%.0d", value & 0x02020202);
  if (how == VOTE && __any_sync(~0u, value == 7)) out[threadIdx.x] = 1;
  atomicAdd(out + 99, 1);
}

TWINS(decides_a_store) {
  use<<<1, 32>>>(given(), zeros(), STORE);  // SAYS: a branch
}

TWINS(decides_a_loop) {
  use<<<1, 32>>>(given(), zeros(), LOOP);  // SAYS: a branch
}

TWINS(decides_an_exit) {
  use<<<1, 32>>>(given(), zeros(), EXIT);  // SAYS: a branch
}

TWINS(is_an_index) {
  use<<<1, 32>>>(given(), zeros(), INDEX);  // SAYS: the address of a load
}

TWINS(is_printed) {
  use<<<1, 1>>>(given(), zeros(), PRINT);  // SAYS: the output of printf
}

TWINS(decides_a_vote) {
  use<<<1, 32>>>(given(), zeros(), VOTE);
}

SCENARIO(result_that_stays_on_the_device) {
  int *words = fresh();
  OK(cudaMemset(words, 0, 16 * sizeof(int)));
  bump<<<1, 32>>>(words);
  EXPECT(download(words, 16)[15] == 1);
  OK(cudaMemset(words, 0, 32 * sizeof(int)));
  download(words, 1024);
}

// Each of these is a branch in one build or the other.
__global__ void rectify(const float *in, float *out, int count) {
  const float value = in[threadIdx.x];  // uninitialized: choice_between_values
  float result = 1;
  if (value > 0) result = sinf(value) / value;
  result += value < -1 ? 2 : 3;
  if (threadIdx.x < count) out[threadIdx.x] = result;
}

TWINS(choice_between_values) {
  float *in = fresh<float>();
  OK(cudaMemset(in, 0, 16 * sizeof(float)));
  rectify<<<1, 32>>>(in, Result<float>(), 17 - fixed);
}

// What carries them

__global__ void copy_words(const int *from, int *to) { to[threadIdx.x] = from[threadIdx.x]; }  // uninitialized: through_another_kernel

TWINS(through_another_kernel) {
  int *copied = zeros(), *moved = zeros();
  copy_words<<<1, 32>>>(given(), Result(copied));
  OK(cudaMemcpy(moved, copied, 32 * sizeof(int), cudaMemcpyDeviceToDevice));
  increment<<<1, 32>>>(Result(moved));
}

__global__ void pass_round(const int *in, int *out, int wanted) {
  __shared__ int tile[64];
  tile[threadIdx.x] = __shfl_xor_sync(~0u, in[threadIdx.x], 1);  // uninitialized: through_a_shuffle_and_a_barrier
  __syncthreads();
  const int value = tile[63 - threadIdx.x] + 1;
  if (threadIdx.x == wanted) *out = value;
}

TWINS(through_a_shuffle_and_a_barrier) {
  int *in = fresh();
  OK(cudaMemset(in, 0, 63 * sizeof(int)));
  pass_round<<<1, 64>>>(in, Result(), !fixed);
}

__device__ __noinline__ int sum_from(const int *in, int count, int used) {
  if (count == 0) return 0;
  const int own = *in;  // uninitialized: through_recursion
  const int rest = sum_from(in + 1, count - 1, used - 1);
  return used > 0 ? rest * 3 + own : rest;
}

__global__ void recurse(const int *in, int *out, int used) { out[threadIdx.x] = sum_from(in, 6, used); }

TWINS(through_recursion) {
  int *in = fresh();
  OK(cudaMemset(in, 0, 3 * sizeof(int)));
  recurse<<<1, 32>>>(in, Result(), 4 - fixed);
}

__global__ void count(int *counter) { atomicAdd(counter, 1); }  // uninitialized: counter_never_cleared

TWINS(counter_never_cleared) {
  count<<<4, 32>>>(Result(given()));  // SAYS: atomic update
}

__global__ void add_up(const float *in, float *total) { atomicAdd(total, in[threadIdx.x]); }  // uninitialized: term_of_an_atomic

TWINS(term_of_an_atomic) {
  add_up<<<1, 32>>>(given<float>(), Result<float>());
}

__global__ void set_bits(unsigned *bitmap) { atomicOr(bitmap, 1u << blockIdx.x); }  // uninitialized: bit_of_a_bitmap
__global__ void test_bit(const unsigned *bitmap, int *out, int bit) {
  if (*bitmap >> bit & 1) *out = 1;
}

TWINS(bit_of_a_bitmap) {
  unsigned *bitmap = fresh<unsigned>();
  set_bits<<<21, 1>>>(bitmap);
  test_bit<<<1, 1>>>(bitmap, zeros(), 21 - fixed);
}

// What hides them

struct Padded {
  char tag;
  double value;
  unsigned low : 3, high : 5;
  short rest;
};

__global__ void fill_members(Padded *items) {
  Padded &item = items[threadIdx.x];
  item.tag = 1, item.value = 2, item.low = 3;
}

__device__ __noinline__ Padded doubled(Padded item) { return item.value *= 2, item; }

__global__ void copy_structs(Padded *items, int *out) {
  __shared__ Padded staged[32];
  staged[threadIdx.x] = doubled(items[threadIdx.x]);
  __syncthreads();
  const Padded item = items[32 + threadIdx.x] = staged[threadIdx.x ^ 1];
  if (item.low == 3 && item.tag == 1) out[threadIdx.x] = item.value;
}

SCENARIO(padding_and_bit_fields) {
  Padded *items = fresh<Padded>();
  int *out = zeros();
  fill_members<<<1, 32>>>(items);
  copy_structs<<<1, 32>>>(Result(items), out);
  EXPECT(fetch(out) == 4);
}

// Only the low half of each word has a value. Every result is to be defined, unless `shift` is above 0.
__global__ void discard_upper_half(const unsigned *in, unsigned *out, unsigned zero, unsigned shift) {
  const unsigned word = in[0] >> shift;  // uninitialized: one_bit_too_many
  const unsigned other = in[2], mask = 0xffff + zero;
  const unsigned long long wide = (unsigned long long)other << 32 | (word & mask);
  const unsigned results[] = {word & mask,
                              other | ~mask,
                              other * zero,
                              (other + 77) & mask,
                              other * (0x30000 + zero),
                              other << (16 + zero),
                              __byte_perm(other, in[4], 0x5410 + zero),
                              __funnelshift_r(other & mask, other, 16 + zero),
                              zero ? other : 5,
                              (other | 1) == 2 + zero,
                              (other >> 16) < 0x10000 + zero,
                              min(other >> 16, zero),
                              (unsigned)((wide + mask) >> (16 + zero)),
                              __brev(other) >> (16 + zero),
                              __dp4a(other, mask, 0u),
                              __ballot_sync(~0u, threadIdx.x && other > 1 << 20) & (1 + zero),
                              (unsigned)__any_sync(~0u, !threadIdx.x || other > 1 << 20),
                              (unsigned)__low2float(__hadd2(*(__half2 *)&other, *(__half2 *)&other))};
  unsigned sum = 0;
  for (unsigned result : results) sum = sum * 3 + result;
  out[threadIdx.x] = sum;
}

TWINS(one_bit_too_many) {
  unsigned *in = fresh<unsigned>();
  OK(cudaMemset2D(in, 4, 0, 2, 8));
  discard_upper_half<<<1, 32>>>(in, Result<unsigned>(), 0, !fixed);
}

__global__ void weigh(const float *in, float *out, float weight) {
  const float value = in[threadIdx.x];  // uninitialized: float_times_zero
  out[threadIdx.x] = (fixed && weight == 0 ? 0 : value) * weight;
}

TWINS(float_times_zero) {
  weigh<<<1, 32>>>(fresh<float>(), Result<float>(), 0);
}

__global__ void add_to_short(unsigned *word) {
  unsigned old = *word, assumed;
  do {
    assumed = old;
    old = atomicCAS(word, assumed, (assumed & 0xffff0000) | (assumed + 1 & 0xffff));
  } while (old != assumed);
}

SCENARIO(compare_and_swap_beside_unwritten_bytes) {
  unsigned *word = fresh<unsigned>();
  OK(cudaMemset(word, 0, 2));
  add_to_short<<<2, 32>>>(word);
  EXPECT((fetch(word) & 0xffff) == 64);
}

__global__ void scan_three_sums(int *out) {
  __shared__ int sums[32];
  if (threadIdx.x < 3) sums[threadIdx.x] = out[threadIdx.x];
  __syncwarp();
  int sum = sums[threadIdx.x];
  const int before = __shfl_up_sync(~0u, sum, 1);
  if (threadIdx.x) sum += before;
  if (threadIdx.x < 3) out[threadIdx.x] = sum;
}

SCENARIO(scan_with_an_unused_tail) {
  scan_three_sums<<<1, 32>>>(Result());
}
