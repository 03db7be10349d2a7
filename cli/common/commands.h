/* The subcommands, and what each gets of its command line. */
#ifndef CLI_COMMON_COMMANDS_H
#define CLI_COMMON_COMMANDS_H

#include "base/alloc.h"
#include "options/table.h"

enum { STATUS_FOUND_ERROR = 1, STATUS_WRONG_CALL = 2, STATUS_SIGNAL_BASE = 128 };

typedef ARRAY(char *) word_list;

/* An option with its value, or an operand. */
struct command_item {
    const struct option_row *option; /* NULL for an operand */
    const char *value;
};

/* Each flag has set its variable, so the environment says the same as `settings`. */
struct command_line {
    struct settings settings;
    word_list operands;               /* a NULL follows them, uncounted */
    ARRAY(struct command_item) items; /* in their order */
    word_list own_words;     /* the whole line without the options that variables carry; then a NULL */
    word_list foreign_words; /* the options for another program */
    bool has_separator;      /* "--" ended the options */
    bool wants_help;
};

enum operand_rule {
    OPERANDS_ANYWHERE,
    OPERANDS_MAY_BE_NEGATIVE, /* anywhere too, and a word with one dash is an operand */
    OPERANDS_END_OPTIONS,     /* they are a program and its arguments */
};

struct command {
    const char *name, *summary;
    unsigned taker; /* its FOR_* bit in the table of options */
    const char *usage, *description,
        *notes; /* its help, in the markup of help.h; the options precede the notes */
    enum operand_rule operand_rule;
    const char *first_operand; /* "program to run"; NULL if it needs none */
    /* If it passes unknown options on to another program: whether the next word belongs to this one. */
    bool (*foreign_option_takes_value)(const char *option);
    int (*run)(const struct command_line *line); /* returns the exit status */
};

extern const struct command run_command, launch_command, gdb_command, debug_command, doctor_command,
    limits_command, gpus_command, record_command, diff_command;

/* All of them, up to a NULL. */
extern const struct command *const commands[];
/* Or NULL. */
const struct command *command_named(const char *name);

/* Parses the words after argv[0], and runs the command, prints its help or complains. Gives the exit status.
 */
int command_main(const struct command *command, int argc, char **argv);

/* How often the flag was given. */
size_t command_line_count(const struct command_line *line, const char *flag);

#endif
