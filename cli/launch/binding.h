/* A command line's arguments, checked against a kernel's parameters and laid out as it takes them. */
#ifndef CLI_LAUNCH_BINDING_H
#define CLI_LAUNCH_BINDING_H

#include "cli/launch/call.h"
#include "cli/launch/contents.h"

struct bound_buffer {
    const struct argument *argument;
    struct contents contents, expected;
    uint64_t offset;  /* of its address in the block, unless it is a variable */
    uint64_t address; /* once it is on the device */
    uint8_t *bytes;
    uint64_t digest; /* of those before the launch */
};

struct binding {
    uint8_t *block;
    ARRAY(struct bound_buffer) buffers;
    struct arena arena;
};

/* Reads the files that they name. On false, `problem` gets a clause. Free the binding either way. */
bool binding_create(struct binding *binding, const struct launch_call *call,
                    const struct ptx_function *kernel, struct text *problem);
void binding_free(struct binding *binding);

#endif
