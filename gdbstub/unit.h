/* The state of describe_image. */
#ifndef GDBSTUB_UNIT_H
#define GDBSTUB_UNIT_H

#include "debugger/location.h"
#include "gdbstub/dwarf_writer.h"
#include "gdbstub/lines.h"

struct method {
    const struct dwarf_entry *function;
    const struct method *next;
};

struct compile_unit {
    struct dwarf_writer writer;
    struct line_program lines;
    struct text locations;
    const struct debug_image *image;
    struct map labels;           /* for nvcc's entries, and by name for functions that are inlined */
    ARRAY(const char *) inlined; /* those names */
    struct map methods;          /* by the offset of their class */
    struct dwarf_label *register_types[PTX_TYPE_COUNT];
};

/* debug_info.c */
void write_expression(struct text *out, const struct debug_location *location);
void add_location(struct compile_unit *unit, const location_list *list);
void add_base_type(struct dwarf_writer *writer, struct dwarf_label *label, const char *name,
                   uint32_t encoding, uint32_t size);
/* Those between two addresses that are `depth` calls in from the function, as the line table has them. */
void add_inlined_calls(struct compile_unit *unit, const struct debug_function *function, uint64_t start,
                       uint64_t end, size_t depth);
/* The bounds and frame base. */
void add_function_attributes(struct compile_unit *unit, const struct debug_function *function);
/* As a function's child, makes `ptx` visible in it. */
void import_registers(struct compile_unit *unit, const struct debug_function *function);
/* Opens an entry for each scope in a mangled name, and returns how many. `plain` gets the rest. */
size_t open_namespaces(struct compile_unit *unit, const char *mangled, const char **plain);
void close_namespaces(struct compile_unit *unit, size_t count);
/* nvcc wraps static names in a namespace that means nothing to the user. */
bool is_worth_demangling(const char *mangled);
/* The key's bytes must last. */
struct dwarf_label *label_for(struct compile_unit *unit, const void *key, size_t size);

/* rewrite.c. If the entry is a member function, its class will list it. */
void note_method(struct compile_unit *unit, const struct dwarf_entry *function);
/* Copies an entry of nvcc's, from directly under its unit. */
void rewrite_top_level(struct compile_unit *unit, const struct dwarf_entry *entry);

#endif
