#include "debugger/plain_variables.h"

#include <dwarf.h>
#include <stdlib.h>

#include "debugger/declarations.h"
#include "debugger/names.h"
#include "ptx_parser/source.h"
#include "report/demangle.h"

enum { MOST_ATTRIBUTES = 4 };

struct new_entry {
    struct dwarf_entry is;
    struct dwarf_attribute attributes[MOST_ATTRIBUTES];
    struct new_entry *last_child;
};

struct describer {
    struct debug_image *image;
    struct arena scratch;
    ARRAY(const struct dwarf_entry *) entries;
    struct new_entry *unit;
    struct map types;   /* by name */
    struct map sources; /* by path */
};

static struct new_entry *add_entry(struct describer *d, struct new_entry *parent, uint32_t tag)
{
    struct new_entry *entry = ARENA_NEW(&d->image->arena, struct new_entry, 1);
    entry->is = (struct dwarf_entry){.offset = d->entries.count, .tag = tag, .attributes = entry->attributes};
    ARRAY_PUSH(d->entries, &entry->is);
    if (parent) {
        entry->is.parent = &parent->is;
        *(parent->last_child ? &parent->last_child->is.next_sibling : &parent->is.first_child) = &entry->is;
        parent->last_child = entry;
    }
    return entry;
}

static void add(struct new_entry *entry, struct dwarf_attribute attribute)
{
    entry->attributes[entry->is.attribute_count++] = attribute;
}

static void add_number(struct new_entry *entry, uint32_t name, uint64_t value)
{
    add(entry, (struct dwarf_attribute){name, name == DW_AT_external ? DW_FORM_flag : DW_FORM_udata,
                                        DWARF_NUMBER, .value = value});
}

static void add_name(struct describer *d, struct new_entry *entry, const char *name)
{
    add(entry, (struct dwarf_attribute){DW_AT_name, .kind = DWARF_STRING,
                                        .string = arena_printf(&d->image->arena, "%s", name)});
}

static struct new_entry *add_typed(struct describer *d, struct new_entry *parent, uint32_t tag,
                                   const struct new_entry *type)
{
    struct new_entry *entry = add_entry(d, parent, tag);
    if (type)
        add(entry, (struct dwarf_attribute){DW_AT_type, .kind = DWARF_REFERENCE, .entry = &type->is});
    return entry;
}

/* Types */

static uint64_t size_of(struct declared_type type) { return (uint64_t)type.element->size * type.components; }

static const struct new_entry *entry_for(struct describer *d, struct declared_type type)
{
    static const char *const components[] = {"x", "y", "z", "w"};
    const char *name = type.components > 1
                           ? arena_printf(&d->scratch, "%s%u", type.element->name, type.components)
                           : type.element->name;
    struct new_entry *entry = map_get(&d->types, name, strlen(name));
    if (entry)
        return entry;
    const bool is_base = type.components == 1 && type.element->encoding;
    map_put(&d->types, name, strlen(name),
            entry = add_entry(d, d->unit, is_base ? DW_TAG_base_type : DW_TAG_structure_type));
    add_name(d, entry, name);
    add_number(entry, DW_AT_byte_size, size_of(type));
    if (is_base)
        add_number(entry, DW_AT_encoding, type.element->encoding);
    for (uint32_t i = 0; type.components > 1 && i < type.components; i++) {
        struct new_entry *member =
            add_typed(d, entry, DW_TAG_member, entry_for(d, (struct declared_type){type.element, 1}));
        add_name(d, member, components[i]);
        add_number(member, DW_AT_data_member_location, (uint64_t)i * type.element->size);
    }
    return entry;
}

static const struct new_entry *array_entry(struct describer *d, struct declared_type element, uint64_t bytes,
                                           uint64_t columns)
{
    const uint64_t count = bytes / size_of(element);
    const bool has_rows = columns && count && count % columns == 0;
    struct new_entry *array = add_typed(d, d->unit, DW_TAG_array_type, entry_for(d, element));
    add_number(add_entry(d, array, DW_TAG_subrange_type), DW_AT_count, has_rows ? count / columns : count);
    if (has_rows)
        add_number(add_entry(d, array, DW_TAG_subrange_type), DW_AT_count, columns);
    return array;
}

