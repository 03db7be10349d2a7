/* Keeps the check from taking memory that the program needs. A zeroed value has taken none. Thread-safe. */
#ifndef TOOLS_RACE_BUDGET_H
#define TOOLS_RACE_BUDGET_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct budget {
    _Atomic uint64_t used, allowed;
    _Atomic uint64_t refused_at, checked_at; /* times, so that the host is not asked too often */
};

/* False, with nothing charged, if the host cannot spare it. */
bool budget_charge(struct budget *budget, size_t bytes);
/* The same, but it is charged regardless. */
bool budget_overdraw(struct budget *budget, size_t bytes);
void budget_refund(struct budget *budget, size_t bytes);

/* Zeroed, or NULL. */
void *budget_allocate(struct budget *budget, size_t bytes);
void budget_free(struct budget *budget, void *memory, size_t bytes);

/* Whether the program has grown so that the check should give back what it has. */
bool budget_is_overdrawn(struct budget *budget);

#endif
