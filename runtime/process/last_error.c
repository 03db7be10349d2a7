#include "runtime/process/last_error.h"

#include <stdatomic.h>
#include <string.h>

enum { FIRST_STATIC_COPY = 100, MOST_UNREAD = 64 };

struct unread_error {
    uint32_t copy;
    cudaError_t error;
};

static _Thread_local struct {
    uint32_t copy, unread_count, clearings;
    struct unread_error unread[MOST_UNREAD]; /* oldest first */
} thread;

static _Atomic uint32_t clearings;

uint32_t runtime_copy_add(void)
{
    static _Atomic uint32_t next = FIRST_STATIC_COPY;
    return next++;
}

void ptxemu_enter_runtime(uint32_t copy) { thread.copy = copy; }
uint32_t runtime_copy_entered(void) { return thread.copy; }

/* unread_count if there is none. */
static uint32_t find_unread(void)
{
    if (thread.clearings != clearings) {
        thread.clearings = clearings;
        thread.unread_count = 0;
    }
    uint32_t at = 0;
    while (at < thread.unread_count && thread.unread[at].copy != thread.copy)
        at++;
    return at;
}

static void remove_unread(uint32_t at)
{
    thread.unread_count--;
    memmove(&thread.unread[at], &thread.unread[at + 1], (thread.unread_count - at) * sizeof *thread.unread);
}

cudaError_t last_error_get(void)
{
    const uint32_t at = find_unread();
    return at < thread.unread_count ? thread.unread[at].error : cudaSuccess;
}

void last_error_set(cudaError_t error)
{
    const uint32_t at = find_unread();
    if (at < thread.unread_count)
        remove_unread(at);
    if (error == cudaSuccess)
        return;
    /* Libraries that were closed with an error unread are what fills it. */
    if (thread.unread_count == MOST_UNREAD)
        remove_unread(0);
    thread.unread[thread.unread_count++] = (struct unread_error){thread.copy, error};
}

void last_errors_clear(void) { clearings++; }
