#include "report/spool.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"

#include "base/map.h"
#include "report/live_process.h"
#include "report/record.h"

/* "PID DESCRIPTOR INODE ALARM SECRET". The memory is a file of the command's, without a name. A new process
 * inherits its descriptor; if that has been closed, it opens the command's through /proc. */
#define SPOOL_VARIABLE "PTXEMU_INTERNAL_SPOOL"

/* The id of the nearest test runner among a process's ancestors. The pytest plugin sets it. */
#define TEST_RUNNER_VARIABLE "PTXEMU_INTERNAL_TEST_RUNNER"

#define FILE_NAME "ptxemu-findings"
#define FILE_NAME_IN_PROC "/memfd:" FILE_NAME " (deleted)"

enum { ANY_INODE = 0 };
enum { SPOOL_BYTES = 64 << 20, LOWEST_DESCRIPTOR = 100 /* clear of those that scripts choose */ };

struct spool_header {
    _Atomic uint64_t used;   /* bytes, after this header */
    _Atomic uint32_t newest; /* the offset of an entry, or 0 */
    uint32_t suppressions;   /* likewise */
    uint64_t device, inode;  /* of the command's stderr */
    atomic_bool lost_errors, lost_profile, card_was_used;
};

/* Entries form a list from the newest back. One is linked in only when it is whole. */
struct spool_entry {
    uint32_t previous, length;
    pid_t user;               /* a process that uses CUDA, or 0 */
    pid_t test_runner;        /* the process that is to take this record, or 0 */
    atomic_bool is_expected;  /* by a test */
    uint64_t printed;         /* the fingerprint of a record that went to the command's stderr, or 0 */
    _Atomic uint64_t repeats; /* since the count in the record */
    _Atomic int64_t launches; /* of a user: those that have yet to run to their end */
    atomic_bool has_exited;   /* and has reported on its launches by itself */
    char text[];              /* a record as JSON, a user's name, or the suppressions */
};

struct spool {
    struct spool_header *header; /* NULL if this process cannot reach it */
    size_t size;
    struct spool *outer; /* of the run that this one's command is under, or NULL */

    /* The last resort of such a process, say one that was started as another user with its descriptors
     * closed: a word of System V memory, in which it stores the secret to say that it had an error. Anyone
     * can attach that word, but only the run's environment has the secret. */
    _Atomic uint64_t *alarm;
    uint64_t secret;

    struct spool_entry *user; /* this process's, or NULL */

    pid_t test_runner; /* that of this process's records */
    uint32_t taken;    /* in a test runner, the newest entry that it has looked at */

    uint32_t scanned;   /* the newest entry that `printed` covers */
    struct map printed; /* entries, by their field of that name */
};

/* Creating and attaching */

static struct spool *current;

static void map_memory(struct spool *spool, int file, size_t size)
{
    void *memory =
        size < sizeof(struct spool_header)
            ? MAP_FAILED
            : mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | (file < 0 ? MAP_ANONYMOUS : 0), file, 0);
    if (memory == MAP_FAILED)
        return;
    madvise(memory, size, MADV_DONTDUMP);
    spool->header = memory;
    spool->size = size;
}

static void map_if_ours(struct spool *spool, int file, uint64_t inode)
{
    struct stat status;
    if (fstat(file, &status) == 0 && (inode == ANY_INODE || status.st_ino == inode) &&
        fcntl(file, F_GET_SEALS) > 0)
        map_memory(spool, file, (size_t)status.st_size);
}

/* Opens nothing else: the process may have ended, and left its id to another. */
static void map_through_proc(struct spool *spool, long process, long descriptor, uint64_t inode)
{
    char path[64], name[sizeof FILE_NAME_IN_PROC] = "";
    snprintf(path, sizeof path, "/proc/%ld/fd/%ld", process, descriptor);
    const bool is_spool = readlink(path, name, sizeof name - 1) > 0 && strcmp(name, FILE_NAME_IN_PROC) == 0;
    const int file = is_spool ? open(path, O_RDWR | O_CLOEXEC) : -1;
    if (file >= 0) {
        map_if_ours(spool, file, inode);
        close(file);
    }
}

static void attach_alarm(struct spool *spool, int id)
{
    void *word = shmat(id, NULL, 0);
    spool->alarm = (intptr_t)word == -1 ? NULL : word;
}

