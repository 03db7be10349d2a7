/* Records the card's answers and the probes' results, most valuable first, within limits of time and space.
 */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

#include "validation/format/writer.h"
#include "validation/probes/assembler.h"
#include "validation/probes/catalog.h"
#include "validation/probes/questions.h"
#include "validation/probes/tasks.h"

enum {
    MAX_FILES = 7,
    MAX_TOTAL_BYTES = 60 << 20,
    MAX_FILE_BYTES = 16 << 20,
    RECORD_OVERHEAD = 64 << 10, /* more than the headers and fields of any one launch */
    MODULE_PROBES = 48,         /* compiling them together is several times faster */
    FAILURES_IN_A_ROW = 3,      /* of one family, by a crash or a hang, after which the rest of it is left */
    /* A fault or a hang costs a new context. After so many, the rest of that instruction or part is left. */
    LOSSES_OF_AN_INSTRUCTION = 2,
    LOSSES_OF_A_PART = 12,
};

struct session {
    const char *folder;
    struct origin origin;
    struct ptx_header header;
    struct worker worker;
    struct writer writer;
    uint32_t file_count;
    uint64_t earlier_bytes; /* in the files before the current one */
    bool code_is_written;   /* the job's module is the latest code in the current file */
    bool stopped, broken;
    time_t deadline;
    uint32_t failures, losses;
    struct map losses_by_instruction;
    size_t recorded, unfinished, answered;
    struct map families;
    struct arena arena;
};

static time_t seconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec;
}

static bool stop(struct session *session, const char *why)
{
    if (!session->stopped)
        printf("stopping early: %s\n", why);
    session->stopped = true;
    return false;
}

static bool may_go_on(struct session *session)
{
    return !session->stopped && (seconds_now() < session->deadline || stop(session, "the time is up"));
}

static bool fail(struct session *session, int error)
{
    fprintf(stderr, "ptxemu-probe: cannot write a new recording in %s: %s\n", session->folder,
            strerror(error));
    session->broken = session->stopped = true;
    return false;
}

static void close_file(struct session *session)
{
    const int error = writer_finish(&session->writer);
    session->earlier_bytes += session->writer.size;
    if (error)
        fail(session, error);
}

/* Goes on to a new file unless the current one can take that much, uncompressed. */
static bool make_room(struct session *session, uint64_t bytes)
{
    const uint64_t size = session->writer.size + bytes + RECORD_OVERHEAD;
    if (session->earlier_bytes + size > MAX_TOTAL_BYTES)
        return stop(session, "the files are full");
    if (session->file_count && size <= MAX_FILE_BYTES)
        return true;
    if (session->file_count == MAX_FILES)
        return stop(session, "the files are full");
    const char *path =
        arena_printf(&session->arena, "%s/probes-%u.rec", session->folder, session->file_count + 1);
    const int file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (file < 0)
        return fail(session, errno);
    if (session->file_count++)
        close_file(session);
    writer_start(&session->writer, file, session->origin);
    session->code_is_written = false;
    return true;
}

/* validation/status reads these lines. */
static void note_family(struct session *session, const char *family)
{
    if (!map_get(&session->families, family, strlen(family)))
        printf("recorded %s: from %lld s before the limit\n", family,
               (long long)(session->deadline - seconds_now()));
    map_put(&session->families, family, strlen(family), session);
}

static void ask_questions(struct session *session, const char *const *wanted)
{
    struct job *job = session->worker.job;
    question_list questions = {0};
    questions_list(&session->arena, &questions);
    session->failures = 0;
    for (size_t i = 0; i < questions.count && session->failures < FAILURES_IN_A_ROW && may_go_on(session);
         i++) {
        if (!is_wanted(wanted, arena_printf(&session->arena, "question: %s", questions.items[i])))
            continue;
        snprintf(job->text, sizeof job->text, "%s", questions.items[i]);
        worker_run(&session->worker, JOB_QUESTION);
        session->failures = job->outcome == LAUNCH_UNFINISHED ? session->failures + 1 : 0;
        if (job->outcome != LAUNCH_FINISHED)
            printf("question: %s: %s\n", questions.items[i], job->answer);
        if (job->outcome != LAUNCH_REFUSED && make_room(session, 0)) {
            writer_add_fact(&session->writer, (struct recorded_fact){questions.items[i], job->answer});
            note_family(session, "question");
            session->answered++;
        }
    }
    free(questions.items);
    worker_stop_child(&session->worker); /* a misused call may have left it in a strange state */
}

