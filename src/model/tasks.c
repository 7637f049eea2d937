#include "model/tasks.h"

#include <inttypes.h>

struct cgroup_entry {
    const char *path;
    int64_t since;
};

void kt_task_names_init(struct kt_task_names *names)
{
    memset(names, 0, sizeof(*names));
    pthread_mutex_init(&names->lock, NULL);
}

void kt_task_names_free(struct kt_task_names *names)
{
    for (const struct kt_map_slot *slot = NULL; (slot = kt_map_next(&names->histories, slot));)
        free(((struct kt_name_history *)slot->pointer)->changes.items);
    kt_map_free(&names->histories);
    kt_map_free(&names->saved);
    kt_map_free(&names->processes);
    kt_map_free(&names->policies);
    kt_map_free(&names->cgroups);
    kt_map_free(&names->cgroup_paths);
    kt_map_free(&names->copies);
    kt_arena_free(&names->arena);
    pthread_mutex_destroy(&names->lock);
}

const char *kt_task_name_intern(struct kt_task_names *names, struct kt_span name)
{
    char padded[KT_TASK_NAME_SIZE] = {0};
    if (name.size)
        memcpy(padded, name.data, strnlen(name.data, KT_MIN(name.size, sizeof(padded) - 1)));
    uint64_t key = 0;
    for (size_t at = 0; at < sizeof(padded); at += 8)
        key = kt_hash_more(key, kt_load64(padded + at, false));

    pthread_mutex_lock(&names->lock);
    struct kt_map_slot *slot;
    /* Two names with one hash take neighbouring keys. */
    while ((slot = kt_map_insert(&names->copies, key)) && slot->pointer && strcmp(slot->pointer, padded) != 0)
        key++;
    if (slot && !slot->pointer)
        slot->pointer = kt_arena_copy(&names->arena, padded, sizeof(padded) - 1);
    const char *copy = slot ? slot->pointer : NULL;
    pthread_mutex_unlock(&names->lock);
    return copy;
}

bool kt_task_name_save(struct kt_task_names *names, int32_t pid, struct kt_span name)
{
    const char *copy = kt_task_name_intern(names, name);
    struct kt_map_slot *slot = copy ? kt_map_insert(&names->saved, (uint32_t)pid) : NULL;
    if (slot)
        slot->pointer = (void *)copy;
    return slot;
}

bool kt_task_name_record(struct kt_task_names *names, int32_t pid, int64_t time, struct kt_span name)
{
    struct kt_name_change change = {time, name.size ? kt_task_name_intern(names, name) : NULL};
    struct kt_name_history *history = kt_map_pointer(&names->histories, (uint32_t)pid);
    if (name.size && !change.name)
        return false;
    if (history) {
        const struct kt_name_change *last = &history->changes.items[history->changes.count - 1];
        change.time = KT_MAX(time, last->time);
        return last->name == change.name || KT_PUSH(&history->changes, change);
    }
    history = KT_NEW(&names->arena, struct kt_name_history, 1);
    if (!history || !KT_PUSH(&history->changes, change))
        return false;
    struct kt_map_slot *slot = kt_map_insert(&names->histories, (uint32_t)pid);
    if (slot)
        slot->pointer = history;
    else
        free(history->changes.items);
    return slot;
}

const char *kt_name_history_at(const struct kt_name_history *history, int64_t time, int64_t *from,
                               int64_t *until)
{
    const struct kt_name_change *changes = history->changes.items;
    size_t after = 1;
    for (size_t end = history->changes.count; after < end;) {
        size_t middle = after + (end - after) / 2;
        if (changes[middle].time <= time)
            after = middle + 1;
        else
            end = middle;
    }
    *from = after > 1 ? changes[after - 1].time : INT64_MIN;
    *until = after < history->changes.count ? changes[after].time : INT64_MAX;
    return changes[after - 1].name;
}

static bool save_number(struct kt_map *map, int32_t pid, int32_t number)
{
    struct kt_map_slot *slot = kt_map_insert(map, (uint32_t)pid);
    if (slot)
        slot->number = (uint32_t)number;
    return slot;
}

bool kt_task_save_process(struct kt_task_names *names, int32_t pid, int32_t tgid)
{
    return save_number(&names->processes, pid, tgid);
}

bool kt_task_save_policy(struct kt_task_names *names, int32_t pid, enum kt_policy policy)
{
    return save_number(&names->policies, pid, policy);
}

static const char *intern_cgroup(struct kt_task_names *names, struct kt_span path)
{
    struct kt_map_slot *slot = kt_map_insert(&names->cgroup_paths, kt_hash_span(0, path));
    if (slot && !(slot->pointer && kt_span_is(path, slot->pointer)))
        slot->pointer = kt_arena_text(&names->arena, path);
    return slot ? slot->pointer : NULL;
}

bool kt_task_save_cgroup(struct kt_task_names *names, int32_t pid, struct kt_span path, int64_t since)
{
    /* No cgroup's name has a newline, and one would break the stored form. */
    path = kt_span_cut(&path, '\n');
    struct cgroup_entry *entry = kt_map_pointer(&names->cgroups, (uint32_t)pid);
    if (entry && entry->path && kt_span_is(path, entry->path)) {
        entry->since = KT_MIN(entry->since, since);
        return true;
    }
    const char *copy = intern_cgroup(names, path);
    if (!copy || (!entry && !(entry = KT_NEW(&names->arena, struct cgroup_entry, 1))))
        return false;
    *entry = (struct cgroup_entry){*copy ? copy : NULL, since};
    struct kt_map_slot *slot = kt_map_insert(&names->cgroups, (uint32_t)pid);
    if (slot)
        slot->pointer = entry;
    return slot;
}

