#include "runtime/binary/tool.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/cache.h"
#include "base/map.h"

static void read_all(int file, struct text *out)
{
    char chunk[4096];
    for (ssize_t size; (size = TEMP_FAILURE_RETRY(read(file, chunk, sizeof chunk))) > 0;)
        text_append(out, chunk, (size_t)size);
}

/* Running */

/* The program may reap our child or ignore SIGCHLD, and then there is no exit status. */
enum outcome { FAILED, SUCCEEDED, ENDED_UNSEEN };

/* The environment is empty, so the child loads none of our libraries and speaks the C locale. */
static enum outcome spawn_and_wait(const char *const *arguments, int input, int output)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
    pid_t child = 0;
    char *const environment[] = {NULL};
    const int error =
        posix_spawn(&child, arguments[0], &actions, NULL, (char *const *)arguments, environment);
    posix_spawn_file_actions_destroy(&actions);
    if (error)
        return FAILED;

    int status = 0;
    if (TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0)
        return ENDED_UNSEEN;
    return WIFEXITED(status) && WEXITSTATUS(status) == 0 ? SUCCEEDED : FAILED;
}

static enum outcome run(const char *const *arguments, const char *input, size_t length, struct text *output)
{
    const int in = memfd_create("ptxemu-input", MFD_CLOEXEC),
              out = memfd_create("ptxemu-output", MFD_CLOEXEC);
    enum outcome outcome = FAILED;
    if (in >= 0 && out >= 0 && dprintf(in, "%s", input) == (int)length && lseek(in, 0, SEEK_SET) == 0)
        outcome = spawn_and_wait(arguments, in, out);
    if (out >= 0 && lseek(out, 0, SEEK_SET) == 0)
        read_all(out, output);
    if (in >= 0)
        close(in);
    if (out >= 0)
        close(out);
    return outcome;
}

/* The cache */

/* Named after the input, the arguments, and the size and age of the tool. False if there is no place. */
static bool cache_path(const char *const *arguments, const char *input, size_t length, struct text *path)
{
    struct stat tool;
    if (stat(arguments[0], &tool) != 0 || !cache_folder(path))
        return false;

    struct text command = {0};
    text_printf(&command, "%jd %jd", (intmax_t)tool.st_size, (intmax_t)tool.st_mtime);
    for (; *arguments; arguments++)
        text_printf(&command, "\n%s", *arguments);
    text_printf(path, "/tools-v1/%016" PRIx64 "-%zx-%016" PRIx64, hash_bytes(input, length), length,
                hash_bytes(command.chars, command.length));
    text_free(&command);
    return true;
}

static bool cache_load(const char *path, struct text *output)
{
    const int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return false;
    read_all(file, output);
    close(file);
    return output->length > 0;
}

bool tool_run_cached(const char *const *arguments, const char *input, size_t length, struct text *output)
{
    struct text path = {0};
    const bool has_cache = cache_path(arguments, input, length, &path);
    enum outcome outcome = SUCCEEDED;
    if (!has_cache || !cache_load(path.chars, output)) {
        outcome = run(arguments, input, length, output);
        if (has_cache && outcome == SUCCEEDED)
            cache_store(path.chars, output->chars, output->length); /* failing only costs time */
    }
    text_free(&path);
    return outcome != FAILED;
}