static void write_launch(struct session *session, const struct probe *probe)
{
    const struct job *job = session->worker.job;
    struct writer *writer = &session->writer;
    struct arena arena = {0};
    if (!session->code_is_written) {
        struct recorded_unit unit = {"probes.ptx",
                                     writer_store(writer, &arena, job->text, strlen(job->text))};
        writer_add_code(writer, (struct recorded_code){&unit, 1});
        session->code_is_written = true;
    }
    struct recorded_buffer buffers[JOB_MAX_BUFFERS];
    uint64_t arguments[JOB_MAX_BUFFERS];
    for (uint32_t i = 0; i < job->buffer_count; i++) {
        const struct job_buffer *from = &job->buffers[i];
        arguments[i] = from->address;
        buffers[i] = (struct recorded_buffer){
            from->kind,    from->name,
            from->element, from->layout,
            from->address, .before = writer_store(writer, &arena, job->before + from->offset, from->size)};
        if (job->outcome == LAUNCH_FINISHED)
            buffers[i].after = writer_store(writer, &arena, job->after + from->offset, from->size);
    }
    const struct recorded_launch launch = {
        .code = writer->code_count - 1,
        .kernel = job->kernel,
        .label = probe->name,
        .grid = {job->blocks, 1, 1},
        .block = {job->threads, 1, 1},
        .cluster = {job->cluster, job->cluster > 0, job->cluster > 0},
        .arguments = writer_store(writer, &arena, arguments, job->buffer_count * sizeof *arguments),
        .buffers = buffers,
        .buffer_count = job->buffer_count,
        .outcome = job->outcome,
        .error = job->answer,
    };
    writer_add_launch(writer, launch);
    writer_add_result(writer, launch);
    arena_free(&arena);
}

/* Its family and the first words of its opcode, such as "asynchronous: cp.async.bulk.tensor". */
static size_t instruction_length(const struct probe *probe)
{
    enum { WORDS = 4 };
    const char *end = strchr(probe->name, ' ');
    for (int word = 0; word < WORDS && (word == 0 || *end == '.'); word++)
        end += 1 + strcspn(end + 1, ". ");
    return (size_t)(end - probe->name);
}

static uintptr_t losses_of(const struct session *session, const struct probe *probe)
{
    return (uintptr_t)map_get(&session->losses_by_instruction, probe->name, instruction_length(probe));
}

static void count_loss(struct session *session, const struct probe *probe)
{
    session->losses++;
    map_put(&session->losses_by_instruction, probe->name, instruction_length(probe),
            (void *)(losses_of(session, probe) + 1));
}

static bool may_try(const struct session *session, const struct probe *probe)
{
    return session->failures < FAILURES_IN_A_ROW && session->losses < LOSSES_OF_A_PART &&
           losses_of(session, probe) < LOSSES_OF_AN_INSTRUCTION;
}

static void keep_result(struct session *session, const struct probe *probe)
{
    const struct job *job = session->worker.job;
    uint64_t most = strlen(job->text);
    for (uint32_t i = 0; i < job->buffer_count; i++)
        most += 2 * job->buffers[i].size;
    if (!make_room(session, most))
        return;
    write_launch(session, probe);
    note_family(session, probe->setting.family);
    session->recorded++;
    session->failures = job->outcome == LAUNCH_UNFINISHED ? session->failures + 1 : 0;
    if (job->outcome == LAUNCH_UNFINISHED || job->context_lost)
        count_loss(session, probe);
    if (job->outcome != LAUNCH_FINISHED) {
        printf("%s: %s\n", probe->name, job->answer);
        session->unfinished++;
    }
}

static void name_kernel(struct job *job, size_t index)
{
    snprintf(job->kernel, sizeof job->kernel, "probe%zu", index);
}

static void set_module(struct session *session, const struct probe *probes, size_t count)
{
    struct job *job = session->worker.job;
    struct text ptx = {0};
    text_printf(&ptx, "%s", session->header.text);
    for (size_t i = 0; i < count; i++) {
        name_kernel(job, i);
        probe_write_kernel(&probes[i], job->kernel, &ptx);
    }
    snprintf(job->text, sizeof job->text, "%s", ptx.chars);
    text_free(&ptx);
    session->code_is_written = false;
}

