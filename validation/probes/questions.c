#include "validation/probes/questions.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <stdalign.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "validation/probes/values.h"

enum { MAX_ARGUMENTS = 19, FIXTURE_BYTES = 4096 };

/* Recorded questions name these kernels: add to them, but change none. */
static const char kernels[] =
    ".version 7.0\n.target sm_75\n.address_size 64\n"
    ".visible .entry empty(.param .u64 p) { ret; }\n"
    ".visible .entry bounded(.param .u64 p) .maxntid 128, 1, 1 { ret; }\n"
    ".visible .entry exact(.param .u64 p) .reqntid 64, 1, 1 { ret; }\n"
    ".visible .entry stop(.param .u64 p) { trap; }\n"
    ".visible .entry store(.param .u64 p) { .reg .b64 %a; ld.param.u64 %a, [p]; st.global.u32 [%a], 1; ret; "
    "}\n"
    ".visible .entry shared_overrun(.param .u64 p) { .shared .align 4 .b8 s[16]; .reg .b32 %a, %t;\n"
    "  mov.u32 %a, s; mov.u32 %t, %ntid.x; mad.lo.u32 %a, %t, 300000, %a; st.volatile.shared.u32 [%a], 1; "
    "ret; }\n";

static const char *const slot_names[] = {"value", "out", "other", "a", "b", "c", "d"};

/* What a question's calls share. Device memory and modules are left for the process's end, as a question may
 * have freed them. */
struct fixture {
    const struct driver *driver;
    uint64_t buffer, kernel_argument;
    uint64_t slots[COUNT_OF(slot_names)];
    struct text shown;
    void *kernel_arguments[1];
    void *module, *library;
    bool shows_value;
    const char *obstacle;
    alignas(FIXTURE_BYTES) uint8_t host[FIXTURE_BYTES];
};

/* Every parameter that is asked about is an integer or a pointer, and the calling conventions of x86-64 and
 * AArch64 let a function ignore those that it does not take. */
#define SIX_WORDS uint64_t, uint64_t, uint64_t, uint64_t, uint64_t, uint64_t
typedef int any_call(SIX_WORDS, SIX_WORDS, SIX_WORDS, uint64_t);

static void *library_of(const struct fixture *fixture, const char *name)
{
    /* Those of CUDA 13 and 12. */
    static const struct {
        const char *prefix, *newer, *older;
    } libraries[] = {{"cuda", "libcudart.so.13", "libcudart.so.12"},
                     {"cublas", "libcublas.so.13", "libcublas.so.12"},
                     {"cufft", "libcufft.so.12", "libcufft.so.11"}};
    for (size_t i = 0; i < COUNT_OF(libraries); i++) {
        if (starts_with(name, libraries[i].prefix)) {
            void *library = dlopen(libraries[i].newer, RTLD_NOW);
            return library ? library : dlopen(libraries[i].older, RTLD_NOW);
        }
    }
    return starts_with(name, "cu") ? fixture->driver->library : NULL;
}

static int call(struct fixture *fixture, const char *name, const uint64_t a[MAX_ARGUMENTS])
{
    void *library = library_of(fixture, name);
    any_call *function = NULL;
    *(void **)&function = library ? dlsym(library, name) : NULL;
    if (function && !fixture->obstacle)
        return function(a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9], a[10], a[11], a[12],
                        a[13], a[14], a[15], a[16], a[17], a[18]);
    fixture->obstacle = fixture->obstacle ? fixture->obstacle : "a call or its library is missing";
    return CU_NOT_SUPPORTED;
}

#define WORD(pointer) ((uint64_t)(uintptr_t)(pointer))

static void prepare(struct fixture *fixture, const char *name, const uint64_t arguments[MAX_ARGUMENTS])
{
    if (call(fixture, name, arguments) != CU_SUCCESS && !fixture->obstacle)
        fixture->obstacle = "a call that sets it up failed";
}

#define PREPARE(fixture, name, ...) prepare((fixture), #name, (const uint64_t[MAX_ARGUMENTS]){__VA_ARGS__})

static uint64_t buffer_of(struct fixture *fixture)
{
    if (!fixture->buffer)
        PREPARE(fixture, cuMemAlloc_v2, WORD(&fixture->buffer), FIXTURE_BYTES);
    return fixture->buffer;
}

static uint64_t module_of(struct fixture *fixture)
{
    if (!fixture->module)
        PREPARE(fixture, cuModuleLoadData, WORD(&fixture->module), WORD(kernels));
    return WORD(fixture->module);
}

static uint64_t kernel_named(struct fixture *fixture, const char *name, bool for_runtime)
{
    uint64_t kernel = 0;
    if (for_runtime && !fixture->library)
        PREPARE(fixture, cudaLibraryLoadData, WORD(&fixture->library), WORD(kernels));
    if (for_runtime)
        PREPARE(fixture, cudaLibraryGetKernel, WORD(&kernel), WORD(fixture->library), WORD(name));
    else
        PREPARE(fixture, cuModuleGetFunction, WORD(&kernel), module_of(fixture), WORD(name));
    return kernel;
}

