#include "output/export/plans.h"

#include "output/export/labels.h"

static kt_error *make_head(struct kt_arena *arena, const kt_event *event, const kt_field *field,
                           kt_head_writer *put_head, struct kt_span *head)
{
    struct kt_buffer *text = &event->scratch->text;
    text->size = 0;
    put_head(event->type, field, text);
    *head = (struct kt_span){kt_arena_text(arena, kt_buffer_since(text, 0)), text->size};
    KT_NEED(head->data && !text->failed);
    return NULL;
}

kt_error *kt_add_event_plan(struct kt_event_plans *plans, const kt_event *event, size_t type_count,
                            kt_head_writer *put_head, struct kt_event_plan **plan)
{
    const kt_type *type = event->type;
    KT_NEED(plans->by_type || (plans->by_type = (struct kt_event_plan **)calloc(type_count, sizeof(void *))));
    struct kt_event_plan *made =
        kt_arena_alloc(&plans->arena, 1, sizeof(*made) + type->field_count * sizeof(*made->fields));
    KT_NEED(made);
    KT_TRY(make_head(&plans->arena, event, NULL, put_head, &made->head));
    made->heads_size = made->head.size;
    made->needs_text = kt_type_needs_text(type);
    for (const kt_field *field = type->fields; field < type->fields + type->field_count; field++) {
        if (!kt_field_is_shown(field))
            continue;
        struct kt_planned_field *planned = &made->fields[made->field_count++];
        *planned = (struct kt_planned_field){.field = field};
        if (kt_field_is_direct(field) && !field->big_endian) {
            planned->mask = kt_narrow(UINT64_MAX, field->size, false);
            planned->sign = field->is_signed ? planned->mask / 2 + 1 : 0;
        }
        KT_TRY(make_head(&plans->arena, event, field, put_head, &planned->head));
        made->heads_size += planned->head.size;
    }
    *plan = plans->by_type[kt_event_type_id(event)] = made;
    return NULL;
}

void kt_event_plans_free(struct kt_event_plans *plans)
{
    free((void *)plans->by_type);
    kt_arena_free(&plans->arena);
    *plans = (struct kt_event_plans){0};
}
