// The host's own code, and stream-ordered memory, against work in streams.
#include <fcntl.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cstring>
#include <mutex>
#include <thread>

#include "twins.h"

static cudaStream_t new_stream() {
  cudaStream_t stream;
  OK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  return stream;
}

static int *managed(size_t count = 1024) {
  int *memory;
  OK(cudaMallocManaged(&memory, count * sizeof(int)));
  memset(memory, 0, count * sizeof(int));
  return memory;
}

static volatile int sink;

__global__ void number(int *values, int turns = 0) {
  for (int i = 0; i < turns; i++) __nanosleep(1000000);
  values[threadIdx.x] = threadIdx.x + 1;  // race: read_after_the_kernel read_before_the_kernel read_beside_a_sleeping_thread wait_for_another_stream free_in_another_stream free_without_a_wait use_before_allocation
}

// Races

static void read_managed(int turns, int pause) {
  int *values = managed();
  number<<<1, 32>>>(values, turns);
  usleep(pause);
  sink = values[100];
  if (fixed) OK(cudaDeviceSynchronize());
  sink = values[31];  // race: read_after_the_kernel read_before_the_kernel read_beside_a_sleeping_thread
}

TWINS(read_after_the_kernel) { read_managed(0, 100000); }
TWINS(read_before_the_kernel) { read_managed(50, 0); }

TWINS(read_beside_a_sleeping_thread) {
  static std::mutex held;
  held.lock();
  std::thread sleeper([] { std::lock_guard<std::mutex> guard(held); });
  usleep(500000);
  read_managed(0, 0);
  held.unlock();
  sleeper.join();
}

TWINS(wait_for_another_stream) {
  int *values = pinned<int>(32);
  const cudaStream_t used = new_stream(), other = new_stream();
  number<<<1, 32, 0, used>>>(values);
  OK(cudaStreamSynchronize(fixed ? used : other));
  sink = values[3];  // race: wait_for_another_stream
}

struct Vector { int *values; };
__device__ void number_in_device_code(int *values) { values[threadIdx.x] = 1; }  // race: pointer_in_a_structure_of_managed_memory
__global__ void number_vector(const Vector *vector) { number_in_device_code(vector->values); }

TWINS(pointer_in_a_structure_of_managed_memory) {
  Vector *vector = (Vector *)managed();
  vector->values = managed();
  number_vector<<<1, 32>>>(vector);
  if (fixed) OK(cudaDeviceSynchronize());
  sink = vector->values[0];  // race: pointer_in_a_structure_of_managed_memory
}

__managed__ int total;
__global__ void count_threads() { atomicAdd(&total, 1); }  // race: managed_variable

TWINS(managed_variable) {
  count_threads<<<2, 32>>>();
  if (fixed) OK(cudaDeviceSynchronize());
  sink = total;  // race: managed_variable
}

__global__ void copy_word(int *to, const int *from) { *to = *from; }  // race: input_rewritten

TWINS(input_rewritten) {
  int *input = managed();
  copy_word<<<1, 1>>>(zeros(), input);
  sink = input[0];
  input[fixed ? 1 : 0] = 5;  // race: input_rewritten
}

TWINS(wrong_half_of_a_double_buffer) {
  int *staging = pinned<int>(32), *device = zeros();
  const cudaStream_t stream = new_stream();
  cudaEvent_t copied[2];
  for (cudaEvent_t &event : copied) OK(cudaEventCreate(&event));
  for (int chunk = 0; chunk < 6; chunk++) {
    int *half = staging + chunk % 2 * 16;
    if (fixed || chunk % 2) OK(cudaEventSynchronize(copied[chunk % 2]));
    if (!fixed && chunk == 3) break;
    for (int i = 0; i < 16; i++) half[i] = chunk + 1;  // race: wrong_half_of_a_double_buffer
    OK(cudaMemcpyAsync(device + 16 * chunk, half, 64, cudaMemcpyHostToDevice, stream));  // race: wrong_half_of_a_double_buffer
    OK(cudaEventRecord(copied[chunk % 2], stream));
  }
}

TWINS(result_read_before_its_copy) {
  int *results = pinned<int>(8);
  OK(cudaMemcpy2DAsync(results, 8, filled(4, 7), 4, 4, 4, cudaMemcpyDeviceToHost));  // race: result_read_before_its_copy
  sink = results[fixed ? 3 : 4];  // race: result_read_before_its_copy
}

