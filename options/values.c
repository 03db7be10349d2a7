#include "options/values.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "options/engine_settings.h"

/* What follows the digits; NULL if there are none, or their value is out of range. */
static const char *read_number(const char *text, uint64_t least, uint64_t most, uint64_t *number)
{
    char *end;
    errno = 0;
    *number = strtoull(text, &end, 10);
    /* strtoull alone would take a sign and leading blanks. */
    return isdigit((unsigned char)*text) && !errno && *number >= least && *number <= most ? end : NULL;
}

static bool read_whole_number(const struct option_value *value, const char *text, uint64_t *number)
{
    const char *rest = read_number(text, value->least, value->most, number);
    return (rest && !*rest) ||
           text_fail(value->error, "%s: '%s' is not a whole number from %" PRIu64 " to %" PRIu64,
                     value->spelling, text, value->least, value->most);
}

bool parse_text(const struct option_value *value)
{
    *(const char **)value->field = value->text;
    return true;
}

bool parse_address(const struct option_value *value)
{
    const char *text = value->text;
    if (*text != ':' && strchr(text, ':'))
        return text_fail(value->error,
                         "%s: '%s' names a host; give :PORT, which is on loopback, or a socket path",
                         value->spelling, text);
    uint64_t port;
    return (*text != ':' || read_whole_number(value, text + 1, &port)) && parse_text(value);
}

bool parse_switch(const struct option_value *value)
{
    bool *on = value->field;
    *on = strcmp(value->text, "1") == 0;
    return *on || strcmp(value->text, "0") == 0 ||
           text_fail(value->error, "%s: '%s' is neither 0 nor 1", value->spelling, value->text);
}

bool parse_u64(const struct option_value *value)
{
    return read_whole_number(value, value->text, value->field);
}

bool parse_u32(const struct option_value *value)
{
    uint64_t number;
    const bool valid = read_whole_number(value, value->text, &number);
    *(uint32_t *)value->field = (uint32_t)number;
    return valid;
}

bool parse_range(const struct option_value *value)
{
    uint64_t *ends = value->field;
    const char *rest = read_number(value->text, value->least, value->most, &ends[0]);
    ends[1] = rest && *rest == '-' ? value->most : ends[0];
    if (rest && *rest == '-' && *++rest)
        rest = read_number(rest, ends[0], value->most, &ends[1]);
    return (rest && !*rest) ||
           text_fail(value->error,
                     "%s takes a number from %" PRIu64 ", or a range such as 3-7 or 3-, not '%s'",
                     value->spelling, value->least, value->text);
}

bool parse_bytes(const struct option_value *value)
{
    uint64_t *bytes = value->field;
    const char *unit = read_number(value->text, 0, UINT32_MAX, bytes);
    if (!unit || (*unit && strcasecmp(unit, "K") != 0 && strcasecmp(unit, "KiB") != 0))
        return text_fail(value->error, "%s takes a number of bytes, such as 81920 or 80K, not '%s'",
                         value->spelling, value->text);
    *bytes *= *unit ? 1024 : 1;
    return true;
}

bool parse_extents(const struct option_value *value)
{
    uint32_t *extents = value->field;
    extents[1] = extents[2] = 1;
    const char *rest = value->text;
    uint64_t extent;
    for (size_t axis = 0; axis < 3 && (rest = read_number(rest, 1, UINT32_MAX, &extent)); axis++) {
        extents[axis] = (uint32_t)extent;
        if (!*rest)
            return true;
        if (*rest++ != ',')
            break;
    }
    return text_fail(value->error, "%s takes X, X,Y or X,Y,Z, each at least 1, not '%s'", value->spelling,
                     value->text);
}

bool parse_tolerance(const struct option_value *value)
{
    long double *tolerance = value->field;
    char *end;
    *tolerance = strtold(value->text, &end);
    return (!*end && *tolerance >= 0 && isfinite(*tolerance)) ||
           text_fail(value->error, "%s takes a number that is not negative, such as 1e-5, not '%s'",
                     value->spelling, value->text);
}

const struct named_check named_checks[] = {{"memory", EMU_CHECK_MEMORY},   {"sync", EMU_CHECK_SYNC},
                                           {"race", EMU_CHECK_RACE},       {"init", EMU_CHECK_INIT},
                                           {"numeric", EMU_CHECK_NUMERIC}, {"leak", EMU_CHECK_LEAK},
                                           {"all", EMU_CHECK_ALL},         {0}};

bool parse_checks(const struct option_value *value)
{
    uint32_t *checks = value->field;
    *checks = EMU_CHECK_MEMORY;
    const char *name = value->text;
    do {
        const size_t length = strcspn(name, ",");
        const struct named_check *check = named_checks;
        while (check->name && (strlen(check->name) != length || strncmp(check->name, name, length) != 0))
            check++;
        if (!check->name)
            return text_fail(
                value->error,
                "%s: unknown check '%.*s'; the checks are memory, sync, race, init, numeric, leak and all",
                value->spelling, (int)length, name);
        *checks |= check->bits;
        name += length;
    } while (*name++);
    return true;
}

bool parse_native(const struct option_value *value)
{
    static const char *const names[] = {
        [EMU_NATIVE_NEVER] = "never", [EMU_NATIVE_AUTO] = "auto", [EMU_NATIVE_ALWAYS] = "always"};
    for (enum emu_native when = EMU_NATIVE_NEVER; when <= EMU_NATIVE_ALWAYS; when++) {
        if (strcmp(value->text, names[when]) == 0) {
            *(enum emu_native *)value->field = when;
            return true;
        }
    }
    return text_fail(value->error, "%s: '%s' is not auto, always or never", value->spelling, value->text);
}

bool parse_path(const struct option_value *value)
{
    const bool is_plain = strcmp(value->text, "plain") == 0;
    *(enum emu_path *)value->field = is_plain ? EMU_PATH_PLAIN : EMU_PATH_PORTABLE;
    return is_plain || strcmp(value->text, "portable") == 0 ||
           text_fail(value->error, "%s: '%s' is neither portable nor plain", value->spelling, value->text);
}
