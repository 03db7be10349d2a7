// Kernels, copies and memsets, and what orders them: streams, events, the host's waits and a graph's edges.
#include <atomic>
#include <thread>

#include "twins.h"

// Every scenario below that is about two kernels is reported at these lines.
__global__ void produce(int *words) { words[threadIdx.x] = threadIdx.x + 1; }  // race: *
__global__ void consume(const int *words, int *out) { out[threadIdx.x] = words[threadIdx.x]; }  // race: *

cudaStream_t new_stream(unsigned flags = cudaStreamNonBlocking) {
  cudaStream_t stream;
  OK(cudaStreamCreateWithFlags(&stream, flags));
  return stream;
}

// Lets the work so far finish, without CUDA promising that it has.
void dawdle() { std::this_thread::sleep_for(std::chrono::milliseconds(30)); }

struct Pair {
  int *words = zeros(), *out = zeros();
  cudaStream_t first = new_stream(), second = new_stream();
  cudaEvent_t event;

  Pair() { OK(cudaEventCreate(&event)); }
  void write() { produce<<<1, 64, 0, first>>>(words); }
  void read() { consume<<<1, 64, 0, second>>>(words, out); }
  template <class Between> void run(Between between) {
    write();
    OK(cudaEventRecord(event, first));
    if (fixed) between();
    else dawdle();
    read();
  }
};

TWINS(event) {
  Pair pair;
  pair.run([&] { OK(cudaStreamWaitEvent(pair.second, pair.event)); });  // SAYS: cudaStreamWaitEvent
}

TWINS(event_that_has_long_passed) {
  Pair pair;
  pair.run([&] { dawdle(); OK(cudaStreamWaitEvent(pair.second, pair.event)); });
}

TWINS(event_recorded_too_early) {
  Pair pair;
  if (!fixed) OK(cudaEventRecord(pair.event, pair.first));
  pair.write();
  if (fixed) OK(cudaEventRecord(pair.event, pair.first));
  OK(cudaStreamWaitEvent(pair.second, pair.event));
  pair.read();
}

TWINS(reader_first) {
  Pair pair;
  pair.read();
  OK(cudaStreamSynchronize(fixed ? pair.second : pair.first));
  pair.write();
}

TWINS(event_synchronize) {
  Pair pair;
  pair.run([&] { OK(cudaEventSynchronize(pair.event)); });
}

TWINS(event_query) {
  Pair pair;
  pair.run([&] { while (cudaEventQuery(pair.event)) {} });
}

TWINS(stream_query) {
  Pair pair;
  pair.run([&] { while (cudaStreamQuery(pair.first)) {} });
}

TWINS(device_synchronize_after_destroying_the_stream) {
  Pair pair;
  pair.run([&] { OK(cudaStreamDestroy(pair.first)); dawdle(); OK(cudaDeviceSynchronize()); });
}

TWINS(host_function) {
  Pair pair;
  static std::atomic<bool> called;
  pair.run([&] {
    OK(cudaLaunchHostFunc(pair.first, [](void *) { called = true; }, nullptr));
    while (!called) std::this_thread::yield();
  });
}

TWINS(another_host_thread) {
  Pair pair;
  pair.run([&] { std::thread([&] { OK(cudaStreamSynchronize(pair.first)); }).join(); });
}

TWINS(legacy_stream_and_a_non_blocking_one) {
  Pair pair;
  pair.first = new_stream(fixed ? cudaStreamDefault : cudaStreamNonBlocking);
  pair.second = cudaStreamLegacy;
  pair.write();
  dawdle();
  pair.read();
}

TWINS(legacy_stream_between_blocking_ones) {
  Pair pair;
  pair.first = new_stream(cudaStreamDefault);
  pair.second = new_stream(cudaStreamDefault);
  pair.run([&] { store<<<1, 1>>>(pair.out + 100, 1); });
}

TWINS(far_apart) {
  Pair pair;
  pair.write();
  for (int i = 0; i < (fixed ? 3000 : 500); i++) store<<<1, 1, 0, i % 2 ? pair.first : pair.second>>>(pair.out + 100 + i % 2, i);
  if (fixed) OK(cudaStreamSynchronize(pair.first));
  pair.read();
}

