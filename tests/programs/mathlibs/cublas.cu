// cuBLAS's calls as stream work, and what is found in them. runtime/scenario.h describes the marks.
// `// SAYS: TEXT` must be in what ptxemu prints.
#include <cublasXt.h>
#include <cublas_v2.h>
#include <dirent.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cfenv>
#include <cstring>

#include "../runtime/scenario.h"

#define BLAS(call) EXPECT((call) == CUBLAS_STATUS_SUCCESS)
#define INVALID(call) EXPECT((call) == CUBLAS_STATUS_INVALID_VALUE)
#define UNSUPPORTED(call) EXPECT((call) == CUBLAS_STATUS_NOT_SUPPORTED)

static const cublasOperation_t N = CUBLAS_OP_N, T = CUBLAS_OP_T;
static const cublasFillMode_t LOWER = CUBLAS_FILL_MODE_LOWER, UPPER = CUBLAS_FILL_MODE_UPPER;
static const float one = 1, two = 2, zero = 0;

static cublasHandle_t handle_on(cudaStream_t stream = nullptr) {
  cublasHandle_t handle;
  BLAS(cublasCreate(&handle));
  BLAS(cublasSetStream(handle, stream));
  return handle;
}

static cudaStream_t new_stream() {
  cudaStream_t stream;
  OK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  return stream;
}

static float *ones(size_t count) { return filled(count, 1.0f); }

static float *unwritten(size_t count) {
  float *memory;
  OK(cudaMalloc(&memory, count * sizeof(float)));
  return memory;
}

template <class V> __global__ void put(V *to, V value) { *to = value; }

static int thread_count() {
  int count = 0;
  DIR *tasks = opendir("/proc/self/task");
  while (dirent *task = readdir(tasks)) count += task->d_name[0] != '.';
  closedir(tasks);
  return count;
}

// Order

SCENARIO(a_call_waits_its_turn_and_reads_device_values_then) {
  cudaStream_t stream = new_stream();
  cublasHandle_t handle = handle_on(stream);
  float *a = ones(4), *c = ones(4), *other = ones(4), *factor = filled(1, 0.0f), **as = filled(1, a), **cs = filled(1, other);
  int *flag = pinned<int>();
  wait_for<<<1, 1, 0, stream>>>(flag);
  float changing = 3;
  BLAS(cublasSscal(handle, 4, &changing, a, 1));
  changing = 100;
  put<<<1, 1, 0, stream>>>(factor, 2.0f);
  put<<<1, 1, 0, stream>>>(cs, c);
  BLAS(cublasSetPointerMode(handle, CUBLAS_POINTER_MODE_DEVICE));
  BLAS(cublasSgemmBatched(handle, N, N, 2, 2, 2, factor, as, 2, as, 2, factor, cs, 2, 1));
  EXPECT(cudaStreamQuery(stream) == cudaErrorNotReady && fetch(a) == 1);
  *(volatile int *)flag = 1;
  BLAS(cublasSetPointerMode(handle, CUBLAS_POINTER_MODE_HOST));
  float sum;
  BLAS(cublasSasum(handle, 4, c, 1, &sum));
  EXPECT(sum == 4 * (2 * 18 + 2) && fetch(other) == 1);
}

SCENARIO(a_kernel_can_wait_for_a_call_on_another_stream) {
  cublasHandle_t handle = handle_on(new_stream());
  float *flag = filled(1, 0.0f), *a = ones(512 * 512), *c = unwritten(512 * 512);
  wait_for<<<1, 1, 0, new_stream()>>>((int *)flag);
  BLAS(cublasSgemm(handle, N, N, 512, 512, 512, &one, a, 512, a, 512, &zero, c, 512));
  BLAS(cublasScopy(handle, 1, c, 1, flag, 1));
  OK(cudaDeviceSynchronize());
}

SCENARIO(idle_threads_do_not_hide_a_deadlock) {
  // OPTIONS: --workers 3
  float *a = ones(256 * 256), *c = unwritten(256 * 256);
  BLAS(cublasSgemm(handle_on(), N, N, 256, 256, 256, &one, a, 256, a, 256, &zero, c, 256));
  wait_for<<<1, 1>>>(filled(1, 0));  // ERROR: deadlock, elsewhere
  EXPECT(cudaDeviceSynchronize() != cudaSuccess);
}

