/* NumPy's .npy format, versions 1.0 to 3.0. */
#ifndef CLI_LAUNCH_NPY_H
#define CLI_LAUNCH_NPY_H

#include "cli/launch/shape.h"
#include "library/number.h"

/* A complex array is one of floats, with a last axis of 2. */
struct npy_array {
    const struct number_type *type;
    struct array_shape shape;
    const uint8_t *data; /* borrowed; holds all the elements */
    bool big_endian, fortran_order, is_complex;
};

bool npy_has_magic(const uint8_t *bytes, size_t size);

/* On false, `problem` gets the cause, as a clause: "it is cut short: ...". */
bool npy_read(const uint8_t *bytes, size_t size, struct npy_array *array, struct text *problem);

/* The bytes of an element in our byte order. `index` counts in C order, whatever the file's. */
void npy_element(const struct npy_array *array, uint64_t index, uint8_t *bytes);

/* The type as which to save another: itself, or f32 for the floats that NumPy lacks. */
const struct number_type *npy_type_for(const struct number_type *type);

/* All that comes before the elements of a little-endian array in C order. */
void npy_write_header(const struct number_type *type, const struct array_shape *shape, struct text *out);

#endif
