/* The kernel's buffers that one command uses: set up as was requested, or just found, and in the end put
 * back.
 */
#ifndef KT_RECORD_KERNEL_SESSION_H
#define KT_RECORD_KERNEL_SESSION_H

#include "model/scope.h"
#include "record/kernel/event_list.h"
#include "record/kernel/undo.h"
#include "record/request.h"

/* They keep only their worst case, which is read as text. */
#define KT_LATENCY_TRACERS "wakeup wakeup_rt wakeup_dl irqsoff preemptoff preemptirqsoff"

/* A recording's own instance is called this and its pid. */
#define KT_OWN_INSTANCE "kestrace-"

/* Only a persistent buffer has it. */
#define KT_LAST_BOOT_FILE "last_boot_info"

struct kt_live_buffer {
    const char *folder; /* in tracefs */
    const char *name;   /* in the recording: "" for its main buffer */
    const char *clock, *tracer;
    const char *last_boot; /* its last_boot_info, if it was found with an earlier boot's events; else NULL */
    struct kt_scope scope;
    uint32_t page_size;
    uint64_t size_kb; /* for each CPU */
    unsigned options; /* its number in the request */
    bool is_new;      /* it goes at the end, so nothing in it needs putting back */
    bool is_snapshot;
    bool is_persistent; /* it was found, and its memory outlives a restart */
    bool has_report;    /* its tracer keeps only a worst case, which is read as text */
    bool has_saved_report, found_worst_case;
};

static inline bool kt_buffer_records_cpu(const struct kt_live_buffer *buffer, uint32_t cpu)
{
    for (size_t i = 0; i < buffer->scope.cpus.count; i++)
        if ((uint32_t)buffer->scope.cpus.items[i] == cpu)
            return true;
    return !buffer->scope.lacks_cpus;
}

struct kt_waiting_trigger {
    const char *folder, *text;
    bool is_in_new_buffer;
};

struct kt_session {
    const struct kt_control *control;
    struct kt_tracefs tracefs;
    struct kt_undo undo;
    struct kt_event_list offered;
    KT_VECTOR(struct kt_live_buffer) buffers;
    KT_VECTOR(uint16_t) cpus;
    uint32_t cpu_count;                            /* their numbers are below this */
    KT_VECTOR(struct kt_offered_event) enabled;    /* in any buffer; one may be listed twice */
    KT_VECTOR(struct kt_waiting_trigger) triggers; /* they would use up their counts while tracing is off */
    bool has_chosen_events;                        /* or a tracer; otherwise it records only markers */
    bool records_addresses;    /* of functions or stacks, by a tracer, an option or a trigger */
    bool may_record_arguments; /* of functions */
};

/* It changes nothing. Close the session after an error too. */
kt_error *kt_session_open(struct kt_session *session, const struct kt_control *control);
/* Close every file of its buffers first. */
void kt_session_close(struct kt_session *session);

/* Sets the buffers up, and leaves them empty and switched off. */
kt_error *kt_session_set_up(struct kt_session *session, const struct kt_request *request,
                            struct kt_keeper keeper);
/* Instead: takes a buffer as it is. */
kt_error *kt_session_find(struct kt_session *session, const char *instance, bool snapshot);
/* NULL unless the buffer holds the events of an earlier boot. */
kt_error *kt_session_last_boot(struct kt_session *session, const char *folder, const char **info);
bool kt_session_has_top(const struct kt_session *session);
kt_error *kt_session_switch(struct kt_session *session, bool on);

/* What somebody is doing with a buffer. */
struct kt_buffer_use {
    const char *tracer, *events; /* as in current_tracer and set_event */
    bool is_busy, is_on;
    uint64_t unread;
};

kt_error *kt_session_find_use(struct kt_session *session, const char *folder, struct kt_buffer_use *use);
kt_error *kt_session_page_size(const struct kt_session *session, const char *folder, uint32_t *page_size);
/* The kernel gives the main buffer its size at its first use, and markers do not count as one. That cannot be
 * undone. */
kt_error *kt_session_allocate(struct kt_session *session, const struct kt_live_buffer *buffer);
/* For a file that holds one value. The old one is put back at the end. */
kt_error *kt_session_set(struct kt_session *session, const struct kt_live_buffer *buffer, const char *file,
                         const char *value);
/* Makes an instance with a name of our own, switched off. It is removed at the end, if not before. */
kt_error *kt_session_make_own_instance(struct kt_session *session, const char **folder);
kt_error *kt_session_make_instance(struct kt_session *session, const char *folder);
/* Before the end. `first_step` is the size that the undo steps had before it was made. */
kt_error *kt_session_remove_instance(struct kt_session *session, const char *folder, size_t first_step);

/* pids.c: turns this process's pids into those that events and filters have. They differ in a container. */
kt_error *kt_session_kernel_pids(struct kt_session *session, int32_t *pids, size_t count);

/* For the files of this folder */

/* Adds the buffer to the session's, with what the kernel says of it. */
kt_error *kt_session_add_buffer(struct kt_session *session, const struct kt_live_buffer *buffer);
/* What the buffer's settings leave out, whoever made them. */
kt_error *kt_session_read_scope(struct kt_session *session, const char *folder, struct kt_scope *scope);
/* `folder` is the event's, from the root of tracefs. The trigger is removed at the end. */
kt_error *kt_session_add_trigger(struct kt_session *session, const struct kt_live_buffer *buffer,
                                 const char *folder, const char *trigger);
kt_error *kt_session_add_waiting_triggers(struct kt_session *session);
/* `probes` has the event of each option that is a probe, by the option's number. */
kt_error *kt_session_enable(struct kt_session *session, const struct kt_live_buffer *buffer,
                            const struct kt_request *request, const char *const *probes);

#endif