SCENARIO(one_worker_is_one_thread) {
  // OPTIONS: --workers 1
  setenv("OPENBLAS_NUM_THREADS", "8", true);
  float *a = ones(256 * 256), *c = unwritten(256 * 256);
  cublasHandle_t handle = handle_on();
  const int before = thread_count();
  BLAS(cublasSgemm(handle, N, N, 256, 256, 256, &one, a, 256, a, 256, &zero, c, 256));
  EXPECT(fetch(c) == 256 && thread_count() == before + 1);
}

SCENARIO(workers_compute_through_a_fork_and_in_their_own_rounding_mode) {
  // OPTIONS: --workers 3
  float *a = ones(512 * 512), *c = unwritten(512 * 512), *tiny = filled(1, 0x1p-30f);
  cublasHandle_t handle = handle_on();
  const int before = thread_count();
  fesetround(FE_UPWARD);
  for (int i = 0; i < 4; i++) {
    BLAS(cublasSgemm(handle, N, N, 512, 512, 512, &one, a, 512, a, 512, &zero, c, 512));
    if (fork() == 0) _exit(0);
    wait(nullptr);
  }
  OK(cudaDeviceSynchronize());
  BLAS(cublasSgemm(handle, N, N, 512, 512, 512, &one, a, 512, a, 512, &one, c, 512));
  BLAS(cublasSaxpy(handle, 1, &one, tiny, 1, c, 1));
  EXPECT(fetch(c) == 1024 && thread_count() == before + 3 && fegetround() == FE_UPWARD);
}

SCENARIO(a_call_left_at_exit_is_checked) {
  BLAS(cublasSscal(handle_on(), 5, &two, ones(4), 1));  // ERROR: out-of-bounds
}

static cublasHandle_t last_handle;

__attribute__((destructor)) static void multiply_at_the_very_end() {
  if (!last_handle) return;
  float *a = ones(512 * 512), *c = unwritten(512 * 512);
  for (int i = 0; i < 8; i++) BLAS(cublasSgemm(last_handle, N, N, 512, 512, 512, &one, a, 512, a, 512, &zero, c, 512));
}

SCENARIO(calls_from_destructors_still_run) {
  last_handle = handle_on();
}

SCENARIO(calls_after_a_fault_are_skipped) {
  cublasHandle_t handle = handle_on();
  float *seen = pinned<float>();
  *seen = 1;
  store<<<1, 1>>>(nullptr, 1);  // ERROR: invalid-address, elsewhere
  BLAS(cublasSscal(handle, 1, &two, seen, 1));
  EXPECT(cudaDeviceSynchronize() == cudaErrorIllegalAddress && *seen == 1);
  EXPECT(cublasSscal(handle, 1, &two, seen, 1) == CUBLAS_STATUS_EXECUTION_FAILED);
  BLAS(cublasDestroy(handle));
}

// Graphs

static cudaGraph_t capture_scaling(cublasHandle_t handle, cudaStream_t stream, float factor, float *x) {
  cudaGraph_t graph;
  float *temporary;
  OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  OK(cudaMallocAsync(&temporary, sizeof *temporary, stream));
  BLAS(cublasScopy(handle, 1, x, 1, temporary, 1));
  BLAS(cublasSaxpy(handle, 1, &factor, temporary, 1, x, 1));
  OK(cudaFreeAsync(temporary, stream));
  OK(cudaStreamEndCapture(stream, &graph));
  return graph;
}

SCENARIO(captured_calls_use_the_memory_of_their_graph) {
  // OPTIONS: --check race,init
  cudaStream_t stream = new_stream();
  float *x = ones(1);
  cudaGraphExec_t executable;
  OK(cudaGraphInstantiate(&executable, capture_scaling(handle_on(stream), stream, 2, x)));
  EXPECT(fetch(x) == 1);
  for (int i = 0; i < 2; i++) OK(cudaGraphLaunch(executable, stream));
  OK(cudaStreamSynchronize(stream));
  EXPECT(fetch(x) == 9);
}

