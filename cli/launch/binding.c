#include "cli/launch/binding.h"

#include <stdlib.h>
#include <string.h>

#include "library/signature.h"

enum { POINTER_BYTES = 8 };

struct binder {
    struct binding *binding;
    const struct argument *argument; /* the one under way */
    struct text problem;
};

/* A word that is not a buffer. */
struct scalar {
    const struct number_type *type; /* NULL unless it is given */
    const char *text;
    number value;
    bool is_null;
};

static bool is_scalar(const char *word, struct scalar *scalar)
{
    scalar->is_null = strcmp(word, "null") == 0;
    scalar->type = take_type_prefix(&word);
    scalar->text = word;
    return scalar->is_null || number_parse(NULL, word, &scalar->value);
}

/* Integers of one size are all alike to a kernel. */
static bool types_agree(const struct number_type *a, const struct number_type *b)
{
    return a == b || (a->size == b->size && a->kind != NUMBER_FLOAT && b->kind != NUMBER_FLOAT);
}

/* Buffers */

static bool open_expected(struct binder *binder, struct bound_buffer *buffer, uint32_t lanes)
{
    const struct argument *argument = buffer->argument;
    const struct contents_defaults defaults = {buffer->contents.type, lanes, argument->position};
    const struct array_shape *own = &buffer->contents.shape, *expected = &buffer->expected.shape;
    struct text *problem = &binder->problem;
    text_printf(problem, "--expect %s: ", argument->expect);
    if (!contents_open(&buffer->expected, argument->expect, &defaults, problem))
        return false;
    if (buffer->expected.origin == ORIGIN_EMPTY)
        return text_fail(problem, "it has no values");
    const bool transposed = own->rank == expected->rank &&
                            memcmp(own->extents, expected->extents, own->rank * sizeof *own->extents) != 0;
    if (own->count != expected->count || transposed) {
        text_printf(problem, "its shape is ");
        shape_print(expected, problem);
        text_printf(problem, ", and the buffer's is ");
        shape_print(own, problem);
        return false;
    }
    text_free(problem);
    return true;
}

/* NULL on failure. `hint` is the parameter, or has no type. */
static struct bound_buffer *add_buffer(struct binder *binder, const struct parameter *hint)
{
    const struct argument *argument = binder->argument;
    ARRAY_PUSH(binder->binding->buffers, (struct bound_buffer){.argument = argument});
    struct bound_buffer *buffer = &binder->binding->buffers.items[binder->binding->buffers.count - 1];
    const char *word = argument->word;
    const uint32_t lanes = take_type_prefix(&word) ? 1 : hint->lanes;
    const struct contents_defaults defaults = {hint->type, lanes, argument->position};
    const bool opened = contents_open(&buffer->contents, argument->word, &defaults, &binder->problem) &&
                        (!argument->expect || open_expected(binder, buffer, lanes));
    return opened ? buffer : NULL;
}

/* Kernels also take data as bytes, or as vectors of integers that are wide enough to load at once. */
static bool may_point_to_anything(const struct parameter *pointer)
{
    const struct number_type *type = pointer->type;
    return type->kind != NUMBER_FLOAT && type->kind != NUMBER_BOOL && (type->size <= 2 || pointer->lanes > 1);
}

static bool may_be_pointer(const struct parameter *parameter)
{
    return parameter->form != PARAMETER_NUMBER && parameter->form != PARAMETER_STRUCT &&
           parameter->variable->size == POINTER_BYTES;
}

static bool refuse_for(struct binder *binder, const char *given, const struct parameter *parameter)
{
    text_fail(&binder->problem, "it is %s, but the parameter is %s", given, parameter->spelling);
    if (parameter->form == PARAMETER_STRUCT)
        text_fail(&binder->problem, ", a struct: give its members, as in [ i32:3 f32:0.5 ]");
    else if (parameter->form == PARAMETER_POINTER)
        text_fail(&binder->problem, ": give a buffer such as zeros:1000, or null");
    return false;
}

