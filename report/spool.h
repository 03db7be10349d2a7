/* The shared memory through which every process of a run hands its findings to the `ptxemu` command.
 *
 * A process maps it as it is loaded, and from then on needs no descriptor, disk space, path or permission to
 * add to it. It takes no lock, so a process may be killed at any point. The layout is private to one build.
 */
#ifndef REPORT_SPOOL_H
#define REPORT_SPOOL_H

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/text.h"

/* Names the run's temporary folder, which holds what a verdict does not depend on. */
#define RUN_FOLDER_VARIABLE "PTXEMU_INTERNAL_FOLDER"

struct spool;

/* The spool of the run that this process is under, or has begun; NULL if there is none. */
struct spool *spool_of_run(void);
/* For a process whose environment has lost the run's variables: the spool of the nearest `ptxemu` command
 * among its ancestors, or NULL. */
struct spool *spool_of_ancestor(void);
/* Begins a run: makes a spool, and names it in the environment. It lasts as long as the process. */
struct spool *spool_create(void);
/* That of the run which the command is itself under, or NULL. */
struct spool *spool_outer(const struct spool *spool);
/* One for this process and its forks alone. */
struct spool *spool_create_private(void);
void spool_destroy_private(struct spool *spool);

/* In the processes of the run. Only one thread at a time may add records. */

/* Adds a record and its first count. Returns the counter for its repeats, or NULL if it could not be kept, in
 * which case the command is told that an error was lost. `printed_before` says whether another process has
 * already printed the same mistake on the stderr that this one has. */
_Atomic uint64_t *spool_add_record(struct spool *spool, const json_t *record, bool *printed_before);

/* Marks this process as one that uses CUDA. */
void spool_add_user(struct spool *spool);
/* Keeps count of its launches that have yet to run to their end, in case it ends without its exit handlers.
 */
void spool_count_launches(int change);
/* Exit has run its work. What other threads launch from here on does not count. */
void spool_note_exit(void);
void spool_note_lost_profile(struct spool *spool);
/* Memory was allocated, or a kernel was launched. `spool` may be NULL. */
void spool_note_card_use(struct spool *spool);

/* The text of the run's suppression file, or NULL. */
const char *spool_suppressions(const struct spool *spool);

/* In a test runner, which judges its own records and those of the processes that it starts */

/* Under one, a record in the spool also holds the finding as it is printed. */
#define RECORD_TEXT_KEY "text"
bool spool_has_test_runner(const struct spool *spool);

void spool_become_test_runner(void);
/* An array of the records since the last call, each with an "id". */
json_t *spool_take_for_test_runner(void);
void spool_mark_expected(uint32_t id);

/* In the command */

/* False if there is no room. */
bool spool_set_suppressions(struct spool *spool, const char *text);

/* An array of the records in their order, one for each mistake, with its whole count. `repeated` is an array,
 * and is given those of them that happened again after they were printed. */
json_t *spool_read(const struct spool *spool, json_t *repeated);

bool spool_has_user(const struct spool *spool, pid_t process);
/* Lists the processes that have such launches. */
void spool_name_unfinished_users(const struct spool *spool, struct text *out);
bool spool_card_was_used(const struct spool *spool);
bool spool_lost_errors(const struct spool *spool);
bool spool_lost_profile(const struct spool *spool);

#endif
