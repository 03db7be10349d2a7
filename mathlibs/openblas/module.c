/* All that is ours in libptxemu-openblas.so: a table of OpenBLAS's routines, and the care of its threads. */
#include <pthread.h>
#include <string.h>

#include "mathlibs/common/cpu_blas.h"

void openblas_set_num_threads(int count);
char *__real_getenv(const char *name), *__wrap_getenv(const char *name);

/* The program's settings are for its own BLAS. Ours starts no threads as it loads, so that they come from the
 * runtime's thread and inherit its signal mask and rounding mode. An idle one spins for only 2^18 cycles. */
char *__wrap_getenv(const char *name)
{
    if (strcmp(name, "OPENBLAS_NUM_THREADS") == 0)
        return "1";
    if (strcmp(name, "OPENBLAS_THREAD_TIMEOUT") == 0)
        return "18";
    return strcmp(name, "OPENBLAS_CORETYPE") == 0 ? __real_getenv(name) : NULL;
}

/* OpenBLAS ends its threads before a fork, and would hang if they were at work. */
static pthread_mutex_t in_use = PTHREAD_MUTEX_INITIALIZER;

static void hold(void) { pthread_mutex_lock(&in_use); }
static void release(void) { pthread_mutex_unlock(&in_use); }

static void begin(uint32_t threads)
{
    static uint32_t present = 1;
    hold();
    if (present == threads)
        return;
    /* The last handler to be registered is the first to run, and so comes before OpenBLAS's. */
    if (present == 1)
        pthread_atfork(hold, release, release);
    openblas_set_num_threads((int)threads);
    present = threads;
}

#define TAKES_DOT const void *n, const void *x, const void *incx, const void *y, const void *incy
#define TAKES_NORM const void *n, const void *x, const void *incx
#define TAKES_INDEX TAKES_NORM
#define PASSES_DOT n, x, incx, y, incy
#define PASSES_NORM n, x, incx
#define PASSES_INDEX PASSES_NORM
#define GIVES_DOT(real, number) number
#define GIVES_NORM(real, number) real
#define GIVES_INDEX(real, number) int64_t

#define STORING(kind, name, function, real, number)                                  \
    GIVES_##kind(real, number) function##_(TAKES_##kind);                            \
    static void name##_##function(TAKES_##kind, GIVES_##kind(real, number) * result) \
    {                                                                                \
        *result = function##_(PASSES_##kind);                                        \
    }

float sasum_(TAKES_NORM), scasum_by_parts_(TAKES_NORM);

/* The scasum of OpenBLAS 0.3.21 gives wrong sums on processors with AVX-512. */
float scasum_by_parts_(TAKES_NORM)
{
    const int64_t step = 2 * *(const int64_t *)incx;
    return sasum_(n, x, &step) + sasum_(n, (const float *)x + 1, &step);
}

#define ROUTINE(name, s, d, c, z) void s##_(void), d##_(void), c##_(void), z##_(void);
#define RETURNING(kind, name, s, d, c, z)         \
    STORING(kind, name, s, float, float)          \
    STORING(kind, name, d, double, double)        \
    STORING(kind, name, c, float, float _Complex) \
    STORING(kind, name, z, double, double _Complex)
#include "mathlibs/common/cpu_routines.def"

#define UNTYPED(function) (void (*)(void))(function)

__attribute__((visibility("default"))) const struct cpu_blas ptxemu_cpu_blas = {
    {
#define ROUTINE(name, s, d, c, z) {s##_, d##_, c##_, z##_},
#define RETURNING(kind, name, s, d, c, z) \
    {UNTYPED(name##_##s), UNTYPED(name##_##d), UNTYPED(name##_##c), UNTYPED(name##_##z)},
#include "mathlibs/common/cpu_routines.def"
    },
    begin,
    release,
};