/* A module that the driver refuses, or crashes on, is halved until the probe at fault stands alone. */
static void run_module(struct session *session, const struct probe *probes, size_t count)
{
    struct job *job = session->worker.job;
    set_module(session, probes, count);
    for (size_t i = 0; i < count && may_go_on(session); i++) {
        if (!may_try(session, &probes[i]))
            continue;
        name_kernel(job, i);
        probe_prepare(&probes[i], job);
        worker_run(&session->worker, JOB_LAUNCH);
        if (count > 1 && job->module_refused) {
            const size_t half = (count - i) / 2;
            run_module(session, probes + i, half);
            run_module(session, probes + i + half, count - i - half);
            return;
        }
        keep_result(session, &probes[i]);
    }
}

static void drop_illegal(const struct session *session, struct catalog *catalog)
{
    bool *legal = must_calloc(catalog->probes.count + 1, sizeof *legal);
    struct text error = {0};
    if (!assembler_judge(&session->header, catalog, legal, &error))
        printf("ptxas failed, so the driver alone judges what is legal:\n%s", text_string(&error));
    size_t kept = 0;
    for (size_t i = 0; i < catalog->probes.count; i++)
        if (legal[i])
            catalog->probes.items[kept++] = catalog->probes.items[i];
    catalog->probes.count = kept;
    text_free(&error);
    free(legal);
}

static void run_catalog(struct session *session, void (*add)(struct catalog *), const char *const *wanted)
{
    struct catalog catalog = {.wanted = wanted};
    add(&catalog);
    if (catalog.probes.count)
        drop_illegal(session, &catalog);
    session->failures = session->losses = 0;
    const size_t before = session->recorded, count = catalog.probes.count;
    for (size_t first = 0; first < count; first += MODULE_PROBES)
        run_module(session, catalog.probes.items + first, min_u64(MODULE_PROBES, count - first));
    if (session->recorded - before < count)
        printf("left out: %zu of the %zu probes that start with %s\n", count - (session->recorded - before),
               count, catalog.probes.items->name);
    map_free(&session->losses_by_instruction);
    catalog_free(&catalog);
}

static bool identify(struct session *session)
{
    const struct job *job = session->worker.job;
    worker_run(&session->worker, JOB_IDENTIFY);
    if (job->outcome != LAUNCH_FINISHED) {
        fprintf(stderr, "ptxemu-probe: %s\n", job->answer);
        return false;
    }
    const uint32_t toolkit = assembler_release();
    session->header = ptx_header_for(toolkit && toolkit < job->driver_version ? toolkit : job->driver_version,
                                     job->compute_capability);
    session->origin = (struct origin){.emulated = job->emulated,
                                      .probes = true,
                                      .compute_capability = job->compute_capability,
                                      .card = arena_printf(&session->arena, "%s", job->answer),
                                      .driver = driver_describe(&session->arena, job->driver_version),
                                      .toolkit = release_describe(&session->arena, toolkit),
                                      .subject = "probes"};
    printf("recording %s%s, %s\n", job->emulated ? "the emulator, standing in for " : "", job->answer,
           session->header.target);
    return true;
}

/* What the ISA leaves open comes before what it specifies. NULL stands for the questions. */
static void record_all(struct session *session, const char *const *wanted)
{
    void (*const parts[])(struct catalog *) = {catalog_add_assumptions,    NULL,
                                               catalog_add_matrices,       catalog_add_tensor_memory,
                                               catalog_add_tensor_pairs,   catalog_add_blackwell,
                                               catalog_add_textures,       catalog_add_warps,
                                               catalog_add_memory,         catalog_add_table,
                                               catalog_add_approximations, catalog_add_hazards,
                                               catalog_add_video,          catalog_add_comparisons};
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        if (parts[i])
            run_catalog(session, parts[i], wanted);
        else
            ask_questions(session, wanted);
    }
    close_file(session);
    printf("%zu probes, of which %zu did not finish, and %zu answers, in %u file%s\n", session->recorded,
           session->unfinished, session->answered, session->file_count, plural(session->file_count));
}

int task_record(const char *folder, const char *const *wanted, uint32_t seconds)
{
    struct session session = {.folder = folder, .deadline = seconds_now() + seconds};
    if (!worker_open(&session.worker))
        return PROBE_CANNOT_RUN;
    const bool ready = identify(&session) &&
                       (mkdir(folder, 0777) == 0 || errno == EEXIST || fail(&session, errno)) &&
                       make_room(&session, 0);
    if (ready)
        record_all(&session, wanted);
    worker_close(&session.worker);
    map_free(&session.families);
    arena_free(&session.arena);
    return ready && !session.broken ? EXIT_SUCCESS : PROBE_CANNOT_RUN;
}
