/* A parser for each kind of value that an option can have. */
#ifndef OPTIONS_VALUES_H
#define OPTIONS_VALUES_H

#include <stdbool.h>
#include <stdint.h>

#include "base/text.h"

struct option_value {
    const char *spelling; /* the flag or the variable that the user wrote, with which an error begins */
    const char *text;
    uint64_t least, most; /* of a whole number */
    void *field;
    struct text *error;
};

typedef bool value_parser(const struct option_value *value);

/* Beside each is the type of its field. */
value_parser parse_text;      /* const char * */
value_parser parse_address;   /* const char *: a socket path or :PORT */
value_parser parse_switch;    /* bool: 0 or 1 */
value_parser parse_u32;       /* uint32_t */
value_parser parse_u64;       /* uint64_t */
value_parser parse_range;     /* uint64_t[2]: N, N-M or N- */
value_parser parse_bytes;     /* uint64_t: 81920 or 80K */
value_parser parse_extents;   /* uint32_t[3]: X, X,Y or X,Y,Z */
value_parser parse_tolerance; /* long double */
value_parser parse_checks;    /* uint32_t: emu_check bits */
value_parser parse_native;    /* enum emu_native */
value_parser parse_path;      /* enum emu_path */

/* Ends with a NULL name. */
extern const struct named_check {
    const char *name;
    uint32_t bits;
} named_checks[];

#endif