static bool bind_buffer(struct binder *binder, const struct parameter *parameter)
{
    const bool fits = may_be_pointer(parameter);
    const struct parameter any = {.type = number_type_named("f64")}; /* so that only a wrong word fails */
    struct bound_buffer *buffer = add_buffer(binder, fits ? parameter : &any);
    if (!buffer || !fits)
        return buffer && refuse_for(binder, "a buffer", parameter);
    buffer->offset = parameter->variable->offset;
    const char *word = binder->argument->word;
    const bool type_given = take_type_prefix(&word) != NULL;
    const struct number_type *type = buffer->contents.type;
    if (!parameter->type || types_agree(type, parameter->type) ||
        (type_given && may_point_to_anything(parameter)))
        return true;
    text_fail(&binder->problem, "it is a buffer of %s, but the parameter is %s", type->name,
              parameter->spelling);
    return !type_given && text_fail(&binder->problem, "; %s:%s converts it", parameter->type->name, word);
}

/* Scalars */

static bool check_no_output(struct binder *binder)
{
    const struct argument *argument = binder->argument;
    return !(argument->print || argument->save || argument->expect) ||
           text_fail(&binder->problem, "--print, --save and --expect follow a buffer, and this is not one");
}

static bool store_number(struct binder *binder, const struct number_type *type, const char *text,
                         uint8_t *bytes)
{
    number value;
    if (!number_parse(type, text, &value) || !number_fits(type, value))
        return text_fail(&binder->problem, "%s cannot hold it", type->name);
    number_store(type, value, bytes);
    return true;
}

/* Has no point or exponent, and is not inf or nan. */
static bool looks_like_integer(const char *text)
{
    const bool is_truth = strcasecmp(text, "true") == 0 || strcasecmp(text, "false") == 0;
    return is_truth || !strpbrk(text, strcasestr(text, "0x") ? ".pP" : ".eEnN");
}

/* NULL if nothing tells. */
static const struct number_type *infer_type(const struct parameter *parameter, const struct scalar *scalar)
{
    const uint64_t size = parameter->variable->size;
    if (parameter->form == PARAMETER_NUMBER)
        return parameter->type;
    if (parameter->form == PARAMETER_INTEGER || looks_like_integer(scalar->text))
        return number_type_of(scalar->value < 0 ? NUMBER_SIGNED : NUMBER_UNSIGNED, size);
    return size > 2 ? number_type_of(NUMBER_FLOAT, size) : NULL;
}

static bool takes_type(const struct parameter *parameter, const struct number_type *type)
{
    if (parameter->form == PARAMETER_NUMBER)
        return types_agree(type, parameter->type);
    /* A 16-bit float has long been passed as an integer. */
    const bool is_wide_float = type->kind == NUMBER_FLOAT && type->size > 2;
    return type->size == parameter->variable->size &&
           !(parameter->form == PARAMETER_INTEGER && is_wide_float);
}

static bool bind_scalar(struct binder *binder, const struct parameter *parameter, const struct scalar *scalar)
{
    if (scalar->is_null)
        return may_be_pointer(parameter) || refuse_for(binder, "a pointer", parameter);
    if (parameter->form == PARAMETER_POINTER || parameter->form == PARAMETER_STRUCT)
        return refuse_for(binder, "a number", parameter);
    const struct number_type *type = scalar->type ? scalar->type : infer_type(parameter, scalar);
    if (!type)
        return text_fail(&binder->problem,
                         "the parameter is %s; put a type in front, such as f16:", parameter->spelling);
    if (!takes_type(parameter, type))
        return refuse_for(binder, type->name, parameter);
    return store_number(binder, type, scalar->text, binder->binding->block + parameter->variable->offset);
}

/* Structs, laid out as C does */

static uint64_t size_of_word(const char *word, const struct parameter *whole)
{
    struct scalar scalar;
    if (!is_scalar(word, &scalar) || scalar.is_null)
        return POINTER_BYTES;
    return scalar.type ? scalar.type->size : whole->type ? whole->type->size : 1;
}

static uint64_t alignment_of(const struct argument *argument, const struct parameter *whole)
{
    uint64_t alignment = argument->word ? size_of_word(argument->word, whole) : 1;
    for (const struct argument *member = argument->members; member; member = member->next)
        alignment = max_u64(alignment, alignment_of(member, whole));
    return alignment;
}

