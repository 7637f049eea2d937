/* Gives a CTF event's values in the shape that copy_classes.c declared. */
#include "formats/ctf/writer/copy.h"

struct copier {
    const struct kt_map *remedies;
    struct kt_arena *arena;
};

static bool copy_value(const struct copier *copier, struct kt_ctf_datum datum, struct kt_ctf_value *value);

static bool has_remedy(const struct copier *copier, const struct kt_ctf_class *class, unsigned remedy)
{
    const struct kt_map_slot *slot =
        class->extent == KT_CTF_LOCATED ? kt_map_find(copier->remedies, (uintptr_t) class) : NULL;
    return slot && (slot->number & remedy);
}

/* All of these give false if memory ran out. This one appends one value, or with a tag two. */
static bool add_member(const struct copier *copier, struct kt_ctf_datum datum, struct kt_ctf_value *values,
                       size_t *count)
{
    if (has_remedy(copier, datum.class, KT_OUT_TAGGED))
        values[(*count)++].u =
            datum.class->kind == KT_CLASS_VARIANT ? kt_ctf_link_of(datum).count : kt_ctf_count(datum);
    return copy_value(copier, datum, &values[(*count)++]);
}

static bool add_members(const struct copier *copier, struct kt_ctf_datum structure,
                        struct kt_ctf_value *values, size_t *count)
{
    for (size_t i = 0; structure.class && i < structure.class->member_count; i++)
        if (!add_member(copier, kt_ctf_item(structure, i), values, count))
            return false;
    return true;
}

static bool copy_content(const struct copier *copier, struct kt_ctf_datum datum, struct kt_ctf_value *value)
{
    if (!has_remedy(copier, datum.class, KT_OUT_WRAPPED))
        return copy_value(copier, datum, value);
    struct kt_ctf_value *items = KT_NEW(copier->arena, struct kt_ctf_value, 2);
    value->items = items;
    return items && add_member(copier, datum, items, &value->count);
}

static bool copy_items(const struct copier *copier, struct kt_ctf_datum datum, struct kt_ctf_value *value)
{
    size_t count = kt_ctf_count(datum);
    bool is_struct = datum.class->kind == KT_CLASS_STRUCT;
    struct kt_ctf_value *items = KT_NEW(copier->arena, struct kt_ctf_value, is_struct ? 2 * count : count);
    if (!(value->items = items))
        return false;
    if (is_struct)
        return add_members(copier, datum, items, &value->count);
    for (; value->count < count; value->count++)
        if (!copy_content(copier, kt_ctf_item(datum, value->count), &items[value->count]))
            return false;
    return true;
}

/* `value` is zeroed. */
static bool copy_value(const struct copier *copier, struct kt_ctf_datum datum, struct kt_ctf_value *value)
{
    enum kt_class_kind kind = datum.class->kind;
    if (kind == KT_CLASS_REAL) {
        value->real = kt_ctf_real(datum);
    } else if (kt_ctf_is_number(datum.class)) {
        value->u = kind == KT_CLASS_BOOLEAN ? kt_ctf_bits(datum) != 0 : kt_ctf_bits(datum);
    } else if (kind == KT_CLASS_STRING || kind == KT_CLASS_BLOB) {
        struct kt_span bytes = kt_ctf_bytes(datum);
        *value = (struct kt_ctf_value){.text = bytes.size ? bytes.data : "", .count = bytes.size};
    } else {
        return copy_items(copier, datum, value);
    }
    return true;
}

kt_error *kt_out_copy(const struct kt_out_plan *plan, const kt_event *event, int64_t time,
                      struct kt_arena *arena, struct kt_out_encoder *encoder)
{
    const struct kt_out_group *group = plan->group;
    const struct kt_out_layout *layout = &plan->type->layout;
    struct copier copier = {&plan->remedies, arena};
    size_t count = 0;
    kt_arena_reset(arena);
    struct kt_ctf_value *values = KT_NEW(arena, struct kt_ctf_value, kt_out_value_count(layout));
    KT_NEED(values);
    if (group->adds_pid)
        values[count++].i = event->pid;
    if (group->adds_task)
        values[count++].text = event->task;
    struct kt_ctf_datum packet = kt_ctf_scope_of(event, KT_CTF_PACKET_CONTEXT);
    for (size_t i = 0; packet.class && i < packet.class->member_count; i++)
        if (kt_out_moves_to_context(group, &packet.class->members[i]))
            KT_NEED(add_member(&copier, kt_ctf_item(packet, i), values, &count));
    for (enum kt_ctf_scope scope = KT_CTF_COMMON_CONTEXT; scope < KT_CTF_SCOPE_COUNT; scope++)
        KT_NEED(add_members(&copier, kt_ctf_scope_of(event, scope), values, &count));
    return kt_out_encode_event(encoder, layout, plan->type->id, time, values, count);
}
