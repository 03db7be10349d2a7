#include "validation/format/writer.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "validation/format/container.h"
#include "validation/format/fields.h"

static void write_bytes(struct writer *writer, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size && !writer->error;) {
        const ssize_t written = write(writer->file, (const char *)bytes + done, size - done);
        if (written >= 0)
            done += (size_t)written;
        else if (errno != EINTR)
            writer->error = errno;
    }
    writer->size += size;
}

static void write_record(struct writer *writer, enum record_kind kind, const void *bytes, size_t size)
{
    if (size > MAX_RECORD_BYTES) {
        writer->error = EFBIG;
        return;
    }
    struct text packed = {0};
    record_pack(&packed, kind, bytes, (uint32_t)size);
    write_bytes(writer, packed.chars, packed.length);
    text_free(&packed);
}

#define WRITE_FIELDS(writer, kind, describe, value)                \
    do {                                                           \
        struct text bytes = {0};                                   \
        describe(&(struct fields){.out = &bytes}, (value));        \
        write_record((writer), (kind), bytes.chars, bytes.length); \
        text_free(&bytes);                                         \
    } while (0)

bool emulator_is_loaded(void) { return dlopen("libptxemu-runtime.so", RTLD_LAZY | RTLD_NOLOAD) != NULL; }

const char *release_describe(struct arena *arena, uint32_t release)
{
    return release ? arena_printf(arena, "%u.%u", release / 1000, release % 1000 / 10) : "unknown";
}

const char *driver_describe(struct arena *arena, uint32_t release)
{
    char version[32];
    FILE *file = fopen("/sys/module/nvidia/version", "re");
    const bool known = file && fscanf(file, "%31s", version) == 1;
    if (file)
        fclose(file);
    const char *api = release_describe(arena, release);
    return known ? arena_printf(arena, "%s (CUDA %s)", version, api) : api;
}

void writer_start(struct writer *writer, int file, struct origin origin)
{
    *writer = (struct writer){.file = file};
    const uint32_t version = RECORDING_VERSION;
    write_bytes(writer, RECORDING_SIGNATURE, SIGNATURE_BYTES);
    write_bytes(writer, &version, sizeof version);

    char date[32];
    const time_t now = time(NULL);
    struct tm parts;
    strftime(date, sizeof date, "%Y-%m-%d", gmtime_r(&now, &parts));
    origin.date = date;
    origin.emulated |= emulator_is_loaded();
    WRITE_FIELDS(writer, RECORD_ORIGIN, fields_origin, &origin);
}

int writer_finish(struct writer *writer)
{
    write_record(writer, RECORD_END, "", 0);
    if (close(writer->file) != 0 && !writer->error)
        writer->error = errno;
    map_free(&writer->chunks);
    arena_free(&writer->arena);
    return writer->error;
}

/* The size of its preamble and whole records; 0 if it has no whole record. */
static size_t sound_bytes(const struct mapped_file *file)
{
    size_t end = PREAMBLE_BYTES;
    struct record record;
    while (end < file->size &&
           record_find((const uint8_t *)file->bytes + end, file->size - end, &record) == RECORD_SOUND)
        end += sizeof record.header + record.header.stored_size;
    return end > PREAMBLE_BYTES ? end : 0;
}

int recording_join(const char *const *paths, size_t count, bool is_whole)
{
    struct writer writer = {.file = open(paths[0], O_WRONLY | O_APPEND | O_CLOEXEC)};
    if (writer.file < 0)
        return errno;
    for (size_t i = 0; i < count; i++) {
        struct mapped_file part = {0};
        const size_t end = mapped_file_open(&part, paths[i]) ? 0 : sound_bytes(&part);
        const size_t start = writer.size ? min_u64(PREAMBLE_BYTES, end) : 0;
        is_whole &= end && end == part.size;
        if (i > 0)
            write_bytes(&writer, part.bytes + start, end - start);
        else if (ftruncate(writer.file, (off_t)(writer.size = end)) != 0)
            writer.error = errno;
        mapped_file_close(&part);
    }
    if (is_whole)
        return writer_finish(&writer);
    close(writer.file);
    return writer.error;
}

struct digest {
    uint64_t halves[2];
};

/* Each step is one-to-one in the word, so chunks that differ in a single word never share a digest. */
static struct digest digest_of(const uint8_t *bytes, size_t size)
{
    uint64_t a = size, b = ~size;
    for (size_t at = 0; at < size; at += sizeof a) {
        uint64_t word = 0;
        if (size - at >= sizeof word)
            memcpy(&word, bytes + at, sizeof word);
        else
            memcpy(&word, bytes + at, size - at);
        a = (a ^ word) * 0x9e3779b97f4a7c15u;
        a ^= a >> 32;
        b = (b + a) * 0xd1342543de82ef95u;
        b ^= b >> 29;
    }
    return (struct digest){{a, b}};
}

static uint32_t store_chunk(struct writer *writer, const uint8_t *bytes, size_t size)
{
    const struct digest digest = digest_of(bytes, size);
    uintptr_t entry = (uintptr_t)map_get(&writer->chunks, &digest, sizeof digest);
    if (!entry) {
        entry = writer->chunks.count + 1;
        map_put(&writer->chunks, arena_copy(&writer->arena, &digest, sizeof digest), sizeof digest,
                (void *)entry);
        write_record(writer, RECORD_CHUNK, bytes, size);
    }
    return (uint32_t)(entry - 1);
}

struct content writer_store(struct writer *writer, struct arena *arena, const void *bytes, uint64_t size)
{
    uint32_t *chunks = ARENA_NEW(arena, uint32_t, chunk_count(size));
    for (uint64_t at = 0; at < size; at += CHUNK_BYTES)
        chunks[at / CHUNK_BYTES] =
            store_chunk(writer, (const uint8_t *)bytes + at, min_u64(CHUNK_BYTES, size - at));
    return (struct content){size, chunks};
}

uint32_t writer_add_code(struct writer *writer, struct recorded_code code)
{
    WRITE_FIELDS(writer, RECORD_CODE, fields_code, &code);
    return writer->code_count++;
}

void writer_add_launch(struct writer *writer, struct recorded_launch launch)
{
    WRITE_FIELDS(writer, RECORD_LAUNCH, fields_launch, &launch);
    if (launch.image_count || launch.tensor_map_count)
        WRITE_FIELDS(writer, RECORD_HANDLES, fields_handles, &launch);
}

void writer_add_result(struct writer *writer, struct recorded_launch launch)
{
    WRITE_FIELDS(writer, RECORD_RESULT, fields_result, &launch);
}

void writer_add_fact(struct writer *writer, struct recorded_fact fact)
{
    WRITE_FIELDS(writer, RECORD_FACT, fields_fact, &fact);
}
