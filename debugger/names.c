#include "debugger/names.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "report/demangle.h"

/* The first `wanted` outside all brackets, or NULL. An operator's name ends the search, as it may be one. */
static const char *find_outside_brackets(const char *name, const char *wanted)
{
    size_t depth = 0;
    for (const char *c = name; *c; c++) {
        if (!depth && !strncmp(c, "operator", strlen("operator")) && (c == name || strchr(": ", c[-1])))
            return NULL;
        if (!depth && !strncmp(c, wanted, strlen(wanted)))
            return c;
        depth += strchr("<({[", *c) != NULL;
        depth -= depth && strchr(">)}]", *c);
    }
    return NULL;
}

void drop_parameters(char *name)
{
    size_t depth = 0;
    for (char *c = strrchr(name, ')'); c && c > name; c--) {
        depth += *c == ')';
        if (*c == '(' && --depth == 0) {
            *c = '\0';
            return;
        }
    }
}

static char *keep_from(char *name, const char *start) { return memmove(name, start, strlen(start) + 1); }

char *qualified_name(const char *mangled)
{
    char *name = demangle(mangled);
    drop_parameters(name);
    for (const char *space; (space = find_outside_brackets(name, " "));)
        keep_from(name, space + 1);
    return name;
}

size_t leading_scope(const char *name)
{
    const char *colons = find_outside_brackets(name, "::");
    return colons ? (size_t)(colons - name) : 0;
}

char *unqualified_name(const char *mangled)
{
    char *name = qualified_name(mangled);
    for (size_t length; (length = leading_scope(name));)
        keep_from(name, name + length + strlen("::"));
    return name;
}

bool name_matches(const char *mangled, const char *typed)
{
    char *name = qualified_name(mangled);
    const size_t length = strlen(typed);
    bool matches = !strcmp(mangled, typed);
    for (const char *rest = name; !matches; rest += leading_scope(rest) + strlen("::")) {
        matches =
            !strncmp(rest, typed, length) && (!rest[length] || (rest[length] == '<' && !leading_scope(rest)));
        if (!leading_scope(rest))
            break;
    }
    free(name);
    return matches;
}

bool is_same_function(const char *mangled, const char *other)
{
    /* An extern "C" function's name has no parameters. */
    const bool are_mangled = starts_with(mangled, "_Z") && starts_with(other, "_Z");
    char *first = are_mangled ? demangle(mangled) : unqualified_name(mangled),
         *second = are_mangled ? demangle(other) : unqualified_name(other);
    const bool same = strcmp(first, second) == 0;
    free(first);
    free(second);
    return same;
}
