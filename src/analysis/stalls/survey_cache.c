/*
 * To explain a span takes the longest of its name and a typical one, and so a pass over all markers. For a
 * trace that has an index, the first such pass leaves each name's few longest in the cache.
 */
#include "analysis/stalls/survey.h"

#include "base/cache/file.h"
#include "engine/index/index.h"

#define MAGIC "kestrace spans 1"
#define KEPT_OF_EACH 16

/* In the file, each is followed by its pattern, its typical span if it has one, and its longest. */
struct stored_group {
    uint64_t machine, pattern_size, count, has_typical, longest;
    int64_t median, first, last;
};

/* Each is followed by its name. */
struct stored_span {
    int64_t start, end;
    int32_t pid, cpu, ended_by;
    uint32_t outcome, name_size, depth;
    char comm[KT_TASK_NAME_SIZE];
};

static bool make_key(const struct kt_span_survey *survey, struct kt_cache_key *key)
{
    const struct kt_analysis_request *request = survey->source.request;
    const struct kt_subject *subject = &survey->source.pass.subject;
    kt_trace *trace = subject->trace;
    bool is_plain = trace->cache_folder && !request->query.filter_count &&
                    request->query.limit == KT_NO_LIMIT && request->query.tail == KT_NO_LIMIT &&
                    !kt_asks_for_span_kind(request) && !survey->source.pass.trusts_pinning;
    kt_cache_key_add(key, MAGIC, sizeof(MAGIC));
    for (struct kt_source *source = trace->sources; is_plain && source < trace->sources + trace->source_count;
         source++) {
        const int64_t shape[] = {source->time_offset, subject->machines.of_source[source->index]->index,
                                 (int64_t)source->type_count};
        kt_cache_key_add_input(key, &source->input);
        kt_put(&key->bytes, shape, sizeof(shape));
        is_plain = !source->pid_hooks;
    }
    return is_plain && !key->is_unknowable && !key->bytes.failed;
}

static void put_span(struct kt_buffer *out, const struct kt_listed_span *one)
{
    struct stored_span stored = {one->span.start,
                                 one->span.end,
                                 one->span.task.pid,
                                 one->span.cpu,
                                 one->ended_by,
                                 one->span.outcome,
                                 (uint32_t)strlen(one->name),
                                 one->depth,
                                 ""};
    memcpy(stored.comm, one->comm, sizeof(stored.comm));
    kt_put(out, &stored, sizeof(stored));
    kt_put_text(out, one->name);
}

static void save(const struct kt_span_survey *survey, const struct kt_cache_key *key, struct kt_buffer *root)
{
    kt_trace *trace = survey->source.pass.subject.trace;
    struct kt_cache_file file = {0};
    for (size_t i = 0; i < trace->source_count; i++)
        if (!kt_index_of(trace, &trace->sources[i]))
            return;
    root->size = 0;
    for (size_t i = 0; i < survey->groups.count; i++) {
        const struct kt_span_group *group = survey->groups.items[i];
        const struct kt_listed_span *typical = kt_typical_span(group);
        kt_put(root,
               &(struct stored_group){group->machine->index, strlen(group->pattern), group->lengths.count,
                                      !!typical, group->longest.spans.count, group->median, group->first,
                                      group->last},
               sizeof(struct stored_group));
        kt_put_text(root, group->pattern);
        if (typical)
            put_span(root, typical);
        for (size_t at = 0; at < group->longest.spans.count; at++)
            put_span(root, &group->longest.spans.items[at]);
    }
    if (!root->failed)
        kt_error_free(kt_cache_begin(&file, trace->cache_folder, key, false) ?: !file.is_open ? NULL : kt_cache_finish(&file, kt_buffer_since(root, 0)) ?: kt_trace_publish(trace, &file));
    kt_cache_close(&file);
}

static bool pop(struct kt_span *rest, void *to, size_t size)
{
    if (rest->size < size)
        return false;
    memcpy(to, rest->data, size);
    *rest = kt_span_from(*rest, size);
    return true;
}

static bool fails(kt_error *error)
{
    kt_error_free(error);
    return error;
}

static bool load_span(struct kt_span *rest, struct kt_span_list *list, struct kt_span_group *group)
{
    struct stored_span stored;
    if (!pop(rest, &stored, sizeof(stored)) || stored.name_size > rest->size ||
        stored.outcome >= KT_OUTCOME_COUNT || stored.end < stored.start)
        return false;
    stored.comm[sizeof(stored.comm) - 1] = 0;
    struct kt_named_span span = {{stored.start,
                                  stored.end,
                                  group->machine,
                                  {.pid = stored.pid, .name = stored.comm},
                                  stored.cpu,
                                  (uint8_t)stored.outcome,
                                  true},
                                 {rest->data, stored.name_size},
                                 "marker",
                                 .depth = stored.depth,
                                 .ended_by = stored.ended_by};
    *rest = kt_span_from(*rest, stored.name_size);
    return !fails(kt_span_list_add(list, &span, group));
}

