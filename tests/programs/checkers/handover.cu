// What volatile, atomics and the read-only cache do not order; and large launches, whose accesses are kept coarsely.
#include <chrono>
#include <thread>

#include "twins.h"

// Volatile

template <class Update> __global__ void count(volatile int *word, Update update) { update(word); }

struct Increment {
  __device__ void operator()(volatile int *word) {
    if (fixed) atomicAdd((int *)word, 1);
    else *word += 1;  // race: update_lost_between_blocks update_lost_between_lanes
  }
};

struct Raise {
  __device__ void operator()(volatile int *word) {
    const int value = blockIdx.x + 1;
    if (fixed) atomicMax((int *)word, value);
    else if (*word < value) *word = value;  // race: maximum_lost
  }
};

TWINS(update_lost_between_blocks) {
  count<<<64, 1>>>(zeros(), Increment());  // SAYS: use an atomic
}

TWINS(update_lost_between_lanes) {
  count<<<1, 32>>>(zeros(), Increment());
}

TWINS(maximum_lost) {
  count<<<64, 1>>>(zeros(), Raise());
}

__global__ void count_in_shared(int *out) {
  __shared__ volatile int total;
  if (threadIdx.x == 0) total = 0;
  __syncthreads();
  if (threadIdx.x % 32 == 0 && (!fixed || threadIdx.x == 0)) total += 1;  // race: update_lost_between_warps
  __syncthreads();
  if (threadIdx.x == 0) *out = total;
}

TWINS(update_lost_between_warps) {
  count_in_shared<<<1, 128>>>(zeros());
}

__global__ void count_under_lock(int *lock, volatile int *total) {
  while (atomicCAS(lock, 0, 1)) {}
  if (fixed) __threadfence();
  *total += 1;  // race: volatile_under_a_lock_without_fences
  if (fixed) __threadfence();
  atomicExch(lock, 0);
}

TWINS(volatile_under_a_lock_without_fences) {
  count_under_lock<<<8, 1>>>(zeros(), zeros());
}

__global__ void hand_over(volatile int *payload, volatile int *ready, int *out, bool releases, bool acquires) {
  const bool produces = gridDim.x > 1 ? blockIdx.x == 0 : threadIdx.x < 32;
  if (produces) {
    payload[threadIdx.x % 32] = 42;  // race: payload_between_blocks payload_between_warps payload_not_acquired
    if (releases) __threadfence();
    __syncwarp();
    if (threadIdx.x == 0) *ready = 1;
  } else {
    while (!*ready) {}
    if (acquires) __threadfence();
    out[threadIdx.x] = payload[threadIdx.x % 32];  // race: payload_between_blocks payload_between_warps payload_not_acquired
  }
}

TWINS(payload_between_blocks) {
  hand_over<<<2, 32>>>(zeros(), zeros(), zeros(), fixed, fixed);  // SAYS: before the flag is set
}

TWINS(payload_between_warps) {
  hand_over<<<1, 64>>>(zeros(), zeros(), zeros(), fixed, true);
}

TWINS(payload_not_acquired) {
  hand_over<<<2, 32>>>(zeros(), zeros(), zeros(), true, fixed);  // WARNS
}

__global__ void take_turns(volatile int *turn) {
  while (*turn != blockIdx.x) {}
  *turn += 1;
}

__global__ void set_once(volatile int *found) {
  if (!found[0]) found[0] = 1;
  found[1] = blockIdx.x;
}

// One block reports its progress in two words, and the others only look.
__global__ void watch_progress(volatile int *progress, int *out) {
  for (int i = 0; i < 8 && blockIdx.x == 0; i++) progress[i % 2] += 1;
  const int second = progress[1];
  out[blockIdx.x] = second + progress[0];
}

SCENARIO(volatile_words_that_need_no_order) {
  take_turns<<<16, 1>>>(zeros());
  set_once<<<16, 64>>>(zeros());
  watch_progress<<<16, 1>>>(zeros(), zeros());
  OK(cudaDeviceSynchronize());
}

// Atomics

__global__ void reset_and_add(int *sum) {
  if (!fixed && blockIdx.x == 0 && threadIdx.x == 0) *sum = 0;  // race: own_atomic_after_store
  __syncthreads();
  atomicAdd(sum, 1);  // race: own_atomic_after_store
}