static bool bind_member(struct binder *binder, const struct parameter *whole, uint64_t offset)
{
    struct scalar scalar;
    if (!is_scalar(binder->argument->word, &scalar)) {
        struct bound_buffer *buffer = add_buffer(binder, &(struct parameter){0});
        if (buffer)
            buffer->offset = whole->variable->offset + offset;
        return buffer != NULL;
    }
    if (!check_no_output(binder) || scalar.is_null)
        return !binder->problem.length;
    const struct number_type *type = scalar.type ? scalar.type : whole->type;
    if (!type)
        return text_fail(&binder->problem, "a member needs a type in front, such as i32: or f32:");
    /* What lies past the end is refused once the whole size is known. */
    return offset + type->size > whole->variable->size ||
           store_number(binder, type, scalar.text, binder->binding->block + whole->variable->offset + offset);
}

/* Moves `offset`, which counts from the start of the parameter, past the argument. */
static bool lay_out(struct binder *binder, const struct argument *argument, const struct parameter *whole,
                    uint64_t *offset)
{
    const uint64_t alignment = alignment_of(argument, whole), start = align_up(*offset, alignment);
    binder->argument = argument;
    *offset = start;
    if (argument->word && !bind_member(binder, whole, start))
        return false;
    for (const struct argument *member = argument->members; member; member = member->next)
        if (!lay_out(binder, member, whole, offset))
            return false;
    /* A word is as long as its alignment, and an empty struct has one byte. */
    *offset = align_up(max_u64(*offset, start + 1), alignment);
    return true;
}

static bool bind_struct(struct binder *binder, const struct parameter *parameter)
{
    const struct argument *argument = binder->argument;
    const struct ptx_variable *variable = parameter->variable;
    if (parameter->form == PARAMETER_POINTER || ptx_type_class(variable->type) != PTX_BITS)
        return refuse_for(binder, "a struct", parameter);
    uint64_t size = 0;
    if (!lay_out(binder, argument, parameter, &size))
        return false;
    binder->argument = argument;
    return align_up(size, max_u64(variable->align, 1)) == variable->size ||
           text_fail(&binder->problem, "its members take %" PRIu64 " bytes, but %s has %" PRIu64, size,
                     parameter->spelling, variable->size);
}

/* The whole */

static bool bind_all(struct binder *binder, const struct launch_call *call, const struct parameter *parameter)
{
    for (const struct argument *argument = call->arguments; argument;
         argument = argument->next, parameter++) {
        binder->argument = argument;
        struct scalar scalar;
        const bool bound = !argument->word ? bind_struct(binder, parameter)
                           : is_scalar(argument->word, &scalar)
                               ? bind_scalar(binder, parameter, &scalar) && check_no_output(binder)
                               : bind_buffer(binder, parameter);
        if (!bound)
            return false;
    }
    for (const struct argument *variable = call->variables; variable; variable = variable->next) {
        binder->argument = variable;
        if (!add_buffer(binder, &(struct parameter){0}))
            return false;
    }
    return true;
}

bool binding_create(struct binding *binding, const struct launch_call *call,
                    const struct ptx_function *kernel, struct text *problem)
{
    *binding = (struct binding){0};
    if (call->argument_count != kernel->parameter_count)
        return text_fail(problem, "the kernel takes %" PRIu32 " argument%s, not %" PRIu32,
                         kernel->parameter_count, plural(kernel->parameter_count), call->argument_count);
    binding->block = arena_alloc(&binding->arena, kernel->parameter_bytes);
    struct binder binder = {.binding = binding};
    const bool bound = bind_all(&binder, call, signature_read(&binding->arena, kernel));
    if (!bound && binder.argument->word)
        text_fail(problem, "%s (%s): %s", binder.argument->label, binder.argument->word,
                  binder.problem.chars);
    else if (!bound)
        text_fail(problem, "%s: %s", binder.argument->label, binder.problem.chars);
    text_free(&binder.problem);
    return bound;
}

void binding_free(struct binding *binding)
{
    for (size_t i = 0; i < binding->buffers.count; i++) {
        contents_close(&binding->buffers.items[i].contents);
        contents_close(&binding->buffers.items[i].expected);
    }
    free(binding->buffers.items);
    arena_free(&binding->arena);
    *binding = (struct binding){0};
}