__global__ void idle() {}

// The check forgets what came before so many blocks, and goes on.
TWINS(after_a_million_blocks) {
  Pair pair;
  pair.write();
  idle<<<1 << 20, 1>>>();
  OK(cudaDeviceSynchronize());
  pair.run([&] { OK(cudaEventSynchronize(pair.event)); });
}

TWINS(edge_of_a_graph) {
  Pair pair;
  OK(cudaStreamBeginCapture(pair.first, cudaStreamCaptureModeGlobal));
  if (fixed) pair.write();
  OK(cudaEventRecord(pair.event, pair.first));
  OK(cudaStreamWaitEvent(pair.second, pair.event));
  if (!fixed) pair.write();
  store<<<1, 1, 0, pair.first>>>(pair.out + 100, 1);
  pair.read();
  OK(cudaEventRecord(pair.event, pair.second));
  OK(cudaStreamWaitEvent(pair.first, pair.event));
  cudaGraph_t graph;
  cudaGraphExec_t executable;
  OK(cudaStreamEndCapture(pair.first, &graph));
  OK(cudaGraphInstantiate(&executable, graph));
  for (cudaStream_t stream : {pair.first, pair.second}) OK(cudaGraphLaunch(executable, stream));
}

// Copies

__global__ void fill(int *words) { words[threadIdx.x] = threadIdx.x + 1; }  // race: copy_out_too_early copy_between_devices
__global__ void add_up(const int *words, int *sum) {
  const int word = words[threadIdx.x];  // race: kernel_before_its_input input_overwritten column_of_a_pitched_memset
  atomicAdd(sum, word);  // race: counter_cleared_in_another_stream
}

TWINS(kernel_before_its_input) {
  Pair pair;
  OK(cudaMemcpyAsync(pair.words, pinned<int>(64), 256, cudaMemcpyDefault, pair.first));  // race: kernel_before_its_input
  add_up<<<1, 64, 0, fixed ? pair.first : pair.second>>>(pair.words, pair.out);
}

TWINS(input_overwritten) {
  Pair pair;
  int pageable[64] = {};
  add_up<<<1, 64, 0, pair.second>>>(pair.words, pair.out);
  dawdle();
  OK(cudaMemcpyAsync(pair.words + (fixed ? 64 : 63), pageable, 256, cudaMemcpyDefault, pair.first));  // race: input_overwritten
}

TWINS(copy_out_too_early) {
  Pair pair;
  int results[64];
  fill<<<1, 64, 0, fixed ? new_stream(cudaStreamDefault) : pair.first>>>(pair.words);
  OK(cudaMemcpy(results, pair.words, sizeof results, cudaMemcpyDeviceToHost));  // race: copy_out_too_early
}

TWINS(copy_between_devices) {
  Pair pair;  // OPTIONS: --devices 2
  fill<<<1, 64, 0, pair.first>>>(pair.words);
  OK(cudaSetDevice(1));
  if (fixed) OK(cudaMemcpyPeer(zeros(), 1, pair.words, 0, 256));
  else OK(cudaMemcpyPeerAsync(zeros(), 1, pair.words, 0, 256));  // race: copy_between_devices
  OK(cudaSetDevice(0));
  OK(cudaDeviceSynchronize());
  OK(cudaSetDevice(1));
}

TWINS(counter_cleared_in_another_stream) {
  Pair pair;
  OK(cudaMemsetAsync(pair.out, 0, 4, fixed ? pair.second : pair.first));  // race: counter_cleared_in_another_stream
  add_up<<<1, 64, 0, pair.second>>>(pair.words, pair.out);
}

TWINS(column_of_a_pitched_memset) {
  Pair pair;
  OK(cudaMemset2DAsync(pair.words, 256, 1, 128, 4, pair.first));  // race: column_of_a_pitched_memset
  add_up<<<1, 32, 0, pair.second>>>(pair.words + 64 + (fixed ? 32 : 33), pair.out);
}

