#include "cli/doctor/doctor.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/mapped_file.h"
#include "cli/common/cards.h"
#include "cli/common/commands.h"
#include "cli/common/compile.h"
#include "cli/common/complain.h"
#include "cli/common/debuggee.h"
#include "cli/common/preload.h"
#include "cli/common/program.h"
#include "cli/common/scratch.h"
#include "runtime/binary/elf_sections.h"

void remark(struct examination *examination, enum health health, const char *format, ...)
{
    static const char *const labels[] = {"ok:", "warning:", "error:"};
    struct text text = {0};
    va_list arguments;
    va_start(arguments, format);
    text_vprintf(&text, format, arguments);
    va_end(arguments);
    if (!map_get(&examination->said, text.chars, text.length)) {
        char *kept = arena_string(&examination->arena, text.chars, text.length);
        map_put(&examination->said, kept, text.length, kept);
        const char *label = labels[health];
        for (char *rest = text.chars, *line; (line = strsep(&rest, "\n")); label = "")
            if (*line)
                print_safely(stdout, "%-9s%s\n", label, line);
        fflush(stdout);
    }
    examination->worst = health > examination->worst ? health : examination->worst;
    text_free(&text);
}

static bool examine_source(struct examination *examination, const char *path)
{
    /* As a library, since it may have no main. */
    static const char *const flags[] = {"-lineinfo", "-shared", "-Xcompiler=-fPIC", NULL};
    const char *program = arena_printf(&examination->arena, "%s/program.so", examination->scratch);
    if (compile_cuda(path, program, examination->card->compute_capability, flags))
        return examine_linked_file(examination, program, path);
    remark(examination, HEALTH_ERROR,
           "%s could not be compiled by itself\n"
           "mend it, or build the program in your own way and ask about that",
           path);
    return true;
}

enum file_kind { FILE_LINKED, FILE_SCRIPT, FILE_OTHER };

static enum file_kind kind_of(const struct mapped_file *file)
{
    if (file->size >= 2 && memcmp(file->bytes, "#!", 2) == 0)
        return FILE_SCRIPT;
    Elf *elf = elf_open_bytes(file->bytes, file->size);
    GElf_Ehdr header;
    const bool linked = gelf_getehdr(elf, &header) && header.e_machine != EM_CUDA && header.e_type != ET_REL;
    elf_end(elf);
    return linked ? FILE_LINKED : FILE_OTHER;
}

static bool examine(struct examination *examination, char **words)
{
    const char *name = words[0];
    const char *on_path = strchr(name, '/') ? NULL : program_search(&examination->arena, name);
    const char *path = on_path ? on_path : name;
    struct mapped_file file;
    const char *problem = mapped_file_open(&file, path);
    if (problem)
        return complain("cannot read '%s': %s", name, problem);
    const enum file_kind kind = kind_of(&file);
    mapped_file_close(&file);

    if (is_cuda_source(path))
        return examine_source(examination, path);
    if (is_python_command(path))
        return examine_python(examination, path, words);
    if (kind == FILE_LINKED)
        return examine_linked_file(examination, path, name);
    if (kind == FILE_OTHER)
        return examine_device_code(examination, path, name, false);
    remark(examination, HEALTH_WARNING,
           "%s is a script, and only running it would show what it starts\nask about each CUDA program that "
           "it runs",
           name);
    examination->uses_cuda = true;
    return true;
}

static int conclude(struct examination *examination, const char *name)
{
    if (!examination->uses_cuda && examination->worst != HEALTH_ERROR)
        remark(
            examination, HEALTH_WARNING,
            "%s shows no sign of using CUDA\nask about any library that it opens, or program that it starts",
            name);
    const char *obstacle =
        program_search(&examination->arena, "gdb") ? debuggee_host_obstacle(&examination->arena) : NULL;
    if (obstacle) /* which says nothing of the program */
        print_safely(stdout, "note:    'ptxemu gdb' can debug kernels, but not host code: %s\n", obstacle);
    const bool failed = examination->worst == HEALTH_ERROR;
    print_safely(stdout, "\n%s %s on %s%s\n", name, failed ? "cannot run" : "can run", examination->card->id,
                 examination->worst == HEALTH_WARNING ? ", with warnings" : "");
    return failed ? STATUS_FOUND_ERROR : EXIT_SUCCESS;
}

static int examine_for(const struct gpu_model *card, const struct settings *settings, char **words)
{
    struct examination examination = {.card = card, .allow_newer_ptx = settings->allow_newer_ptx};
    examination.scratch = scratch_create(&examination.arena);
    examination.libraries = preload_find_libraries(&examination.arena);
    const bool examined = examination.scratch && examination.libraries && examine(&examination, words);
    const int status = examined ? conclude(&examination, words[0]) : STATUS_WRONG_CALL;
    scratch_remove(examination.scratch);
    map_free(&examination.said);
    map_free(&examination.provided_calls);
    arena_free(&examination.arena);
    return status;
}

static int examine_operands(const struct command_line *line)
{
    card_list cards = {0};
    const int status = cards_open_one(line->settings.gpu, &cards)
                           ? examine_for(cards.items[0], &line->settings, line->operands.items)
                           : STATUS_WRONG_CALL;
    cards_close(&cards);
    return status;
}

const struct command doctor_command = {
    .name = "doctor",
    .summary = "say whether a program can run, and what to change if not",
    .usage = "ptxemu doctor [OPTIONS] PROGRAM [ARG...]",
    .description =
        "Says whether a program can run under ptxemu, and what to change if not. It is not run.\n"
        "PROGRAM is a binary, a library, a .cu file, device code, or a Python interpreter or script.",
    .notes = "The options are those of 'ptxemu run', of which --gpu and --allow-newer-ptx matter.\n"
             "The exit status is 0 if it can run, 1 if it cannot, and 2 for a wrong call.\n\n"
             "examples:\n"
             "$ ptxemu doctor --gpu t4 ./app\n"
             "$ ptxemu doctor python app.py",
    .taker = FOR_DOCTOR,
    .operand_rule = OPERANDS_END_OPTIONS,
    .first_operand = "program to examine",
    .run = examine_operands,
};
