/* nvidia-smi, as far as scripts use it to find a card. They parse its output, so the layout is NVIDIA's. */
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/arena.h"
#include "nvml/smi/fields.h"

/* The exit statuses that NVIDIA documents. */
enum { STATUS_WRONG_CALL = 2, STATUS_NOT_FOUND = 6, STATUS_NO_DRIVER = 9, STATUS_OTHER_ERROR = 255 };

static const char usage[] =
    "usage: nvidia-smi [-i CARD,...] [-L | -q | --query-gpu=FIELD,... --format=csv[,noheader][,nounits]]\n"
    "       nvidia-smi --version | --help-query-gpu\n"
    "This is ptxemu's, and describes the emulated cards. A CARD is an index, a UUID or a PCI address.\n";

struct request {
    int (*show)(struct request *request);
    char *card_names, *field_names, *format;
    ARRAY(nvmlDevice_t) cards;
    struct arena arena;
};

static const char *value_of(struct request *request, nvmlDevice_t card, const char *name)
{
    struct text value = {0};
    field_find(name)->read(card, &value);
    const char *kept = arena_printf(&request->arena, "%s", text_string(&value));
    text_free(&value);
    return kept;
}

static const char *driver_release(struct request *request)
{
    return value_of(request, NULL, "driver_version");
}

static const char *cuda_version(struct request *request)
{
    int version = 0;
    nvmlSystemGetCudaDriverVersion_v2(&version);
    return arena_printf(&request->arena, "%d.%d", version / 1000, version % 1000 / 10);
}

static int show_table(struct request *request)
{
    static const char rule[] =
        "+-----------------------------------------+------------------------+----------------------+";
    printf("%s\n| NVIDIA-SMI %-22s Driver Version: %-14s CUDA Version: %-8s |\n%s\n", rule,
           driver_release(request), driver_release(request), cuda_version(request), rule);
    printf("| GPU  %-34s | %-22s | %20s |\n%s\n", "Name (emulated by ptxemu)", "Bus-Id", "Memory-Usage",
           rule);
    for (size_t i = 0; i < request->cards.count; i++) {
        nvmlDevice_t card = request->cards.items[i];
        printf("| %3s  %-34s | %-22s | %5sMiB / %6sMiB |\n%s\n", value_of(request, card, "index"),
               value_of(request, card, "name"), value_of(request, card, "pci.bus_id"),
               value_of(request, card, "memory.used"), value_of(request, card, "memory.total"), rule);
    }
    return EXIT_SUCCESS;
}

static int show_list(struct request *request)
{
    for (size_t i = 0; i < request->cards.count; i++) {
        nvmlDevice_t card = request->cards.items[i];
        printf("GPU %s: %s (UUID: %s)\n", value_of(request, card, "index"), value_of(request, card, "name"),
               value_of(request, card, "uuid"));
    }
    return EXIT_SUCCESS;
}

static int show_details(struct request *request)
{
    printf("%-42s: %s\n%-42s: %s\n\n%-42s: %s\n", "Driver Version", driver_release(request), "CUDA Version",
           cuda_version(request), "Attached GPUs", value_of(request, NULL, "count"));
    for (size_t i = 0; i < request->cards.count; i++) {
        nvmlDevice_t card = request->cards.items[i];
        printf("GPU %s\n", value_of(request, card, "pci.bus_id"));
        printf("    %-38s: %s\n", "Product Name", value_of(request, card, "name"));
        printf("    %-38s: %s\n", "GPU UUID", value_of(request, card, "uuid"));
        printf("    %-38s: %s\n", "Minor Number", value_of(request, card, "index"));
        printf("    FB Memory Usage\n");
        printf("        %-34s: %s MiB\n", "Total", value_of(request, card, "memory.total"));
        printf("        %-34s: %s MiB\n", "Used", value_of(request, card, "memory.used"));
        printf("        %-34s: %s MiB\n\n", "Free", value_of(request, card, "memory.free"));
    }
    return EXIT_SUCCESS;
}

static int show_version(struct request *request)
{
    printf("NVIDIA-SMI version  : %s\nDRIVER version      : %s\nCUDA Version        : %s\n",
           driver_release(request), driver_release(request), cuda_version(request));
    return EXIT_SUCCESS;
}

static int show_usage(struct request *request)
{
    (void)request;
    fputs(usage, stdout);
    return EXIT_SUCCESS;
}

static int show_field_names(struct request *request)
{
    (void)request;
    for (const struct field *field = fields; field->read; field++)
        printf("\"%.*s\"\n", (int)strcspn(field->names, " "), field->names);
    puts("Sensors, counters and settings can be asked for too, and are [N/A].");
    return EXIT_SUCCESS;
}

/* --query-gpu */

struct csv_format {
    bool has_header, has_units;
};

/* The next of a list with commas, or NULL. */
static char *next_item(char **list)
{
    char *item;
    while ((item = strsep(list, ", ")) && !*item)
        continue;
    return item;
}