SCENARIO(captured_calls_are_cloned_and_updated) {
  cudaStream_t stream = new_stream();
  cublasHandle_t handle = handle_on(stream);
  float *x = ones(1);
  cudaGraph_t graphs[2], clone;
  for (int i = 0; i < 2; i++) {
    const float factor = i ? 5 : 2;
    OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    BLAS(cublasSscal(handle, 1, &factor, x, 1));
    OK(cudaStreamEndCapture(stream, &graphs[i]));
  }
  BLAS(cublasDestroy(handle));
  OK(cudaGraphClone(&clone, graphs[0]));
  OK(cudaGraphDestroy(graphs[0]));

  cudaGraphNode_t node;
  size_t count = 1;
  cudaGraphNodeType type;
  cudaKernelNodeParams parameters;
  OK(cudaGraphGetNodes(clone, &node, &count));
  OK(cudaGraphNodeGetType(node, &type));
  EXPECT(type == cudaGraphNodeTypeKernel);
  FAILS(cudaErrorInvalidDeviceFunction, cudaGraphKernelNodeGetParams(node, &parameters));

  cudaGraphExec_t executable;
  cudaGraphExecUpdateResultInfo info;
  OK(cudaGraphInstantiate(&executable, clone));
  OK(cudaGraphLaunch(executable, stream));
  OK(cudaGraphExecUpdate(executable, graphs[1], &info));
  OK(cudaGraphDestroy(graphs[1]));
  OK(cudaGraphLaunch(executable, stream));
  OK(cudaGraphExecDestroy(executable));
  OK(cudaStreamSynchronize(stream));
  EXPECT(fetch(x) == 10);
}

SCENARIO(a_captured_call_is_blamed_where_it_was_made) {
  cudaStream_t stream = new_stream();
  cublasHandle_t handle = handle_on(stream);
  float *x = ones(4);
  cudaGraph_t graph;
  cudaGraphExec_t executable;
  OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  BLAS(cublasSscal(handle, 4, &two, x, 1));  // ERROR: use-after-free
  OK(cudaStreamEndCapture(stream, &graph));
  OK(cudaGraphInstantiate(&executable, graph));
  OK(cudaFree(x));
  OK(cudaGraphLaunch(executable, stream));
  EXPECT(cudaStreamSynchronize(stream) == cudaErrorIllegalAddress);
}

SCENARIO(a_result_for_the_host_cannot_be_captured) {
  cudaStream_t stream = new_stream();
  cublasHandle_t handle = handle_on(stream);
  float *x = ones(4), sum;
  cudaGraph_t graph;
  OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  EXPECT(cublasSasum(handle, 4, x, 1, &sum) == CUBLAS_STATUS_EXECUTION_FAILED);  // WARNING: api-error
  OK(cudaGetLastError());
  EXPECT(cudaStreamEndCapture(stream, &graph) == cudaErrorStreamCaptureInvalidated);  // WARNING: api-error
}

// Memory

SCENARIO(a_wrong_leading_dimension) {
  // SAYS: out-of-bounds read of 'B' by cublasSgemm
  // SAYS: B spans (n - 1) * ldb + k = (3 - 1) * 8 + 4 = 20 elements of 4 bytes
  // SAYS: the access runs 32 bytes past its end
  float *a = ones(8 * 4), *b = ones(4 * 3), *c = pinned<float>(8 * 3);
  BLAS(cublasSgemm(handle_on(), N, N, 8, 3, 4, &one, a, 8, b, 8, &zero, c, 8));  // ERROR: out-of-bounds
  EXPECT(cudaDeviceSynchronize() == cudaErrorIllegalAddress && c[0] == 0);
}

