// The costs around kernels. Does one job COUNT times, checks the result, and prints the seconds that it took and
// the peak resident memory of the process in KiB.
//
//   nvcc -O2 overheads.cu -o overheads
//   ptxemu run ./overheads JOB COUNT
#include <condition_variable>
#include <fstream>
#include <mutex>
#include <sstream>
#include <string>
#include <thread>

#include "harness.cuh"

__global__ void empty() {}

static bool launch_and_wait(int count) {
  for (int i = 0; i < count; i++) {
    empty<<<1, 1>>>();
    require(cudaDeviceSynchronize());
  }
  return cudaGetLastError() == cudaSuccess;
}

// The yardstick for launch_and_wait: what it costs to hand work to another thread and hear back.
static bool round_trips(int count) {
  std::mutex mutex;
  std::condition_variable asked, answered;
  int questions = 0, answers = 0;
  std::thread other([&] {
    while (answers < count) {
      std::unique_lock<std::mutex> lock(mutex);
      asked.wait(lock, [&] { return questions > answers; });
      answers++;
      lock.unlock();
      answered.notify_one();
    }
  });
  for (int i = 0; i < count; i++) {
    std::unique_lock<std::mutex> lock(mutex);
    questions++;
    lock.unlock();
    asked.notify_one();
    lock.lock();
    answered.wait(lock, [&] { return answers == questions; });
  }
  other.join();
  return answers == count;
}

__global__ void increment(int *total) { ++*total; }

static bool queued_launches(int count) {
  DeviceArray<int> total(vector<int>(1));
  for (int i = 0; i < count; i++) increment<<<1, 1>>>(total.data);
  return total.matches({count});
}

// However large the grid, it reads the same 256 KiB.
constexpr int FLAGS = 1 << 16;

__global__ void count_flags(int n, const int *flags, int *total) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  int set = __syncthreads_count(i < n && flags[i % FLAGS]);
  if (threadIdx.x == 0) atomicAdd(total, set);
}

static bool threads(int count) {
  DeviceArray<int> flags(vector<int>(FLAGS, 1)), total(vector<int>(1));
  count_flags<<<(count + 255) / 256, 256>>>(count, flags.data, total.data);
  return total.matches({count});
}

__global__ void add_arrays(int n, const int *a, const int *b, int *sums) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) sums[i] = a[i] + b[i];
}

// For its peak memory, so the host keeps no copy of the arrays.
static bool stream(int count) {
  int *arrays[3], last = 0;
  for (int *&array : arrays) require(cudaMalloc(&array, count * sizeof(int)));
  for (int *array : {arrays[0], arrays[1]}) require(cudaMemset(array, 1, count * sizeof(int)));
  add_arrays<<<(count + 255) / 256, 256>>>(count, arrays[0], arrays[1], arrays[2]);
  require(cudaMemcpy(&last, arrays[2] + count - 1, sizeof last, cudaMemcpyDeviceToHost));
  return last == 0x02020202;
}

__global__ void touch_each(int n, int *const *buffers, int *total) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  *buffers[i] = i;
  atomicAdd(total, 1);
}

// All are alive at once, used by a kernel, and freed in no particular order.
static bool allocations(int count) {
  vector<int *> buffers(count);
  for (int *&buffer : buffers) require(cudaMalloc(&buffer, 16 + next_random() % 1024));
  for (int i = count - 1; i > 0; i--) std::swap(buffers[i], buffers[next_random() % (i + 1)]);
  DeviceArray<int *> dbuffers(buffers);
  DeviceArray<int> total(vector<int>(1));
  touch_each<<<(count + 255) / 256, 256>>>(count, dbuffers.data, total.data);
  bool right = total.matches({count});
  for (int *buffer : buffers) require(cudaFree(buffer));
  return right;
}

// Each step adds 1 to a word. As in a compiler's output, it has a label and registers of its own.
static void write_kernel(std::ostream &ptx, int index, int steps) {
  ptx << ".visible .entry kernel" << index << "(.param .u64 total)\n{\n"
      << ".reg .pred %p<" << steps << ">;\n.reg .b32 %old<" << steps << ">, %new<" << steps << ">;\n"
      << ".reg .b64 %total;\nld.param.u64 %total, [total];\n";
  for (int i = 0; i < steps; i++)
    ptx << "ld.global.s32 %old" << i << ", [%total];\n"
        << "setp.lt.s32 %p" << i << ", %old" << i << ", 0;\n"
        << "@%p" << i << " bra skip" << i << ";\n"
        << "add.s32 %new" << i << ", %old" << i << ", 1;\n"
        << "st.global.s32 [%total], %new" << i << ";\n"
        << "skip" << i << ":\n";
  ptx << "ret;\n}\n";
}

static bool load_and_run(int kernels, int steps) {
  std::ostringstream ptx;
  ptx << ".version 8.0\n.target sm_75\n.address_size 64\n";
  for (int i = 0; i < kernels; i++) write_kernel(ptx, i, steps);
  std::string text = ptx.str();
  cudaLibrary_t library;
  require(cudaLibraryLoadData(&library, text.c_str(), nullptr, nullptr, 0, nullptr, nullptr, 0));
  DeviceArray<int> total(vector<int>(1));
  void *arguments[] = {&total.data};
  for (int i = 0; i < kernels; i++) {
    cudaKernel_t kernel;
    require(cudaLibraryGetKernel(&kernel, library, ("kernel" + std::to_string(i)).c_str()));
    require(cudaLaunchKernel((const void *)kernel, 1, 1, arguments, 0, nullptr));
  }
  bool right = total.matches({kernels * steps});
  require(cudaLibraryUnload(library));
  return right;
}

static bool many_kernels(int count) { return load_and_run(count, 16); }
static bool long_kernel(int count) { return load_and_run(1, count); }

// Not getrusage, whose figure includes what the process held before exec.
static long peak_kib() {
  std::ifstream status("/proc/self/status");
  std::string word;
  while (status >> word && word != "VmHWM:") {}
  long kib = 0;
  status >> kib;
  return kib;
}

int main(int argc, char **argv) {
  const struct {
    const char *name;
    bool (*run)(int count);
  } jobs[] = {{"launch_and_wait", launch_and_wait}, {"round_trips", round_trips}, {"queued_launches", queued_launches},
              {"threads", threads},                 {"allocations", allocations}, {"many_kernels", many_kernels},
              {"long_kernel", long_kernel},         {"stream", stream}};
  int count = argc == 3 ? atoi(argv[2]) : 0;
  for (const auto &job : jobs) {
    if (count <= 0 || strcmp(argv[1], job.name) != 0) continue;
    // Starting the runtime is a fixed cost, which would flatter every ratio.
    bool right = launch_and_wait(1);
    double seconds = seconds_of([&] { right &= job.run(count); });
    printf("%.7f %ld %s\n", seconds, peak_kib(), right ? "ok" : "WRONG");
    return !right;
  }
  fputs("usage: overheads JOB COUNT\njobs:", stderr);
  for (const auto &job : jobs) fprintf(stderr, " %s", job.name);
  fputc('\n', stderr);
  return 2;
}
