/* Sends each new finding where it belongs, and counts the repeats. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/map.h"
#include "options/settings.h"
#include "report/epoch.h"
#include "report/identity.h"
#include "report/output.h"
#include "report/record.h"
#include "report/source_text.h"
#include "report/spool.h"
#include "report/summary.h"
#include "report/suppressions.h"
#include "report/whole_file.h"
#include "report/wording.h"

struct mistake {
    uint64_t fingerprint;
    _Atomic uint64_t *repeats; /* in the spool, or NULL */
};

/* Without the `ptxemu` command, the process does that command's part. */
struct standalone {
    pid_t process; /* 0 under the command. Its forks only add to its spool */
    struct whole_file report;
    uint64_t findings, findings_on_file;
    bool ended;
};

struct finding_log {
    pthread_mutex_t lock;
    struct map by_key, by_fingerprint; /* mistakes */
    struct arena arena;
    struct text key;

    void (*listener)(void *self, const struct finding *finding);
    void *self;
    void (*watcher)(void *self, const struct finding *finding);
    void *watcher_self;
    uint64_t shown; /* findings that were new and not suppressed */

    struct spool *spool; /* NULL if there is a listener */
    struct suppressions suppressions;
    struct standalone standalone;
};

/* Without the command */

static struct finding_log *standalone_log;

static void give_up_report(struct whole_file *report, const char *reason)
{
    struct text message = {0}, line = {0};
    text_printf(&message, "ptxemu: error: cannot write the report '%s': %s\n", report->path, reason);
    add_printable_lines(&line, message.chars);
    write_text(STDERR_FILENO, &line);
    text_free(&message);
    text_free(&line);
    whole_file_close(report);
}

static void write_report(struct finding_log *log)
{
    struct standalone *standalone = &log->standalone;
    if (!standalone->report.path || standalone->process != getpid() ||
        (standalone->report.method == WHOLE_FILE_STREAM && !standalone->ended))
        return;
    struct run_summary summary = summary_create(log->spool);
    if (!standalone->ended)
        summary_mark_unfinished(&summary);
    json_t *report = summary_as_report(&summary);
    struct text text = {0};
    add_json(&text, report, JSON_INDENT(2));
    const int error = whole_file_write_text(&standalone->report, &text);
    if (error)
        give_up_report(&standalone->report, strerror(error));
    standalone->findings_on_file = standalone->findings;
    text_free(&text);
    json_decref(report);
    summary_free(&summary);
}

/* The first findings reach the file at once, to outlive a crash; later ones in batches, to keep it linear. */
static void update_report(struct finding_log *log)
{
    struct standalone *standalone = &log->standalone;
    standalone->findings++;
    if (standalone->ended || standalone->findings - standalone->findings_on_file > standalone->findings / 16)
        write_report(log);
}

static void begin_standalone(struct finding_log *log)
{
    standalone_log = log;
    log->spool = spool_create_private();
    log->standalone.process = getpid();
    const char *path = getenv(SETTINGS_REPORT_VARIABLE);
    if (!path || !*path)
        return;
    const int error = whole_file_open(&log->standalone.report, path);
    if (error || !whole_file_may_replace(path, REPORT_SIGNATURE))
        give_up_report(&log->standalone.report, error ? strerror(error) : "it exists, and is not a report");
    write_report(log);
}

/* After the destructors of no priority, one of which reports leaks. */
__attribute__((destructor(101))) static void end_standalone(void)
{
    struct finding_log *log = standalone_log;
    standalone_log = NULL;
    /* A signal handler that calls exit may have interrupted the holder of the lock. */
    if (!log || log->standalone.process != getpid() ||
        pthread_mutex_timedlock(&log->lock, &(struct timespec){.tv_sec = time(NULL) + 2}) != 0)
        return;
    log->standalone.ended = true;
    write_report(log);
    struct run_summary summary = summary_create(log->spool);
    struct text text = {0};
    word_repeats(&text, &summary);
    pthread_mutex_unlock(&log->lock);
    write_text(STDERR_FILENO, &text);
    text_free(&text);
    summary_free(&summary);
}

/* The log */

struct finding_log *finding_log_with_listener(void (*listener)(void *self, const struct finding *finding),
                                              void *self)
{
    struct finding_log *log = must_calloc(1, sizeof *log);
    pthread_mutex_init(&log->lock, NULL);
    log->listener = listener;
    log->self = self;
    return log;
}

/* The command takes the variable away, so one that is set is this process's own. */
static void read_suppressions(struct finding_log *log)
{
    const char *path = getenv(SETTINGS_SUPPRESS_VARIABLE), *inherited = spool_suppressions(log->spool);
    struct text error = {0};
    if (path && *path)
        suppressions_read(&log->suppressions, path, &error);
    else if (inherited)
        suppressions_parse(&log->suppressions, "the run's suppressions", inherited, &error);
    if (error.length)
        finding_report(log, &(struct finding){.kind = FINDING_INCOMPLETE,
                                              .message = error.chars,
                                              .detail = "nothing is suppressed in this process"});
    text_free(&error);
}

