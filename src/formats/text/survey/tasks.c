#include "formats/text/survey/tasks.h"

#include "base/reader.h"
#include "base/writer.h"

#define NARROWEST_NAME 7

struct task {
    uint64_t events : 62, is_used : 1;
    uint64_t varies : 1;  /* its lines give it several names */
    uint32_t name;        /* the last that its lines give */
    uint32_t switch_name; /* from a switch, if its lines may lack that or cut it short */
};

struct written_task {
    struct task task;
    int32_t pid;
} __attribute__((packed));

/* Whether one name is the other, perhaps cut short by a narrow column. */
static bool is_same_name(const char *a, const char *b)
{
    size_t shared = KT_MIN(strlen(a), strlen(b));
    return strncmp(a, b, shared < NARROWEST_NAME ? SIZE_MAX : shared) == 0;
}

static struct task *find_task(struct kt_surveyed_tasks *tasks, int32_t pid)
{
    struct task *task = kt_pid_table_at(&tasks->tasks, pid, sizeof(*task));
    if (task) {
        tasks->count += !task->is_used;
        task->is_used = true;
    }
    return task;
}

kt_error *kt_tasks_add_events(struct kt_surveyed_tasks *tasks, int32_t pid, uint64_t events)
{
    struct task *task = find_task(tasks, pid);
    KT_NEED(task);
    task->events += events;
    return NULL;
}

static kt_error *set_name(struct kt_surveyed_tasks *tasks, const char *name, uint32_t *number)
{
    struct kt_text_entry *entry = kt_text_map_insert(&tasks->numbers, 0, kt_span_of(name));
    KT_NEED(entry && (entry->number || KT_PUSH(&tasks->names, entry->text)));
    entry->number = entry->number ? entry->number : tasks->names.count;
    *number = (uint32_t)entry->number;
    return NULL;
}

static kt_error *learn_name(struct kt_surveyed_tasks *tasks, const struct kt_task_run *run, bool *has_changed)
{
    struct task *task = run->pid > 0 && run->name[0] ? find_task(tasks, run->pid) : NULL;
    KT_NEED(task || run->pid <= 0 || !run->name[0]);
    if (!task)
        return NULL;
    uint32_t *number = run->is_from_switch ? &task->switch_name : &task->name;
    const char *known = *number ? tasks->names.items[*number - 1] : "";
    if (strcmp(known, run->name) == 0)
        return NULL;
    bool is_new = *known && (run->is_from_switch || !is_same_name(run->name, known));
    task->varies |= is_new && !run->is_from_switch;
    tasks->names_vary |= task->varies;
    *has_changed |= is_new;
    return is_new || strlen(run->name) > strlen(known) ? set_name(tasks, run->name, number) : NULL;
}

static int compare_runs(const void *a, const void *b)
{
    const struct kt_task_run *x = a, *y = b;
    return x->last_at != y->last_at ? KT_COMPARE(x->last_at, y->last_at) : KT_COMPARE(x->pid, y->pid);
}

kt_error *kt_tasks_add_runs(struct kt_surveyed_tasks *tasks, struct kt_block_notes *notes)
{
    bool has_changed = false;
    for (size_t i = 0; i < notes->runs.count; i++) {
        const struct kt_task_run *run = &notes->runs.items[i];
        if (run->events && run->pid >= 0)
            KT_TRY(kt_tasks_add_events(tasks, run->pid, run->events));
        KT_TRY(learn_name(tasks, run, &has_changed));
        if (run->pid > 0 && run->tgid > 0 && tasks->processes.count < KT_LISTED_TASK_LIMIT) {
            struct kt_map_slot *slot = kt_map_insert(&tasks->processes, (uint32_t)run->pid);
            KT_NEED(slot);
            slot->number = (uint32_t)run->tgid;
        }
    }
    /* Runs are in the order in which they began. A task's last name is that of the one that ended last. */
    if (has_changed)
        KT_SORT(&notes->runs, compare_runs);
    for (size_t i = 0, count = has_changed ? notes->runs.count : 0; i < count; i++)
        KT_TRY(learn_name(tasks, &notes->runs.items[i], &has_changed));
    return NULL;
}

