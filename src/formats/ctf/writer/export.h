/*
 * One source on its way to becoming a CTF trace. Events that come from CTF are *copied* with their own
 * declarations; any others are *flattened* from the model's fields. docs/ctf-writer.md gives the layout.
 */
#ifndef KT_FORMATS_CTF_WRITER_EXPORT_H
#define KT_FORMATS_CTF_WRITER_EXPORT_H

#include "formats/ctf/writer/trace.h"
#include "model/sink.h"

/* The streams that share a stream type. */
struct kt_out_group {
    struct kt_out_export *export;
    uint32_t buffer, stream_count;
    bool has_cpu, adds_pid, adds_task;
    const struct kt_ctf_stream_class *class; /* if its events are copied */
    kt_ctf_stream_type *type;
    _Atomic(struct kt_out_plan *) *plans; /* for each of the source's types, once it has occurred */
};

/* How one type's events are written. */
struct kt_out_plan {
    const struct kt_out_group *group;
    const kt_ctf_event_type *type;
    const kt_field *addresses[4]; /* those of its fields that point at functions; NULL ends them */

    /* If they are flattened. */
    struct kt_out_step *steps;
    size_t step_count, fixed_size;
    struct kt_ctf_event_type_options declared;
    struct kt_map shapes; /* the event type for each but 0 */

    /* If they are copied: by class, what had to be added. */
    struct kt_map remedies;
};

struct kt_out_export {
    const struct kt_sink_setup *setup;
    struct kt_source *source;
    const struct kt_ctf_schema *schema; /* if its events are copied */
    bool lttng_names;
    kt_ctf_writer *writer;
    struct kt_arena arena;
    KT_VECTOR(struct kt_out_group *) groups;
    struct kt_map symbols; /* by start: those that events point at */
};

#define KT_OUT_NOTICE(export, format, ...) \
    kt_notice((export)->setup->notices, KT_WARNING, "%s: " format, (export)->setup->name, ##__VA_ARGS__)

/* export.c. Free the export after an error too. */
kt_error *kt_out_export_open(struct kt_out_export *export, const char *folder, unsigned version);
kt_error *kt_out_export_group(struct kt_out_export *export, const struct kt_stream *stream,
                              const struct kt_ctf_stream_class *class, struct kt_out_group **group);
kt_error *kt_out_export_plan(struct kt_out_group *group, const kt_type *type);
kt_error *kt_out_export_add_symbol(struct kt_out_export *export, uint64_t address);
/* `origin` is the time, in whole seconds, that was taken from every event's. */
kt_error *kt_out_export_finish(struct kt_out_export *export, int64_t origin, bool is_unix_time);
void kt_out_export_free(struct kt_out_export *export);

/* `name`, or if CTF cannot hold that or one of `taken` has it, a name like it. NULL if memory ran out. */
const char *kt_out_free_name(struct kt_out_export *export, const char *name, const struct kt_ctf_field *taken,
                             size_t taken_count);

/* The context that gives an event's pid and task. */
extern const struct kt_ctf_field kt_out_task_fields[2];

/* flatten_types.c */
kt_error *kt_out_plan_flattening(struct kt_out_plan *plan, const kt_type *type);
kt_error *kt_out_type_of_shape(struct kt_out_plan *plan, uint64_t shape, const kt_ctf_event_type **type);
/* flatten_events.c. Unless the shape that it returns is 0, the event needs that shape's id. */
uint64_t kt_out_flatten(const struct kt_out_plan *plan, const kt_event *event, int64_t time,
                        struct kt_buffer *out);

/* copy_classes.c */
kt_error *kt_out_plan_copied_stream(struct kt_out_group *group, struct kt_ctf_stream_type_options *options);
kt_error *kt_out_plan_copy(struct kt_out_plan *plan, const kt_type *type);
/* copy_values.c. It resets `arena`. */
kt_error *kt_out_copy(const struct kt_out_plan *plan, const kt_event *event, int64_t time,
                      struct kt_arena *arena, struct kt_out_encoder *encoder);

#endif