TWINS(own_atomic_after_store) {
  reset_and_add<<<4, 64>>>(zeros());
}

__global__ void reset_and_add_in_shared(int *out) {
  __shared__ int sum;
  if (threadIdx.x == 0) sum = 0;  // race: own_atomic_after_store_in_shared
  if (fixed) __syncthreads();
  if (threadIdx.x % 32 == 0) atomicAdd(&sum, 1);  // race: own_atomic_after_store_in_shared
  __syncthreads();
  *out = sum;
}

TWINS(own_atomic_after_store_in_shared) {
  reset_and_add_in_shared<<<1, 64>>>(zeros());
}

// The read-only cache

__global__ void rotate(int *ring, int rounds) {
  for (int round = 0; round < rounds; round++) {
    const int *next = &ring[(threadIdx.x + 1) % blockDim.x];
    const int value = fixed ? *next : __ldg(next);  // race: read_only_load_of_own_writes
    __syncthreads();
    ring[threadIdx.x] = value + 1;  // race: read_only_load_of_own_writes
    __syncthreads();
  }
}

TWINS(read_only_load_of_own_writes) {
  rotate<<<1, 64>>>(zeros(), 3);  // SAYS: never writes
}

__global__ void double_in_place(int *words) { words[threadIdx.x] = 2 * __ldg(&words[threadIdx.x]); }

SCENARIO(read_only_load_before_the_write) {
  int *words = zeros();
  for (int i = 0; i < 2; i++) double_in_place<<<1, 64>>>(words);
  OK(cudaDeviceSynchronize());
}

// Barriers

// The odd warps fall a barrier behind, so the first warp's next store meets their load.
__global__ void out_of_step(int *out, int rounds) {
  __shared__ int tile[64];
  for (int round = 0; round < rounds; round++) {
    if (!fixed && threadIdx.x >= 32 && round == 0) __syncthreads();
    tile[threadIdx.x] = round;  // race: mispaired_barriers
    __syncthreads();
    out[threadIdx.x] += tile[63 - threadIdx.x];  // race: mispaired_barriers
    __syncthreads();
  }
}

TWINS(mispaired_barriers) {
  out_of_step<<<1, 64>>>(zeros(), 3);  // SAYS: met at different barriers
}

// A store that is seldom made keeps these loads from being known as safe before the kernel runs.
__global__ void read_long_then_write(int *out, int turns) {
  __shared__ int tile[2048];
  for (int i = threadIdx.x; i < 2048; i += 64) tile[i] = i;
  __syncthreads();
  int sum = 0;
  for (int i = 0; i < turns; i++) sum += tile[i ? threadIdx.x + i % 512 : 1024 + threadIdx.x];  // race: write_after_many_reads
  if (threadIdx.x == 63) tile[fixed ? 2047 : 1024] = sum;  // race: write_after_many_reads
  out[threadIdx.x] = sum;
}

TWINS(write_after_many_reads) {
  for (int turns : {3, 3000, 5000}) read_long_then_write<<<1, 64>>>(zeros(), turns);
}

// Large launches

enum { MANY = 1 << 17 };

template <class T> __global__ void gather(const T *from, int *to, int stride) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  to[i] = from[i * stride];  // race: input_overwritten_by_a_kernel input_overwritten_by_a_copy gathered_input_overwritten two_readers
}

__global__ void put(int *word) { *word = 1; }  // race: input_overwritten_by_a_kernel gathered_input_overwritten two_readers

struct Streams {
  cudaStream_t first, second;