SCENARIO(each_kind_of_bad_operand) {
  // OPTIONS: --keep-going
  // SAYS: x spans (n - 1) * incx + 1 = (4 - 1) * 2 + 1 = 7 elements
  // SAYS: item 2 of the batch starts at C + 2 * strideC, where strideC = 7, and spans
  // SAYS: + 1 = over 2^60 elements of 4 bytes
  // SAYS: Aarray[1] spans (k - 1) * lda + m
  // SAYS: an array of pointers must itself be in device memory
  // SAYS: this looks like a host pointer
  // SAYS: the address must be a multiple of 8
  // SAYS: AP spans n * (n + 1) / 2 = 21 elements
  // SAYS: the handle's pointer mode is CUBLAS_POINTER_MODE_DEVICE
  // SAYS: element 0 of an item is 0, but the rows count from 1
  cublasHandle_t handle = handle_on();
  float *x = ones(16), *y = ones(16), *small = ones(3), *freed = ones(4), on_host[4] = {}, *host_list[2] = {x, x};
  float **good = upload<float *>({x, x}), **bad = upload<float *>({x, small}), **out = upload<float *>({y, y});
  OK(cudaFree(freed));
  BLAS(cublasSscal(handle, 4, &two, small, 2));                                                      // ERROR: out-of-bounds
  BLAS(cublasSscal(handle, 1, &two, x - 1, 1));                                                      // ERROR: out-of-bounds
  BLAS(cublasSscal_64(handle, 1ll << 40, &two, x, 1ll << 40));                                       // ERROR: out-of-bounds
  BLAS(cublasSaxpy(handle, 4, &two, on_host, 1, x, 1));                                              // ERROR: invalid-address
  BLAS(cublasSaxpy(handle, 4, &two, x, 1, nullptr, 1));                                              // ERROR: invalid-address
  BLAS(cublasSaxpy(handle, 4, &two, freed, 1, x, 1));                                                // ERROR: use-after-free
  BLAS(cublasCsscal(handle, 2, &two, (cuComplex *)(x + 1), 1));                                      // ERROR: misaligned
  BLAS(cublasSspr(handle, LOWER, 6, &two, x, 1, x));                                                 // ERROR: out-of-bounds
  BLAS(cublasSgemmStridedBatched(handle, N, N, 2, 2, 2, &one, x, 2, 0, x, 2, 0, &one, y, 2, 7, 3));  // ERROR: out-of-bounds
  BLAS(cublasSgemmBatched(handle, N, N, 2, 2, 2, &one, bad, 2, good, 2, &one, out, 2, 2));           // ERROR: out-of-bounds
  BLAS(cublasSgemmBatched(handle, N, N, 2, 2, 2, &one, good, 2, good, 2, &one, out, 2, 3));          // ERROR: out-of-bounds
  BLAS(cublasSgemmBatched(handle, N, N, 2, 2, 2, &one, good, 2, host_list, 2, &one, out, 2, 2));     // ERROR: invalid-address
  int info, *pivots = filled(2, 0);
  BLAS(cublasSgetrsBatched(handle, N, 2, 1, good, 2, pivots, good, 2, &info, 1));                    // ERROR: out-of-bounds
  INVALID(cublasSscal(handle, 4, small, x, 1));                                                      // ERROR: invalid-address
  INVALID(cublasSasum(handle, 4, x, 1, small));                                                      // ERROR: invalid-address
  BLAS(cublasSetPointerMode(handle, CUBLAS_POINTER_MODE_DEVICE));
  BLAS(cublasSscal(handle, 4, &two, x, 1));                                                          // ERROR: invalid-address
  EXPECT(cublasSetVector(4, 4, on_host, 1, small, 1) == CUBLAS_STATUS_MAPPING_ERROR);                // ERROR: out-of-bounds
  EXPECT(download(x, 16) == std::vector<float>(16, 1) && download(y, 16) == download(x, 16) && fetch(small) == 1);
}

SCENARIO(memory_of_another_device) {
  // OPTIONS: --devices 2
  // SAYS: it is on another device
  float *near = ones(1);
  cudaStream_t stream = new_stream();
  OK(cudaSetDevice(1));
  EXPECT(cublasSscal(handle_on(stream), 1, &two, near, 1) == CUBLAS_STATUS_EXECUTION_FAILED);  // WARNING: api-error
  cublasHandle_t handle = handle_on();
  OK(cudaDeviceEnablePeerAccess(0, 0));
  BLAS(cublasSscal(handle, 1, &two, near, 1));
  EXPECT(fetch(near) == 2);
  OK(cudaDeviceDisablePeerAccess(0));
  BLAS(cublasSscal(handle, 1, &two, near, 1));  // ERROR: invalid-address
  EXPECT(cudaDeviceSynchronize() == cudaErrorIllegalAddress);
}

SCENARIO(the_items_of_a_strided_batch_may_be_in_different_buffers) {
  // OPTIONS: --check race,init
  float *a = filled(1, 3.0f), *first = unwritten(1), *second = unwritten(1), sum;
  cublasHandle_t handle = handle_on();
  BLAS(cublasSgemmStridedBatched(handle, N, N, 1, 1, 1, &one, a, 1, 0, a, 1, 0, &zero, first, 1, second - first, 2));
  BLAS(cublasSdot(handle, 1, first, 1, second, 1, &sum));
  EXPECT(sum == 81);
}