static bool load(struct kt_span_survey *survey, struct kt_span rest)
{
    const struct kt_machines *machines = &survey->source.pass.subject.machines;
    for (struct stored_group stored; rest.size;) {
        struct kt_span_group *group = NULL;
        if (!pop(&rest, &stored, sizeof(stored)) || stored.machine >= machines->count ||
            stored.pattern_size > rest.size ||
            fails(kt_span_group_of(survey, &machines->items[stored.machine],
                                   (struct kt_span){rest.data, (size_t)stored.pattern_size}, &group)))
            return false;
        rest = kt_span_from(rest, (size_t)stored.pattern_size);
        group->lengths.count = stored.count;
        group->median = stored.median;
        group->first = stored.first;
        group->last = stored.last;
        for (uint64_t i = 0; i < !!stored.has_typical + KT_MIN(stored.longest, KEPT_OF_EACH); i++)
            if (!load_span(&rest, stored.has_typical && !i ? &group->sample : &group->longest, group))
                return false;
    }
    return true;
}

static bool may_match(const char *glob, const char *pattern)
{
    return strncmp(glob, pattern, KT_MIN(strcspn(glob, "*?[\\"), strcspn(pattern, "*"))) == 0;
}

/* The span that a whole pass would find, if the lists are enough to tell. */
static const struct kt_listed_span *find_stored(struct kt_span_survey *survey)
{
    const struct kt_listed_span *best = NULL;
    int64_t unlisted = -1; /* the most that a match can last which is in no list */
    for (size_t i = 0; i < survey->groups.count; i++) {
        const struct kt_span_group *group = survey->groups.items[i];
        const struct kt_listed_span *one = group->longest.spans.items,
                                    *end = one + group->longest.spans.count;
        while (one < end && ((survey->at && one->span.start != *survey->at) ||
                             !kt_span_matches(&survey->source, kt_span_of(one->name))))
            one++;
        if (one < end && (!best || kt_compare_listed_spans(one, best) < 0))
            best = one;
        if (one == end && group->longest.spans.count == KEPT_OF_EACH &&
            may_match(survey->source.glob, group->pattern))
            unlisted = KT_MAX(unlisted, kt_length_of(&end[-1].span));
    }
    return best && (survey->at || kt_length_of(&best->span) > unlisted) ? best : NULL;
}

static kt_error *handle_span_at(struct kt_span_source *source, const struct kt_named_span *named)
{
    struct kt_span_survey *survey = (struct kt_span_survey *)source;
    struct kt_span_group *group;
    if (named->span.outcome == KT_WITHOUT_START || !kt_span_holds(&named->span, *survey->at) ||
        !kt_span_matches(source, named->name))
        return NULL;
    KT_TRY(kt_span_group_of(survey, named->span.machine, named->name, &group));
    return kt_span_list_add(&survey->longest, named, group);
}

static kt_error *find_at(struct kt_span_survey *survey)
{
    struct kt_pass *pass = &survey->source.pass;
    struct kt_subscription subscription = kt_span_subscription(&survey->source);
    survey->source.handle = handle_span_at;
    subscription.from = *survey->at;
    subscription.to = *survey->at + KT_MIN(KT_ROUNDING, INT64_MAX - KT_MAX(*survey->at, 0));
    subscription.needs_past = true;
    KT_TRY(kt_timeline_open(&pass->subject, &subscription, &pass->timeline));
    KT_TRY(kt_timeline_finish(pass->timeline));
    KT_SORT(&survey->longest.spans, kt_compare_listed_spans);
    return NULL;
}

static kt_error *recall(struct kt_span_survey *survey, struct kt_cache_key *key, struct kt_buffer *root)
{
    struct kt_cache_file file = {0};
    bool has_key = survey->source.glob && make_key(survey, key);
    bool is_cached = has_key &&
                     kt_cache_open(&file, survey->source.pass.subject.trace->cache_folder, key, root) &&
                     load(survey, kt_buffer_since(root, 0));
    kt_cache_close(&file);
    const struct kt_listed_span *found = is_cached ? find_stored(survey) : NULL;
    if (found) {
        struct kt_named_span named = {found->span, kt_span_of(found->name), found->kind,
                                      .depth = found->depth, .ended_by = found->ended_by};
        named.span.task.name = found->comm;
        return kt_span_list_add(&survey->longest, &named, found->group);
    }
    if (is_cached && survey->at)
        return find_at(survey);
    survey->keeps_of_each = KEPT_OF_EACH;
    KT_TRY(kt_span_survey_reset(survey));
    KT_TRY(kt_span_survey_run(survey, kt_span_subscription(&survey->source)));
    if (has_key && !is_cached)
        save(survey, key, root);
    return NULL;
}

kt_error *kt_span_survey_recall(struct kt_span_survey *survey)
{
    struct kt_cache_key key = {0};
    struct kt_buffer root = {0};
    kt_error *error = recall(survey, &key, &root);
    kt_buffer_free(&key.bytes);
    kt_buffer_free(&root);
    return error;
}
