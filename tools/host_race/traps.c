#include "tools/host_race/traps.h"

#include <errno.h>
#include <linux/futex.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#include "emu/quiescence.h"

static _Thread_local sigset_t mask_before;

static sigset_t asynchronous_signals(void)
{
    static const int caused[] = {SIGSEGV, SIGTRAP, SIGSYS, SIGBUS, SIGFPE, SIGILL};
    sigset_t set;
    sigfillset(&set);
    for (size_t i = 0; i < COUNT_OF(caused); i++)
        sigdelset(&set, caused[i]);
    return set;
}

void traps_defer_signals(void)
{
    const sigset_t deferred = asynchronous_signals();
    pthread_sigmask(SIG_BLOCK, &deferred, &mask_before);
}

void traps_resume_signals(void) { pthread_sigmask(SIG_SETMASK, &mask_before, NULL); }

#ifdef __x86_64__

enum {
    PAGE = 4096,
    TRAP_FLAG = 0x100,
    PAGE_FAULT_WRITE = 2,
    SYSCALL_BYTES = 2,
    RESTORER_BYTES = 16,
    SENT_BY_DISPATCH = 2,  /* SYS_USER_DISPATCH */
    KERNEL_MASK_BYTES = 8, /* of a context's uc_sigmask; other data follows */
    MOST_STEPPED_PAGES = 8,
};

/* A trap takes some 10 microseconds. A watch ends after this many; a program that keeps working beside its
 * kernels gets fewer. */
enum { TRAPS_OF_A_WATCH = 512, TRAPS_BEFORE_THRIFT = 1 << 15, TRAPS_OF_A_THRIFTY_WATCH = 8 };

static const int signals[] = {SIGSEGV, SIGTRAP, SIGSYS};

struct watched_range {
    uint64_t start, size;
};

/* The instruction that is being stepped over. */
struct step {
    struct stepped_page {
        uint8_t *page, *alias;
        bool is_copy; /* a page of our own stands in for it */
    } pages[MOST_STEPPED_PAGES];
    uint32_t page_count;
    const uint8_t *written; /* in the alias; or NULL */
    uint8_t before[TRAP_BYTES];
    size_t size;
    bool is_under_way;
    sigset_t programs_mask;
};

static struct {
    struct trap_listener listener;
    _Atomic pthread_t
        owner; /* whose signals and system calls we have, even if the pages are open again; or 0 */
    bool is_on;
    struct sigaction programs[COUNT_OF(signals)];
    ARRAY(struct watched_range) ranges;
    uint64_t traps, last_trap;
    struct step step;
    volatile char selector;
} watch;

/* Not a thread-local: its first use in a signal handler could call malloc, and the kind that does not would
 * keep libptxemu from being opened with dlopen. */
bool traps_are_own(void) { return pthread_equal(watch.owner, pthread_self()); }

void traps_let_calls_through(void)
{
    if (traps_are_own())
        watch.selector = SYSCALL_DISPATCH_FILTER_ALLOW;
}

/* Pages */

static const struct buffer *live_buffer_at(uint64_t address)
{
    const struct buffer *buffer = buffer_in_table(address);
    const bool is_mapped = buffer && buffer_is_live(buffer) && buffer_has_alias(buffer) &&
                           address - buffer->is.start < buffer->storage_size;
    return is_mapped ? buffer : NULL;
}

/* Of all that is mapped for it, so that the mapping stays one. */
static void protect(struct watched_range range, int protection)
{
    if (live_buffer_at(range.start))
        mprotect((void *)(uintptr_t)range.start, range.size, protection);
}

static void protect_all(int protection)
{
    for (size_t i = 0; i < watch.ranges.count; i++)
        protect(watch.ranges.items[i], protection);
}

static struct watched_range *range_at(uint64_t start)
{
    for (size_t i = 0; i < watch.ranges.count; i++)
        if (watch.ranges.items[i].start == start)
            return &watch.ranges.items[i];
    return NULL;
}