static void attach(void)
{
    char *field = getenv(SPOOL_VARIABLE);
    if (!field || !*field)
        return;
    const long command = strtol(field, &field, 10), descriptor = strtol(field, &field, 10);
    const uint64_t inode = strtoull(field, &field, 10);
    const long alarm = strtol(field, &field, 10);
    current = must_calloc(1, sizeof *current);
    current->secret = strtoull(field, &field, 10);
    const char *test_runner = getenv(TEST_RUNNER_VARIABLE);
    current->test_runner = test_runner ? (pid_t)strtol(test_runner, NULL, 10) : 0;
    map_if_ours(current, (int)descriptor, inode);
    if (!current->header)
        map_through_proc(current, command, descriptor, inode);
    struct shmid_ds segment;
    if (!current->header && shmctl((int)alarm, IPC_STAT, &segment) == 0 &&
        segment.shm_segsz == sizeof(uint64_t))
        attach_alarm(current, (int)alarm);
}

struct spool *spool_of_run(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, attach);
    return current;
}

struct spool *spool_of_ancestor(void)
{
    enum { MOST_NESTED_RUNS = 4 }; /* each takes the next descriptor */
    struct spool spool = {0};
    struct live_process process = {.parent = getpid()};
    while (!spool.header && process.parent && live_process_read(process.parent, &process))
        for (long nesting = MOST_NESTED_RUNS; !spool.header && nesting--;)
            map_through_proc(&spool, process.id, LOWEST_DESCRIPTOR + nesting, ANY_INODE);
    if (!spool.header)
        return NULL;
    current = must_calloc(1, sizeof *current);
    *current = spool;
    return current;
}

/* Before the program can close descriptors, change its user or root, or clear its environment. */
__attribute__((constructor)) static void attach_early(void)
{
    const int programs_errno = errno;
    spool_of_run();
    errno = programs_errno;
}

/* Sealed, and positioned at its end, so that a stray write or truncation by the program does no harm. */
static int create_inherited_file(size_t size)
{
    const int file = memfd_create(FILE_NAME, MFD_ALLOW_SEALING);
    if (file < 0)
        return -1;
    if (ftruncate(file, (off_t)size) == 0)
        fcntl(file, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW);
    lseek(file, 0, SEEK_END);
    const int moved = fcntl(file, F_DUPFD, LOWEST_DESCRIPTOR);
    if (moved < 0)
        return file;
    close(file);
    return moved;
}

struct spool *spool_create(void)
{
    struct spool *spool = must_calloc(1, sizeof *spool);
    spool->outer = spool_of_run();
    current = spool;
    struct rlimit file_size;
    getrlimit(RLIMIT_FSIZE, &file_size);
    const int file = create_inherited_file(min_u64(SPOOL_BYTES, file_size.rlim_cur));
    struct stat memory = {0}, errors;
    fstat(file, &memory);
    map_if_ours(spool, file, memory.st_ino);
    if (spool->header && fstat(STDERR_FILENO, &errors) == 0) {
        spool->header->device = errors.st_dev;
        spool->header->inode = errors.st_ino;
    }

    /* Once removed, it ends with its last user; Linux still lets others attach it until then. */
    const int alarm = shmget(IPC_PRIVATE, sizeof(uint64_t), 0666);
    attach_alarm(spool, alarm);
    shmctl(alarm, IPC_RMID, NULL);
    if (getrandom(&spool->secret, sizeof spool->secret, 0) < 0)
        spool->secret = 1;

    struct text address = {0};
    text_printf(&address, "%d %d %" PRIu64 " %d %" PRIu64, getpid(), file, (uint64_t)memory.st_ino, alarm,
                spool->secret);
    setenv(SPOOL_VARIABLE, address.chars, true);
    text_free(&address);
    return spool;
}

struct spool *spool_outer(const struct spool *spool) { return spool->outer; }

struct spool *spool_create_private(void)
{
    struct spool *spool = must_calloc(1, sizeof *spool);
    map_memory(spool, -1, SPOOL_BYTES);
    return spool;
}

void spool_destroy_private(struct spool *spool)
{
    if (spool->header)
        munmap(spool->header, spool->size);
    map_free(&spool->printed);
    free(spool);
}