TWINS(result_saved_before_its_copy) {
  int *results = pinned<int>(8);
  OK(cudaMemcpyAsync(results, zeros(), 32, cudaMemcpyDeviceToHost));  // race: result_saved_before_its_copy
  if (fixed) OK(cudaDeviceSynchronize());
  EXPECT(write(open("/dev/null", O_WRONLY), results, 32) == 32);  // race: result_saved_before_its_copy
}

TWINS(registered_source_rewritten) {
  static int staging[1024];
  OK(cudaHostRegister(staging, sizeof staging, 0));
  OK(cudaMemcpyAsync(zeros(), staging, 64, cudaMemcpyHostToDevice));  // race: registered_source_rewritten
  staging[fixed ? 16 : 15] = 1;
}

// Correct programs

__global__ void publish(int *flag, int *payload, int value) {
  *payload = value;
  __threadfence_system();
  *flag = value;
}

SCENARIO(flag_of_a_kernel_is_polled) {
  int *words = pinned<int>(2);
  for (int round = 1; round <= 20; round++) {
    publish<<<1, 1>>>(words, words + 1, round);
    if (round % 2) usleep(5000);
    while (*(volatile int *)words != round) {}
    EXPECT(words[1] == round);
  }
  OK(cudaDeviceSynchronize());
}

SCENARIO(flag_of_a_copy_is_polled) {
  int *flag = pinned<int>(), *payload = pinned<int>(16), *ones = filled(16, 1);
  OK(cudaMemcpyAsync(payload, ones, 64, cudaMemcpyDeviceToHost));
  OK(cudaMemcpyAsync(flag, ones, 4, cudaMemcpyDeviceToHost));
  while (!*(volatile int *)flag) usleep(100);
  EXPECT(payload[15] == 1);
  OK(cudaDeviceSynchronize());
}

__global__ void await_host(volatile int *flag) {
  while (!*flag) {}
}

SCENARIO(source_is_filled_behind_a_gate) {
  int *flag = pinned<int>(), *staging = pinned<int>(), *device = zeros();
  await_host<<<1, 1>>>(flag);
  OK(cudaMemcpyAsync(device, staging, 4, cudaMemcpyHostToDevice));
  *staging = 9;
  *(volatile int *)flag = 1;
  EXPECT(fetch(device) == 9);
}

SCENARIO(host_functions_fill_and_read) {
  int *staging = pinned<int>(2), *device = zeros();
  for (int round = 0; round < 10; round++) {
    OK(cudaLaunchHostFunc(0, [](void *words) { ((int *)words)[0] = ((int *)words)[1] + 1; }, staging));
    OK(cudaMemcpyAsync(device, staging, 4, cudaMemcpyHostToDevice));
    OK(cudaMemcpyAsync(staging + 1, device, 4, cudaMemcpyDeviceToHost));
  }
  OK(cudaDeviceSynchronize());
  EXPECT(staging[1] == 10);
}

SCENARIO(query_counts_as_a_wait) {
  int *values = managed();
  number<<<1, 32>>>(values);
  while (cudaStreamQuery(0) == cudaErrorNotReady) values[40]++;
  EXPECT(values[31] == 32);
}

static void use_other_bytes(int *values) {
  int ends[2];
  EXPECT(!pipe(ends));
  for (int round = 0; round < 3; round++) {
    values[100] = round;
    EXPECT(write(ends[1], values + 100, 4) == 4 && syscall(SYS_read, ends[0], values + 101, 4) == 4);
    EXPECT(values[101] == round && getcwd((char *)(values + 200), 3000));
  }
}

SCENARIO(other_bytes_go_to_system_calls) {
  int *values = managed(), ends[2];
  EXPECT(!pipe(ends));
  number<<<1, 32>>>(values);
  values[100] = 7;
  EXPECT(write(ends[1], values + 100, 4) == 4 && read(ends[0], values + 101, 4) == 4 && values[101] == 7);
  EXPECT(write(-1, values + 100, 4) == -1 && errno == EBADF);
  use_other_bytes(values);
  OK(cudaDeviceSynchronize());
  EXPECT(values[31] == 32);
}

SCENARIO(other_threads_use_other_bytes) {
  int *values = managed(4096);
  std::atomic<bool> launched(false);
  std::thread earlier([&] {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, nullptr);
    while (!launched) {}
    use_other_bytes(values);
  });
  number<<<1, 32>>>(values);
  launched = true;
  earlier.join();
  number<<<1, 32>>>(values);
  std::thread(use_other_bytes, values).join();
  OK(cudaDeviceSynchronize());
}

static sigjmp_buf recovery;
static int faults;

static void recover(int) { siglongjmp(recovery, ++faults); }