struct finding_log *finding_log_from_environment(void)
{
    struct finding_log *log = finding_log_with_listener(NULL, NULL);
    const char *own_report = getenv(SETTINGS_REPORT_VARIABLE);
    log->spool = spool_of_run();
    if (!log->spool && !(own_report && *own_report))
        log->spool = spool_of_ancestor();
    if (log->spool)
        spool_add_user(log->spool);
    else
        begin_standalone(log);
    read_suppressions(log);
    return log;
}

static _Atomic uint32_t epoch;

uint32_t finding_epoch(void) { return epoch; }

void finding_log_watch(struct finding_log *log, void (*watcher)(void *self, const struct finding *finding),
                       void *self)
{
    pthread_mutex_lock(&log->lock);
    log->watcher = watcher;
    log->watcher_self = self;
    pthread_mutex_unlock(&log->lock);
}

void finding_log_forget(struct finding_log *log)
{
    pthread_mutex_lock(&log->lock);
    epoch += log->by_key.count > 0;
    map_free(&log->by_key);
    map_free(&log->by_fingerprint);
    arena_free(&log->arena);
    log->by_key = log->by_fingerprint = (struct map){0};
    log->arena = (struct arena){0};
    pthread_mutex_unlock(&log->lock);
}

void finding_log_destroy(struct finding_log *log)
{
    if (!log)
        return;
    if (log == standalone_log)
        end_standalone();
    if (log->standalone.process)
        spool_destroy_private(log->spool);
    whole_file_close(&log->standalone.report);
    finding_log_forget(log);
    suppressions_free(&log->suppressions);
    text_free(&log->key);
    pthread_mutex_destroy(&log->lock);
    free(log);
}

void finding_log_hold(struct finding_log *log) { pthread_mutex_lock(&log->lock); }
void finding_log_release(struct finding_log *log) { pthread_mutex_unlock(&log->lock); }

static void publish(struct finding_log *log, struct mistake *mistake, const struct located_finding *located,
                    const struct suppression *rule)
{
    /* Record first: a write to a closed pipe on stderr ends the process. */
    json_t *record = record_of_finding(located);
    if (rule)
        record_suppress(record, rule->line, rule->text);
    if (spool_has_test_runner(log->spool)) {
        struct text text = {0};
        word_finding(&text, located, false);
        json_object_set_new(record, RECORD_TEXT_KEY, string_value(text.chars));
        text_free(&text);
    }
    bool printed_before;
    mistake->repeats = spool_add_record(log->spool, record, &printed_before);
    json_decref(record);
    update_report(log);
    if (!rule && !printed_before && !located->finding->is_printed_by_reporter)
        finding_print(located);
}

static void count_repeat(const struct mistake *mistake, const struct finding *finding)
{
    if (mistake->repeats)
        atomic_fetch_add(mistake->repeats, finding_count(finding));
}

/* The slow way, for a key that is new: through symbols, source lines and suppressions. */
static struct mistake *identify_and_report(struct finding_log *log, const struct finding *finding)
{
    struct located_finding located = locate_finding(finding);
    /* One line can be reached through calls that a rule covers, and through others. */
    const struct suppression *rule = suppressions_match(&log->suppressions, &located);
    const uint64_t fingerprint = finding_fingerprint(&located) + (rule ? rule->line : 0);
    struct mistake *mistake = map_get(&log->by_fingerprint, &fingerprint, sizeof fingerprint);
    if (mistake) {
        count_repeat(mistake, finding);
    } else {
        mistake = ARENA_NEW(&log->arena, struct mistake, 1);
        mistake->fingerprint = fingerprint;
        map_put(&log->by_fingerprint, &mistake->fingerprint, sizeof fingerprint, mistake);
        log->shown += !rule;
        if (log->listener)
            log->listener(log->self, finding);
        else
            publish(log, mistake, &located, rule);
    }
    arena_free(&located.arena);
    return mistake;
}

void finding_report(struct finding_log *log, const struct finding *finding)
{
    const int callers_errno = errno;
    pthread_mutex_lock(&log->lock);
    const uint64_t shown = log->shown;
    struct text *key = &log->key;
    key->length = 0;
    finding_add_key(key, finding);
    const struct mistake *known = map_get(&log->by_key, key->chars, key->length);
    if (known)
        count_repeat(known, finding);
    else
        map_put(&log->by_key, arena_copy(&log->arena, key->chars, key->length), key->length,
                identify_and_report(log, finding));
    const bool is_watched = log->watcher && log->shown != shown;
    pthread_mutex_unlock(&log->lock);
    if (is_watched)
        log->watcher(log->watcher_self, finding);
    errno = callers_errno;
}
