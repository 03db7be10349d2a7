/* Where nvcc's DWARF says that a variable is, in terms of the memory that image.h lays out. */
#ifndef DEBUGGER_LOCATION_H
#define DEBUGGER_LOCATION_H

#include "debugger/image.h"

enum location_kind { LOCATION_NOWHERE, LOCATION_CONSTANT, LOCATION_MEMORY };

/* The address is `base`, or what is stored there if `indirect`, plus `offset`. */
struct debug_location {
    enum location_kind kind;
    uint64_t start, end; /* the code for which it holds */
    bool in_frame;       /* `base` counts from the stack pointer */
    bool indirect;
    uint64_t base; /* or the constant */
    uint64_t offset;
    uint64_t view;     /* for gdbstub/fp8_view.h: if not 0, the address is doubled and added to this */
    bool dynamic_size; /* an extern __shared__ array, whose size in bytes follows its address */
};

typedef ARRAY(struct debug_location) location_list;

/* Appends those of an entry that lies in `function`, which is NULL at file scope. */
void read_locations(const struct debug_image *image, const struct debug_function *function,
                    const struct dwarf_entry *entry, location_list *list);

/* -1 if the function has none of that name. */
int64_t register_named(const struct ptx_function *function, const char *name);

#endif