static bool parse_format(char *list, struct csv_format *format)
{
    bool is_csv = false;
    *format = (struct csv_format){true, true};
    for (const char *word; (word = next_item(&list));) {
        if (strcmp(word, "csv") == 0)
            is_csv = true;
        else if (strcmp(word, "noheader") == 0)
            format->has_header = false;
        else if (strcmp(word, "nounits") == 0)
            format->has_units = false;
        else
            return false;
    }
    return is_csv;
}

/* `card` is NULL for the header. */
static void add_cell(struct text *line, const char *name, nvmlDevice_t card, struct csv_format format)
{
    const struct field *field = field_find(name);
    if (line->length)
        text_printf(line, ", ");
    if (!card) {
        field_heading(field, name, line);
    } else if (!field->read) {
        text_printf(line, "[N/A]");
    } else {
        field->read(card, line);
        if (field->unit && format.has_units)
            text_printf(line, " %s", field->unit);
    }
}

static int show_query(struct request *request)
{
    struct csv_format format;
    if (!parse_format(request->format, &format)) {
        fputs("nvidia-smi: --query-gpu needs --format=csv[,noheader][,nounits]\n", stderr);
        return STATUS_WRONG_CALL;
    }
    const char **names = ARENA_NEW(&request->arena, const char *, strlen(request->field_names) + 1);
    for (const char **name = names; (*name = next_item(&request->field_names)); name++) {
        if (!field_find(*name)) {
            fprintf(stderr, "Field \"%s\" is not a valid field to query.\n", *name);
            return STATUS_WRONG_CALL;
        }
    }
    for (size_t row = format.has_header ? 0 : 1; row <= request->cards.count; row++) {
        struct text line = {0};
        for (const char **name = names; *name; name++)
            add_cell(&line, *name, row ? request->cards.items[row - 1] : NULL, format);
        puts(text_string(&line));
        text_free(&line);
    }
    return EXIT_SUCCESS;
}

/* The command line */

static bool parse_arguments(int count, char **arguments, struct request *request)
{
    enum { QUERY = 256, FORMAT, VERSION, FIELD_NAMES };
    static const struct option options[] = {
        {"list-gpus", no_argument, NULL, 'L'},
        {"query", no_argument, NULL, 'q'},
        {"id", required_argument, NULL, 'i'},
        {"query-gpu", required_argument, NULL, QUERY},
        {"format", required_argument, NULL, FORMAT},
        {"version", no_argument, NULL, VERSION},
        {"help-query-gpu", no_argument, NULL, FIELD_NAMES},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    for (int option; (option = getopt_long(count, arguments, "Lqi:h", options, NULL)) != -1;) {
        switch (option) {
        case 'L': request->show = show_list; break;
        case 'q': request->show = show_details; break;
        case 'h': request->show = show_usage; break;
        case 'i': request->card_names = optarg; break;
        case FORMAT: request->format = optarg; break;
        case VERSION: request->show = show_version; break;
        case FIELD_NAMES: request->show = show_field_names; break;
        case QUERY:
            request->show = show_query;
            request->field_names = optarg;
            break;
        default: return false;
        }
    }
    if (optind < count)
        fprintf(stderr, "nvidia-smi: '%s' is not supported\n", arguments[optind]);
    return optind == count;
}

static nvmlReturn_t find_card(const char *name, nvmlDevice_t *card)
{
    char *end;
    const unsigned long index = strtoul(name, &end, 10);
    if (!*end)
        return nvmlDeviceGetHandleByIndex_v2((unsigned)min_u64(index, UINT32_MAX), card);
    return strchr(name, ':') ? nvmlDeviceGetHandleByPciBusId_v2(name, card)
                             : nvmlDeviceGetHandleByUUID(name, card);
}

static bool choose_cards(struct request *request)
{
    nvmlDevice_t card;
    for (unsigned i = 0; !request->card_names && nvmlDeviceGetHandleByIndex_v2(i, &card) == NVML_SUCCESS; i++)
        ARRAY_PUSH(request->cards, card);
    for (const char *name; (name = next_item(&request->card_names));) {
        if (find_card(name, &card) != NVML_SUCCESS)
            return false;
        ARRAY_PUSH(request->cards, card);
    }
    return request->cards.count > 0;
}

int main(int count, char **arguments)
{
    static struct request request = {.show = show_table};
    if (!parse_arguments(count, arguments, &request)) {
        fputs(usage, stderr);
        return STATUS_WRONG_CALL;
    }
    if (nvmlInit_v2() != NVML_SUCCESS) {
        fputs("nvidia-smi: a PTXEMU_ variable is wrong; `ptxemu run true` says which\n", stderr);
        return STATUS_NO_DRIVER;
    }
    if (!choose_cards(&request)) {
        puts("No devices were found");
        return STATUS_NOT_FOUND;
    }
    const int status = request.show(&request);
    return fflush(stdout) == 0 ? status : STATUS_OTHER_ERROR;
}
