/*
 * Tells the recorder's own work, which would fill the trace of an idle machine, from what is evidence: its
 * switches and wake-ups, its use of locks and disks that others wait for, and all that interrupts do while it
 * runs. The kernel's pid filters cannot keep the interrupts, and an event filter would slow every task down,
 * so this is decided as the pages are taken.
 */
#ifndef KT_RECORD_CAPTURE_OWN_EVENTS_H
#define KT_RECORD_CAPTURE_OWN_EVENTS_H

#include "record/capture/metadata/metadata.h"

/* For one CPU of one buffer. Zero it at first, and after a loss. */
struct kt_own_state {
    bool dropped_last;
    unsigned open_calls; /* that were entered in an interrupt */
};

/* A table by event id, which the caller frees. NULL if memory ran out. */
uint8_t *kt_own_roles(const struct kt_metadata *metadata);
/* For each event with the recorder's pid, in order. */
bool kt_is_own_work(const uint8_t *roles, struct kt_own_state *state, const char *payload);

#endif
