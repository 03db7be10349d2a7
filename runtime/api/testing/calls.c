/* What the pytest plugin (python/ptxemu_hooks/pytest_plugin.py) calls between tests. None starts CUDA. */
#include <stdlib.h>

#include "report/record.h"
#include "report/spool.h"
#include "runtime/process/context.h"
#include "runtime/process/last_error.h"
#include "runtime/process/process.h"
#include "runtime/process/unchecked_launch_errors.h"

#pragma GCC visibility push(default)
/* From now on this process takes its own findings. */
void ptxemu_test_attach(void);
/* Waits for the work that is under way; unless `to_the_end`, only until it seems to wait for the host.
 * Returns whether all is done. */
bool ptxemu_test_wait(bool to_the_end);
/* Takes back the errors that calls would return, and keeps memory, modules and streams as they are. Returns
 * whether a kernel had faulted. */
bool ptxemu_test_recover(void);
/* The findings since the last call, as JSON that lasts until the next. From now on a repeat counts as new. */
const char *ptxemu_test_take_findings(void);
/* The finding with this "id" does not fail the run. */
void ptxemu_test_expect(uint32_t id);
/* For a framework that never recovers from an error: in a test runner, a fault is to end only its kernel. */
void ptxemu_test_contain_faults(void);
#pragma GCC visibility pop

static bool is_attached;

static bool can_use_cuda(void) { return process_has_started() && !process_is_ending(); }

void ptxemu_test_attach(void)
{
    is_attached = true;
    spool_become_test_runner();
}

void ptxemu_test_contain_faults(void)
{
    if (is_attached)
        contexts_contain_faults();
}

bool ptxemu_test_wait(bool to_the_end)
{
    if (!can_use_cuda())
        return true;
    if (to_the_end)
        queue_drain();
    else
        process_drain_until_stalled();
    return queue_running_count() == 0;
}

bool ptxemu_test_recover(void)
{
    if (!can_use_cuda())
        return false;
    unchecked_launch_errors_report();
    bool had_faulted = false;
    const context_list contexts = contexts_alive();
    for (size_t i = 0; i < contexts.count; i++)
        had_faulted |= context_recover(contexts.items[i]);
    free((void *)contexts.items);
    last_errors_clear();
    return had_faulted;
}

const char *ptxemu_test_take_findings(void)
{
    static struct text text;
    if (process_has_log())
        finding_log_forget(process_log());
    json_t *records = spool_take_for_test_runner();
    text.length = 0;
    add_json(&text, records, JSON_COMPACT);
    json_decref(records);
    return text.chars;
}

void ptxemu_test_expect(uint32_t id) { spool_mark_expected(id); }