static const struct new_entry *pointer_entry(struct describer *d, struct declared_type target)
{
    struct new_entry *pointer =
        add_typed(d, d->unit, DW_TAG_pointer_type, target.element ? entry_for(d, target) : NULL);
    add_number(pointer, DW_AT_byte_size, sizeof(uint64_t));
    return pointer;
}

static struct declared_type scalar(const struct known_type *element)
{
    return (struct declared_type){element, 1};
}

/* Words, or else bytes, for what nothing is known of. */
static struct declared_type raw_element(const struct ptx_variable *variable)
{
    const bool has_words = variable->type == PTX_B8 && variable->align >= 4 && variable->size % 4 == 0;
    return scalar(type_of_ptx(has_words ? PTX_B32 : variable->type));
}

/* Variables */

static void add_variable(struct describer *d, struct new_entry *parent, const char *name,
                         const struct ptx_variable *variable, const struct new_entry *type)
{
    struct new_entry *entry =
        add_typed(d, parent, variable->space == PTX_PARAM ? DW_TAG_formal_parameter : DW_TAG_variable, type);
    add_name(d, entry, name);
    add(entry, (struct dwarf_attribute){DW_AT_location, .kind = DWARF_ADDRESS, .symbol = variable->name});
    if (parent == d->unit)
        add_number(entry, DW_AT_external, 1);
}

static const struct source_text *source_at(struct describer *d, const char *path)
{
    struct source_text *source = path ? map_get(&d->sources, path, strlen(path)) : NULL;
    if (source)
        return source;
    source = ARENA_NEW(&d->scratch, struct source_text, 1);
    if (path) {
        *source = source_text_read(&d->scratch, path);
        map_put(&d->sources, path, strlen(path), source);
    }
    return source;
}

/* `function` is the one that declares it, or NULL. */
static void add_static(struct describer *d, struct new_entry *parent, const struct ptx_function *function,
                       const struct ptx_variable *variable, struct ptx_frame place)
{
    if (variable->space != PTX_SHARED && variable->space != PTX_CONST && variable->space != PTX_GLOBAL)
        return;
    if (*variable->name == '$' || !(variable->size || variable->space == PTX_SHARED))
        return; /* a string literal, or a texture */
    char *qualified = demangle_variable(variable->name);
    const char *name = strrchr(qualified, ':') ? strrchr(qualified, ':') + 1 : qualified;
    const char *declaration = find_declaration(source_at(d, place.file), place.line, name);
    const bool is_pointer =
        declaration && memchr(declaration, '*', strcspn(declaration, "[=")) && variable->size == 8;
    struct declared_type type = declaration ? type_in_text(declaration) : (struct declared_type){0};
    for (size_t i = 0; !type.element && !is_pointer && i < d->image->functions.count; i++)
        if (!function || d->image->functions.items[i].ptx == function)
            type = scalar(type_from_uses(d->image->functions.items[i].ptx, variable));
    if (!is_pointer && (!type.element || variable->size % size_of(type)))
        type = raw_element(variable);
    const bool is_local = function || starts_with(variable->name, "_ZZ");
    add_variable(
        d, parent, is_local ? name : variable->name, variable,
        is_pointer ? pointer_entry(d, type)
        : variable->size == size_of(type)
            ? entry_for(d, type)
            : array_entry(d, type, variable->size, declaration ? declared_columns(declaration, name) : 0));
    free(qualified);
}

