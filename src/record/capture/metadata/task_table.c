#include "record/capture/metadata/task_table.h"

#include "base/now.h"
#include "record/capture/records.h"
#include "record/kernel/proc.h"

#include <errno.h>
#include <sched.h>

/* CLONE_INTO_CGROUP, which not every C library has. The child is born elsewhere, and no event says where. */
#define BORN_ELSEWHERE ((uint64_t)1 << 33)
/* At each flush, so many of the older tasks are asked for their policy, in turn. */
#define POLLED_TASKS 64

struct kt_followed_task {
    int32_t pid, tgid;
    enum kt_policy policy;
    char *cgroup;
    int64_t since;
    int64_t ended; /* when we learnt that it had, by kt_steady_time(); or 0 */
    bool needs_look, is_written;
};

struct kt_task_change {
    int64_t time;
    int32_t pid, parent;
    uint64_t clone_flags;
    char *cgroup; /* where it moved to; NULL for a birth */
};

static struct kt_followed_task *find(const struct kt_task_table *table, int32_t pid)
{
    const struct kt_map_slot *slot = kt_map_find(&table->task_of_pid, (uint32_t)pid);
    return slot && slot->number ? &table->tasks.items[slot->number - 1] : NULL;
}

/* Valid until the next task is added. NULL if memory ran out. */
static struct kt_followed_task *find_or_add(struct kt_task_table *table, int32_t pid)
{
    const struct kt_map_slot *slot = kt_map_find(&table->task_of_pid, (uint32_t)pid);
    struct kt_followed_task added = {.pid = pid, .policy = KT_POLICY_UNKNOWN, .since = INT64_MAX};
    if ((!slot || !slot->number) && (!KT_PUSH(&table->tasks, added) ||
                                     !kt_map_add(&table->task_of_pid, (uint32_t)pid, table->tasks.count)))
        return NULL;
    return find(table, pid);
}

/* An empty path makes it unknown. */
static kt_error *set_cgroup(struct kt_followed_task *task, struct kt_span path, int64_t since)
{
    if (task->cgroup && kt_span_is(path, task->cgroup))
        return NULL;
    free(task->cgroup);
    task->cgroup = path.size ? strndup(path.data, path.size) : NULL;
    task->since = since;
    task->is_written = false;
    KT_NEED(task->cgroup || !path.size);
    return NULL;
}

/* Real-time programs, cyclictest among them, go back to the normal policy just before they end. */
static void set_policy(struct kt_followed_task *task, int policy)
{
    if (policy == task->policy || policy > KT_POLICY_LIMIT ||
        (policy == KT_POLICY_NORMAL && task->policy != KT_POLICY_UNKNOWN))
        return;
    task->policy = (enum kt_policy)policy;
    task->is_written = false;
}

static void poll_policy(struct kt_followed_task *task)
{
    int policy = task->ended ? -1 : sched_getscheduler(task->pid);
    if (policy >= 0)
        set_policy(task, policy & ~SCHED_RESET_ON_FORK);
    else if (!task->ended && errno == ESRCH)
        task->ended = kt_steady_time();
}

struct look {
    struct kt_task_table *table;
    int64_t now;
    bool saw_moves; /* since the last look, so the events have told of all of them */
};

static kt_error *look_at(const struct look *look, struct kt_followed_task *task)
{
    struct kt_proc_cgroup cgroup;
    bool is_guess = task->needs_look && !look->saw_moves;
    task->needs_look = false;
    if (look->table->uses_proc)
        poll_policy(task);
    if (!look->table->uses_proc || task->ended || !kt_proc_cgroup(task->pid, &look->table->text, &cgroup))
        return is_guess ? set_cgroup(task, kt_span_of(""), INT64_MAX) : NULL;
    look->table->hierarchy = (uint32_t)cgroup.hierarchy;
    return set_cgroup(task, cgroup.path,
                      !task->cgroup && look->saw_moves ? KT_MIN(task->since, look->now) : look->now);
}

static kt_error *look_at_listed(int32_t pid, int32_t tgid, void *data)
{
    const struct look *look = data;
    struct kt_followed_task *task = find_or_add(look->table, pid);
    KT_NEED(task);
    task->is_written &= task->tgid == tgid;
    task->tgid = tgid;
    return look_at(look, task);
}

