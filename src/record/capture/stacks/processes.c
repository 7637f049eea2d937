#include "record/capture/stacks/processes.h"

#include "base/io/file.h"
#include "base/reader.h"
#include "record/kernel/proc.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

#define RING_SIZE (512 * KT_KIB)
#define PRELOAD_TIME KT_NS_PER_SECOND

struct kt_process_change {
    enum { MAPS, STARTS_AFRESH, FORKS, LOSES } kind;
    int64_t time;
    size_t order;
    int32_t tgid, pid, parent_tgid, parent_pid;
    struct kt_live_mapping live;
};

struct process {
    /* What has happened to its memory: MAPS and STARTS_AFRESH. The first `resolved` are in `mappings`. */
    KT_VECTOR(struct kt_process_change) history;
    size_t resolved;
    struct kt_mappings mappings;
    bool has_ended;
};

static int64_t now_of(const struct kt_processes *processes)
{
    struct timespec now;
    clock_gettime(processes->clock, &now);
    return (int64_t)now.tv_sec * KT_NS_PER_SECOND + now.tv_nsec;
}

kt_error *kt_processes_init(struct kt_processes *processes, int clock)
{
    *processes = (struct kt_processes){.clock = clock};
    return kt_live_binaries_init(&processes->binaries);
}

static void free_process(struct process *process)
{
    if (!process)
        return;
    free(process->history.items);
    kt_mappings_free(&process->mappings);
    free(process);
}

static void forget_all(struct kt_processes *processes)
{
    for (const struct kt_map_slot *slot = NULL; (slot = kt_map_next(&processes->by_pid, slot));)
        free_process(slot->pointer);
    kt_map_clear(&processes->by_pid);
}

void kt_processes_free(struct kt_processes *processes)
{
    for (size_t i = 0; i < processes->sources.count; i++) {
        kt_perf_ring_free(&processes->sources.items[i].ring);
        close(processes->sources.items[i].fd);
    }
    forget_all(processes);
    free(processes->sources.items);
    free(processes->changes.items);
    kt_map_free(&processes->by_pid);
    kt_map_free(&processes->chosen);
    kt_live_binaries_free(&processes->binaries);
    kt_text_map_free(&processes->paths);
    kt_buffer_free(&processes->text);
}

/* NULL if memory ran out. */
static struct process *find_process(struct kt_processes *processes, int32_t tgid)
{
    struct kt_map_slot *slot = kt_map_insert(&processes->by_pid, (uint32_t)tgid);
    if (slot && !slot->pointer)
        slot->pointer = calloc(1, sizeof(struct process));
    return slot ? slot->pointer : NULL;
}

static kt_error *add_to_history(struct kt_processes *processes, struct kt_process_change change)
{
    struct process *process = find_process(processes, change.tgid);
    KT_NEED(process);
    process->has_ended = false;
    KT_NEED(KT_PUSH(&process->history, change));
    return NULL;
}

static kt_error *keep_path(struct kt_processes *processes, struct kt_span path, const char **kept)
{
    static const char deleted[] = " (deleted)";
    size_t size = path.size - KT_MIN(path.size, strlen(deleted));
    path.size = kt_span_is(kt_span_from(path, size), deleted) ? size : path.size;
    const struct kt_text_entry *entry = kt_text_map_insert(&processes->paths, 0, path);
    KT_NEED(entry);
    *kept = entry->text;
    return NULL;
}

static uint64_t parse_number(struct kt_span *line, char end, unsigned base)
{
    struct kt_span word = kt_span_cut(line, end);
    uint64_t number;
    return kt_span_parse_digits(&word, base, &number) ? number : 0;
}

struct scan {
    struct kt_processes *processes;
    int64_t time;
};

/*
 * The lines are like "7f10-7f20 r-xp 00026000 08:01 1234    /usr/lib/libc.so.6". A process's first thread may
 * have ended and have none, so each is tried until one has.
 */
static kt_error *read_maps(int32_t pid, int32_t tgid, void *data)
{
    const struct scan *scan = data;
    struct kt_processes *processes = scan->processes;
    char path[48];
    if (kt_map_pointer(&processes->by_pid, (uint32_t)tgid))
        return NULL;
    snprintf(path, sizeof(path), "/proc/%d/task/%d/maps", tgid, pid);
    kt_error *error = kt_read_whole(path, SIZE_MAX, &processes->text);
    struct kt_span rest = kt_buffer_since(&processes->text, error ? processes->text.size : 0);
    kt_error_free(error);
    while (rest.size) {
        struct kt_span line = kt_span_cut(&rest, '\n');
        struct kt_process_change change = {
            .kind = MAPS, .time = scan->time, .tgid = tgid, .live.made_by = kt_wall_time()};
        struct kt_mapping *mapping = &change.live.mapping;
        mapping->start = parse_number(&line, '-', 16);
        mapping->size = parse_number(&line, ' ', 16) - mapping->start;
        if (!kt_span_after(kt_span_cut(&line, ' '), "x").data)
            continue;
        mapping->offset = parse_number(&line, ' ', 16);
        kt_span_cut(&line, ' ');
        change.live.inode = parse_number(&line, ' ', 10);
        KT_TRY(keep_path(processes, kt_span_trim(line), &change.live.path));
        KT_TRY(add_to_history(processes, change));
    }
    return NULL;
}

