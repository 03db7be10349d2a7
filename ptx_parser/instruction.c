#include "ptx_parser/instruction.h"

#include <string.h>

#include "base/alloc.h"

struct form_match {
    struct match_key {
        const char *opcode; /* interned in its module, so it also stands for the ISA version */
        size_t operand_count;
    } key;
    enum ptx_verdict verdict;
    const char *why;
    struct ptx_checked checked;
    uint32_t paired; /* a bit for each operand that may be written x|p */
};

enum ptx_type ptx_role_type(char role, const struct ptx_instruction *instruction)
{
    const enum ptx_type type = instruction->type;
    switch (role) {
    case 'D':
    case 'A': return ptx_type_bits(type) == 16 ? PTX_B32 : PTX_B64;
    case 'n':
    case 'u': return PTX_U32;
    case 'w': return PTX_B64;
    case 'p':
    case 'q': return PTX_PRED;
    case 'b':
    case 'r': return instruction->second_type;
    default: return type;
    }
}

static void assign_roles(struct form_match *match, const struct ptx_form *form)
{
    uint32_t least, most;
    ptx_form_arity(form, &least, &most);
    size_t optional = match->key.operand_count - least;
    uint32_t operand = 0;
    for (const char *c = form->operands; *c; c++) {
        if (*c == '?') {
            c += !optional;
            optional -= optional > 0;
        } else if (*c == '|') {
            match->paired |= 1u << (operand - 1);
            c++;
        } else if (*c != ',') {
            match->checked.roles[operand] = *c;
            match->checked.types[operand++] = (uint8_t)ptx_role_type(*c, &match->checked.instruction);
        }
    }
}

/* Old ISA versions had defaults for modifiers that are now required. */
static bool match_with_old_default(struct form_match *match, const struct ptx_module *module,
                                   const struct ptx_form **form)
{
    static const struct {
        const char *prefix, *modifier;
        uint32_t before_version;
    } defaults[] = {{"", "approx", 14}, {"", "rn", 14}, {"", "lo", 14}, {"mad.", "rn", 32}};
    bool found = false;
    for (size_t i = 0; i < COUNT_OF(defaults) && !found; i++) {
        if (module->version >= defaults[i].before_version ||
            !starts_with(match->key.opcode, defaults[i].prefix))
            continue;
        struct text opcode = {0}, ignored = {0};
        text_printf(&opcode, "%s.%s", match->key.opcode, defaults[i].modifier);
        found = ptx_match_form(opcode.chars, (uint32_t)match->key.operand_count, form,
                               &match->checked.instruction, &ignored) == PTX_VALID;
        text_free(&opcode);
        text_free(&ignored);
    }
    return found;
}

static void add_implied_modifiers(struct ptx_instruction *instruction, const struct ptx_form *form,
                                  const struct ptx_module *module)
{
    if (!strncmp(form->mnemonic, "bar.", 4) || (module->target < 70 && (form->optional & M_ALIGNED)))
        instruction->modifiers.classes |= M_ALIGNED;
    if (module->target < 20 && (form->optional & M_FTZ) &&
        (instruction->type == PTX_F32 || instruction->second_type == PTX_F32))
        instruction->modifiers.classes |= M_FTZ;
    if (!strncmp(form->mnemonic, "multimem.red", 12) && !instruction->modifiers.scope)
        instruction->modifiers.scope = PTX_SYS;
    if (!strcmp(form->mnemonic, "membar"))
        instruction->modifiers.order = PTX_SC;
}

static const struct form_match *find_match(struct ptx_checker *checker, const struct ptx_module *module,
                                           const struct ptx_statement *statement)
{
    const struct match_key key = {statement->opcode, statement->operand_count};
    struct form_match *match = map_get(&checker->matches, &key, sizeof key);
    if (match)
        return match;
    match = ARENA_NEW(&checker->arena, struct form_match, 1);
    match->key = key;
    const struct ptx_form *form = NULL;
    struct text why = {0};
    match->verdict =
        ptx_match_form(key.opcode, statement->operand_count, &form, &match->checked.instruction, &why);
    if (match->verdict != PTX_VALID && match_with_old_default(match, module, &form))
        match->verdict = PTX_VALID;
    if (match->verdict == PTX_VALID) {
        add_implied_modifiers(&match->checked.instruction, form, module);
        match->checked.keywords = ptx_decode_keywords(key.opcode);
        assign_roles(match, form);
    }
    match->why = arena_string(&checker->arena, why.chars, why.length);
    text_free(&why);
    map_put(&checker->matches, &match->key, sizeof key, match);
    return match;
}

static bool expected(const struct ptx_function *function, const struct ptx_operand *operand,
                     const char *wanted, struct text *errors)
{
    ptx_diagnose(errors, function->module, operand->span, "expected %s", wanted);
    return false;
}

static bool check_register(const struct ptx_function *function, const struct ptx_operand *operand,
                           enum ptx_type type, bool relaxed, struct text *errors)
{
    const struct ptx_register *reg = &function->registers[operand->index];
    const uint32_t has = ptx_type_bits(reg->type), needs = ptx_type_bits(type);
    if (operand->name || (operand->negated && type != PTX_PRED))
        return expected(function, operand, "a plain register", errors);
    if (has == needs || (relaxed && has > needs && type != PTX_PRED))
        return true;
    ptx_diagnose(errors, function->module, operand->span, "'%s' is a .%s register, but this operand is .%s",
                 reg->name, ptx_type_name(reg->type), ptx_type_name(type));
    return false;
}

