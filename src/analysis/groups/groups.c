#include "analysis/groups/groups.h"

uint64_t kt_cells_hash(const struct kt_cell *cells, size_t count)
{
    uint64_t hash = 1;
    for (const struct kt_cell *cell = cells; cell < cells + count; cell++) {
        struct kt_span text = kt_cell_has_text(cell) ? cell->text : kt_span_of("");
        hash = kt_hash_more(hash + cell->kind, kt_cell_has_text(cell) ? text.size : cell->kind ? cell->u : 0);
        for (; text.size >= 8; text = kt_span_from(text, 8))
            hash = kt_hash_more(hash, kt_load64(text.data, false));
        hash = kt_hash_span(hash, text);
    }
    return hash ^ hash >> 32;
}

static bool cells_equal(const struct kt_cell *a, const struct kt_cell *b, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (a[i].kind != b[i].kind ||
            (kt_cell_has_text(&a[i]) ? !kt_span_equal(a[i].text, b[i].text) : a[i].kind && a[i].u != b[i].u))
            return false;
    return true;
}

static kt_error *add_group(struct kt_groups *groups, const struct kt_cell *key, struct kt_map_slot *slot)
{
    size_t limit = groups->limit ?: KT_GROUP_LIMIT,
           size = sizeof(struct kt_group) + groups->width * sizeof(*key);
    if (groups->list.count == limit)
        return kt_fail(KT_BAD_INPUT,
                       "there are more than %zu groups; select fewer events, or group more coarsely", limit);
    for (size_t i = 0; i < groups->width; i++)
        size += kt_cell_has_text(&key[i]) ? key[i].text.size + 1 : 0;
    KT_NEED(KT_RESERVE(&groups->list, groups->list.count + 1));
    struct kt_group *group = calloc(1, size);
    KT_NEED(group);
    char *text = (char *)(group->key + groups->width);
    for (size_t i = 0; i < groups->width; i++) {
        group->key[i] = key[i];
        if (kt_cell_has_text(&key[i])) {
            group->key[i].text.data =
                key[i].text.size ? memcpy(text, key[i].text.data, key[i].text.size) : text;
            text += key[i].text.size + 1;
        }
    }
    group->same_hash = slot->pointer;
    slot->pointer = groups->list.items[groups->list.count++] = group;
    return NULL;
}

kt_error *kt_group_of(struct kt_groups *groups, const struct kt_cell *key, struct kt_group **group)
{
    struct kt_map_slot *slot = kt_map_insert(&groups->by_hash, kt_cells_hash(key, groups->width));
    KT_NEED(slot);
    for (*group = slot->pointer; *group; *group = (*group)->same_hash)
        if (cells_equal((*group)->key, key, groups->width))
            return NULL;
    KT_TRY(add_group(groups, key, slot));
    *group = slot->pointer;
    return NULL;
}

kt_error *kt_group_merge(struct kt_group *into, const struct kt_group *from)
{
    into->count += from->count;
    for (size_t i = 0; i < KT_COUNT(into->sums); i++)
        kt_group_sum(into, i, from->sums[i]);
    if (from->values.count && kt_is_new_max(&into->values, from->values.max, from->values.max_at))
        memcpy(into->at_max, from->at_max, sizeof(into->at_max));
    if (from->name)
        kt_group_name(into, from->name, from->named_at);
    KT_NEED(kt_distribution_merge(&into->values, &from->values));
    return NULL;
}

kt_error *kt_group_move(struct kt_group *into, struct kt_group *from)
{
    /* The fewer values are the ones to copy. */
    if (from->values.count > into->values.count) {
        struct kt_group fewer = *into;
        into->values = from->values;
        from->values = fewer.values;
        memcpy(into->at_max, from->at_max, sizeof(into->at_max));
        memcpy(from->at_max, fewer.at_max, sizeof(from->at_max));
    }
    KT_TRY(kt_group_merge(into, from));
    kt_distribution_free(&from->values);
    return NULL;
}

void kt_groups_truncate(struct kt_groups *groups, size_t count)
{
    if (!count)
        kt_map_clear(&groups->by_hash);
    while (groups->list.count > count) {
        struct kt_group *group = groups->list.items[--groups->list.count];
        struct kt_map_slot *slot =
            count ? kt_map_find(&groups->by_hash, kt_cells_hash(group->key, groups->width)) : NULL;
        for (struct kt_group **link = slot ? (struct kt_group **)&slot->pointer : NULL; link && *link;
             link = *link ? &(*link)->same_hash : NULL)
            *link = *link == group ? group->same_hash : *link;
        if (slot && !slot->pointer)
            kt_map_remove(&groups->by_hash, slot);
        kt_distribution_free(&group->values);
        free(group);
    }
}

void kt_groups_free(struct kt_groups *groups)
{
    kt_groups_truncate(groups, 0);
    free((void *)groups->list.items);
    kt_map_free(&groups->by_hash);
}

struct ordering {
    size_t width;
    enum kt_group_order order;
};

static int compare_groups(const void *first, const void *second, void *data)
{
    const struct ordering *ordering = data;
    const struct kt_group *a = *(struct kt_group *const *)first, *b = *(struct kt_group *const *)second;
    int order = ordering->order == KT_BY_TOTAL ? KT_COMPARE(b->values.total, a->values.total) : 0;
    if (!order && ordering->order != KT_BY_KEY)
        order = KT_COMPARE(b->count, a->count);
    for (size_t i = 0; !order && i < ordering->width; i++)
        order = kt_cell_compare(&a->key[i], &b->key[i]);
    return order;
}

void kt_groups_sort(struct kt_groups *groups, enum kt_group_order order)
{
    if (groups->list.count)
        qsort_r((void *)groups->list.items, groups->list.count, KT_ITEM_SIZE(&groups->list), compare_groups,
                &(struct ordering){groups->width, order});
}

kt_error *kt_groups_add_histograms(const struct kt_groups *groups, const struct kt_column *columns,
                                   struct kt_answer *answer)
{
    struct kt_table *table = KT_ADD_TABLE(answer, .name = "histogram", .columns = columns,
                                          .column_count = groups->width + 3, .group_columns = groups->width);
    KT_NEED(table);
    for (size_t i = 0; i < groups->list.count; i++)
        KT_TRY(kt_histogram_add(table, groups->list.items[i]->key, &groups->list.items[i]->values));
    return NULL;
}
