/* One run of a recorded launch on an emulated device.
 *
 * Buffers get new addresses here, so every aligned word of the arguments and buffers that points into one is
 * moved with it, and is moved back before results are compared. */
#ifndef VALIDATION_REPLAY_RUN_H
#define VALIDATION_REPLAY_RUN_H

#include "emu/texture.h"
#include "validation/format/recording.h"

typedef ARRAY(struct ptx_module *) linked_units;

/* Parses and links. Free them even if it fails. */
bool units_load(const struct recording *recording, const struct recorded_code *code, linked_units *units,
                struct text *error);
void units_free(linked_units *units);

struct placed_buffer {
    const struct recorded_buffer *recorded;
    uint64_t address, allocation; /* the latter if it is the first in one */
    uint8_t *bytes;
    const struct ptx_variable *variable; /* or NULL */
};

/* From one set of addresses to the other. */
struct address_move {
    uint64_t from, size, to;
    struct placed_buffer *buffer;
};

struct replay_run {
    const struct recording *recording;
    const struct recorded_launch *launch;
    const linked_units *units;
    const struct gpu_model *model;
    struct emu_engine *engine;
    struct emu_device *device;
    /* Allocations that touch on the card stay so: a pointer to the end of one is the start of the other. */
    bool keep_neighbours;

    struct emu_program *program;
    struct emu_kernel *kernel;
    struct placed_buffer *buffers;         /* as in the launch */
    struct address_move *inward, *outward; /* one for each, sorted */
    uint8_t *arguments;                    /* with the card's addresses */
    ARRAY(struct emu_handle_alias) images;
    enum emu_status status;
};

/* Loads the program and the recorded inputs. */
bool run_prepare(struct replay_run *run, struct text *error);
/* Sets `status`. False if the launch could not start. */
bool run_execute(struct replay_run *run, struct text *error);
/* Frees what the other two made, whether or not they succeeded. */
void run_release(struct replay_run *run);

/* Where a recorded address lies here; or 0. */
uint64_t run_moved_address(const struct replay_run *run, uint64_t address);
/* The buffer that holds this address of the emulator's, or NULL. */
struct placed_buffer *run_buffer_at(const struct replay_run *run, uint64_t address);
/* Where the buffer differs from `expected` by a word that is one of our addresses, puts the card's there. */
void run_restore_pointers(const struct replay_run *run, const struct placed_buffer *buffer,
                          const uint8_t *expected);

#endif