/* Entries */

/* NULL for 0, and for whatever a wild store of the program's has left that would lead outside. */
static struct spool_entry *entry_at(const struct spool *spool, uint32_t offset)
{
    if (!offset || offset % _Alignof(struct spool_entry) ||
        offset + sizeof(struct spool_entry) >= spool->size)
        return NULL;
    struct spool_entry *entry = (struct spool_entry *)((char *)spool->header + offset);
    return entry->length < spool->size - offset - sizeof *entry ? entry : NULL;
}

static uint32_t offset_of(const struct spool *spool, const struct spool_entry *entry)
{
    return (uint32_t)((const char *)entry - (const char *)spool->header);
}

static struct spool_entry *newest_entry(const struct spool *spool)
{
    return spool->header ? entry_at(spool, spool->header->newest) : NULL;
}

/* NULL if there is no room. */
static struct spool_entry *create_entry(struct spool *spool, const char *text)
{
    if (!spool->header)
        return NULL;
    const size_t length = strlen(text),
                 size = align_up(sizeof(struct spool_entry) + length + 1, _Alignof(struct spool_entry));
    const uint64_t offset = sizeof *spool->header + atomic_fetch_add(&spool->header->used, size);
    if (offset + size > spool->size)
        return NULL;
    struct spool_entry *entry = (struct spool_entry *)((char *)spool->header + offset);
    entry->length = (uint32_t)length;
    memcpy(entry->text, text, length + 1);
    return entry;
}

static void link_entry(struct spool *spool, struct spool_entry *entry)
{
    uint32_t newest = spool->header->newest;
    do
        entry->previous = newest;
    while (!atomic_compare_exchange_weak(&spool->header->newest, &newest, offset_of(spool, entry)));
}

/* A test runner gives each test a stderr of its own, and each of those is to get the message. */
static bool shares_commands_stderr(const struct spool *spool)
{
    struct stat status;
    return fstat(STDERR_FILENO, &status) == 0 && status.st_dev == spool->header->device &&
           status.st_ino == spool->header->inode;
}

static bool is_printed_before(struct spool *spool, const struct spool_entry *own)
{
    for (struct spool_entry *entry = entry_at(spool, own->previous);
         entry && offset_of(spool, entry) != spool->scanned; entry = entry_at(spool, entry->previous))
        map_put(&spool->printed, &entry->printed, sizeof entry->printed, entry);
    spool->scanned = own->previous;
    return map_get(&spool->printed, &own->printed, sizeof own->printed) != NULL;
}

static void note_lost_error(struct spool *spool)
{
    if (spool->header)
        spool->header->lost_errors = true;
    else if (spool->alarm)
        *spool->alarm = spool->secret;
}

_Atomic uint64_t *spool_add_record(struct spool *spool, const json_t *record, bool *printed_before)
{
    char *json = json_dumps(record, JSON_COMPACT);
    struct spool_entry *entry = json ? create_entry(spool, json) : NULL;
    free(json);
    *printed_before = false;
    if (!entry) {
        if (record_is_error(record) && !record_is_suppressed(record))
            note_lost_error(spool);
        return NULL;
    }
    entry->test_runner = spool->test_runner;
    if (shares_commands_stderr(spool))
        entry->printed = strtoull(record_string(record, "fingerprint"), NULL, 16);
    link_entry(spool, entry);
    *printed_before = entry->printed && is_printed_before(spool, entry);
    return &entry->repeats;
}

void spool_add_user(struct spool *spool)
{
    struct spool_entry *entry = create_entry(spool, program_invocation_short_name);
    if (!entry)
        return;
    entry->user = getpid();
    link_entry(spool, entry);
    spool->user = entry;
}

void spool_count_launches(int change)
{
    struct spool *spool = spool_of_run();
    spool_note_card_use(spool);
    if (spool && spool->user)
        spool->user->launches += change;
}

void spool_note_card_use(struct spool *spool)
{
    if (spool && spool->header && !spool->header->card_was_used)
        spool->header->card_was_used = true;
}

bool spool_card_was_used(const struct spool *spool) { return !spool->header || spool->header->card_was_used; }

