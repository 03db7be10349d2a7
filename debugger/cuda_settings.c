#include "debugger/cuda_settings.h"

#include "debugger/cuda_commands.h"

enum { AT_ANY_FAILURE = DEBUG_AT_FAILED_CALL | DEBUG_AT_UNREADY_CALL };

struct choice {
    const char *word;
    uint32_t stops;
};

static const struct choice launch_choices[] = {{"none", 0},
                                               {"application", DEBUG_AT_OWN_LAUNCH},
                                               {"system", DEBUG_AT_LIBRARY_LAUNCH},
                                               {"all", DEBUG_AT_OWN_LAUNCH | DEBUG_AT_LIBRARY_LAUNCH},
                                               {0}};
static const struct choice failure_choices[] = {
    {"ignore", 0}, {"hide", 0}, {"stop", DEBUG_AT_FAILED_CALL}, {"stop_all", AT_ANY_FAILURE}, {0}};

/* Replaces the `changed` bits of `stops`. */
static bool choose(const struct choice *choices, const char *line, uint32_t changed, uint32_t *stops)
{
    for (const struct choice *choice = choices; choice->word; choice++) {
        if (take_word(&line, choice->word) && !*line) {
            *stops = (*stops & ~changed) | choice->stops;
            return true;
        }
    }
    return false;
}

bool cuda_settings_set(struct cuda_settings *settings, const char *line, struct text *out)
{
    if (take_word(&line, "cuda")) {
        if (take_word(&line, "break_on_launch") &&
            choose(launch_choices, line, UINT32_MAX, &settings->launch_stops))
            return true;
        if (take_word(&line, "api_failures") &&
            choose(failure_choices, line, AT_ANY_FAILURE, &settings->host_stops))
            return true;
    }
    return text_fail(out, "Usage: set cuda break_on_launch none|application|system|all\n"
                          "       set cuda api_failures ignore|hide|stop|stop_all\n");
}