SCENARIO(nothing_is_read_beyond_a_vector) {
  const size_t page = getpagesize(), count = page / sizeof(cuDoubleComplex);
  char *pages = (char *)mmap(nullptr, 3 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  cuDoubleComplex *x = (cuDoubleComplex *)(pages + page), result;
  EXPECT(mprotect(x, page, PROT_READ | PROT_WRITE) == 0);
  for (size_t i = 0; i < count; i++) x[i] = {0, 1};
  OK(cudaHostRegister(x, page, 0));
  cublasHandle_t handle = handle_on();
  BLAS(cublasZdotc(handle, 4, x, (count - 1) / 3, x, -int(count - 1) / 3, &result));
  EXPECT(result.x == 4);
  const cuDoubleComplex alpha = {1, 0}, beta = {0, 0};
  BLAS(cublasZgemv(handle, N, 7, 7, &alpha, x, 7, x + count - 7, 1, &beta, x + 49, 1));
  OK(cudaDeviceSynchronize());
  EXPECT(x[49].x == -7);
}

SCENARIO(a_copy_keeps_every_bit) {
  const std::vector<unsigned> bits = {0x7f800001, 0, 0xffa00000, 0, 1};
  unsigned *to = filled(3, 0u);
  BLAS(cublasScopy(handle_on(), 3, (float *)upload(bits), 2, (float *)to, -1));
  EXPECT(download(to, 3) == std::vector<unsigned>({bits[4], bits[2], bits[0]}));
}

SCENARIO(unwritten_inputs) {
  // OPTIONS: --check init
  // SAYS: read of an uninitialised element of 'A' by cublasSgemm
  // SAYS: address is 8 bytes inside a 16-byte buffer
  cublasHandle_t handle = handle_on();
  float *good = ones(4), *lower = unwritten(4), *c = unwritten(4);
  BLAS(cublasSgemm(handle, N, N, 2, 2, 2, &one, good, 2, good, 2, &one, c, 2));  // ERROR: uninitialized
  BLAS(cublasSsyrk(handle, LOWER, N, 2, 2, &one, good, 2, &zero, lower, 2));
  BLAS(cublasSsymv(handle, LOWER, 2, &one, lower, 2, good, 1, &zero, c, 1));
  BLAS(cublasSsymv(handle, UPPER, 2, &one, lower, 2, good, 1, &zero, c, 1));       // ERROR: uninitialized
  BLAS(cublasSgemm(handle, N, N, 2, 2, 2, &one, lower, 2, good, 2, &zero, c, 2));  // ERROR: uninitialized
  BLAS(cublasSgemm(handle, N, N, 2, 2, 2, &zero, lower, 2, good, 2, &two, c, 2));
  BLAS(cublasScopy(handle, 4, lower, 1, c, 1));
  increment<<<1, 2>>>((int *)lower);
  download(lower, 4);
  increment<<<1, 3>>>((int *)lower);
  download(lower, 4);  // ERROR: uninitialized, elsewhere
  BLAS(cublasSetPointerMode(handle, CUBLAS_POINTER_MODE_DEVICE));
  BLAS(cublasSscal(handle, 4, unwritten(1), c, 1));  // ERROR: uninitialized
  OK(cudaDeviceSynchronize());
}

// Races

SCENARIO(a_handle_left_on_the_wrong_stream) {
  // OPTIONS: --check race
  // SAYS: race on global memory: read of 'x' by cublasSaxpy
  cudaStream_t stream = new_stream();
  cublasHandle_t handle = handle_on();
  float *x = ones(4), *y = ones(4);
  OK(cudaMemsetAsync(x, 0, 4, stream));
  BLAS(cublasSaxpy(handle, 4, &two, x, 1, y, 1));  // ERROR: race
  OK(cudaDeviceSynchronize());
}

SCENARIO(a_kernel_that_does_not_wait_for_a_call) {
  // OPTIONS: --check race
  // SAYS: by cublasSscal
  float *x = ones(4);
  BLAS(cublasSscal(handle_on(new_stream()), 4, &two, x, 1));
  put<<<1, 1>>>(x + 3, 7.0f);  // ERROR: race, elsewhere
  OK(cudaDeviceSynchronize());
}

SCENARIO(calls_on_interleaved_memory_do_not_race) {
  // OPTIONS: --check race
  cublasHandle_t first = handle_on(new_stream()), second = handle_on(new_stream());
  float *x = ones(8), *a = ones(16), *square = ones(16), *heads = ones(32), *u = ones(4);
  BLAS(cublasSscal(first, 4, &two, x, 2));
  BLAS(cublasSscal(second, 4, &two, x + 1, 2));
  BLAS(cublasSsyrk(first, UPPER, N, 4, 4, &one, a, 4, &one, square, 4));
  BLAS(cublasStrmv(second, LOWER, N, CUBLAS_DIAG_UNIT, 4, square, 4, u, 1));
  put<<<1, 1, 0, new_stream()>>>(square + 3 * 4 + 3, 9.0f);  // ERROR: race, elsewhere
  BLAS(cublasSgemmStridedBatched(first, N, N, 2, 4, 2, &one, a, 2, 0, a, 2, 0, &one, heads, 8, 4, 2));
  BLAS(cublasSgemmStridedBatched(second, N, N, 2, 4, 2, &one, a, 2, 0, a, 2, 0, &one, heads + 2, 8, 4, 2));
  OK(cudaDeviceSynchronize());
}

SCENARIO(a_result_for_the_host_orders_later_work) {
  // OPTIONS: --check race
  cublasHandle_t first = handle_on(new_stream()), second = handle_on(new_stream());
  float *x = ones(4), sum;
  BLAS(cublasSscal(first, 4, &two, x, 1));
  BLAS(cublasSasum(first, 4, x, 1, &sum));
  BLAS(cublasSscal(second, 4, &two, x, 1));
  BLAS(cublasDestroy(second));
  EXPECT(sum == 8 && fetch(x) == 4);
}

// Arguments

SCENARIO(bad_arguments_change_nothing) {
  // SAYS: cublasSgemm failed with CUBLAS_STATUS_INVALID_VALUE: 'lda' is 2, but 'A' is stored by columns of k = 3 elements
  // SAYS: 'transb' is not CUBLAS_OP_N, CUBLAS_OP_T or CUBLAS_OP_C
  // SAYS: 'n' is -1, which is negative
  // SAYS: 'incy' is 0
  // SAYS: 'beta' is NULL
  // SAYS: 'Atype' is CUDA_R_32F, 'Btype' CUDA_R_16F and 'Ctype' CUDA_R_32F, but there is no such product
  // SAYS: 'yType' is CUDA_R_64F, but the other types call for CUDA_R_32F
  // SAYS: 'm_array' is -1
  // SAYS: 'handle' was destroyed
  cublasHandle_t handle = handle_on();
  float *x = ones(16), **list = filled(2, x);
  const cudaDataType F = CUDA_R_32F, B = CUDA_R_8I;
  const cublasGemmAlgo_t any = CUBLAS_GEMM_DEFAULT;
  int info, unit = 1;
  INVALID(cublasSgemm(handle, T, N, 2, 2, 3, &one, x, 2, x, 3, &two, x, 2));                     // WARNING: api-error
  INVALID(cublasSgemm(handle, N, CUBLAS_OP_CONJG, 2, 2, 2, &one, x, 2, x, 2, &two, x, 2));       // WARNING: api-error
  INVALID(cublasSgemm(handle, N, N, 2, -1, 2, &one, x, 2, x, 2, &two, x, 2));                    // WARNING: api-error
  INVALID(cublasSgemm(handle, N, N, 0, 2, 2, &one, x, 0, x, 2, &two, x, 1));                     // WARNING: api-error
  INVALID(cublasSgemm(handle, N, N, 2, 2, 2, &one, x, 2, x, 2, nullptr, x, 2));                  // WARNING: api-error
  INVALID(cublasSgemv(handle, N, 2, 2, &one, x, 2, x, 1, &two, x, 0));                           // WARNING: api-error
  INVALID(cublasSgbmv(handle, N, 2, 2, 1, 1, &one, x, 2, x, 1, &two, x, 1));                     // WARNING: api-error
  INVALID(cublasSsyr(handle, CUBLAS_FILL_MODE_FULL, 2, &one, x, 1, x, 2));                       // WARNING: api-error
  INVALID(cublasSgeam(handle, T, N, 2, 2, &one, x, 2, &one, x + 8, 2, x, 2));                    // WARNING: api-error
  INVALID(cublasSmatinvBatched(handle, 33, list, 33, list, 33, nullptr, 1));                     // WARNING: api-error
  INVALID(cublasSgetrsBatched(handle, N, 2, 1, list, 2, nullptr, list, 1, &info, 1));            // WARNING: api-error
  EXPECT(info == -8);
  UNSUPPORTED(cublasSgelsBatched(handle, N, 1, 2, 1, list, 2, list, 2, &info, nullptr, 1));      // WARNING: api-error
  UNSUPPORTED(cublasAxpyEx(handle, 2, &two, F, x, F, 1, x, CUDA_R_64F, 1, F));                   // WARNING: api-error
  UNSUPPORTED(cublasScalEx(handle, 2, &two, F, x, (cudaDataType)-5, 1, F));                      // WARNING: api-error
  UNSUPPORTED(cublasSgemmEx(handle, N, N, 2, 2, 2, &one, x, F, 2, x, CUDA_R_16F, 2, &two, x, F, 2));  // WARNING: api-error
  UNSUPPORTED(cublasGemmEx(handle, N, N, 2, 2, 2, &unit, x, B, 2, x, B, 4, &unit, x, CUDA_R_32I, 2, CUBLAS_COMPUTE_32I, any));  // WARNING: api-error
  INVALID(cublasGemmEx(handle, N, N, 2, 2, 2, &one, x, F, 2, x, F, 2, &two, x, F, 2, (cublasComputeType_t)99, any));  // WARNING: api-error
  const cublasOperation_t plain[] = {N, N};
  const int sizes[] = {1, 1}, second_is_bad[] = {1, -1};
  const float factors[] = {2, 2};
  INVALID(cublasSgemmGroupedBatched(handle, plain, plain, second_is_bad, sizes, sizes, factors, list, sizes, list, sizes, factors, filled(2, x + 1), sizes, 2, sizes));  // WARNING: api-error
  INVALID(cublasSetVector(2, 4, factors, 0, x, 1));                                              // WARNING: api-error
  INVALID(cublasSetPointerMode(handle, (cublasPointerMode_t)2));                                 // WARNING: api-error
  INVALID(cublasSetWorkspace(handle, x + 1, 16));                                                // WARNING: api-error
  BLAS(cublasDestroy(handle));
  EXPECT(cublasSscal(handle, 4, &two, x, 1) == CUBLAS_STATUS_NOT_INITIALIZED);                   // WARNING: api-error
  EXPECT(cublasDestroy(nullptr) == CUBLAS_STATUS_NOT_INITIALIZED);                               // WARNING: api-error
  EXPECT(download(x, 16) == std::vector<float>(16, 1));
}

SCENARIO(a_product_in_place) {
  // SAYS: cublasSgemm writes 'C' over its input 'B'
  float *a = upload<float>({1, 2, 3, 4}), *b = upload<float>({5, 6, 7, 8});
  BLAS(cublasSgemm(handle_on(), N, N, 2, 2, 2, &one, a, 2, b, 2, &zero, b, 2));  // WARNING: api-error
  EXPECT(download(b, 4) == std::vector<float>({23, 34, 31, 46}));
}

SCENARIO(sizes_beyond_32_bits) {
  const int64_t far = (1ll << 32) + 1;
  cublasHandle_t handle = handle_on();
  float *a = unwritten(far + 1), *x = upload<float>({2, 3}), *y = unwritten(1);
  BLAS(cublasScopy_64(handle, 2, x, 1, a, far));
  BLAS(cublasSgemv_64(handle, N, 1, 2, &one, a, far, x, 1, &zero, y, 1));
  EXPECT(fetch(a + far) == 3 && fetch(y) == 13);
}

static cublasXtHandle_t xt_handle() {
  cublasXtHandle_t handle;
  int first = 0;
  BLAS(cublasXtCreate(&handle));
  BLAS(cublasXtDeviceSelect(handle, 1, &first));
  return handle;
}

SCENARIO(xt_takes_matrices_from_anywhere_and_checks_them) {
  // OPTIONS: --devices 2 --check all --keep-going
  // SAYS: out-of-bounds read of 'A' by cublasXtSgemm
  // SAYS: part of this host memory is unmapped or protected
  OK(cudaSetDevice(1));
  float *far = ones(4), c[4];
  OK(cudaDeviceSynchronize());
  OK(cudaSetDevice(0));
  float *fresh = unwritten(4);
  static const float b[4] = {1, 2, 3, 4};
  cublasXtHandle_t handle = xt_handle();
  BLAS(cublasXtSgemm(handle, N, N, 2, 2, 2, &two, far, 2, b, 2, &zero, c, 2));
  EXPECT(c[0] == 6 && c[3] == 14);
  cublasXtSgemm(handle, N, N, 2, 2, 2, &one, fresh, 2, b, 2, &zero, c, 2);  // ERROR: uninitialized
  cublasXtSgemm(handle, N, N, 2, 2, 2, &one, far, 3, b, 2, &zero, c, 2);    // ERROR: out-of-bounds
  cublasXtSgemm(handle, N, N, 2, 2, 2, &one, far, 2, c, 2, &zero, (float *)b, 2);  // ERROR: invalid-address
  OK(cudaFree(far));
  OK(cudaFree(fresh));
  cublasXtSgemm(handle, N, N, 2, 2, 2, &one, far, 2, b, 2, &zero, c, 2);  // ERROR: use-after-free
}

SCENARIO(xt_settings) {
  cublasXtHandle_t handle;
  int devices[] = {0, 1}, size;
  cublasXtPinnedMemMode_t mode;
  float a = 1, c;
  BLAS(cublasXtCreate(&handle));
  INVALID(cublasXtDeviceSelect(handle, 2, devices));  // WARNING: api-error
  EXPECT(cublasXtSsyrk(handle, LOWER, N, 1, 1, &one, &a, 1, &zero, &c, 1) == CUBLAS_STATUS_NOT_INITIALIZED);  // WARNING: api-error
  BLAS(cublasXtSetBlockDim(handle, 64));
  INVALID(cublasXtSetBlockDim(handle, 0));  // WARNING: api-error
  BLAS(cublasXtGetBlockDim(handle, &size));
  BLAS(cublasXtSetPinningMemMode(handle, CUBLASXT_PINNING_ENABLED));
  BLAS(cublasXtGetPinningMemMode(handle, &mode));
  EXPECT(size == 64 && mode == CUBLASXT_PINNING_ENABLED);
  BLAS(cublasXtSetCpuRoutine(handle, CUBLASXT_GEMM, CUBLASXT_FLOAT, (void *)abort));
  UNSUPPORTED(cublasXtSetCpuRatio(handle, CUBLASXT_SYRK, CUBLASXT_FLOAT, 0.5f));  // WARNING: api-error
  BLAS(cublasXtDestroy(handle));
  EXPECT(cublasXtDestroy(handle) == CUBLAS_STATUS_NOT_INITIALIZED);  // WARNING: api-error
}

SCENARIO(what_we_lack_says_so) {
  // SAYS: cublasUint8gemmBias is not supported
  UNSUPPORTED(cublasUint8gemmBias(handle_on(), N, N, N, 1, 1, 1, 0, 0, 1, 0, 0, 1, 0, 0, 1, 1, 0));  // ERROR: unsupported
}

SCENARIO(an_older_card_has_no_tf32_and_no_fp8) {
  // OPTIONS: --gpu t4
  cublasHandle_t handle = handle_on();
  float *a = filled(1, 1 + 0x1p-20f), *b = ones(1), *c = unwritten(1);
  const cudaDataType E = CUDA_R_8F_E4M3;
  BLAS(cublasSetMathMode(handle, CUBLAS_TF32_TENSOR_OP_MATH));
  BLAS(cublasSgemm(handle, N, N, 1, 1, 1, &one, a, 1, b, 1, &zero, c, 1));
  EXPECT(fetch(c) == 1 + 0x1p-20f);
  EXPECT(cublasSgemmEx(handle, N, N, 1, 1, 1, &one, a, E, 1, b, E, 1, &zero, c, CUDA_R_32F, 1) == CUBLAS_STATUS_ARCH_MISMATCH);  // WARNING: api-error
}

// Helpers

static std::string logged;

SCENARIO(the_logger) {
  cublasHandle_t handle = handle_on();
  cublasLogCallback callback = [](const char *line) { logged += line; }, found;
  BLAS(cublasSetLoggerCallback(callback));
  BLAS(cublasGetLoggerCallback(&found));
  BLAS(cublasLoggerConfigure(1, 0, 0, "calls.log"));
  BLAS(cublasSscal(handle, 3, &two, ones(8), 2));
  BLAS(cublasLoggerConfigure(0, 0, 0, nullptr));
  BLAS(cublasDestroy(handle));
  char line[64];
  EXPECT(found == callback && logged == "cuBLAS: cublasSscal n=3 incx=2\n");
  EXPECT(fgets(line, sizeof line, fopen("calls.log", "r")) && logged == line);
}

SCENARIO(three_calls_to_profile) {
  cublasHandle_t handle = handle_on();
  float *a = ones(16), *c = unwritten(16);
  for (int i = 0; i < 2; i++) BLAS(cublasSgemm(handle, N, N, 4, 2, 3, &one, a, 4, a, 4, &zero, c, 4));
  BLAS(cublasSsyrk(handle, LOWER, N, 4, 1, &one, a, 4, &zero, c, 4));
}