TWINS(two_memsets) {
  Pair pair;
  OK(cudaMemsetAsync(pair.words, 1, 64, pair.first));  // race: two_memsets
  OK(cudaMemsetAsync(pair.words + 8, fixed ? 1 : 2, 16, pair.second));  // race: two_memsets
}

TWINS(staging_buffer_shared_by_streams) {
  Pair pair;
  int *staging = pinned<int>(64);
  OK(cudaMemcpyAsync(staging, pair.words, 256, cudaMemcpyDefault, pair.first));  // race: staging_buffer_shared_by_streams
  OK(cudaMemcpyAsync(pair.out, staging, 256, cudaMemcpyDefault, fixed ? pair.first : pair.second));  // race: staging_buffer_shared_by_streams
}

// Correct programs

SCENARIO(a_stream_for_each_chunk) {
  int *words = zeros(), *out = zeros(), *host = pinned<int>(1024);
  const cudaStream_t streams[] = {new_stream(), new_stream(), new_stream(), new_stream()};
  for (int i = 0; i < 160; i++) {
    const int at = i % 16 * 64;
    OK(cudaMemcpyAsync(words + at, host + at, 256, cudaMemcpyDefault, streams[i % 4]));
    consume<<<1, 64, 0, streams[i % 4]>>>(words + at, out + at);
    OK(cudaMemcpyAsync(host + at, out + at, 256, cudaMemcpyDefault, streams[i % 4]));
  }
  OK(cudaDeviceSynchronize());
}

SCENARIO(atomics_in_two_streams) {
  Pair pair;
  for (cudaStream_t stream : {pair.first, pair.second}) add_up<<<1, 64, 0, stream>>>(pair.words, pair.out);
  OK(cudaDeviceSynchronize());
}

__global__ void raise_flag(volatile int *flag) {
  __threadfence_system();
  *flag = 1;
}

SCENARIO(kernel_signals_a_kernel) {
  Pair pair;
  wait_for<<<1, 1, 0, pair.second>>>(pair.out + 100);
  pair.read();
  pair.write();
  raise_flag<<<1, 1, 0, pair.first>>>(pair.out + 100);
  OK(cudaDeviceSynchronize());
}

SCENARIO(kernel_signals_the_host) {
  Pair pair;
  volatile int *flag = pinned<int>();
  pair.write();
  raise_flag<<<1, 1, 0, pair.first>>>(flag);
  while (!*flag) std::this_thread::yield();
  pair.read();
  OK(cudaDeviceSynchronize());
}

SCENARIO(copy_signals_a_kernel) {
  Pair pair;
  wait_for<<<1, 1, 0, pair.second>>>(pair.out + 100);
  pair.read();
  OK(cudaMemsetAsync(pair.words, 1, 256, pair.first));
  OK(cudaMemsetAsync(pair.out + 100, 1, 4, pair.first));
  OK(cudaDeviceSynchronize());
}

__global__ void do_nothing() {}

TWINS(thousands_of_launches_apart) {
  Pair pair;
  pair.write();
  for (int i = 0; i < 3000; i++) do_nothing<<<1, 1, 0, pair.second>>>();
  if (fixed) OK(cudaStreamSynchronize(pair.first));
  pair.read();
}

TWINS(thousands_of_streams_apart) {
  Pair pair;
  pair.write();
  for (int i = 0; i < 1500; i++) do_nothing<<<1, 1, 0, new_stream()>>>();
  if (fixed) OK(cudaDeviceSynchronize());
  pair.read();
}

__global__ void read_word(const int *word, int *out) { *out = *word; }  // race: thousands_of_copies_apart

// Each memset takes a byte of its own, and the second stream then reads the first of them.
void read_after_memsets(int count, bool ordered) {
  Pair pair;
  char *bytes = zeros<char>(count);
  for (int i = 0; i < count; i++) OK(cudaMemsetAsync(bytes + i, 1, 1, pair.first));  // race: thousands_of_copies_apart
  if (ordered) OK(cudaStreamSynchronize(pair.first));
  else dawdle();
  read_word<<<1, 1, 0, pair.second>>>((int *)bytes, pair.out);
  OK(cudaDeviceSynchronize());
}

TWINS(thousands_of_copies_apart) { read_after_memsets(20000, fixed); }
