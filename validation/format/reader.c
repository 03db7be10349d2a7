#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "validation/format/container.h"
#include "validation/format/fields.h"

/* For the records that are kept in memory, which chunks are not. */
enum { UNPACKING_ALLOWANCE = 256 << 20, UNPACKING_RATIO = 64 };

static const char *check_preamble(struct recording *recording)
{
    const struct mapped_file *file = &recording->file;
    uint32_t version = 0;
    if (file->size >= PREAMBLE_BYTES && memcmp(file->bytes, RECORDING_SIGNATURE, SIGNATURE_BYTES) == 0)
        memcpy(&version, file->bytes + SIGNATURE_BYTES, sizeof version);
    if (version == 0)
        return "it is not a ptxemu recording";
    if (version > RECORDING_VERSION)
        return arena_printf(&recording->arena,
                            "it has format version %u, and this ptxemu reads up to version %d; "
                            "use a newer ptxemu",
                            version, RECORDING_VERSION);
    return NULL;
}

/* The first process speaks for them all. */
static void take_origin(struct recording *recording, struct fields *fields)
{
    struct origin later = {0};
    fields_origin(fields, recording->process_count++ ? &later : &recording->origin);
    recording->origin.emulated |= later.emulated;
    recording->first_chunk = recording->chunks.count;
    recording->first_code = recording->codes.count;
}

static bool take_fields(struct recording *recording, enum record_kind kind, struct fields *fields)
{
    const size_t launches = recording->launches.count;
    if (kind != RECORD_ORIGIN && !recording->process_count)
        return false;
    switch (kind) {
    case RECORD_ORIGIN: take_origin(recording, fields); break;
    case RECORD_CODE:
        ARRAY_PUSH(recording->codes, (struct recorded_code){0});
        fields_code(fields, &recording->codes.items[recording->codes.count - 1]);
        break;
    case RECORD_LAUNCH:
        ARRAY_PUSH(recording->launches, (struct recorded_launch){.error = ""});
        fields_launch(fields, &recording->launches.items[launches]);
        break;
    case RECORD_HANDLES:
    case RECORD_RESULT:
        if (!launches)
            return false;
        (kind == RECORD_RESULT ? fields_result : fields_handles)(fields,
                                                                 &recording->launches.items[launches - 1]);
        break;
    case RECORD_FACT:
        ARRAY_PUSH(recording->facts, (struct recorded_fact){0});
        fields_fact(fields, &recording->facts.items[recording->facts.count - 1]);
        break;
    case RECORD_END: break;
    default: return false;
    }
    return !fields->malformed && !fields->left;
}

static const char *damage(struct recording *recording, size_t offset, const char *symptom)
{
    return arena_printf(&recording->arena, "it is damaged: the record at byte %zu, after %zu launches, %s",
                        offset, recording->launches.count, symptom);
}

static const char *take_record(struct recording *recording, const struct record *record, size_t offset)
{
    if (record->header.kind == RECORD_CHUNK) {
        ARRAY_PUSH(recording->chunks, *record);
        return NULL;
    }
    uint8_t *bytes = malloc(record->header.size + 1);
    const char *problem = bytes ? record_unpack(record, bytes) : strerror(ENOMEM);
    struct fields fields = {
        .next = bytes, .left = record->header.size, .arena = &recording->arena, .so_far = recording};
    if (!problem && !take_fields(recording, record->header.kind, &fields))
        problem = damage(recording, offset, "is malformed");
    free(bytes);
    return problem;
}

static const char *take_records(struct recording *recording)
{
    const struct mapped_file *file = &recording->file;
    uint64_t allowance = UNPACKING_ALLOWANCE + (uint64_t)UNPACKING_RATIO * file->size;
    struct record record;
    for (size_t offset = PREAMBLE_BYTES; offset < file->size;
         offset += sizeof record.header + record.header.stored_size) {
        const enum record_state state =
            record_find((const uint8_t *)file->bytes + offset, file->size - offset, &record);
        if (state == RECORD_DAMAGED)
            return damage(recording, offset, "fails its checksum");
        recording->cut_short = state == RECORD_CUT_SHORT || record.header.kind != RECORD_END;
        if (state == RECORD_CUT_SHORT)
            break;
        if (record.header.kind != RECORD_CHUNK &&
            __builtin_sub_overflow(allowance, record.header.size, &allowance))
            return "its records unpack to more than the limit of 256 MiB and 64 times its size";
        const char *problem = take_record(recording, &record, offset);
        if (problem)
            return problem;
    }
    return recording->origin.card ? NULL : "it was cut short before its first record";
}

struct recording *recording_open(const char *path, struct text *error)
{
    struct recording *recording = must_calloc(1, sizeof *recording);
    const char *problem = mapped_file_open(&recording->file, path);
    problem = problem ? problem : check_preamble(recording);
    problem = problem ? problem : take_records(recording);
    if (!problem)
        return recording;
    text_printf(error, "cannot read '%s': %s", path, problem);
    recording_close(recording);
    return NULL;
}

void recording_close(struct recording *recording)
{
    mapped_file_close(&recording->file);
    free(recording->codes.items);
    free(recording->launches.items);
    free(recording->facts.items);
    free(recording->chunks.items);
    arena_free(&recording->arena);
    free(recording);
}

bool recording_read(const struct recording *recording, const struct content *content, void *bytes,
                    struct text *error)
{
    for (uint64_t i = 0; i < chunk_count(content->size); i++) {
        const char *problem =
            record_unpack(&recording->chunks.items[content->chunks[i]], (uint8_t *)bytes + i * CHUNK_BYTES);
        if (problem) {
            text_printf(error, "cannot read the recording: %s", problem);
            return false;
        }
    }
    return true;
}

void *recording_load(const struct recording *recording, const struct content *content, struct text *error)
{
    void *bytes = calloc(content->size + 1, 1);
    if (!bytes)
        text_printf(error, "there is no room for %" PRIu64 " recorded bytes", content->size);
    else if (recording_read(recording, content, bytes, error))
        return bytes;
    free(bytes);
    return NULL;
}

void origin_describe(const struct origin *origin, struct text *out)
{
    if (origin->emulated)
        text_printf(out, "the emulator, standing in for %s (not a real card), %s", origin->card,
                    origin->date);
    else
        text_printf(out, "%s, driver %s, toolkit %s, %s", origin->card, origin->driver, origin->toolkit,
                    origin->date);
}
