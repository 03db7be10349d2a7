#include "runtime/binary/ptxas.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/tool_path.h"
#include "models/limits.h"
#include "runtime/binary/tool.h"

/* A program that asks about this many kernels of a module is likely to ask about the rest. */
enum { KERNELS_ASSEMBLED_SINGLY = 16 };

typedef ARRAY(const char *) argument_list;

void ptxas_cache_init(struct ptxas_cache *cache)
{
    *cache = (struct ptxas_cache){0};
    pthread_mutex_init(&cache->lock, NULL);
}

void ptxas_cache_free(struct ptxas_cache *cache)
{
    map_free(&cache->logs);
    arena_free(&cache->arena);
    pthread_mutex_destroy(&cache->lock);
}

/* The command */

bool ptxas_options_contract(struct byte_range options)
{
    static const char *const preventing[] = {" fmad false ",  " O0 ", " O 0 ",
                                             " opt level 0 ", " g ",  " device debug "};
    /* With single spaces for all punctuation, "--fmad=false" and "-fmad false" read alike. */
    struct text words = {0};
    text_printf(&words, " ");
    for (size_t i = 0; i <= options.size; i++) {
        const bool separates = i == options.size || strchr(" -=,", options.start[i]);
        if (!separates || words.chars[words.length - 1] != ' ')
            text_append(&words, separates ? " " : (const char *)&options.start[i], 1);
    }
    bool contracts = true;
    for (size_t i = 0; i < COUNT_OF(preventing); i++)
        contracts &= !strstr(words.chars, preventing[i]);
    text_free(&words);
    return contracts;
}

/* The options come from a file that we were only asked to look at, so nothing else gets through. */
static bool bears_on_registers(const char *option, bool *takes_value)
{
    static const struct {
        const char *name;
        bool has_value;
    } known[] = {
        {"maxrregcount", true},   {"O", true},
        {"opt-level", true},      {"maxntid", true},
        {"minnctapersm", true},   {"g", false},
        {"device-debug", false},  {"dont-merge-basicblocks", false},
        {"return-at-end", false}, {"register-usage-level", true},
        {"regUsageLevel", true},
    };
    const char *name = option + strspn(option, "-");
    for (size_t i = 0; name != option && i < COUNT_OF(known); i++) {
        const size_t length = strlen(known[i].name);
        if (strncmp(name, known[i].name, length) != 0)
            continue;
        const char *value = name + length;
        *takes_value = known[i].has_value && !*value;
        if (!*value || (known[i].has_value && strspn(value, "=,0123456789") == strlen(value)))
            return true;
    }
    return false;
}

static void add_recorded_options(argument_list *arguments, struct byte_range options, struct arena *arena)
{
    char *words = options.size ? arena_string(arena, (const char *)options.start, options.size) : NULL;
    bool value_follows = false;
    for (const char *word; (word = strsep(&words, " "));) {
        const bool is_value = value_follows && isdigit((unsigned char)*word);
        value_follows = false;
        bool takes_value = false;
        if (is_value || bears_on_registers(word, &takes_value)) {
            ARRAY_PUSH(*arguments, word);
            value_follows = takes_value;
        }
    }
}

/* ptxas refuses any byte beyond ASCII, though one can stand only in a comment or a file's name. */
static char *ascii_text(const struct ptx_module *module)
{
    char *text = must_strdup(module->text);
    for (char *at = text; *at; at++)
        if (*at & 0x80)
            *at = '?';
    return text;
}

/* From "ptxas /dev/stdin, line 4; error   : MESSAGE" or "ptxas fatal   : MESSAGE". */
static const char *first_error(const char *log, struct arena *arena)
{
    const char *error = strstr(log, "error   : ");
    error = error ? error : strstr(log, "fatal   : ");
    if (!error)
        return "ptxas failed";
    const char *message = error + strlen("error   : "), *line = error;
    while (line > log && line[-1] != '\n')
        line--;
    const char *place = memmem(line, (size_t)(error - line), " line ", strlen(" line "));
    return arena_printf(arena, "ptxas refuses%.*s: %.*s", place ? (int)strcspn(place, ";") : 0,
                        place ? place : "", (int)strcspn(message, "\n"), message);
}

struct assembly {
    const char *log;     /* empty on failure */
    const char *failure; /* or NULL */
};

static struct assembly assemble(const struct ptx_module *module, const struct ptxas_request *request,
                                bool linked, struct arena *arena)
{
    struct text path = {0}, log = {0};
    if (!tool_find("ptxas", &path))
        return (struct assembly){"", "ptxas is not on PATH or in CUDA_HOME"};
    const char suffix[] = {module->target_suffix, '\0'};
    const char *const fixed[] = {path.chars, "/dev/stdin", "-o", "/dev/null", "-v", "-arch"};

    argument_list arguments = {0};
    for (size_t i = 0; i < COUNT_OF(fixed); i++)
        ARRAY_PUSH(arguments, fixed[i]);
    ARRAY_PUSH(arguments, arena_printf(arena, "sm_%" PRIu32 "%s", request->target, suffix));
    add_recorded_options(&arguments, request->options, arena);
    if (!linked)
        ARRAY_PUSH(arguments, "--compile-only");
    if (request->scope == USAGE_ONE_KERNEL)
        ARRAY_PUSH(arguments, arena_printf(arena, "--entry=%s", request->kernel->name));
    ARRAY_PUSH(arguments, NULL);

    char *text = ascii_text(module);
    struct assembly assembly = {.log = ""};
    if (tool_run_cached(arguments.items, text, module->text_length, &log))
        assembly.log = arena_string(arena, text_string(&log), log.length);
    else
        assembly.failure = first_error(text_string(&log), arena);
    free(text);
    free((void *)arguments.items);
    text_free(&path);
    text_free(&log);
    return assembly;
}

