/* What the files that set one buffer up share. Every change is noted in the session's undo steps first. */
#ifndef KT_RECORD_KERNEL_SETUP_SETUP_H
#define KT_RECORD_KERNEL_SETUP_SETUP_H

#include "record/kernel/session.h"

struct kt_setup {
    struct kt_session *session;
    struct kt_tracefs *tracefs;
    const struct kt_request *request;
    const char **probes; /* the event of each option that is a probe, by the option's number */

    struct kt_live_buffer buffer;
    const char *tracer;
};

static inline const char *kt_setup_requested(const struct kt_setup *setup, enum kt_record_option_kind kind)
{
    return kt_option_value(setup->request, setup->buffer.options, kind);
}

static inline const struct kt_record_option *kt_setup_next(const struct kt_setup *setup,
                                                           enum kt_record_option_kind kind,
                                                           const struct kt_record_option *after)
{
    return kt_next_option(setup->request, setup->buffer.options, kind, after);
}

static inline bool kt_setup_has(const struct kt_setup *setup, const char *file)
{
    return kt_tracefs_has(setup->tracefs, setup->buffer.folder, file);
}

/* `value` is NULL if memory ran out. */
static inline kt_error *kt_setup_set(struct kt_setup *setup, const char *file, const char *value)
{
    KT_NEED(value);
    return kt_session_set(setup->session, &setup->buffer, file, value);
}

static inline kt_error *kt_setup_set_if_present(struct kt_setup *setup, const char *file, const char *value)
{
    return kt_setup_has(setup, file) ? kt_setup_set(setup, file, value) : NULL;
}

static inline bool kt_setup_traces_functions(const struct kt_setup *setup)
{
    return kt_span_starts(kt_span_of(setup->tracer), "function");
}

/* lists.c: the files that hold a list of events, functions or pids */

/* Empties it until the end. `folder` is that of a buffer which was there before. */
kt_error *kt_setup_clear_list(struct kt_setup *setup, const char *folder, const char *file, bool will_change);
/* Whether it lists anything. */
kt_error *kt_setup_list_has_items(struct kt_setup *setup, const char *folder, const char *file,
                                  bool *has_items);
/* Refuses a --set of the list, which is about to be written afresh. */
kt_error *kt_setup_refuse_setting(const struct kt_setup *setup, const char *list, const char *flag);
bool kt_setup_follows_pids(const struct kt_setup *setup);
kt_error *kt_setup_pids(struct kt_setup *setup);
kt_error *kt_setup_functions(struct kt_setup *setup);

/* settings.c: the files that hold one value */

/* The size, clock, CPUs and options, and then what the user has set by name. */
kt_error *kt_setup_settings(struct kt_setup *setup);

#endif