void spool_note_exit(void)
{
    const struct spool *spool = spool_of_run();
    if (spool && spool->user)
        spool->user->has_exited = true;
}

void spool_name_unfinished_users(const struct spool *spool, struct text *out)
{
    for (const struct spool_entry *entry = newest_entry(spool); entry;
         entry = entry_at(spool, entry->previous))
        if (entry->launches > 0 && !entry->has_exited)
            text_printf(out, "%s%.*s (process %d)", out->length ? ", " : "", (int)entry->length, entry->text,
                        entry->user);
}

bool spool_has_user(const struct spool *spool, pid_t process)
{
    const struct spool_entry *entry = newest_entry(spool);
    while (entry && entry->user != process)
        entry = entry_at(spool, entry->previous);
    return entry != NULL;
}

bool spool_set_suppressions(struct spool *spool, const char *text)
{
    const struct spool_entry *entry = create_entry(spool, text);
    if (entry)
        spool->header->suppressions = offset_of(spool, entry);
    return entry != NULL;
}

const char *spool_suppressions(const struct spool *spool)
{
    const struct spool_entry *entry = spool->header ? entry_at(spool, spool->header->suppressions) : NULL;
    return entry ? entry->text : NULL;
}

void spool_note_lost_profile(struct spool *spool)
{
    if (spool->header)
        spool->header->lost_profile = true;
}

bool spool_lost_profile(const struct spool *spool) { return spool->header && spool->header->lost_profile; }

bool spool_lost_errors(const struct spool *spool)
{
    return (spool->header && spool->header->lost_errors) || (spool->alarm && *spool->alarm == spool->secret);
}

/* Test runners */

void spool_become_test_runner(void)
{
    struct spool *spool = spool_of_run();
    if (spool)
        spool->test_runner = getpid();
}

bool spool_has_test_runner(const struct spool *spool) { return spool->test_runner != 0; }

json_t *spool_take_for_test_runner(void)
{
    struct spool *spool = spool_of_run();
    const struct spool_entry *newest = spool ? newest_entry(spool) : NULL;
    json_t *records = json_array();
    for (const struct spool_entry *entry = newest; entry && offset_of(spool, entry) != spool->taken;
         entry = entry_at(spool, entry->previous)) {
        json_t *record =
            entry->test_runner == getpid() ? json_loadb(entry->text, entry->length, 0, NULL) : NULL;
        if (!record)
            continue;
        json_object_set_new(record, "id", json_integer(offset_of(spool, entry)));
        json_array_insert_new(records, 0, record);
    }
    if (newest)
        spool->taken = offset_of(spool, newest);
    return records;
}

void spool_mark_expected(uint32_t id)
{
    struct spool_entry *entry = entry_at(spool_of_run(), id);
    if (entry)
        entry->is_expected = true;
}

/* Reading */

json_t *spool_read(const struct spool *spool, json_t *repeated)
{
    ARRAY(const struct spool_entry *) entries = {0};
    for (const struct spool_entry *entry = newest_entry(spool); entry;
         entry = entry_at(spool, entry->previous))
        if (!entry->user)
            ARRAY_PUSH(entries, entry);

    json_t *records = json_array(), *by_fingerprint = json_object(), *repeats = json_object();
    for (size_t i = entries.count; i--;) {
        const struct spool_entry *entry = entries.items[i];
        json_t *record = json_loadb(entry->text, entry->length, 0, NULL);
        if (!record) {
            spool->header->lost_errors = true;
            continue;
        }
        json_object_del(record, RECORD_TEXT_KEY);
        if (entry->is_expected)
            record_mark_expected(record);
        const char *fingerprint = record_string(record, "fingerprint");
        json_t *first = json_object_get(by_fingerprint, fingerprint);
        record_add_count(record, entry->repeats);
        if (first) {
            record_add_count(first, record_count(record));
        } else {
            json_object_set(by_fingerprint, fingerprint, record);
            json_array_append(records, record);
        }
        if ((first || entry->repeats) && !json_object_get(repeats, fingerprint)) {
            json_object_set_new(repeats, fingerprint, json_true());
            json_array_append(repeated, first ? first : record);
        }
        json_decref(record);
    }
    json_decref(repeats);
    json_decref(by_fingerprint);
    free((void *)entries.items);
    return records;
}