SCENARIO(program_handles_its_own_faults) {
  int *values = managed();
  volatile int *closed = (int *)mmap(nullptr, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  for (int round = 1; round <= 2; round++) {
    if (!sigsetjmp(recovery, true)) {
      number<<<1, 32>>>(values);
      values[100] = 1;
      if (round == 1) EXPECT(signal(SIGSEGV, recover) != SIG_ERR);
      values[101] = 1;
      *closed = 1;
    }
    EXPECT(faults == round);
    OK(cudaDeviceSynchronize());
  }
  EXPECT(signal(SIGSEGV, SIG_DFL) == recover && signal(SIGTRAP, SIG_DFL) == SIG_DFL);
}

SCENARIO(timer_interrupts_the_host) {
  static int *values = managed();
  signal(SIGALRM, [](int) { values[500] = getppid(); });
  ualarm(200, 200);
  for (int round = 0; round < 50; round++) {
    number<<<1, 32>>>(values);
    for (int i = 32; i < 132; i++) values[i] += 1;
    OK(cudaDeviceSynchronize());
  }
  ualarm(0, 0);
  EXPECT(values[131] == 50);
}

SCENARIO(child_is_forked_under_a_kernel) {
  int *values = pinned<int>(64), status;
  number<<<1, 32>>>(values);
  if (!fork()) _exit(values[40]);
  EXPECT(wait(&status) > 0 && status == 0);
  OK(cudaDeviceSynchronize());
}

// Stream-ordered memory

static void follow(cudaStream_t later, cudaStream_t earlier) {
  cudaEvent_t event;
  OK(cudaEventCreate(&event));
  OK(cudaEventRecord(event, earlier));
  OK(cudaStreamWaitEvent(later, event));
}

static int *from_pool(cudaStream_t stream) {
  int *values;
  OK(cudaMallocAsync(&values, 128, stream));
  return values;
}

TWINS(free_in_another_stream) {
  const cudaStream_t owner = new_stream(), user = new_stream();
  int *values = from_pool(owner);
  follow(user, owner);
  number<<<1, 32, 0, user>>>(values);
  usleep(500000);
  if (fixed) follow(owner, user);
  OK(cudaFreeAsync(values, owner));  // race: free_in_another_stream
}

TWINS(free_without_a_wait) {
  const cudaStream_t stream = new_stream();
  int *values = from_pool(stream);
  number<<<1, 32, 0, stream>>>(values, 20);
  if (fixed) OK(cudaStreamSynchronize(stream));
  OK(cudaFree(values));  // race: free_without_a_wait
}

TWINS(use_before_allocation) {
  const cudaStream_t owner = new_stream(), user = new_stream();
  int *values = from_pool(owner);
  if (fixed) follow(user, owner);
  number<<<1, 32, 0, user>>>(values);  // SAYS: has reached the allocation
}

TWINS(memset_before_the_allocation_of_a_graph) {
  const cudaStream_t owner = new_stream(), user = new_stream();
  cudaGraph_t graph;
  cudaGraphExec_t executable;
  OK(cudaStreamBeginCapture(owner, cudaStreamCaptureModeGlobal));
  int *values = from_pool(owner);
  OK(cudaStreamEndCapture(owner, &graph));
  OK(cudaGraphInstantiate(&executable, graph));
  OK(cudaGraphLaunch(executable, owner));
  if (fixed) follow(user, owner);
  OK(cudaMemsetAsync(values, 0, 128, user));  // race: memset_before_the_allocation_of_a_graph
  OK(cudaFreeAsync(values, user));
}

__constant__ int weights[2];
__global__ void weigh(int *out) { *out = weights[0]; }  // race: constant_rewritten

TWINS(constant_rewritten) {
  const int one = 1;
  weigh<<<1, 1, 0, new_stream()>>>(zeros());
  OK(cudaMemcpyToSymbol(weights, &one, 4, fixed ? 4 : 0));  // race: constant_rewritten
}

TWINS(graph_outlives_its_source) {
  int *device = zeros(), *shape = new int[4]();
  const cudaStream_t stream = new_stream();
  cudaGraph_t graph;
  cudaGraphExec_t executable;
  OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  OK(cudaMemcpyAsync(device, shape + 1, 8, cudaMemcpyHostToDevice, stream));
  OK(cudaStreamEndCapture(stream, &graph));
  OK(cudaGraphInstantiate(&executable, graph));
  if (!fixed) delete[] shape;
  OK(cudaGraphLaunch(executable, stream));  // use-after-free: graph_outlives_its_source
}