static uint64_t argument_list(struct fixture *fixture, uint64_t pointer)
{
    fixture->kernel_argument = pointer;
    fixture->kernel_arguments[0] = &fixture->kernel_argument;
    return WORD(fixture->kernel_arguments);
}

static bool is(const char *word, const char *name) { return strcmp(word, name) == 0; }

static uint64_t evaluate(struct fixture *fixture, char *rest)
{
    if (*rest == '\'')
        return WORD(rest + 1);
    if (*rest == '-' || (*rest >= '0' && *rest <= '9')) {
        const uint64_t low = strtoull(rest, &rest, 0);
        return *rest == ':' ? low | strtoull(rest + 1, NULL, 0) << 32 : low;
    }
    const char *word = strsep(&rest, "+.");
    const uint64_t offset = rest ? strtoull(rest, NULL, 0) : 0;
    fixture->shows_value |= is(word, "value");
    if (rest && (is(word, "kernel") || is(word, "runtime")))
        return kernel_named(fixture, rest, is(word, "runtime"));
    if (is(word, "arguments") || is(word, "no_buffer"))
        return argument_list(fixture, is(word, "arguments") ? buffer_of(fixture) + offset : offset);
    if (is(word, "buffer") || is(word, "module"))
        return is(word, "buffer") ? buffer_of(fixture) + offset : module_of(fixture);
    if (is(word, "host"))
        return WORD(fixture->host) + offset;
    for (size_t i = 0; i < COUNT_OF(slot_names); i++)
        if (is(word + (*word == '*'), slot_names[i]))
            return (*word == '*' ? fixture->slots[i] : WORD(&fixture->slots[i])) + offset;
    fixture->obstacle = "it has an unknown argument";
    return 0;
}

static void fill(struct fixture *fixture, uint64_t address, const char *kind_name)
{
    struct value_kind kind;
    uint8_t bytes[FIXTURE_BYTES] = {0};
    if (kind_name && value_kind_named(kind_name, strlen(kind_name), &kind))
        values_fill(&kind, 0, 0, bytes, sizeof bytes / value_bytes(&kind));
    PREPARE(fixture, cuMemcpyHtoD_v2, address, WORD(bytes), sizeof bytes);
}

static void show(struct fixture *fixture, uint64_t address)
{
    uint32_t words[8] = {0};
    const uint64_t offset = address - WORD(fixture->host);
    if (offset <= FIXTURE_BYTES - sizeof words)
        memcpy(words, fixture->host + offset, sizeof(uint32_t)); /* the rest may be handles */
    else
        PREPARE(fixture, cuMemcpyDtoH_v2, WORD(words), address, sizeof words);
    for (size_t i = 0; i < COUNT_OF(words); i++)
        text_printf(&fixture->shown, "%s%08x", i ? " " : ", ", words[i]);
}

static int perform(struct fixture *fixture, char *text)
{
    const char *name = strsep(&text, "(");
    uint64_t arguments[MAX_ARGUMENTS] = {0};
    for (size_t i = 0; i < MAX_ARGUMENTS && text && *text && *text != ')'; i++)
        arguments[i] = evaluate(fixture, strsep(&text, ",)"));
    /* NOLINTBEGIN(performance-no-int-to-ptr): every argument is a word */
    if (is(name, "set") && arguments[0])
        memcpy((void *)arguments[0], &arguments[1], sizeof *arguments);
    else if (is(name, "fill"))
        fill(fixture, arguments[0], (const char *)arguments[1]);
    else if (is(name, "show"))
        show(fixture, arguments[0]);
    else
        return call(fixture, name, arguments);
    /* NOLINTEND(performance-no-int-to-ptr) */
    return CU_SUCCESS;
}

void question_answer(const struct driver *driver, struct job *job)
{
    struct fixture fixture = {.driver = driver};
    char *copy = must_strdup(job->text);
    struct text answer = {0};
    if (strstr(copy, "cuda")) /* forgets what an earlier question left */
        call(&fixture, "cudaGetLastError", (const uint64_t[MAX_ARGUMENTS]){0});
    for (char *rest = copy; rest;) {
        const int code = perform(&fixture, strsep(&rest, " "));
        text_printf(&answer, "%d%s", code, rest ? " " : "");
    }
    if (fixture.shows_value)
        text_printf(&answer, ", value %" PRIu64, fixture.slots[0]);
    text_printf(&answer, "%s", text_string(&fixture.shown));
    text_free(&fixture.shown);
    job->outcome = fixture.obstacle ? LAUNCH_REFUSED : LAUNCH_FINISHED;
    snprintf(job->answer, sizeof job->answer, "%s", fixture.obstacle ? fixture.obstacle : answer.chars);
    text_free(&answer);
    free(copy);
}
