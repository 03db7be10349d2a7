/* Writes a recording. Each record goes to the file at once, so a crash loses at most the last. */
#ifndef VALIDATION_FORMAT_WRITER_H
#define VALIDATION_FORMAT_WRITER_H

#include "base/map.h"
#include "validation/format/recording.h"

struct writer {
    int file;
    int error; /* the errno of the first write that failed; nothing is written after it */
    uint64_t size;
    uint32_t code_count;
    struct map chunks; /* by digest, to 1 + their number */
    struct arena arena;
};

/* Takes over an empty file. Fills in the date, and whether the emulator is what answers CUDA calls here. */
void writer_start(struct writer *writer, int file, struct origin origin);
/* Marks the recording as whole and closes it. Returns `error`. */
int writer_finish(struct writer *writer);
/* Appends to the first file the others, each of which a process has written and not finished. A torn record
 * is dropped, and leaves the recording cut short. Returns an errno. */
int recording_join(const char *const *paths, size_t count, bool is_whole);

/* Writes those chunks of the bytes that the file does not have yet. The result lives in `arena`. */
struct content writer_store(struct writer *writer, struct arena *arena, const void *bytes, uint64_t size);

/* Returns the number by which launches refer to it. */
uint32_t writer_add_code(struct writer *writer, struct recorded_code code);
/* Its inputs. Call it before the kernel runs, so that they survive whatever happens then. */
void writer_add_launch(struct writer *writer, struct recorded_launch launch);
/* The outcome of the latest launch. */
void writer_add_result(struct writer *writer, struct recorded_launch launch);
void writer_add_fact(struct writer *writer, struct recorded_fact fact);

bool emulator_is_loaded(void);
/* "13.0" for 13000, as cuDriverGetVersion numbers releases. */
const char *release_describe(struct arena *arena, uint32_t release);
/* The same, with the kernel module's own version where the system tells it. */
const char *driver_describe(struct arena *arena, uint32_t release);

#endif
