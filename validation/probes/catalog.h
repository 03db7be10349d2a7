/* The probes. */
#ifndef VALIDATION_PROBES_CATALOG_H
#define VALIDATION_PROBES_CATALOG_H

#include "validation/probes/probe.h"

/* From the table of forms. Comparisons are kept apart: they are most of the spellings and the least in doubt.
 */
void catalog_add_table(struct catalog *catalog);
void catalog_add_comparisons(struct catalog *catalog);
/* The table's forms with one type changed, or one word added or dropped. */
void catalog_add_near_misses(struct catalog *catalog);

/* Written by hand, whether the table has them or not. */
void catalog_add_assumptions(struct catalog *catalog);
void catalog_add_hazards(struct catalog *catalog);
void catalog_add_warps(struct catalog *catalog);
void catalog_add_memory(struct catalog *catalog);
void catalog_add_video(struct catalog *catalog);
void catalog_add_textures(struct catalog *catalog);
void catalog_add_matrices(struct catalog *catalog);
void catalog_add_blackwell(struct catalog *catalog);
/* ptxas refuses single blocks and pairs in one kernel, and a catalog is judged as one. */
void catalog_add_tensor_memory(struct catalog *catalog);
void catalog_add_tensor_pairs(struct catalog *catalog);
void catalog_add_approximations(struct catalog *catalog);

#endif