int32_t kt_task_process(const struct kt_task_names *names, int32_t pid)
{
    const struct kt_map_slot *slot = kt_map_find(&names->processes, (uint32_t)pid);
    return slot ? (int32_t)slot->number : 0;
}

enum kt_policy kt_task_policy(const struct kt_task_names *names, int32_t pid)
{
    const struct kt_map_slot *slot = kt_map_find(&names->policies, (uint32_t)pid);
    return slot ? (enum kt_policy)(int32_t)slot->number : KT_POLICY_UNKNOWN;
}

const char *kt_task_cgroup(const struct kt_task_names *names, int32_t pid, int64_t time)
{
    const struct cgroup_entry *entry = kt_map_pointer(&names->cgroups, (uint32_t)pid);
    return entry && time >= entry->since ? entry->path : NULL;
}

static struct kt_task_details details_of(const struct kt_task_names *names, int32_t pid)
{
    const struct cgroup_entry *entry = kt_map_pointer(&names->cgroups, (uint32_t)pid);
    return (struct kt_task_details){kt_task_process(names, pid), kt_task_policy(names, pid),
                                    entry ? entry->path : NULL, entry ? entry->since : 0};
}

bool kt_task_has_details(const struct kt_task_names *names, int32_t pid)
{
    return kt_map_find(&names->processes, (uint32_t)pid) || kt_map_find(&names->policies, (uint32_t)pid) ||
           kt_map_find(&names->cgroups, (uint32_t)pid);
}

/* An unknown is saved only over an earlier value, so that the tables hold no entries that say nothing. */
static bool save_details(struct kt_task_names *names, int32_t pid, struct kt_task_details details,
                         struct kt_span cgroup)
{
    struct kt_task_details before = details_of(names, pid);
    return (details.tgid == before.tgid || kt_task_save_process(names, pid, details.tgid)) &&
           (details.policy == before.policy || kt_task_save_policy(names, pid, details.policy)) &&
           ((!cgroup.size && !before.cgroup) || kt_task_save_cgroup(names, pid, cgroup, details.since));
}

bool kt_task_copy_details(struct kt_task_names *to, const struct kt_task_names *from, int32_t pid,
                          int64_t offset)
{
    struct kt_task_details details = details_of(from, pid);
    details.since = details.since == INT64_MIN ? INT64_MIN : kt_wrapping_add(details.since, offset);
    return !kt_task_has_details(from, pid) ||
           save_details(to, pid, details, kt_span_of(details.cgroup ? details.cgroup : ""));
}

typedef KT_VECTOR(int32_t) pid_list;

/* A task is listed once for each table that has it. */
static bool list_pids(const struct kt_task_names *names, pid_list *pids)
{
    const struct kt_map *tables[] = {&names->processes, &names->policies, &names->cgroups};
    for (size_t i = 0; i < KT_COUNT(tables); i++)
        for (const struct kt_map_slot *slot = NULL; (slot = kt_map_next(tables[i], slot));)
            if (!KT_PUSH(pids, (int32_t)slot->key))
                return false;
    return true;
}

bool kt_task_copy_all_details(struct kt_task_names *to, const struct kt_task_names *from, int64_t offset)
{
    pid_list pids = {0};
    bool is_copied = list_pids(from, &pids);
    for (size_t i = 0; is_copied && i < pids.count; i++)
        is_copied = kt_task_copy_details(to, from, pids.items[i], offset);
    free(pids.items);
    return is_copied;
}

void kt_put_task_details(struct kt_buffer *out, int32_t pid, struct kt_task_details details)
{
    kt_put_format(out, "%d %d %d", pid, details.tgid, details.policy);
    if (details.cgroup)
        kt_put_format(out, " %" PRId64 " %s", details.since, details.cgroup);
    kt_put_char(out, '\n');
}

static int compare_pids(const void *a, const void *b)
{
    return KT_COMPARE(*(const int32_t *)a, *(const int32_t *)b);
}

kt_error *kt_put_all_task_details(struct kt_buffer *out, const struct kt_task_names *names)
{
    pid_list pids = {0};
    bool is_listed = list_pids(names, &pids);
    KT_SORT(&pids, compare_pids);
    for (size_t i = 0; i < pids.count; i++)
        if (pids.items[i] > 0 && (!i || pids.items[i] != pids.items[i - 1]))
            kt_put_task_details(out, pids.items[i], details_of(names, pids.items[i]));
    free(pids.items);
    KT_NEED(is_listed && !out->failed);
    return NULL;
}

static bool parse_word(struct kt_span *line, int64_t lowest, int64_t highest, int64_t *number)
{
    struct kt_span word = kt_span_cut(line, ' ');
    uint64_t bits = 0;
    bool is_number = kt_span_parse_signed(&word, &bits) && !word.size;
    *number = (int64_t)bits;
    return is_number && *number >= lowest && *number <= highest;
}

kt_error *kt_task_details_parse(struct kt_span text, struct kt_task_names *names)
{
    bool is_sound = true;
    while (text.size) {
        struct kt_span line = kt_span_cut(&text, '\n');
        int64_t pid, tgid, policy, since = 0;
        if (parse_word(&line, 1, INT32_MAX, &pid) && parse_word(&line, 0, INT32_MAX, &tgid) &&
            parse_word(&line, KT_POLICY_UNKNOWN, KT_POLICY_LIMIT, &policy) &&
            (!line.size || parse_word(&line, INT64_MIN, INT64_MAX, &since)))
            KT_NEED(save_details(names, (int32_t)pid,
                                 (struct kt_task_details){(int32_t)tgid, (enum kt_policy)policy, NULL, since},
                                 line));
        else
            is_sound = false;
    }
    return is_sound ? NULL : kt_fail(KT_BAD_INPUT, "the list of tasks' processes and cgroups is malformed");
}
