// Host threads that launch kernels, for the debugger's tests, which find their lines by the words after "@".
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <cuda_fp16.h>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

enum { WORKERS = 3, SIZE = 64 };

__device__ int launches = 70;

__device__ int offset_of(int worker)
{
    return 100 * worker; // @offset
}

struct Job {
    int number, *values, sum;
};

static void finished(Job *job)
{
    job->sum += 1; // @finished
}

__global__ void fill(int *values, int worker)
{
    const int i = threadIdx.x; // @fill
    values[i] = offset_of(worker) + i; // @store
}

__global__ void twice(int *values)
{
    values[threadIdx.x] *= 2; // @twice
    half share = threadIdx.x / 4.0f;
    atomicAdd(&launches, threadIdx.x == 0); // @count
}

__global__ void await(volatile int *flag)
{
    while (!*flag) // @await
        continue;
    *flag = 2; // @released
}

static void *work(void *argument)
{
    Job *job = (Job *)argument;
    cudaStream_t stream;
    cudaStreamCreate(&stream);
    cudaMalloc(&job->values, SIZE * sizeof(int));
    fill<<<1, SIZE, 0, stream>>>(job->values, job->number); // @launch-fill
    cudaMemcpyAsync(&job->sum, job->values + 5, sizeof(int), cudaMemcpyDeviceToHost, stream);
    cudaStreamSynchronize(stream);
    finished(job);
    return nullptr;
}

static void copy_around(int *values)
{
    int *other, seven = 7;
    cudaMalloc(&other, SIZE * sizeof(int));
    cudaMemset(values, 0, SIZE * sizeof(int)); // @memset
    cudaMemcpy(values + 5, &seven, sizeof seven, cudaMemcpyHostToDevice); // @copy-in
    twice<<<1, SIZE>>>(values);
    cudaMemcpyAsync(other, values, SIZE * sizeof(int), cudaMemcpyDeviceToDevice); // @copy-across
    cudaDeviceSynchronize();
}

static void release_kernel()
{
    int *flag;
    cudaMallocManaged(&flag, sizeof *flag);
    *flag = 0; // @flag
    await<<<1, 1>>>(flag);
    usleep(1000); // @launched
    *flag = 1;
    cudaDeviceSynchronize();
    printf("flag %d\n", *flag);
}

static void say(int) { puts("signalled"); } // @handler

int main(int argc, char **argv)
{
    const char *scene = argc > 1 ? argv[1] : ""; // @main
    Job jobs[WORKERS];
    pthread_t threads[WORKERS];
    for (int i = 0; i < WORKERS; i++) {
        jobs[i] = {i + 1, nullptr, 0};
        pthread_create(&threads[i], nullptr, work, &jobs[i]);
    }
    for (pthread_t thread : threads)
        pthread_join(thread, nullptr);
    int *values = jobs[0].values; // @joined
    twice<<<1, SIZE>>>(values); // @launch-twice
    printf("sums %d %d %d\n", jobs[0].sum, jobs[1].sum, jobs[2].sum); // @sums
    if (!strcmp(scene, "copies"))
        copy_around(values);
    if (!strcmp(scene, "release"))
        release_kernel();
    if (!strcmp(scene, "mistakes")) {
        cudaSetDevice(99); // @no-device
        cudaFree(values + 1); // @bad-free
    }
    if (!strcmp(scene, "signal")) {
        signal(SIGUSR1, say);
        raise(SIGUSR1);
    }
    if (!strcmp(scene, "crash"))
        *(volatile int *)nullptr = 1; // @crash
    if (!strcmp(scene, "children")) {
        if (fork() == 0)
            _exit((finished(&jobs[0]), 3));
        int status;
        wait(&status);
        printf("children %d %d\n", WEXITSTATUS(status), WEXITSTATUS(system("exit 4")));
    }
    if (!strcmp(scene, "echo")) {
        char word[32] = "";
        for (int i = 2; i < argc; i++)
            printf("[%s]", argv[i]);
        scanf("%31s", word);
        printf(" read %s, colour %s\n", word, getenv("COLOUR"));
    }
    while (!strcmp(scene, "idle"))
        pause();
    return !strcmp(scene, "fail") * 5;
}
