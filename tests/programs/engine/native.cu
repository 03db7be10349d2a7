// Scenarios for the native tier. Each says whether its results were right, and whether compiled code was loaded.
#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <fstream>
#include <string>
#include <vector>

constexpr int BLOCKS = 4, THREADS = 64, COUNT = BLOCKS * THREADS, STEPS = 20000;

// The loop is long enough for warps to take turns, and the tickets show their order.
__global__ void take_tickets(unsigned *next, unsigned *sums, unsigned *tickets, int steps) {
  unsigned i = blockIdx.x * blockDim.x + threadIdx.x, sum = i;
#pragma unroll 1
  for (int step = 0; step < steps - 4000 * (int)(threadIdx.x / 16); step++) sum = 3 * sum + step;
  sums[i] = sum;
  tickets[i] = atomicAdd(next, 1);
}

static unsigned *next, *sums, *tickets;
static bool right = true;

static void launch(int blocks = BLOCKS) {
  cudaMemset(next, 0, sizeof *next);
  take_tickets<<<blocks, THREADS>>>(next, sums, tickets, STEPS);
}

static std::vector<unsigned> copy_of(const unsigned *device) {
  std::vector<unsigned> host(COUNT);
  right &= cudaMemcpy(host.data(), device, COUNT * sizeof *device, cudaMemcpyDeviceToHost) == cudaSuccess;
  return host;
}

static void check_sums() {
  std::vector<unsigned> found = copy_of(sums);
  for (unsigned i = 0; i < COUNT; i++) {
    unsigned sum = i;
    for (int step = 0; step < STEPS - 4000 * (int)(i % THREADS / 16); step++) sum = 3 * sum + step;
    right &= found[i] == sum;
  }
}

static bool is_compiled() {
  std::ifstream maps("/proc/self/maps");
  for (std::string line; getline(maps, line);)
    if (line.find("/ptxemu/native/") != std::string::npos && line.find("r-xp") != std::string::npos) return true;
  return false;
}

static void until_compiled() {
  launch();
  const std::vector<unsigned> first = copy_of(tickets);
  for (int afterwards = 0; afterwards < 20; afterwards += is_compiled()) {
    launch();
    right &= copy_of(tickets) == first;
  }
}

static bool compiler_has_started() { return access("started", F_OK) == 0; }

static volatile sig_atomic_t signals;

static void watch_for_children() {
  int ends[2];
  right &= pipe(ends) == 0 && dup2(ends[1], 77) == 77;
  signal(SIGCHLD, [](int) { signals = 1; });
  launch();
  while (!compiler_has_started()) usleep(1000);
  right &= wait(nullptr) == -1 && errno == ECHILD;
  // The pipe ends only if no other process holds it.
  char byte;
  right &= close(ends[1]) == 0 && close(77) == 0 && read(ends[0], &byte, 1) == 0;
  close(creat("looked", 0600));
  cudaDeviceSynchronize();
  right &= !signals;
}

int main(int, char **argv) {
  const std::string scenario = argv[1];
  cudaMalloc(&next, sizeof *next);
  cudaMalloc(&sums, COUNT * sizeof *sums);
  cudaMalloc(&tickets, COUNT * sizeof *tickets);
  if (scenario == "until_compiled") until_compiled();
  if (scenario == "watch") watch_for_children();
  if (scenario == "once" || scenario == "overrun") launch(BLOCKS + (scenario == "overrun"));
  while ((scenario == "exit" || scenario == "kill") && !compiler_has_started()) {
    launch();
    cudaDeviceSynchronize();
  }
  if (scenario == "kill") raise(SIGKILL);
  check_sums();
  printf("%s, %s\n", right ? "right" : "wrong", is_compiled() ? "compiled" : "interpreted");
}