static const struct assembly *assemble_once(struct ptxas_cache *cache, struct ptxas_request request,
                                            bool linked)
{
    const struct ptx_module *module = request.kernel->module;
    pthread_mutex_lock(&cache->lock);
    if (!linked || cache->logs.count >= KERNELS_ASSEMBLED_SINGLY)
        request.scope = USAGE_WHOLE_MODULE;
    const char *key = arena_printf(&cache->arena, "%" PRIx64 " %" PRIu32 " %d %s",
                                   hash_bytes(module->text, module->text_length), request.target, linked,
                                   request.scope == USAGE_ONE_KERNEL ? request.kernel->name : "");
    struct assembly *assembly = map_get(&cache->logs, key, strlen(key));
    if (!assembly) {
        assembly = ARENA_NEW(&cache->arena, struct assembly, 1);
        *assembly = assemble(module, &request, linked, &cache->arena);
        map_put(&cache->logs, key, strlen(key), assembly);
    }
    pthread_mutex_unlock(&cache->lock);
    return assembly;
}

/* The log */

/* The number just before `words`, looking no further than `end`; 0 if they are not there. */
static uint32_t number_before(const char *start, const char *end, const char *words)
{
    const char *at = memmem(start, (size_t)(end - start), words, strlen(words));
    if (!at)
        return 0;
    while (at > start && isdigit((unsigned char)at[-1]))
        at--;
    return (uint32_t)strtoul(at, NULL, 10);
}

/* ptxas info    : Function properties for NAME
 *     8 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads
 * ptxas info    : Used 24 registers, used 0 barriers, 8 bytes cumulative stack size */
static const char *properties_of(const char *log, const struct ptx_function *function)
{
    struct text heading = {0};
    text_printf(&heading, "Function properties for %s\n", function->name);
    const char *start = strstr(log, heading.chars);
    start = start ? start + heading.length : NULL;
    text_free(&heading);
    return start;
}

static bool read_log(const char *log, const struct ptxas_request *request, struct kernel_usage *usage)
{
    const char *start = properties_of(log, request->kernel);
    const char *used = start ? strstr(start, ": Used ") : NULL;
    if (!used)
        return false;

    const char *end = used + strcspn(used, "\n");
    *usage = (struct kernel_usage){
        .registers = {number_before(used, end, " registers"), REGISTERS_FROM_PTXAS, request->target},
        .stack_bytes = (uint32_t)max_u64(number_before(start, end, " bytes stack frame"),
                                         number_before(used, end, " bytes cumulative stack")),
        .spills_known = true,
        .spill_store_bytes = number_before(start, end, " bytes spill stores"),
        .spill_load_bytes = number_before(start, end, " bytes spill loads"),
    };
    return usage->registers.per_thread > 0;
}

const char *ptxas_usage(struct ptxas_cache *cache, const struct ptxas_request *request,
                        struct kernel_usage *usage, bool *linked)
{
    static const char compile_only[] = "--compile-only";
    const struct ptx_module *module = request->kernel->module;
    if (!target_runs_on(module->target, module->target_suffix, request->target))
        return "the PTX is for another card";
    *linked = !request->options.size ||
              !memmem(request->options.start, request->options.size, compile_only, strlen(compile_only));
    if (*linked && read_log(assemble_once(cache, *request, true)->log, request, usage))
        return NULL;
    *linked = false; /* perhaps it calls functions of another module */
    const struct assembly *assembly = assemble_once(cache, *request, false);
    if (read_log(assembly->log, request, usage))
        return NULL;
    return assembly->failure ? assembly->failure : "ptxas printed no count for the kernel";
}

uint32_t ptxas_frame_bytes(struct ptxas_cache *cache, const struct ptxas_request *request,
                           const struct ptx_function *function)
{
    struct kernel_usage usage;
    bool linked;
    if (ptxas_usage(cache, request, &usage, &linked))
        return 0;
    const char *line = properties_of(assemble_once(cache, *request, linked)->log, function);
    return line ? number_before(line, line + strcspn(line, "\n"), " bytes stack frame") : 0;
}

/* For the card, as a driver compiles it: ptxas may know no target as old as the module's. */
static const char *failure_for_card(const struct ptx_module *module, const struct gpu_model *card,
                                    bool linked, struct arena *arena)
{
    const bool card_takes_it = !module->target_suffix && module->target <= card->compute_capability;
    const struct ptxas_request request = {.target = card_takes_it ? card->compute_capability : module->target,
                                          .scope = USAGE_WHOLE_MODULE};
    return assemble(module, &request, linked, arena).failure;
}

bool ptxas_finds_error(const struct ptx_module *module, const struct gpu_model *card)
{
    struct arena arena = {0};
    const char *failure = failure_for_card(module, card, false, &arena);
    /* Another failure says only that this ptxas is not the one for the module's version or target. */
    const bool found =
        failure && strstr(failure, " line ") && !strstr(failure, ".version") && !strstr(failure, ".target");
    arena_free(&arena);
    return found;
}

bool ptxas_finds_unresolved_function(const struct ptx_module *module, const struct gpu_model *card)
{
    struct arena arena = {0};
    const char *failure = failure_for_card(module, card, true, &arena);
    const bool found = failure && strstr(failure, "Unresolved extern function");
    arena_free(&arena);
    return found;
}