void traps_add(uint64_t start)
{
    const struct buffer *buffer = live_buffer_at(start);
    if (!buffer || range_at(start))
        return;
    const struct watched_range range = {start, buffer->storage_size};
    ARRAY_PUSH(watch.ranges, range);
    protect(range, PROT_NONE);
}

void traps_remove(uint64_t start)
{
    struct watched_range *range = range_at(start);
    if (!range)
        return;
    protect(*range, PROT_READ | PROT_WRITE);
    *range = watch.ranges.items[--watch.ranges.count];
}

/* Stepping */

static void restore_page(struct stepped_page *stepped, int protection)
{
    if (stepped->is_copy)
        mremap(stepped->alias, 0, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, stepped->page);
    stepped->is_copy = false;
    mprotect(stepped->page, PAGE, protection);
}

/* A read gets just the bytes that the listener has seen, though kernels go on writing through the alias. */
static void show_copy(struct stepped_page *stepped, size_t offset, const uint8_t *bytes, size_t size)
{
    stepped->is_copy = mmap(stepped->page, PAGE, PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED;
    if (!stepped->is_copy) {
        restore_page(stepped, PROT_READ);
        return;
    }
    memcpy(stepped->page, stepped->alias, PAGE);
    memcpy(stepped->page + offset, bytes, size);
    mprotect(stepped->page, PAGE, PROT_READ);
}

static void begin_step(const struct buffer *buffer, uint64_t address, bool writes)
{
    struct step *step = &watch.step;
    const size_t offset = address % PAGE, size = min_u64(TRAP_BYTES, PAGE - offset);
    uint8_t *page = (uint8_t *)(uintptr_t)(address - offset),
            *alias = buffer->is.bytes + (address - offset - buffer->is.start);
    /* An instruction that reads a page and then writes to it faults twice. */
    struct stepped_page *stepped = step->pages;
    while (stepped < step->pages + step->page_count && stepped->page != page)
        stepped++;
    if (stepped == step->pages + step->page_count)
        step->pages[step->page_count++] = (struct stepped_page){page, alias, false};

    memcpy(step->before, alias + offset, size);
    watch.listener.on_access(watch.listener.self, address, writes, step->before, size);
    step->written = writes ? alias + offset : NULL;
    step->size = size;
    if (writes)
        restore_page(stepped, PROT_READ | PROT_WRITE);
    else
        show_copy(stepped, offset, step->before, size);
}

/* A handler of the program's that ran before the step could end the watch, and leave the trap to nobody. */
static void set_trap_flag(ucontext_t *context)
{
    if (!watch.step.is_under_way)
        memcpy(&watch.step.programs_mask, &context->uc_sigmask, KERNEL_MASK_BYTES);
    watch.step.is_under_way = true;
    const sigset_t mask = asynchronous_signals();
    memcpy(&context->uc_sigmask, &mask, KERNEL_MASK_BYTES);
    context->uc_mcontext.gregs[REG_EFL] |= TRAP_FLAG;
}

static void clear_trap_flag(ucontext_t *context)
{
    if (!traps_are_own() || !watch.step.is_under_way)
        return;
    watch.step.is_under_way = false;
    memcpy(&context->uc_sigmask, &watch.step.programs_mask, KERNEL_MASK_BYTES);
    context->uc_mcontext.gregs[REG_EFL] &= ~TRAP_FLAG;
}

static void end_step(int protection)
{
    struct step *step = &watch.step;
    for (uint32_t i = 0; i < step->page_count; i++)
        restore_page(&step->pages[i], protection);
    step->page_count = 0;
}

/* Stopping */

static void on_signal(int number, siginfo_t *info, void *context);

static void restore_handlers(void)
{
    for (size_t i = 0; i < COUNT_OF(signals); i++) {
        struct sigaction replaced;
        sigaction(signals[i], &watch.programs[i], &replaced);
        if (replaced.sa_sigaction != on_signal)
            sigaction(signals[i], &replaced, NULL);
    }
}

static void open_pages(void)
{
    end_step(PROT_READ | PROT_WRITE);
    protect_all(PROT_READ | PROT_WRITE);
    watch.ranges.count = 0;
    watch.is_on = false;
}

void traps_stop(void)
{
    traps_let_calls_through();
    open_pages();
    if (!traps_are_own())
        return;
    prctl(PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_OFF, 0, 0, 0);
    restore_handlers();
    watch.owner = 0;
}

static void lapse(ucontext_t *context, bool is_fatal)
{
    clear_trap_flag(context);
    traps_stop();
    watch.listener.on_lapse(watch.listener.self, is_fatal);
}

static bool may_trap_again(void) { return watch.is_on && watch.traps++ < watch.last_trap; }

/* Signals. Each of these returns to the same instruction, which then runs, or faults for the program. */

static void on_fault(const siginfo_t *info, ucontext_t *context)
{
    const uint64_t address = (uintptr_t)info->si_addr;
    const struct buffer *buffer = info->si_code == SEGV_ACCERR ? live_buffer_at(address) : NULL;
    if (!traps_are_own() && !buffer)
        restore_handlers();
    if (!traps_are_own() || !buffer || !range_at(buffer->is.start) || !may_trap_again() ||
        watch.step.page_count == MOST_STEPPED_PAGES) {
        lapse(context, !buffer);
        return;
    }
    begin_step(buffer, address, context->uc_mcontext.gregs[REG_ERR] & PAGE_FAULT_WRITE);
    set_trap_flag(context);
}

static void on_step(ucontext_t *context)
{
    const struct step *step = &watch.step;
    clear_trap_flag(context);
    if (step->page_count && step->written && !memcmp(step->written, step->before, step->size))
        watch.listener.on_no_change(watch.listener.self);
    end_step(PROT_NONE);
}

/* It wakes no thread that sleeps on a futex, and has nothing to do with signals, threads or our mappings. */
static bool is_plain(const greg_t *registers)
{
    const long call = registers[REG_RAX], command = registers[REG_RSI] & FUTEX_CMD_MASK;
    static const long plain[] = {
        SYS_read,       SYS_write,           SYS_pread64,     SYS_pwrite64,      SYS_readv,
        SYS_writev,     SYS_openat,          SYS_close,       SYS_lseek,         SYS_fstat,
        SYS_newfstatat, SYS_ioctl,           SYS_brk,         SYS_mmap,          SYS_munmap,
        SYS_nanosleep,  SYS_clock_nanosleep, SYS_sched_yield, SYS_clock_gettime, SYS_getrandom,
        SYS_getpid,     SYS_getrusage,       SYS_poll,        SYS_select,        SYS_pselect6};
    for (size_t i = 0; i < COUNT_OF(plain); i++)
        if (call == plain[i])
            return true;
    return call == SYS_futex && (command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET);
}

/* Input and output count as an access to their first byte. */
static void pass_on_transfer(const greg_t *registers)
{
    const long call = registers[REG_RAX];
    const bool writes = call == SYS_read || call == SYS_pread64;
    const uint64_t address = (uint64_t)registers[REG_RSI];
    uint8_t unused;
    if ((writes || call == SYS_write || call == SYS_pwrite64) && registers[REG_RDX] &&
        live_buffer_at(address))
        watch.listener.on_access(watch.listener.self, address, writes, &unused, sizeof unused);
}

static void on_system_call(ucontext_t *context)
{
    greg_t *registers = context->uc_mcontext.gregs;
    const long call = registers[REG_RAX];
    if (!is_plain(registers) || !may_trap_again()) {
        registers[REG_RIP] -= SYSCALL_BYTES;
        /* abort() starts by unblocking its signal. */
        const bool aborts = call == SYS_rt_sigprocmask && registers[REG_RDI] == SIG_UNBLOCK;
        lapse(context, aborts || call == SYS_exit_group);
        return;
    }
    pass_on_transfer(registers);
    /* It may block, and a handler of the program's may run meanwhile, or never return. */
    protect_all(PROT_READ | PROT_WRITE);
    pthread_mutex_unlock(watch.listener.lock);
    sigset_t all;
    pthread_sigmask(SIG_SETMASK, &context->uc_sigmask, &all);
    const long result = syscall(call, registers[REG_RDI], registers[REG_RSI], registers[REG_RDX],
                                registers[REG_R10], registers[REG_R8], registers[REG_R9]);
    registers[REG_RAX] = result == -1 ? -errno : result;
    pthread_sigmask(SIG_SETMASK, &all, NULL);
    pthread_mutex_lock(watch.listener.lock);
    protect_all(PROT_NONE);
}

static void on_signal(int number, siginfo_t *info, void *context)
{
    const int saved_errno = errno;
    const char selector = watch.selector;
    traps_let_calls_through();
    pthread_mutex_lock(watch.listener.lock);
    if (number == SIGSEGV && info->si_code > 0) {
        on_fault(info, context);
    } else if (number == SIGTRAP && traps_are_own() && info->si_code == TRAP_TRACE) {
        on_step(context);
    } else if (number == SIGSYS && info->si_code == SENT_BY_DISPATCH) {
        on_system_call(context);
    } else { /* the program's own, which would not come again */
        lapse(context, false);
        restore_handlers();
        raise(number);
    }
    pthread_mutex_unlock(watch.listener.lock);
    if (traps_are_own())
        watch.selector = selector;
    errno = saved_errno;
}

/* Starting */

static bool blocks_ours(const sigset_t *mask)
{
    return sigismember(mask, SIGSEGV) || sigismember(mask, SIGTRAP) || sigismember(mask, SIGSYS);
}

/* Linux kills a process whose fault it cannot deliver. */
static bool signals_can_be_delivered(void)
{
    struct sigaction action;
    pthread_sigmask(SIG_SETMASK, NULL, &action.sa_mask);
    if (blocks_ours(&action.sa_mask))
        return false;
    for (int number = 1; number <= SIGRTMAX; number++)
        if (number != SIGSEGV && sigaction(number, NULL, &action) == 0 && action.sa_handler != SIG_DFL &&
            action.sa_handler != SIG_IGN && blocks_ours(&action.sa_mask))
            return false;
    return true;
}

/* The return from a handler is a system call too, in code of the C library's that must stay exempt. */
static bool take_signals_and_calls(void)
{
    struct sigaction ours = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO};
    sigfillset(&ours.sa_mask); /* no handler of the program's may find the lock held */
    for (size_t i = 0; i < COUNT_OF(signals); i++)
        sigaction(signals[i], &ours, &watch.programs[i]);
    sigaction(SIGSYS, NULL, &ours);
    watch.selector = SYSCALL_DISPATCH_FILTER_ALLOW;
    if (prctl(PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_ON, ours.sa_restorer, RESTORER_BYTES,
              &watch.selector) == 0)
        return true;
    restore_handlers();
    return false;
}

bool traps_start(const struct trap_listener *listener)
{
    watch.listener = *listener;
    if (!watch.is_on || !traps_are_own()) {
        traps_stop();
        if (watch.owner || !emu_runs_alone() || !signals_can_be_delivered() || !take_signals_and_calls())
            return false;
        watch.owner = pthread_self();
        watch.is_on = true;
    }
    watch.last_trap =
        watch.traps + (watch.traps < TRAPS_BEFORE_THRIFT ? TRAPS_OF_A_WATCH : TRAPS_OF_A_THRIFTY_WATCH);
    return true;
}

void traps_catch_calls(void)
{
    if (traps_are_own())
        watch.selector = SYSCALL_DISPATCH_FILTER_BLOCK;
}

#else /* Other processors give a program no single step of its own. */

bool traps_start(__attribute__((unused)) const struct trap_listener *listener) { return false; }
bool traps_are_own(void) { return false; }
void traps_stop(void) {}
void traps_add(__attribute__((unused)) uint64_t start) {}
void traps_remove(__attribute__((unused)) uint64_t start) {}
void traps_let_calls_through(void) {}
void traps_catch_calls(void) {}

#endif