bool ptx_check_value(const struct ptx_function *function, const struct ptx_operand *operand,
                     enum ptx_type type, bool written, bool relaxed, struct text *errors)
{
    if (operand->kind == PTX_OPERAND_REGISTER && !(written && (operand->negated || operand->value)))
        return check_register(function, operand, type, relaxed, errors);
    if (written)
        return operand->kind == PTX_OPERAND_SINK || expected(function, operand, "a register", errors);
    switch (operand->kind) {
    case PTX_OPERAND_INTEGER:
    case PTX_OPERAND_SPECIAL: return true;
    case PTX_OPERAND_F32:
    case PTX_OPERAND_F64:
        return ptx_type_class(type) == PTX_FLOAT || ptx_type_class(type) == PTX_BITS ||
               expected(function, operand, "an integer", errors);
    case PTX_OPERAND_VARIABLE:
    case PTX_OPERAND_FUNCTION:
        return ptx_type_bits(type) >= 16 || expected(function, operand, "a value, not an address", errors);
    default: return expected(function, operand, "a register or a constant", errors);
    }
}

static bool check_data(const struct ptx_function *function, const struct ptx_operand *operand,
                       enum ptx_type type, uint32_t vector, bool written, struct text *errors)
{
    const bool braces = operand->kind == PTX_OPERAND_VECTOR;
    const uint32_t count = vector ? vector : 1;
    if (count * ptx_type_bits(type) > 256)
        return expected(function, operand, "a vector of at most 256 bits", errors);
    if (written && operand->kind == PTX_OPERAND_SINK)
        return true;
    if ((braces ? operand->count : 1) != count) {
        ptx_diagnose(errors, function->module, operand->span, "expected %u element%s", count,
                     vector ? "s" : "");
        return false;
    }
    for (uint32_t i = 0; i < count; i++)
        if (!ptx_check_value(function, braces ? &operand->items[i] : operand, type, written, true, errors))
            return false;
    return true;
}

static bool check_address(const struct ptx_function *function, const struct ptx_operand *operand,
                          struct text *errors)
{
    const struct ptx_operand *base =
        operand->kind == PTX_OPERAND_ADDRESS && operand->count == 1 ? operand->items : operand;
    if (base->kind == PTX_OPERAND_VARIABLE || (base != operand && base->kind == PTX_OPERAND_INTEGER))
        return true;
    if (base == operand || base->kind != PTX_OPERAND_REGISTER)
        return expected(function, operand, "an address in brackets", errors);
    const uint32_t bits = ptx_type_bits(function->registers[base->index].type);
    return (bits >= 16 && bits <= 64) ||
           expected(function, base, "a register that can hold an address", errors);
}

static bool check_labels(const struct ptx_function *function, const struct ptx_operand *operand,
                         struct text *errors)
{
    bool labels = operand->kind == PTX_OPERAND_LIST && operand->count > 0;
    for (uint32_t i = 0; labels && i < operand->count; i++)
        labels = operand->items[i].kind == PTX_OPERAND_LABEL;
    return labels || expected(function, operand, "a list of branch targets", errors);
}

static bool check_operand(const struct ptx_function *function, const struct form_match *match, uint32_t index,
                          const struct ptx_operand *operand, struct text *errors)
{
    const char role = match->checked.roles[index];
    const enum ptx_type type = match->checked.types[index];
    if (operand->kind == PTX_OPERAND_PAIR && (match->paired >> index & 1))
        return ptx_check_value(function, &operand->items[0], type, true, false, errors) &&
               ptx_check_value(function, &operand->items[1], PTX_PRED, true, false, errors);
    switch (role) {
    case 'x': return true;
    case 'm': return check_address(function, operand, errors);
    case 'l': return operand->kind == PTX_OPERAND_LABEL || expected(function, operand, "a label", errors);
    case 't': return check_labels(function, operand, errors);
    case 'v':
    case 's':
    case 'r':
        return check_data(function, operand, type, match->checked.instruction.modifiers.vector, role == 'v',
                          errors);
    default: return ptx_check_value(function, operand, type, ptx_role_is_result(role), false, errors);
    }
}

enum ptx_verdict ptx_check_statement(struct ptx_checker *checker, const struct ptx_function *function,
                                     const struct ptx_statement *statement, struct ptx_checked *checked,
                                     struct text *errors)
{
    const struct form_match *match = find_match(checker, function->module, statement);
    if (match->verdict == PTX_INVALID)
        ptx_diagnose(errors, function->module, statement->span, "%s", match->why);
    if (match->verdict != PTX_VALID)
        return match->verdict;
    *checked = match->checked;
    if (checked->roles[0] == '*')
        return PTX_VALID;
    for (uint32_t i = 0; i < statement->operand_count; i++)
        if (!check_operand(function, match, i, &statement->operands[i], errors))
            return PTX_INVALID;
    const bool combines = checked->instruction.opcode == OP_setp || checked->instruction.opcode == OP_set;
    if (combines && ptx_has(&checked->instruction, M_LOGIC) != (statement->operand_count == 4)) {
        ptx_diagnose(errors, function->module, statement->span,
                     "a predicate operand goes with .and, .or or .xor, and only with those");
        return PTX_INVALID;
    }
    return PTX_VALID;
}

const struct ptx_instruction *ptx_instruction_of(struct ptx_checker *checker, const struct ptx_module *module,
                                                 const struct ptx_statement *statement)
{
    const struct form_match *match = find_match(checker, module, statement);
    static const struct ptx_instruction none = {.opcode = OP_none};
    return match->verdict == PTX_VALID ? &match->checked.instruction : &none;
}

const struct ptx_keywords *ptx_keywords_of(struct ptx_checker *checker, const struct ptx_module *module,
                                           const struct ptx_statement *statement)
{
    return &find_match(checker, module, statement)->checked.keywords;
}

void ptx_checker_free(struct ptx_checker *checker)
{
    map_free(&checker->matches);
    arena_free(&checker->arena);
}