static uint32_t id_of(struct kt_span format)
{
    struct kt_span name;
    uint32_t id;
    return kt_format_file_identify(format, &name, &id) ? id : KT_FTRACE_IDS;
}

static bool find_number(struct kt_span format, const char *name, struct kt_field_line *field)
{
    return kt_format_file_find_field(format, name, field) && kt_is_integer_size(field->size);
}

kt_error *kt_task_table_start(struct kt_task_table *table, const struct kt_task_table_setup *setup)
{
    struct kt_span fork = setup->fork_format, move = setup->move_format;
    if (!find_number(fork, "pid", &table->child) || !find_number(fork, "clone_flags", &table->clone_flags))
        return NULL;
    bool has_moves = find_number(move, "pid", &table->moved) && find_number(move, "dst_root", &table->root) &&
                     find_number(move, "dst_path", &table->path);
    pthread_mutex_init(&table->lock, NULL);
    table->is_on = true;
    table->uses_proc = setup->uses_proc;
    table->sees_moves = has_moves && setup->is_whole;
    table->fork_id = id_of(fork);
    table->move_id = has_moves ? id_of(move) : KT_FTRACE_IDS;
    if (!table->uses_proc)
        return NULL;
    kt_exits_open(&table->exits, setup->cpu_count);
    return kt_proc_each_task(look_at_listed, &(struct look){table, setup->now, false});
}

void kt_task_table_free(struct kt_task_table *table)
{
    if (!table->is_on)
        return;
    kt_exits_close(&table->exits);
    for (size_t i = 0; i < table->tasks.count; i++)
        free(table->tasks.items[i].cgroup);
    for (size_t i = 0; i < table->changes.count; i++)
        free(table->changes.items[i].cgroup);
    free(table->tasks.items);
    free(table->changes.items);
    free(table->ended.items);
    kt_map_free(&table->task_of_pid);
    kt_buffer_free(&table->text);
    pthread_mutex_destroy(&table->lock);
}

static uint64_t load(struct kt_span payload, const struct kt_field_line *field)
{
    return (uint64_t)field->offset + field->size <= payload.size
               ? kt_load(payload.data + field->offset, field->size, KT_HOST_BIG_ENDIAN)
               : 0;
}

kt_error *kt_task_table_add_event(struct kt_task_table *table, int64_t time, struct kt_span payload)
{
    struct kt_task_change change = {.time = time};
    if (kt_payload_id(payload.data) == table->fork_id) {
        change.pid = (int32_t)load(payload, &table->child);
        change.parent = kt_payload_pid(payload.data);
        change.clone_flags = load(payload, &table->clone_flags);
    } else if (load(payload, &table->root) == table->hierarchy) {
        struct kt_span path = kt_span_from(payload, load(payload, &table->path) & UINT16_MAX);
        change.pid = (int32_t)load(payload, &table->moved);
        KT_NEED(change.cgroup =
                    strndup(path.data, kt_span_cut(&(struct kt_span){path.data, path.size}, '\n').size));
    }
    pthread_mutex_lock(&table->lock);
    bool is_kept = change.pid > 0 && KT_PUSH(&table->changes, change);
    pthread_mutex_unlock(&table->lock);
    if (!is_kept)
        free(change.cgroup);
    KT_NEED(is_kept || change.pid <= 0);
    return NULL;
}

kt_error *kt_task_table_collect_exits(struct kt_task_table *table)
{
    for (struct kt_exit ended; kt_exits_next(&table->exits, &ended);)
        KT_NEED(KT_PUSH(&table->ended, ended));
    return NULL;
}

static kt_error *apply_birth(struct kt_task_table *table, const struct kt_task_change *birth)
{
    struct kt_followed_task *task = find_or_add(table, birth->pid);
    KT_NEED(task);
    const struct kt_followed_task *parent = birth->parent == birth->pid ? NULL : find(table, birth->parent);
    int32_t tgid = !(birth->clone_flags & CLONE_THREAD) ? birth->pid : parent ? parent->tgid : 0;
    bool inherits =
        parent && parent->cgroup && parent->since <= birth->time && !(birth->clone_flags & BORN_ELSEWHERE);
    free(task->cgroup);
    *task = (struct kt_followed_task){
        .pid = birth->pid, .tgid = tgid, .policy = KT_POLICY_UNKNOWN, .needs_look = true};
    return set_cgroup(task, kt_span_of(inherits ? parent->cgroup : ""), birth->time);
}

