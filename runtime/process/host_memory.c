#include "runtime/process/host_memory.h"

#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#include "runtime/process/handle.h"
#include "runtime/process/process.h"

#ifndef MADV_POPULATE_READ
#define MADV_POPULATE_READ 22
#define MADV_POPULATE_WRITE 23
#endif

static bool pages_are_usable(void *first_page, size_t size, bool write)
{
    /* This takes the page faults that the copy would, and returns an error where the copy would crash. */
    const int advice = write ? MADV_POPULATE_WRITE : MADV_POPULATE_READ;
    if (madvise(first_page, size, advice) == 0)
        return true;
    if (madvise(first_page, 0, advice) == 0)
        return false;
    /* Linux before 5.14 lacks that advice, and can only say whether the pages are mapped. */
    return msync(first_page, size, MS_ASYNC) == 0 || errno != ENOMEM;
}

bool host_memory_is_usable(uint64_t address, uint64_t size, bool write)
{
    const uint64_t page = (uint64_t)sysconf(_SC_PAGESIZE);
    if (address > INT64_MAX || size > INT64_MAX - address)
        return false;
    const int saved_errno = errno;
    const bool usable = pages_are_usable(as_pointer(address - address % page), size + address % page, write);
    errno = saved_errno;
    return usable;
}

static bool was_write(const ucontext_t *context)
{
#ifdef __x86_64__
    enum { PAGE_FAULT_WRITE = 2 };
    return context->uc_mcontext.gregs[REG_ERR] & PAGE_FAULT_WRITE;
#else
    /* The kernel appends the exception's syndrome to the registers, among other records. */
    enum { WRITE_NOT_READ = 1 << 6 };
    const struct _aarch64_ctx *record = (const void *)context->uc_mcontext.__reserved;
    while (record->size && record->magic != ESR_MAGIC)
        record = (const void *)((const char *)record + record->size);
    return record->size && (((const struct esr_context *)record)->esr & WRITE_NOT_READ);
#endif
}

/* Reporting is not async-signal-safe, but the fault is in the program's own code and about to end it.
 * The default action is back by now, so on return the instruction faults again and the program dies there. */
static void on_fault(int number, siginfo_t *fault, void *context)
{
    const uint64_t address = as_address(fault->si_addr);
    if (fault->si_code <= 0)
        raise(number); /* sent, not caused, so it would not come again */
    else
        emu_report_host_access(process()->engine, address, was_write(context), host_stack_capture());
}

void host_memory_watch_faults(void)
{
    struct sigaction action;
    if (sigaction(SIGSEGV, NULL, &action) != 0 || action.sa_handler != SIG_DFL)
        return;
    /* The first capture loads the unwinder, which takes locks that a crashed program may hold. */
    host_stack_capture();
    action = (struct sigaction){.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO | SA_RESETHAND};
    sigaction(SIGSEGV, &action, NULL);
}