/* With an `address`, only the binary there. */
static kt_error *preload_process(struct kt_processes *processes, int32_t tgid, uint64_t address,
                                 int64_t until)
{
    const struct kt_mappings *mappings;
    KT_TRY(kt_processes_mappings(processes, tgid, &mappings));
    const struct process *process = kt_map_pointer(&processes->by_pid, (uint32_t)tgid);
    for (size_t i = 0; i < (address ? 1 : process->history.count) && kt_steady_time() < until; i++) {
        const struct kt_mapping *mapping = kt_mappings_find(
            mappings, tgid, 0, address ? address : process->history.items[i].live.mapping.start);
        /* Code that is made at run time has more names the later they are read. */
        if (mapping && (address || process->history.items[i].live.inode))
            kt_mapping_find_symbol(mapping, mapping->start, &(struct kt_symbol){0});
    }
    return NULL;
}

/*
 * While a binary's symbols are read, no stacks are taken. So those of the C library, and as many others as a
 * moment allows, are read before tracing is on.
 */
static kt_error *preload(struct kt_processes *processes)
{
    KT_TRY(preload_process(processes, getpid(), (uintptr_t)getpid, INT64_MAX));
    int64_t until = kt_steady_time() + PRELOAD_TIME;
    for (const struct kt_map_slot *slot = NULL;
         kt_steady_time() < until && (slot = kt_map_next(&processes->by_pid, slot));)
        if ((int32_t)slot->key != getpid() && kt_processes_is_chosen(processes, (int32_t)slot->key))
            KT_TRY(preload_process(processes, (int32_t)slot->key, 0, until));
    return NULL;
}

kt_error *kt_processes_start(struct kt_processes *processes, const struct kt_session *session)
{
    struct perf_event_attr attr = {.type = PERF_TYPE_SOFTWARE,
                                   .config = PERF_COUNT_SW_DUMMY,
                                   .sample_type = PERF_SAMPLE_TIME,
                                   .sample_id_all = true,
                                   .mmap = true,
                                   .mmap2 = true,
                                   .comm = true,
                                   .comm_exec = true,
                                   .task = true};
    processes->scope = &session->buffers.items[0].scope;
    for (size_t i = 0; i < processes->scope->pids.count; i++)
        KT_NEED(kt_map_insert(&processes->chosen, (uint32_t)processes->scope->pids.items[i]));
    KT_NEED(KT_RESERVE(&processes->sources, session->cpus.count));
    for (size_t i = 0; i < session->cpus.count; i++) {
        struct kt_change_source *source = &processes->sources.items[processes->sources.count];
        *source = (struct kt_change_source){0};
        KT_TRY(kt_perf_event_open(attr, session->cpus.items[i], processes->clock, &source->fd));
        if (source->fd < 0)
            continue;
        processes->sources.count++;
        KT_TRY(kt_perf_ring_map(&source->ring, source->fd, RING_SIZE));
        if (ioctl(source->fd, PERF_EVENT_IOC_ENABLE, 0) != 0)
            return kt_fail_errno("cannot follow the processes' mappings");
    }
    KT_TRY(kt_proc_each_task(read_maps, &(struct scan){processes, INT64_MIN}));
    return preload(processes);
}

/* Adds the record to the changes, if it is one. The layouts are in <linux/perf_event.h>. */
static kt_error *parse_change(struct kt_processes *processes, const struct perf_event_header *header,
                              struct kt_span body, struct kt_process_change change)
{
    struct kt_reader reader = {body, KT_HOST_BIG_ENDIAN, false};
    change.tgid = (int32_t)kt_read_number(&reader, 4);
    if (header->type == PERF_RECORD_FORK) {
        change.kind = FORKS;
        change.parent_tgid = (int32_t)kt_read_number(&reader, 4);
        change.pid = (int32_t)kt_read_number(&reader, 4);
        change.parent_pid = (int32_t)kt_read_number(&reader, 4);
    } else if (header->type == PERF_RECORD_MMAP2) {
        change.kind = MAPS;
        kt_read_span(&reader, 4);
        change.live.mapping.start = kt_read_number(&reader, 8);
        change.live.mapping.size = kt_read_number(&reader, 8);
        change.live.mapping.offset = kt_read_number(&reader, 8);
        kt_read_span(&reader, 8);
        change.live.inode = kt_read_number(&reader, 8);
        kt_read_span(&reader, 16);
        KT_TRY(keep_path(processes, kt_read_text(&reader), &change.live.path));
    } else if (header->type == PERF_RECORD_COMM && header->misc & PERF_RECORD_MISC_COMM_EXEC) {
        change.kind = STARTS_AFRESH;
    } else if (header->type == PERF_RECORD_LOST) {
        change.kind = LOSES;
    } else {
        return NULL;
    }
    change.order = processes->changes.count;
    KT_NEED(KT_PUSH(&processes->changes, change));
    return NULL;
}

