/* Takes the steps that flatten_types.c planned. Most copy a run of the payload's bytes as they are. */
#include "formats/ctf/writer/flatten.h"

#define LENGTH_SIZE 4

/* Ends the string that was appended from `start` on, at its first NUL if it has one. */
static void end_string(struct kt_buffer *out, size_t start)
{
    struct kt_span text = kt_buffer_since(out, start);
    out->size = start + strnlen(text.data, text.size);
    kt_put_char(out, '\0');
}

/* Up to its first NUL, if it has one. */
static void put_string(struct kt_span text, struct kt_buffer *out)
{
    kt_put(out, text.data, text.size ? strnlen(text.data, text.size) : 0);
    kt_put_char(out, '\0');
}

static void put_scalar(const struct kt_out_step *step, const kt_value *value, bool is_string, bool big_endian,
                       struct kt_buffer *out)
{
    if (is_string)
        put_string((struct kt_span){value->data, value->size}, out);
    else
        kt_put_binary(out, value->as.u, step->size, big_endian);
}

static void put_array(const struct kt_out_step *step, const kt_value *value, bool big_endian,
                      struct kt_buffer *out)
{
    const kt_field *field = step->field;
    size_t count = field->kind == KT_ARRAY ? value->count : value->size;
    if (!step->length)
        kt_put_binary(out, count, LENGTH_SIZE, big_endian);
    const kt_field *held = value->field ?: field;
    bool is_ready =
        field->kind == KT_BYTES || (held->placement != KT_COMPUTED && held->big_endian == big_endian);
    if (is_ready)
        kt_put(out, value->data, count * step->size);
    for (size_t i = 0; !is_ready && i < count; i++) {
        kt_value item = kt_value_item(value, i);
        put_scalar(step, &item, kt_out_holds_strings(field), big_endian, out);
    }
    if (step->length > count)
        kt_put_repeated(out, '\0', (ptrdiff_t)((step->length - count) * step->size));
}

static enum kt_out_misfit misfit_of(const kt_value *value, const kt_field *field)
{
    if (KT_LIKELY(value->kind == field->kind))
        return KT_OUT_FITS;
    if ((value->kind == KT_SIGNED || value->kind == KT_UNSIGNED) && kt_field_is_integer(field))
        return KT_OUT_OTHER_SIGN;
    return value->kind == KT_STRING ? KT_OUT_IS_TEXT : KT_OUT_ABSENT;
}

/* This and the next return their part of the event's shape. */
static uint64_t put_value(const struct kt_out_plan *plan, struct kt_out_step *step, const kt_event *event,
                          const struct kt_event_values *values, struct kt_buffer *out)
{
    bool big_endian = plan->type->layout.big_endian;
    kt_value room;
    const kt_value *value = kt_event_value_among(event, values, step->field, &room);
    enum kt_out_misfit misfit = misfit_of(value, step->field);
    if (KT_UNLIKELY(misfit && step->shape_bit == KT_OUT_SHAPE_BITS)) {
        if (!atomic_exchange(&step->has_warned, true))
            KT_OUT_NOTICE(
                plan->group->export,
                "where the field '%s' of %s is absent or of another kind, it is written as 0 or empty",
                step->field->name, event->type->name);
        room = (kt_value){.kind = step->field->kind};
        value = &room;
        misfit = KT_OUT_FITS;
    }
    if (misfit == KT_OUT_FITS && (value->kind == KT_ARRAY || value->kind == KT_BYTES))
        put_array(step, value, big_endian, out);
    else if (misfit != KT_OUT_ABSENT)
        put_scalar(step, value, value->kind == KT_STRING, big_endian, out);
    return misfit ? (uint64_t)misfit << step->shape_bit : 0;
}

static uint64_t take_slow_step(const struct kt_out_plan *plan, struct kt_out_step *step,
                               const kt_event *event, const struct kt_event_values *values,
                               struct kt_buffer *out)
{
    size_t start = out->size;
    if (step->action == KT_OUT_LTTNG) {
        kt_put_binary(out, (uint64_t)step->lttng_value(event, step->field), step->size,
                      plan->type->layout.big_endian);
    } else if (step->action == KT_OUT_HEX) {
        kt_put_text(out, "0x");
        kt_put_hex(out, kt_event_integer(event, step->field), 1);
        end_string(out, start);
    } else if (step->action == KT_OUT_TEXT && values) {
        put_string(values->text, out);
    } else if (step->action == KT_OUT_TEXT) {
        kt_event_put_text(event, out);
        end_string(out, start);
    } else {
        return put_value(plan, step, event, values, out);
    }
    return 0;
}

KT_HOT_INLINE char *store_task(char *at, const char *task)
{
    if (KT_LIKELY(task)) {
        char *end = kt_copy_name(at, task);
        at = KT_LIKELY(end - at < KT_OUT_NAME_SIZE) ? end
                                                    : mempcpy(at, task, strnlen(task, KT_TASK_NAME_SIZE - 1));
    }
    *at = '\0';
    return at + 1;
}

/* NULL unless it has been read already, and is the integer that its field declares. */
KT_HOT_INLINE const kt_value *number_among(const struct kt_event_values *values, const kt_type *type,
                                           const kt_field *field)
{
    const kt_field *own = type->fields + type->common_count;
    const kt_value *value = values && field >= own ? &values->own[field - own] : NULL;
    return value && value->kind == field->kind && kt_field_is_integer(field) ? value : NULL;
}

uint64_t kt_out_flatten(const struct kt_out_plan *plan, const kt_event *event, int64_t time,
                        struct kt_buffer *out)
{
    bool big_endian = plan->type->layout.big_endian;
    uint64_t shape = 0;
    const char *payload = event->payload.data;
    const kt_value *number;
    struct kt_event_values read;
    const struct kt_event_values *values = kt_event_read_values(event, &read) ? &read : NULL;
    char *at = kt_buffer_reserve(out, plan->fixed_size);
    if (KT_UNLIKELY(!at))
        return 0;
    at = kt_out_store_header(at, plan->type->id, time, big_endian);
    at = store_task(kt_store_padded(at, (uint32_t)event->pid, sizeof(int32_t), big_endian), event->task);
    for (struct kt_out_step *step = plan->steps, *end = step + plan->step_count; step < end; step++) {
        if (step->action == KT_OUT_COPY) {
            at = kt_copy_padded(at, payload + step->offset, step->size);
        } else if (step->action == KT_OUT_ARRAY &&
                   KT_LIKELY(step->offset + step->field->size <= event->payload.size)) {
            at = kt_copy_padded(at, payload + step->offset, step->size * step->length);
        } else if (step->action == KT_OUT_NAME &&
                   KT_LIKELY(step->offset + KT_OUT_NAME_SIZE <= event->payload.size)) {
            at = kt_copy_name(at, payload + step->offset);
            *at++ = '\0';
        } else if (step->action == KT_OUT_VALUE &&
                   (number = number_among(values, event->type, step->field))) {
            at = kt_store_padded(at, number->as.u, step->size, big_endian);
        } else {
            kt_buffer_commit(out, at);
            shape |= take_slow_step(plan, step, event, values, out);
            if (KT_UNLIKELY(!(at = kt_buffer_reserve(out, plan->fixed_size))))
                return 0;
        }
    }
    kt_buffer_commit(out, at);
    return shape;
}