  Streams() {
    OK(cudaStreamCreateWithFlags(&first, cudaStreamNonBlocking));
    OK(cudaStreamCreateWithFlags(&second, cudaStreamNonBlocking));
  }
  template <class T> void read(const T *from, int stride, cudaStream_t stream, int *to) {
    gather<<<MANY / 256, 256, 0, stream>>>(from, to, stride);
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
};

TWINS(input_overwritten_by_a_kernel) {
  Streams streams;
  int *words = zeros(MANY + 1);
  streams.read(words, 1, streams.first, zeros(MANY));
  put<<<1, 1, 0, streams.second>>>(words + MANY - !fixed);  // SAYS: streams
}

TWINS(gathered_input_overwritten) {
  Streams streams;
  int *words = zeros(3 * MANY);
  streams.read(words, 3, streams.first, zeros(MANY));
  put<<<1, 1, 0, streams.second>>>(words + 3 * (MANY - 7) + fixed);
}

// Where it is correct, the copy takes the other bytes of words that the kernel reads.
TWINS(input_overwritten_by_a_copy) {
  Streams streams;
  char *bytes = zeros<char>(4 * MANY);
  streams.read(bytes, 4, streams.first, zeros(MANY));
  OK(cudaMemsetAsync(bytes + 4 * (MANY - 7) + fixed, 1, 4 - fixed, streams.second));  // race: input_overwritten_by_a_copy
}

TWINS(two_readers) {
  Streams streams;
  int *words = zeros(MANY), *outs[] = {zeros(MANY), zeros(MANY)};
  streams.read(words, 1, streams.first, outs[0]);
  streams.read(words, 1, streams.second, outs[1]);
  if (fixed) OK(cudaStreamSynchronize(streams.first));
  put<<<1, 1, 0, streams.second>>>(words + MANY - 1);
}

template <class T> __global__ void shift(const T *from, T *to, int distance) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  const T value = from[i + (blockIdx.x == 300 ? distance : 0)];  // race: neighbour_in_place neighbouring_byte_in_place
  __syncthreads();
  to[i] = value + 1;  // race: neighbour_in_place neighbouring_byte_in_place
}

TWINS(neighbour_in_place) {
  int *words = zeros(MANY) + 3;
  shift<<<MANY / 256 - 1, 256>>>(words, words, !fixed);
}

TWINS(neighbouring_byte_in_place) {
  char *bytes = zeros<char>(MANY) + 3;
  shift<<<MANY / 256 - 1, 250>>>(bytes, bytes, fixed ? 0 : -1);
}

__device__ int table[MANY + 1];

enum Route { BY_NAME, BY_ARGUMENT, THROUGH_MEMORY };

// The read is too late to be among the first of its launch, which are always kept in full.
template <Route route> __global__ void read_all_then_write(int *argument, int **stored, int *out) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = table[i];  // race: table_written_by_name table_written_by_argument table_written_through_memory
  int *to = route == BY_NAME ? table : route == BY_ARGUMENT ? argument : *stored;
  if (i == MANY - 1) to[fixed ? MANY : MANY / 2] = 1;  // race: table_written_by_name table_written_by_argument table_written_through_memory
}

template <Route route> void write_table() {
  int *address;
  OK(cudaGetSymbolAddress((void **)&address, table));
  read_all_then_write<route><<<MANY / 256, 256>>>(address, filled(1, address), zeros(MANY));
}

TWINS(table_written_by_name) { write_table<BY_NAME>(); }
TWINS(table_written_by_argument) { write_table<BY_ARGUMENT>(); }
TWINS(table_written_through_memory) { write_table<THROUGH_MEMORY>(); }

// Workers meet at every word, and each may record its store before the other has made its own.
__global__ void mark_all(int *words, int count) {
  for (int i = threadIdx.x; i < count; i += blockDim.x) words[blockIdx.x % 2 ? i : count - 1 - i] = 1;
}

SCENARIO(equal_stores_from_all_blocks) {
  for (int i = 0; i < 8; i++) mark_all<<<8, 64>>>(zeros(4096), 4096);
  OK(cudaDeviceSynchronize());
}

// Each block moves its tile down, over the tile of the block before.
__global__ void compact_in_place(int *data, volatile int *loaded, bool announces_early, bool waits) {
  const int at = blockIdx.x * 64 + threadIdx.x;
  if (announces_early) {
    __syncthreads();
    if (threadIdx.x == 0) loaded[blockIdx.x] = 1;
  }
  const int value = data[at + 64];  // race: tile_announced_before_its_load tile_overwritten_without_a_wait
  __syncthreads();
  if (threadIdx.x == 0) {
    if (!announces_early) loaded[blockIdx.x] = 1;
    while (waits && blockIdx.x && !loaded[blockIdx.x - 1]) {}
  }
  __syncthreads();
  data[at] = value + 1;  // race: tile_announced_before_its_load tile_overwritten_without_a_wait
}

TWINS(tile_announced_before_its_load) {
  compact_in_place<<<4, 64>>>(zeros(), zeros(), !fixed, true);
}

TWINS(tile_overwritten_without_a_wait) {
  compact_in_place<<<4, 64>>>(zeros(), zeros(), false, fixed);
}
