#include "model/event.h"

#include "base/text/escape.h"
#include "model/clock.h"

const kt_type *kt_event_type(const kt_event *event)
{
    return event->type;
}

int64_t kt_event_lost(const kt_event *event)
{
    return event->gap ? event->gap->lost : 0;
}

const char *kt_event_damage(const kt_event *event)
{
    return event->gap ? event->gap->damage : NULL;
}

int64_t kt_event_time(const kt_event *event)
{
    return event->time;
}

int32_t kt_event_cpu(const kt_event *event)
{
    return event->stream->cpu;
}

int32_t kt_event_pid(const kt_event *event)
{
    return event->pid;
}

const char *kt_event_task(const kt_event *event)
{
    return event->task;
}

size_t kt_event_buffer(const kt_event *event)
{
    return event->stream->source->first_buffer + event->stream->buffer;
}

uint64_t kt_event_ref(const kt_event *event)
{
    return event->ref;
}

unsigned kt_event_marks(const kt_event *event)
{
    return event->marks;
}

const void *kt_event_record(const kt_event *event, size_t *size)
{
    *size = event->payload.size;
    return event->payload.data;
}

/* Each value is made where it is returned. To fill one in and then copy it would stall the processor. */
kt_value kt_event_value(const kt_event *event, const kt_field *field)
{
    if (!field || field->type != event->type)
        return (kt_value){.kind = KT_ABSENT, .field = field};
    if (field->placement == KT_COMPUTED)
        return field->type->source->dialect->read_field(event, field);
    struct kt_span bytes = kt_field_bytes(field, event->payload);
    if (!bytes.data)
        return (kt_value){.kind = KT_ABSENT, .field = field};
    if (kt_field_is_integer(field))
        return (kt_value){
            .kind = field->kind, .as.u = kt_field_load(field, event->payload.data), .field = field};
    return (kt_value){.kind = field->kind,
                      .data = bytes.data,
                      .size = field->kind == KT_STRING ? strnlen(bytes.data, bytes.size) : bytes.size,
                      .count = field->kind == KT_ARRAY ? bytes.size / field->item_size : 0,
                      .field = field};
}

kt_value kt_value_item(const kt_value *value, size_t index)
{
    const kt_field *field = value->field;
    if (index >= value->count)
        return (kt_value){.kind = KT_ABSENT};
    if (field->placement == KT_COMPUTED)
        return field->type->source->dialect->read_item(value, index);
    uint64_t bits = kt_load(value->data + index * field->item_size, field->item_size, field->big_endian);
    return (kt_value){.kind = field->is_signed ? KT_SIGNED : KT_UNSIGNED,
                      .as.u = kt_narrow(bits, field->item_size, field->is_signed),
                      .field = field};
}

const char *kt_value_label(const kt_value *value, size_t index)
{
    const kt_field *field = value->field;
    const char *last = NULL;
    for (size_t i = 0; value->kind != KT_ABSENT && i < field->label_count; i++) {
        const struct kt_label *label = &field->labels[i];
        if (!kt_label_covers(label, value->as.u) || (last && strcmp(last, label->name) == 0))
            continue;
        if (!index--)
            return label->name;
        last = label->name;
    }
    return NULL;
}

void kt_event_put_hooked_text(const kt_event *event, struct kt_buffer *out)
{
    const kt_type *type = event->type;
    if (event->scratch->in_text_hook) {
        type->source->dialect->put_text(event, out);
        return;
    }
    /* The same whether the hook runs before the merge, for a search, or after it. */
    kt_event nameless = *event;
    nameless.task = NULL;
    event->scratch->in_text_hook = true;
    size_t room = 256;
    for (char *at; (at = kt_buffer_reserve(out, room));) {
        size_t size = type->text_hook(&nameless, at, room, type->text_hook_data);
        if (size < room) {
            out->size += size;
            break;
        }
        room = KT_MIN(size, SIZE_MAX - 1) + 1;
    }
    event->scratch->in_text_hook = false;
}

static void put_aux(const kt_event *event, struct kt_buffer *out)
{
    char *at = kt_buffer_reserve(out, KT_FLAGS_MAX);
    if (at && event->type && event->type->source->dialect->write_flags)
        kt_buffer_commit(out, event->type->source->dialect->write_flags(event, false, at));
}

static void put_body(const kt_event *event, struct kt_buffer *out)
{
    if (event->type)
        kt_event_put_text(event, out);
    else if (event->gap->damage)
        kt_put_text(out, event->gap->damage);
    else if (event->gap->lost >= 0)
        kt_put_format(out, "%lld events lost", (long long)event->gap->lost);
    else
        kt_put_text(out, "events lost");
}

static void put_dump(const kt_event *event, struct kt_buffer *out)
{
    struct kt_buffer line = {0};
    kt_put_time(&line, event->time, event->stream->counts_ticks);
    kt_put_format(&line, " [%03d] ", event->stream->cpu);
    if (event->type)
        kt_put_format(&line, "%s-%d %s: ", event->task ? event->task : "<...>", event->pid,
                      event->type->name);
    put_body(event, &line);
    kt_put_one_line(out, kt_buffer_since(&line, 0));
    out->failed |= line.failed;
    out->failed |= line.failed;
    kt_buffer_free(&line);
}

size_t kt_event_text(const kt_event *event, kt_text which, char *text, size_t size)
{
    /* A hook that asks for text gets a buffer of its own, as it is writing into the other. */
    struct kt_buffer *out = &event->scratch->answers[event->scratch->in_text_hook];
    out->size = 0;
    (which == KT_TEXT_AUX ? put_aux : which == KT_TEXT_DUMP ? put_dump : put_body)(event, out);
    struct kt_span answer = kt_buffer_since(out, 0);
    if (size) {
        memcpy(text, answer.data, KT_MIN(answer.size, size - 1));
        text[KT_MIN(answer.size, size - 1)] = '\0';
    }
    return answer.size;
}