/*
 * The event names one task, and does not say whether its whole process moved. In the unified hierarchy it
 * did, as a rule; in an older one the other threads must be looked at.
 */
static kt_error *apply_move(struct kt_task_table *table, const struct kt_task_change *move)
{
    struct kt_followed_task *moved = find_or_add(table, move->pid);
    KT_NEED(moved);
    for (size_t i = 0; i < table->tasks.count; i++) {
        struct kt_followed_task *task = &table->tasks.items[i];
        if (task != moved && (task->tgid != move->pid || task->ended))
            continue;
        KT_TRY(
            set_cgroup(task, kt_span_of(task == moved || !table->hierarchy ? move->cgroup : ""), move->time));
        task->needs_look |= task != moved;
    }
    return NULL;
}

static int compare_changes(const void *a, const void *b)
{
    return KT_COMPARE(((const struct kt_task_change *)a)->time, ((const struct kt_task_change *)b)->time);
}

/* Later ones wait, since another CPU may not have delivered what came before them. */
static kt_error *apply_changes(struct kt_task_table *table, int64_t until)
{
    kt_error *error = NULL;
    size_t done = 0;
    pthread_mutex_lock(&table->lock);
    struct kt_task_change *changes = table->changes.items;
    KT_SORT(&table->changes, compare_changes);
    for (; !error && done < table->changes.count && changes[done].time <= until; done++) {
        error = (changes[done].cgroup ? apply_move : apply_birth)(table, &changes[done]);
        free(changes[done].cgroup);
    }
    if (done)
        memmove(changes, changes + done, (table->changes.count -= done) * sizeof(*changes));
    pthread_mutex_unlock(&table->lock);
    return error;
}

static kt_error *apply_exits(struct kt_task_table *table)
{
    for (size_t i = 0; i < table->ended.count; i++) {
        const struct kt_exit *ended = &table->ended.items[i];
        struct kt_followed_task *task = find_or_add(table, ended->pid);
        KT_NEED(task);
        set_policy(task, ended->policy);
        task->is_written &= task->tgid || !ended->tgid;
        task->tgid = task->tgid ? task->tgid : ended->tgid;
        task->ended = kt_steady_time();
    }
    table->ended.count = 0;
    return NULL;
}

kt_error *kt_task_table_update(struct kt_task_table *table, int64_t now, bool has_ended)
{
    if (!table->is_on)
        return NULL;
    struct look look = {table, now, !atomic_exchange(&table->has_lost, false) && table->sees_moves};
    KT_TRY(apply_changes(table, has_ended ? INT64_MAX : now));
    KT_TRY(apply_exits(table));
    for (size_t i = 0; i < table->tasks.count; i++)
        if (table->tasks.items[i].needs_look)
            KT_TRY(look_at(&look, &table->tasks.items[i]));
    if (!table->uses_proc)
        return NULL;
    for (size_t i = 0; i < KT_MIN(table->tasks.count, POLLED_TASKS); i++)
        poll_policy(&table->tasks.items[table->next_polled++ % table->tasks.count]);
    return has_ended ? kt_proc_each_task(look_at_listed, &look) : NULL;
}

void kt_task_table_put_news(struct kt_task_table *table, struct kt_buffer *out)
{
    for (size_t i = 0; i < table->tasks.count; i++) {
        struct kt_followed_task *task = &table->tasks.items[i];
        if (!task->is_written)
            kt_put_task_details(
                out, task->pid,
                (struct kt_task_details){task->tgid, task->policy, task->cgroup, task->since});
        task->is_written = true;
    }
}

kt_error *kt_task_table_restart(struct kt_task_table *table, int64_t since)
{
    size_t count = table->tasks.count;
    table->tasks.count = 0;
    for (size_t i = 0; i < count; i++) {
        struct kt_followed_task task = table->tasks.items[i];
        task.is_written = false;
        if (task.ended && task.ended < since)
            free(task.cgroup);
        else
            table->tasks.items[table->tasks.count++] = task;
    }
    if (table->tasks.count == count)
        return NULL;
    kt_map_clear(&table->task_of_pid);
    for (size_t i = 0; i < table->tasks.count; i++)
        KT_NEED(kt_map_add(&table->task_of_pid, (uint32_t)table->tasks.items[i].pid, i + 1));
    return NULL;
}
