#include "model/scope.h"

#include "model/source.h"

#include <inttypes.h>

#define PIECE_DIGITS 4

static const char *const task_words[] = {[KT_CHOSEN_TASKS] = "chosen", [KT_INSIDE_CHOSEN_TASKS] = "inside"};

void kt_scope_free(struct kt_scope *scope)
{
    free(scope->cpus.items);
    free(scope->pids.items);
    *scope = (struct kt_scope){0};
}

static bool copy_list(kt_scope_list *to, const kt_scope_list *from)
{
    for (size_t i = 0; i < from->count; i++)
        if (!KT_PUSH(to, from->items[i]))
            return false;
    return true;
}

kt_error *kt_scope_copy(struct kt_scope *to, const struct kt_scope *from)
{
    kt_scope_free(to);
    *to = *from;
    to->cpus = to->pids = (kt_scope_list){0};
    KT_NEED(copy_list(&to->cpus, &from->cpus) && copy_list(&to->pids, &from->pids));
    return NULL;
}

static bool lists_equal(const kt_scope_list *a, const kt_scope_list *b)
{
    return a->count == b->count && (!a->count || memcmp(a->items, b->items, a->count * KT_ITEM_SIZE(a)) == 0);
}

bool kt_scope_equal(const struct kt_scope *a, const struct kt_scope *b)
{
    return a->lacks_cpus == b->lacks_cpus && lists_equal(&a->cpus, &b->cpus) && a->tasks == b->tasks &&
           lists_equal(&a->pids, &b->pids) && a->follows_children == b->follows_children &&
           a->filters_events == b->filters_events;
}

static void put_list(struct kt_buffer *out, const char *key, const kt_scope_list *list)
{
    kt_put_format(out, "%s=", key);
    for (size_t i = 0; i < list->count; i++)
        kt_put_format(out, "%s%d", i ? "," : "", list->items[i]);
    kt_put_char(out, ' ');
}

void kt_put_scope(struct kt_buffer *out, const struct kt_scope *scope)
{
    size_t start = out->size;
    if (scope->lacks_cpus)
        put_list(out, "cpus", &scope->cpus);
    if (scope->tasks != KT_ALL_TASKS) {
        kt_put_format(out, "tasks=%s ", task_words[scope->tasks]);
        put_list(out, "pids", &scope->pids);
        kt_put_text(out, scope->follows_children ? "children=1 " : "");
    }
    kt_put_text(out, scope->filters_events ? "filtered=1 " : "");
    out->size -= out->size > start;
}

static kt_error *parse_list(struct kt_span text, kt_scope_list *list)
{
    while (text.size) {
        struct kt_span item = kt_span_cut(&text, ',');
        uint64_t number;
        if (!kt_span_parse_digits(&item, 10, &number) || item.size || number > INT32_MAX)
            return kt_fail(KT_BAD_INPUT, "the list of recorded CPUs or tasks is malformed");
        KT_NEED(KT_PUSH(list, (int32_t)number));
    }
    return NULL;
}

static kt_error *parse_words(struct kt_span text, struct kt_scope *scope)
{
    while (text.size) {
        struct kt_span value = kt_span_cut(&text, ' '), key = kt_span_cut(&value, '=');
        bool is_cpus = kt_span_is(key, "cpus");
        if (is_cpus || kt_span_is(key, "pids"))
            KT_TRY(parse_list(value, is_cpus ? &scope->cpus : &scope->pids));
        scope->lacks_cpus |= is_cpus;
        /* A later release's way of choosing tasks is taken for the one that promises least. */
        if (kt_span_is(key, "tasks"))
            scope->tasks =
                kt_span_is(value, task_words[KT_CHOSEN_TASKS]) ? KT_CHOSEN_TASKS : KT_INSIDE_CHOSEN_TASKS;
        scope->follows_children |= kt_span_is(key, "children") && kt_span_is(value, "1");
        scope->filters_events |= kt_span_is(key, "filtered") && kt_span_is(value, "1");
    }
    return NULL;
}

kt_error *kt_scope_parse(struct kt_span text, struct kt_scope *scope)
{
    struct kt_scope parsed = {0};
    kt_error *error = parse_words(text, &parsed);
    kt_scope_free(error ? &parsed : scope);
    if (!error)
        *scope = parsed;
    return error;
}

void kt_put_piece_place(struct kt_buffer *out, const struct kt_piece_place *place)
{
    kt_put_format(out, "%" PRIx64 " %" PRIx64 " %" PRIx64, place->of, (uint64_t)place->start,
                  (uint64_t)place->end);
}

struct kt_piece_place kt_piece_place_parse(struct kt_span text)
{
    uint64_t numbers[3];
    for (size_t i = 0; i < KT_COUNT(numbers); i++) {
        struct kt_span word = kt_span_cut(&text, ' ');
        if (!kt_span_parse_digits(&word, 16, &numbers[i]))
            return (struct kt_piece_place){0};
    }
    return (struct kt_piece_place){numbers[0], (int64_t)numbers[1], (int64_t)numbers[2]};
}

struct kt_piece_place kt_numbered_piece(uint64_t of, uint64_t number, bool follows)
{
    return (struct kt_piece_place){of, (int64_t)(2 * number + !follows), (int64_t)(2 * number + 2)};
}

struct kt_piece_place kt_piece_place_by_name(const char *path)
{
    const char *dash = strrchr(path, '-');
    struct kt_span suffix = kt_span_of(dash ? dash + 1 : "");
    size_t size = suffix.size;
    uint64_t number;
    if (!kt_span_parse_digits(&suffix, 10, &number) || size - suffix.size != PIECE_DIGITS ||
        (suffix.size && !strchr("./", suffix.data[0])))
        return (struct kt_piece_place){0};
    struct kt_span stem = {path, (size_t)(dash - path)};
    return kt_numbered_piece(kt_hash_span(kt_hash_span(0, stem), kt_span_cut(&suffix, '/')) | 1, number,
                             true);
}
