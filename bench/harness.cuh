// What the benchmark's programs share: device arrays, inputs, timing and the table of slowdowns.
#pragma once

#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <vector>

using std::vector;

static void require(cudaError_t status) {
  if (status == cudaSuccess) return;
  fprintf(stderr, "CUDA error: %s\n", cudaGetErrorString(status));
  exit(2);
}

template <class T> struct DeviceArray {
  T *data;
  size_t count;
  explicit DeviceArray(const vector<T> &host) : count(host.size()) {
    require(cudaMalloc(&data, count * sizeof(T)));
    require(cudaMemcpy(data, host.data(), count * sizeof(T), cudaMemcpyHostToDevice));
  }
  ~DeviceArray() { cudaFree(data); }
  void clear() { require(cudaMemset(data, 0, count * sizeof(T))); }
  vector<T> to_host() const {
    vector<T> host(count);
    require(cudaMemcpy(host.data(), data, count * sizeof(T), cudaMemcpyDeviceToHost));
    return host;
  }
  bool matches(const vector<T> &expected, double tolerance = 0) const {
    vector<T> actual = to_host();
    for (size_t i = 0; i < count; i++) {
      double error = fabs((double)actual[i] - (double)expected[i]);
      if (!(error <= tolerance * (1 + fabs((double)expected[i])))) return false;
    }
    return true;
  }
};

static unsigned next_random() {
  static unsigned state = 12345;
  state = state * 1664525u + 1013904223u;
  return state >> 8;
}

[[maybe_unused]] static vector<float> random_floats(size_t count) {
  vector<float> values(count);
  for (float &value : values) value = next_random() / 16777216.0f;
  return values;
}

[[maybe_unused]] static vector<int> random_ints(size_t count, unsigned bound) {
  vector<int> values(count);
  for (int &value : values) value = next_random() % bound;
  return values;
}

// With CPU_TIME set, by the time that all threads have run, which a busy machine disturbs less.
template <class Work> static double seconds_of(Work work) {
  clockid_t clock = getenv("CPU_TIME") ? CLOCK_PROCESS_CPUTIME_ID : CLOCK_MONOTONIC;
  timespec start, end;
  clock_gettime(clock, &start);
  work();
  asm volatile("" ::: "memory");
  clock_gettime(clock, &end);
  return end.tv_sec - start.tv_sec + (end.tv_nsec - start.tv_nsec) * 1e-9;
}

template <class Work> static double best_seconds(Work work) {
  const char *repeats = getenv("REPEATS");
  double best = INFINITY;
  for (int run = repeats ? atoi(repeats) : 3; run > 0; run--) best = fmin(best, seconds_of(work));
  return best;
}

template <class Launch> static double kernel_seconds(Launch launch) {
  return best_seconds([&] {
    launch();
    require(cudaGetLastError());
    require(cudaDeviceSynchronize());
  });
}

struct Result {
  double kernel, twin;
  bool right;
};

[[maybe_unused]] static int round_up(double value, int multiple) { return (int)ceil(value / multiple) * multiple; }

struct Case {
  const char *name;
  Result (*run)(double scale);
};

// The whole of a program whose arguments are [scale=1] [kernel name]. Returns its exit status.
[[maybe_unused]] static int run_cases(int argc, char **argv, const vector<Case> &cases) {
  double scale = argc > 1 ? atof(argv[1]) : 1, log_sum = 0;
  int ran = 0, wrong = 0;
  printf("%-11s %10s %10s %9s\n", "kernel", "kernel s", "scalar s", "slowdown");
  for (const auto &one : cases) {
    if (argc > 2 && strcmp(argv[2], one.name) != 0) continue;
    Result result = one.run(scale);
    double slowdown = result.kernel / result.twin;
    printf("%-11s %10.7f %10.7f %9.2f %s\n", one.name, result.kernel, result.twin, slowdown, result.right ? "ok" : "WRONG");
    fflush(stdout);
    log_sum += log(slowdown);
    ran++;
    wrong += !result.right;
  }
  if (ran == 0) return fprintf(stderr, "no kernel named %s\n", argv[2]), 2;
  printf("geomean slowdown %.2f\n", exp(log_sum / ran));
  return wrong != 0;
}
