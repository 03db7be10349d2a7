#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/common/cards.h"
#include "cli/common/commands.h"
#include "cli/common/compile.h"
#include "cli/common/complain.h"
#include "cli/common/help.h"
#include "cli/complete/complete.h"

const struct command *const commands[] = {
    &run_command,    &launch_command, &gdb_command,    &debug_command, &doctor_command,
    &limits_command, &gpus_command,   &record_command, &diff_command,  NULL};

static int complain_of_unknown(const char *word)
{
    if (*word == '-')
        complain("unknown option '%s'; options follow the command, as in 'ptxemu run --gpu t4 ./app'", word);
    else if (strpbrk(word, "./"))
        complain("unknown command '%s'; did you mean 'ptxemu run %s'?", word, word);
    else
        complain("unknown command '%s'; see 'ptxemu --help'", word);
    return STATUS_WRONG_CALL;
}

/* For the Python API. The words are GPU SOURCE OUTPUT [NVCC_FLAG...], and an empty GPU is the default. */
static int compile_for_card(char **words)
{
    card_list cards = {0};
    const bool compiled =
        cards_open_one(*words[0] ? words[0] : default_settings.gpu, &cards) &&
        compile_cuda(words[1], words[2], cards.items[0]->compute_capability, (const char *const *)words + 3);
    cards_close(&cards);
    return compiled ? EXIT_SUCCESS : STATUS_WRONG_CALL;
}

static int dispatch(int argc, char **argv)
{
    if (argc > 0 && strcmp(basename(argv[0]), "ptxemu-gdb") == 0)
        return command_main(&gdb_command, argc, argv);
    if (argc < 2) {
        dup2(STDERR_FILENO, STDOUT_FILENO);
        print_overview(HELP_AS_TEXT);
        return STATUS_WRONG_CALL;
    }
    const char *word = argv[1];
    if (command_named(word))
        return command_main(command_named(word), argc - 1, argv + 1);
    if (strcmp(word, "__compile") == 0 && argc >= 5)
        return compile_for_card(argv + 2);
    if (is_help_flag(word))
        print_overview(HELP_AS_TEXT);
    else if (strcmp(word, "--version") == 0)
        puts("ptxemu " PTXEMU_VERSION);
    else if (strcmp(word, "__complete") == 0)
        print_completions(argv + 2);
    else if (strcmp(word, "__manual") == 0)
        print_manual();
    else
        return complain_of_unknown(word);
    return EXIT_SUCCESS;
}

/* Were one of them closed, an output file would take its number, and our messages with it. */
static void occupy_standard_descriptors(void)
{
    int file;
    while ((file = open("/dev/null", O_RDONLY | O_CLOEXEC)) >= 0 && file <= STDERR_FILENO)
        continue;
    close(file);
}

int main(int argc, char **argv)
{
    occupy_standard_descriptors();
    const int status = dispatch(argc, argv);
    if (status != EXIT_SUCCESS || (fflush(stdout) == 0 && !ferror(stdout)))
        return status;
    complain("cannot write the output: %s", strerror(errno));
    return STATUS_FOUND_ERROR;
}