static void put_number(struct kt_buffer *out, uint64_t number)
{
    kt_put_binary(out, number, 4, KT_HOST_BIG_ENDIAN);
}

void kt_tasks_write(const struct kt_surveyed_tasks *tasks, struct kt_buffer *out)
{
    put_number(out, tasks->processes.count);
    for (const struct kt_map_slot *slot = NULL; (slot = kt_map_next(&tasks->processes, slot));) {
        put_number(out, slot->key);
        put_number(out, slot->number);
    }
    put_number(out, tasks->names.count);
    for (size_t i = 0; i < tasks->names.count; i++)
        kt_put(out, strncpy((char[KT_TASK_NAME_SIZE]){0}, tasks->names.items[i], KT_TASK_NAME_SIZE - 1),
               KT_TASK_NAME_SIZE);
    kt_buffer_reserve(out, tasks->count * sizeof(struct written_task));
    for (const struct kt_map_slot *slot = NULL; (slot = kt_map_next(&tasks->tasks.pages, slot));) {
        const struct task *page = slot->pointer;
        for (uint32_t i = 0; i < KT_PIDS_PER_PAGE; i++)
            if (page[i].is_used)
                kt_put(out, &(struct written_task){page[i], (int32_t)(slot->key * KT_PIDS_PER_PAGE + i)},
                       sizeof(struct written_task));
    }
}

void kt_tasks_free(struct kt_surveyed_tasks *tasks)
{
    kt_pid_table_free(&tasks->tasks);
    kt_map_free(&tasks->processes);
    kt_text_map_free(&tasks->numbers);
    free((void *)tasks->names.items);
}

struct written {
    struct kt_reader processes;
    struct kt_span names;
    const struct written_task *tasks;
    size_t count;
};

static struct written written_of(const struct kt_text_file *text)
{
    struct kt_reader reader = {text->tasks, KT_HOST_BIG_ENDIAN, false};
    struct written written = {
        .processes = {kt_read_span(&reader, 8 * kt_read_number(&reader, 4)), KT_HOST_BIG_ENDIAN, false}};
    written.names = kt_read_span(&reader, KT_TASK_NAME_SIZE * kt_read_number(&reader, 4));
    written.tasks = (const struct written_task *)reader.rest.data;
    written.count = reader.rest.size / sizeof(*written.tasks);
    return written;
}

static struct kt_span name_of(const struct written *written, uint32_t number)
{
    struct kt_span name =
        kt_span_from(written->names, number ? (size_t)(number - 1) * KT_TASK_NAME_SIZE : SIZE_MAX);
    return (struct kt_span){name.data, strnlen(name.data, KT_MIN(name.size, KT_TASK_NAME_SIZE))};
}

kt_error *kt_tasks_save_names(const struct kt_text_file *text)
{
    struct kt_task_names *names = &text->source->task_names;
    struct written written = written_of(text);
    while (written.processes.rest.size) {
        int32_t pid = (int32_t)kt_read_number(&written.processes, 4);
        KT_NEED(kt_task_save_process(names, pid, (int32_t)kt_read_number(&written.processes, 4)));
    }
    for (size_t i = 0; written.count <= KT_LISTED_TASK_LIMIT && i < written.count; i++) {
        struct written_task one = written.tasks[i];
        KT_NEED(one.task.varies || !one.task.name ||
                kt_task_name_save(names, one.pid, name_of(&written, one.task.name)));
    }
    return NULL;
}

kt_error *kt_tasks_count(const struct kt_text_file *text, struct kt_tally *tally)
{
    struct kt_task_names *names = &text->source->task_names;
    struct written written = written_of(text);
    for (size_t i = 0; i < written.count; i++) {
        struct written_task one = written.tasks[i];
        if (!one.task.events)
            continue;
        struct kt_span name = name_of(&written, one.task.name),
                       fuller = name_of(&written, one.task.switch_name);
        name = fuller.size >= name.size && !memcmp(fuller.data, name.data, name.size) ? fuller : name;
        struct kt_task_tally *task = kt_tally_task(tally, one.pid);
        KT_NEED(task && (!name.size || (task->name = kt_task_name_intern(names, name))));
        task->name = task->name ? task->name : kt_task_saved_name(names, one.pid);
        task->events = one.task.events;
    }
    return NULL;
}