/*
 * Later records stay, since what led to one of them may have come to another CPU's ring after that was read.
 * A ring that is nearly full may be losing some, which the kernel says only with the next.
 */
static kt_error *gather_changes(struct kt_processes *processes, struct kt_perf_ring *ring, int64_t now,
                                int64_t wall_now)
{
    struct perf_event_header header;
    struct kt_span body;
    uint64_t end = kt_perf_ring_end(ring);
    if (end - ring->control->data_tail > ring->size - 8 * KT_KIB)
        KT_NEED(KT_PUSH(&processes->changes, (struct kt_process_change){.kind = LOSES, .time = now}));
    for (; kt_perf_ring_peek(ring, end, &header, &body); kt_perf_ring_pop(ring, &header)) {
        int64_t time =
            body.size < 8 ? now : (int64_t)kt_load64(body.data + body.size - 8, KT_HOST_BIG_ENDIAN);
        if (time > now)
            break;
        KT_TRY(
            parse_change(processes, &header, body,
                         (struct kt_process_change){.time = time, .live.made_by = wall_now - (now - time)}));
    }
    return NULL;
}

static kt_error *follow_fork(struct kt_processes *processes, const struct kt_process_change *fork)
{
    struct kt_map_slot *stale = kt_map_find(&processes->chosen, (uint32_t)fork->pid);
    if (processes->scope->follows_children && kt_map_find(&processes->chosen, (uint32_t)fork->parent_pid))
        KT_NEED(kt_map_insert(&processes->chosen, (uint32_t)fork->pid));
    else if (stale && processes->scope->follows_children)
        kt_map_remove(&processes->chosen, stale);
    if (fork->tgid == fork->parent_tgid)
        return NULL;
    KT_TRY(add_to_history(processes, (struct kt_process_change){
                                         .kind = STARTS_AFRESH, .time = fork->time, .tgid = fork->tgid}));
    const struct process *parent = kt_map_pointer(&processes->by_pid, (uint32_t)fork->parent_tgid);
    size_t count = parent ? parent->history.count : 0, first = count;
    while (first && parent->history.items[first - 1].kind == MAPS)
        first--;
    for (; first < count; first++)
        KT_TRY(
            add_to_history(processes, (struct kt_process_change){.kind = MAPS,
                                                                 .time = fork->time,
                                                                 .tgid = fork->tgid,
                                                                 .live = parent->history.items[first].live}));
    return NULL;
}

static int compare_changes(const void *a, const void *b)
{
    const struct kt_process_change *x = a, *y = b;
    return x->time != y->time ? KT_COMPARE(x->time, y->time) : KT_COMPARE(x->order, y->order);
}

kt_error *kt_processes_update(struct kt_processes *processes)
{
    int64_t now = now_of(processes), wall_now = kt_wall_time();
    bool has_lost = false;
    processes->changes.count = 0;
    for (size_t i = 0; i < processes->sources.count; i++)
        KT_TRY(gather_changes(processes, &processes->sources.items[i].ring, now, wall_now));
    KT_SORT(&processes->changes, compare_changes);
    for (size_t i = 0; i < processes->changes.count; i++) {
        const struct kt_process_change *change = &processes->changes.items[i];
        has_lost |= change->kind == LOSES;
        if (change->kind != LOSES)
            KT_TRY(change->kind == FORKS ? follow_fork(processes, change)
                                         : add_to_history(processes, *change));
    }
    if (!has_lost)
        return NULL;
    /* Any process may have other code by now, and no names are better than those of the old. */
    processes->losses++;
    forget_all(processes);
    return kt_proc_each_task(read_maps, &(struct scan){processes, now_of(processes)});
}

void kt_processes_sweep(struct kt_processes *processes)
{
    for (struct kt_map_slot *slot = NULL; (slot = kt_map_next(&processes->by_pid, slot));) {
        struct process *process = slot->pointer;
        if (process && process->has_ended) {
            free_process(process);
            slot->pointer = NULL;
        } else if (process) {
            process->has_ended = kill((pid_t)slot->key, 0) != 0 && errno == ESRCH;
        }
    }
}

bool kt_processes_is_chosen(const struct kt_processes *processes, int32_t pid)
{
    return processes->scope->tasks == KT_ALL_TASKS || kt_map_find(&processes->chosen, (uint32_t)pid);
}

kt_error *kt_processes_mappings(struct kt_processes *processes, int32_t tgid,
                                const struct kt_mappings **mappings)
{
    struct process *process = find_process(processes, tgid);
    KT_NEED(process);
    *mappings = &process->mappings;
    if (process->resolved == process->history.count)
        return NULL;
    while (process->resolved < process->history.count) {
        const struct kt_process_change *change = &process->history.items[process->resolved++];
        struct kt_mapping mapping;
        if (change->kind == STARTS_AFRESH) {
            KT_TRY(kt_mappings_exec(&process->mappings, tgid, change->time));
            continue;
        }
        KT_TRY(kt_live_binaries_resolve(&processes->binaries, tgid, &change->live, &mapping));
        KT_TRY(kt_mappings_add(&process->mappings, tgid, change->time, mapping));
    }
    return kt_mappings_index(&process->mappings);
}