/* `declaration` is from the mangled name, else from the source, else empty. */
static const struct new_entry *parameter_type(struct describer *d, const struct ptx_function *kernel,
                                              const struct ptx_variable *parameter, const char *declaration)
{
    const char *star = strchr(declaration, '*');
    const struct declared_type declared = type_in_text(declaration);
    const struct known_type *target =
        parameter->size == sizeof(uint64_t) ? type_from_uses(kernel, parameter) : NULL;
    if (parameter->size == sizeof(uint64_t) && !parameter->is_array && (star || target))
        return pointer_entry(d, declared.element && star == strrchr(declaration, '*') ? declared
                                                                                      : scalar(target));
    if (declared.element && size_of(declared) == parameter->size)
        return entry_for(d, declared);
    if (parameter->is_array)
        return array_entry(d, raw_element(parameter), parameter->size, 0);
    return entry_for(d, scalar(type_of_ptx(parameter->type)));
}

static void add_parameters(struct describer *d, struct new_entry *parent, const struct ptx_function *kernel,
                           struct ptx_frame place)
{
    char *signature = demangle(kernel->name), *scoped = demangle(kernel->name),
         *name = unqualified_name(kernel->name);
    string_list types = {0}, written = {0};
    drop_parameters(scoped);
    if (signature[strlen(scoped)] == '(')
        split_parameters(&d->scratch, signature + strlen(scoped), &types);
    name[strcspn(name, "<")] = '\0';
    find_parameters(&d->scratch, source_at(d, place.file), place.line, name, &written);
    const bool has_types = types.count == kernel->parameter_count,
               has_names = written.count == kernel->parameter_count;
    for (uint32_t i = 0; i < kernel->parameter_count; i++) {
        const char *given = has_names ? declared_name(&d->scratch, written.items[i]) : NULL;
        const char *declaration = has_types ? types.items[i] : has_names ? written.items[i] : "";
        add_variable(d, parent, given ? given : arena_printf(&d->scratch, "param_%u", i),
                     kernel->parameters[i], parameter_type(d, kernel, kernel->parameters[i], declaration));
    }
    free((void *)types.items);
    free((void *)written.items);
    free(signature);
    free(scoped);
    free(name);
}

static void add_function(struct describer *d, const struct debug_function *function)
{
    const struct ptx_function *ptx = function->ptx;
    struct new_entry *entry = add_entry(d, d->unit, DW_TAG_subprogram);
    add_name(d, entry, ptx->name);
    add(entry, (struct dwarf_attribute){DW_AT_linkage_name, .kind = DWARF_STRING, .string = ptx->name});
    add(entry, (struct dwarf_attribute){DW_AT_low_pc, .kind = DWARF_ADDRESS, .symbol = ptx->name});
    add_number(entry, DW_AT_external, 1);
    map_put(&d->image->labels, ptx->name, strlen(ptx->name), (void *)&function->start);
    struct ptx_frame frames[DEEPEST_SOURCE] = {0};
    const size_t count = ptx_source_frames(ptx, 0, frames, COUNT_OF(frames));
    const struct ptx_frame place = frames[count ? count - 1 : 0];
    if (ptx->is_kernel)
        add_parameters(d, entry, ptx, place);
    for (uint32_t i = 0; i < ptx->local_count; i++)
        add_static(d, entry, ptx, ptx->locals[i], place);
}

const struct dwarf_tree *describe_plain_variables(struct debug_image *image)
{
    struct describer d = {.image = image};
    const struct ptx_module *module = image->module;
    d.unit = add_entry(&d, NULL, DW_TAG_compile_unit);
    for (uint32_t i = 0; i < module->variable_count; i++)
        add_static(&d, d.unit, NULL, module->variables[i],
                   (struct ptx_frame){.file = ptx_source_file(module, 1), .line = 1});
    for (size_t i = 0; i < image->functions.count; i++)
        if (!image->functions.items[i].opaque)
            add_function(&d, &image->functions.items[i]);
    const struct dwarf_tree tree = {
        .entries = (const struct dwarf_entry **)arena_copy(&image->arena, (void *)d.entries.items,
                                                           d.entries.count * sizeof(void *)),
        .entry_count = d.entries.count};
    free((void *)d.entries.items);
    map_free(&d.types);
    map_free(&d.sources);
    arena_free(&d.scratch);
    return arena_copy(&image->arena, &tree, sizeof tree);
}
