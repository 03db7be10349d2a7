/* Numbers in a text file: a row on each line, with commas, semicolons, tabs or spaces between. */
#ifndef CLI_LAUNCH_NUMBER_TABLE_H
#define CLI_LAUNCH_NUMBER_TABLE_H

#include "base/alloc.h"
#include "cli/launch/shape.h"
#include "library/number.h"

typedef ARRAY(number) number_list;

/* What separates the numbers in a file that is named .csv, .tsv or .txt; 0 for any other name. */
char number_table_separator(const char *path);

/* Whether the bytes have a number, and outside comments only what numbers and separators are made of. */
bool looks_like_number_table(const char *bytes, size_t size);

/* Appends the values, which all fit the type. On false, `problem` gets a clause that names the line. */
bool number_table_read(const char *bytes, size_t size, const struct number_type *type, number_list *values,
                       struct array_shape *shape, struct text *problem);

#endif
