#include "record/capture/stacks/user_stacks.h"

#include "base/reader.h"
#include "base/writer.h"
#include "formats/ftrace/format_file.h"
#include "formats/tracedat/writer/user_symbols.h"
#include "record/capture/stacks/processes.h"
#include "record/kernel/proc.h"
#include "symbols/registers.h"

#include <inttypes.h>
#include <sys/ioctl.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

/* Of a task's stack. Each sample takes this much of the ring, however little of it is in use. */
#define COPY_SIZE (16 * KT_KIB)
#define LEAST_RING_SIZE (512 * KT_KIB)
#define WAKE_SIZE (LEAST_RING_SIZE / 2)
#define FRAME_LIMIT 127
/* Other readers take a stack event to have so many, if only zeros. */
#define DECLARED_FRAMES 8
/* The kernel counts its ids up from the bottom. */
#define SAMPLE_ID (KT_FTRACE_IDS - 2)
#define PERIOD_AT 16

struct sampled_cpu {
    struct kt_cpu_stacks queues;
    int fds[KT_STACK_CAUSES];
    uint64_t ids[KT_STACK_CAUSES]; /* perf's */
    struct kt_perf_ring ring;
};

/* Where a stack event has its frames, and its one other field: the kernel stack's size, or the user stack's
 * tgid. */
struct stack_layout {
    uint16_t id;
    uint32_t number_at, frames_at;
};

struct kt_user_stacks {
    struct kt_session *session;
    struct kt_metadata *metadata;
    struct utsname system;
    uint64_t register_mask;
    int64_t period;
    struct sampled_cpu *cpus; /* by number */
    struct stack_layout kernel_layout, user_layout;

    pthread_mutex_t lock; /* guards the rest */
    struct kt_processes processes;
    struct kt_user_symbols symbols;
    struct kt_scratch scratch; /* the unwinder's */
    struct kt_scratch named;   /* its memos are the addresses that were given lately, by binary and offset */
    struct kt_buffer payload;
    uint64_t lost;
    bool is_full; /* the table of names */
};

struct sample {
    enum kt_stack_cause cause;
    int32_t tgid, pid;
    int64_t time;
    struct kt_span kernel_chain, user_chain, stack; /* a chain has 8 bytes for each frame */
    struct kt_sampled_registers registers;
};

static kt_error *describe_event(struct kt_user_stacks *stacks, enum kt_stack_cause cause,
                                struct perf_event_attr *attr)
{
    const char *id;
    *attr = (struct perf_event_attr){.type = PERF_TYPE_SOFTWARE,
                                     .config = PERF_COUNT_SW_CPU_CLOCK,
                                     .sample_period = (uint64_t)stacks->period,
                                     .sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID |
                                                    PERF_SAMPLE_TIME | PERF_SAMPLE_CALLCHAIN,
                                     .exclude_idle = cause == KT_AT_TICK,
                                     .exclude_callchain_kernel = cause != KT_AT_TICK,
                                     .watermark = true,
                                     .wakeup_watermark = WAKE_SIZE};
    if (stacks->register_mask) {
        attr->sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
        attr->sample_regs_user = stacks->register_mask;
        attr->sample_stack_user = COPY_SIZE;
    }
    if (cause == KT_AT_TICK)
        return NULL;
    KT_TRY(kt_tracefs_value(
        &stacks->session->tracefs,
        cause == KT_AT_SWITCH ? "events/sched/sched_switch/" : "events/sched/sched_waking/", "id", &id));
    attr->type = PERF_TYPE_TRACEPOINT;
    attr->config = strtoul(id, NULL, 10);
    attr->sample_period = 1;
    return NULL;
}

static kt_error *open_events(struct kt_user_stacks *stacks, enum kt_stack_cause cause)
{
    const struct kt_session *session = stacks->session;
    struct perf_event_attr attr;
    KT_TRY(describe_event(stacks, cause, &attr));
    for (size_t i = 0; attr.sample_period && i < session->cpus.count; i++) {
        struct sampled_cpu *cpu = &stacks->cpus[session->cpus.items[i]];
        KT_TRY(kt_perf_event_open(attr, session->cpus.items[i], stacks->processes.clock, &cpu->fds[cause]));
        if (cause != KT_AT_TICK)
            cpu->queues.event_ids[cause] = (uint16_t)attr.config;
    }
    return NULL;
}

kt_error *kt_user_stacks_open(struct kt_session *session, const struct kt_request *request,
                              struct kt_user_stacks **made)
{
    const char *clock = kt_option_value(request, !kt_request_uses_own_buffer(request), KT_OPTION_CLOCK);
    bool is_raw = strcmp(clock, "mono_raw") == 0;
    if (!is_raw && strcmp(clock, "mono") != 0)
        return kt_fail(KT_BAD_USAGE,
                       "--user-stacks needs a clock that perf has too: mono or mono_raw, not '%s'", clock);
    if (!session->tracefs.is_real)
        return kt_fail(KT_BAD_USAGE, "--user-stacks needs the running kernel's own tracefs, which %s is not",
                       session->tracefs.root);
    if (kt_is_in_pid_namespace())
        return kt_fail(KT_SYSTEM,
                       "--user-stacks cannot follow tasks from inside a pid namespace; record on the host");
    struct kt_user_stacks *stacks = *made = calloc(1, sizeof(*stacks));
    KT_NEED(stacks);
    stacks->session = session;
    stacks->period = request->sample_period;
    uname(&stacks->system);
    stacks->register_mask = kt_registers_to_sample(stacks->system.machine);
    pthread_mutex_init(&stacks->lock, NULL);
    KT_TRY(kt_processes_init(&stacks->processes, is_raw ? CLOCK_MONOTONIC_RAW : CLOCK_MONOTONIC));
    KT_NEED(stacks->cpus = calloc(session->cpu_count, sizeof(*stacks->cpus)));
    for (size_t i = 0; i < session->cpu_count; i++)
        stacks->cpus[i] = (struct sampled_cpu){.queues.wake_fd = -1, .fds = {-1, -1, -1}};
    for (enum kt_stack_cause cause = 0; cause < KT_STACK_CAUSES; cause++)
        KT_TRY(open_events(stacks, cause));
    return NULL;
}

void kt_user_stacks_free(struct kt_user_stacks *stacks)
{
    if (!stacks)
        return;
    for (size_t i = 0; stacks->cpus && i < stacks->session->cpu_count; i++) {
        struct sampled_cpu *cpu = &stacks->cpus[i];
        kt_perf_ring_free(&cpu->ring);
        for (enum kt_stack_cause cause = 0; cause < KT_STACK_CAUSES; cause++)
            if (cpu->fds[cause] >= 0)
                close(cpu->fds[cause]);
        kt_buffer_free(&cpu->queues.samples.bytes);
        kt_buffer_free(&cpu->queues.stacks[KT_AT_SWITCH].bytes);
        kt_buffer_free(&cpu->queues.stacks[KT_AT_WAKING].bytes);
        kt_buffer_free(&cpu->queues.due);
    }
    free(stacks->cpus);
    kt_scratch_free(&stacks->scratch);
    kt_scratch_free(&stacks->named);
    kt_processes_free(&stacks->processes);
    kt_user_symbols_free(&stacks->symbols);
    kt_buffer_free(&stacks->payload);
    pthread_mutex_destroy(&stacks->lock);
    free(stacks);
}

static kt_error *find_layout(const struct kt_metadata *metadata, const char *event, const char *field,
                             struct stack_layout *layout)
{
    const struct kt_kernel_format *format = kt_metadata_format(metadata, "ftrace", event);
    struct kt_field_line number, frames;
    if (!format || !kt_format_file_find_field(format->text, field, &number) ||
        !kt_format_file_find_field(format->text, "caller", &frames))
        return kt_fail(KT_SYSTEM, "--user-stacks needs the event %s, which this kernel lacks", event);
    *layout = (struct stack_layout){format->id, number.offset, frames.offset};
    return NULL;
}

/* The fields that all events start with differ between kernels, so they are copied from one of this kernel's.
 */
static kt_error *add_sample_format(struct kt_user_stacks *stacks)
{
    struct kt_metadata *metadata = stacks->metadata;
    struct kt_span fields =
        kt_span_after(kt_metadata_format(metadata, "ftrace", "user_stack")->text, "\nformat:\n");
    const char *text = kt_tracefs_text(
        &stacks->session->tracefs,
        "name: cpu_clock\nID: %d\nformat:\n%.*s\tfield:u64 period;\toffset:%d;\tsize:8;\tsigned:0;\n\nprint fmt: \"period=%%llu\", REC->period\n",
        SAMPLE_ID, (int)(fields.size - kt_span_after(fields, "\n\n").size), fields.data, PERIOD_AT);
    KT_NEED(text && kt_map_add(&metadata->format_of_id, SAMPLE_ID, metadata->formats.count) &&
            KT_PUSH(&metadata->formats,
                    (struct kt_kernel_format){
                        .system = "perf", .name = "cpu_clock", .id = SAMPLE_ID, .text = kt_span_of(text)}));
    return NULL;
}

/* All of a CPU's events write to one ring, which is about twice as large as ftrace's buffer. */
static kt_error *attach_cpu(struct kt_user_stacks *stacks, struct sampled_cpu *cpu)
{
    size_t size = LEAST_RING_SIZE;
    while (size < stacks->session->buffers.items[0].size_kb * KT_KIB * 3 / 2 && size < 512 * KT_MIB)
        size *= 2;
    KT_TRY(kt_perf_ring_map(&cpu->ring, cpu->fds[0], size));
    for (enum kt_stack_cause cause = 0; cause < KT_STACK_CAUSES; cause++)
        if (cpu->fds[cause] >= 0 &&
            (ioctl(cpu->fds[cause], PERF_EVENT_IOC_ID, &cpu->ids[cause]) != 0 ||
             (cause && ioctl(cpu->fds[cause], PERF_EVENT_IOC_SET_OUTPUT, cpu->fds[0]) != 0)))
            return kt_fail_errno("cannot set up the perf events of --user-stacks");
    cpu->queues.wake_fd = cpu->fds[0];
    cpu->queues.kernel_stack_id = stacks->kernel_layout.id;
    return NULL;
}

kt_error *kt_user_stacks_attach(struct kt_user_stacks *stacks, struct kt_metadata *metadata)
{
    const struct kt_live_buffer *buffer = &stacks->session->buffers.items[0];
    if (buffer->has_report)
        return kt_fail(KT_BAD_USAGE, "%s keeps only its worst case, which has no place for --user-stacks",
                       buffer->tracer);
    stacks->metadata = metadata;
    kt_user_symbols_init(&stacks->symbols, metadata->long_size, (uint64_t)kt_wall_time());
    KT_TRY(find_layout(metadata, "kernel_stack", "size", &stacks->kernel_layout));
    KT_TRY(find_layout(metadata, "user_stack", "tgid", &stacks->user_layout));
    for (uint32_t cpu = 0; cpu < stacks->session->cpu_count; cpu++)
        if (stacks->cpus[cpu].fds[0] >= 0 && kt_buffer_records_cpu(buffer, cpu))
            KT_TRY(attach_cpu(stacks, &stacks->cpus[cpu]));
    return stacks->period ? add_sample_format(stacks) : NULL;
}

kt_error *kt_user_stacks_prepare(struct kt_user_stacks *stacks)
{
    return kt_processes_start(&stacks->processes, stacks->session);
}

void kt_user_stacks_switch(struct kt_user_stacks *stacks, bool on)
{
    for (size_t i = 0; stacks && i < stacks->session->cpu_count; i++)
        for (enum kt_stack_cause cause = 0; stacks->cpus[i].ring.control && cause < KT_STACK_CAUSES; cause++)
            if (stacks->cpus[i].fds[cause] >= 0)
                ioctl(stacks->cpus[i].fds[cause], on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

struct kt_cpu_stacks *kt_user_stacks_of(struct kt_user_stacks *stacks, uint16_t cpu)
{
    return stacks && stacks->cpus[cpu].ring.control ? &stacks->cpus[cpu].queues : NULL;
}

static uint64_t word_at(struct kt_span words, size_t index)
{
    return kt_load64(words.data + 8 * index, KT_HOST_BIG_ENDIAN);
}

/* The frames that follow this mark in a call chain, up to the next mark. */
static struct kt_span part_of_chain(struct kt_span chain, uint64_t mark)
{
    size_t count = chain.size / 8, first = 0;
    while (first < count && word_at(chain, first++) != mark)
        continue;
    size_t end = first;
    while (end < count && end - first < FRAME_LIMIT && word_at(chain, end) < (uint64_t)PERF_CONTEXT_MAX)
        end++;
    return (struct kt_span){chain.data + 8 * first, 8 * (end - first)};
}

static bool parse_sample(const struct kt_user_stacks *stacks, const struct sampled_cpu *cpu,
                         struct kt_span body, struct sample *sample)
{
    struct kt_reader reader = {body, KT_HOST_BIG_ENDIAN, false};
    uint64_t id = kt_read_number(&reader, 8);
    *sample = (struct sample){
        .cause = id == cpu->ids[KT_AT_SWITCH]   ? KT_AT_SWITCH
                 : id == cpu->ids[KT_AT_WAKING] ? KT_AT_WAKING
                                                : KT_AT_TICK,
        .registers = {stacks->system.machine, 0, KT_HOST_BIG_ENDIAN, stacks->register_mask, {0}}};
    sample->tgid = (int32_t)kt_read_number(&reader, 4);
    sample->pid = (int32_t)kt_read_number(&reader, 4);
    sample->time = (int64_t)kt_read_number(&reader, 8);
    struct kt_span chain = kt_read_span(&reader, 8 * kt_read_number(&reader, 8));
    sample->kernel_chain = part_of_chain(chain, PERF_CONTEXT_KERNEL);
    sample->user_chain = part_of_chain(chain, PERF_CONTEXT_USER);
    /* A kernel thread has no registers here, and so no stack. */
    if (stacks->register_mask && (sample->registers.word_size = 4 * (unsigned)kt_read_number(&reader, 8))) {
        sample->registers.values =
            kt_read_span(&reader, 8 * (uint64_t)__builtin_popcountll(stacks->register_mask));
        sample->stack = kt_read_span(&reader, kt_read_number(&reader, 8));
        uint64_t in_use = sample->stack.size ? kt_read_number(&reader, 8) : 0;
        sample->stack.size = (size_t)KT_MIN(sample->stack.size, in_use);
    }
    return !reader.overrun;
}

/*
 * Unwinding ends with the copy of the stack. The kernel's walk along the frame pointers does not, but is
 * right only for code that keeps them, so it is trusted from where the two agree, and while it stays in code.
 */
static size_t extend(const struct sample *sample, const struct kt_mappings *mappings, uint64_t *frames,
                     size_t count)
{
    size_t length = sample->user_chain.size / 8, next = 0, matches = 0;
    for (size_t i = 0; i < count; i++)
        matches += frames[i] == frames[count - 1];
    /* In a recursion, the same address comes many times. */
    for (; matches && next < length; next++)
        matches -= word_at(sample->user_chain, next) == frames[count - 1];
    for (; next < length && count < FRAME_LIMIT; next++) {
        uint64_t address = word_at(sample->user_chain, next);
        if (count && !kt_mappings_find(mappings, sample->tgid, sample->time, address - 1))
            break;
        frames[count++] = address;
    }
    return count;
}

/* Replaces the address with the one that stands for it in the file. */
static kt_error *name_frame(struct kt_user_stacks *stacks, const struct sample *sample,
                            const struct kt_mappings *mappings, bool is_return, uint64_t *address)
{
    const struct kt_mapping *mapping =
        kt_mappings_find(mappings, sample->tgid, sample->time, *address - is_return);
    struct kt_symbol symbol = {kt_span_of(""), kt_span_of(""), *address - is_return, 0};
    const void *binary = mapping ? (const void *)mapping->binary : stacks;
    uint64_t place = (mapping ? *address - mapping->start + mapping->offset : *address) << 1 | is_return;
    struct kt_memo *memo = kt_memo_for(&stacks->named, binary, place);
    if (kt_memo_holds(memo, binary, place) || kt_memo_restore(memo, binary, place)) {
        memcpy(address, memo->text, sizeof(*address));
        return NULL;
    }
    if (mapping) {
        kt_mapping_find_symbol(mapping, *address - is_return, &symbol);
        symbol.module = kt_span_of(kt_live_binary_path(&stacks->processes.binaries, mapping->binary));
    }
    symbol.offset += is_return;
    KT_TRY(kt_user_symbols_address(&stacks->symbols, &symbol, address));
    kt_memo_keep(memo, binary, place, (struct kt_span){(const char *)address, sizeof(*address)});
    stacks->is_full |= !*address;
    return NULL;
}

static kt_error *find_frames(struct kt_user_stacks *stacks, const struct sample *sample, uint64_t *frames,
                             size_t *count)
{
    const struct kt_mappings *mappings;
    struct kt_thread_state state;
    *count = 0;
    if (!sample->user_chain.size && !sample->stack.size)
        return NULL;
    KT_TRY(kt_processes_mappings(&stacks->processes, sample->tgid, &mappings));
    if (kt_thread_state_of(&sample->registers, &state) && state.pc) {
        state.stack = sample->stack;
        *count =
            kt_unwind(mappings, sample->tgid, sample->time, &state, &stacks->scratch, frames, FRAME_LIMIT);
    }
    if (!*count || (*count > 1 && sample->stack.size == COPY_SIZE))
        *count = extend(sample, mappings, frames, *count);
    for (size_t i = 0; i < *count; i++) {
        KT_TRY(name_frame(stacks, sample, mappings, i, &frames[i]));
        *count = frames[i] ? *count : i;
    }
    return NULL;
}

/* Starts `payload` as an event of the sample's task, with `size` bytes. NULL if memory ran out. */
static char *begin_event(struct kt_user_stacks *stacks, const struct sample *sample, uint16_t id, size_t size)
{
    stacks->payload.size = 0;
    char *event = kt_buffer_reserve(&stacks->payload, size);
    if (!event)
        return NULL;
    memset(event, 0, stacks->payload.size = size);
    kt_store(event, id, 2, KT_HOST_BIG_ENDIAN);
    kt_store(event + KT_PID_AT, (uint32_t)sample->pid, 4, KT_HOST_BIG_ENDIAN);
    return event;
}

static kt_error *queue_event(const struct kt_user_stacks *stacks, const struct sample *sample,
                             struct kt_event_queue *queue)
{
    kt_event_queue_push(queue, sample->time, 0, kt_buffer_since(&stacks->payload, 0));
    KT_NEED(!queue->bytes.failed);
    return NULL;
}

/* `frames` has 8 bytes for each. */
static kt_error *queue_stack(struct kt_user_stacks *stacks, const struct sample *sample,
                             const struct stack_layout *layout, struct kt_span frames,
                             struct kt_event_queue *queue)
{
    size_t count = frames.size / 8, long_size = stacks->metadata->long_size;
    if (!count)
        return NULL;
    char *event = begin_event(stacks, sample, layout->id,
                              layout->frames_at + long_size * KT_MAX(count, DECLARED_FRAMES));
    KT_NEED(event);
    kt_store(event + layout->number_at, layout == &stacks->user_layout ? (uint32_t)sample->tgid : count, 4,
             KT_HOST_BIG_ENDIAN);
    for (size_t i = 0; i < count; i++)
        kt_store(event + layout->frames_at + i * long_size, word_at(frames, i), long_size,
                 KT_HOST_BIG_ENDIAN);
    return queue_event(stacks, sample, queue);
}

static kt_error *add_sample(struct kt_user_stacks *stacks, struct kt_cpu_stacks *queues,
                            const struct sample *sample)
{
    uint64_t frames[FRAME_LIMIT];
    size_t count;
    if (sample->pid <= 0 || !kt_processes_is_chosen(&stacks->processes, sample->pid) ||
        kt_survey_is_own(&stacks->metadata->survey, sample->pid))
        return NULL;
    KT_TRY(find_frames(stacks, sample, frames, &count));
    struct kt_span user_stack = {(const char *)frames, 8 * count};
    if (sample->cause != KT_AT_TICK)
        return queue_stack(stacks, sample, &stacks->user_layout, user_stack, &queues->stacks[sample->cause]);
    char *event = begin_event(stacks, sample, SAMPLE_ID, PERIOD_AT + 8);
    KT_NEED(event);
    kt_store(event + PERIOD_AT, (uint64_t)stacks->period, 8, KT_HOST_BIG_ENDIAN);
    KT_TRY(queue_event(stacks, sample, &queues->samples));
    KT_TRY(queue_stack(stacks, sample, &stacks->kernel_layout, sample->kernel_chain, &queues->samples));
    return queue_stack(stacks, sample, &stacks->user_layout, user_stack, &queues->samples);
}

static kt_error *take(struct kt_user_stacks *stacks, struct sampled_cpu *cpu, uint64_t end)
{
    struct perf_event_header header;
    struct kt_span body;
    struct sample sample;
    KT_TRY(kt_processes_update(&stacks->processes));
    for (; kt_perf_ring_peek(&cpu->ring, end, &header, &body); kt_perf_ring_pop(&cpu->ring, &header)) {
        if (header.type == PERF_RECORD_LOST && body.size >= 16)
            stacks->lost += word_at(body, 1);
        else if (header.type == PERF_RECORD_SAMPLE && parse_sample(stacks, cpu, body, &sample))
            KT_TRY(add_sample(stacks, &cpu->queues, &sample));
    }
    return kt_notices_check(&stacks->processes.binaries.notices);
}

kt_error *kt_user_stacks_take(struct kt_user_stacks *stacks, uint16_t number)
{
    struct sampled_cpu *cpu = &stacks->cpus[number];
    /* First, so that the mappings are known up to the last of these samples. */
    uint64_t end = kt_perf_ring_end(&cpu->ring);
    kt_event_queue_compact(&cpu->queues.samples);
    kt_event_queue_compact(&cpu->queues.stacks[KT_AT_SWITCH]);
    kt_event_queue_compact(&cpu->queues.stacks[KT_AT_WAKING]);
    pthread_mutex_lock(&stacks->lock);
    kt_error *error = take(stacks, cpu, end);
    pthread_mutex_unlock(&stacks->lock);
    return error;
}

kt_error *kt_user_stacks_flush(struct kt_user_stacks *stacks)
{
    if (!stacks)
        return NULL;
    struct kt_buffer *handed = &stacks->metadata->user_symbols;
    pthread_mutex_lock(&stacks->lock);
    kt_processes_sweep(&stacks->processes);
    kt_put_span(handed, kt_buffer_since(&stacks->symbols.lines, handed->size));
    pthread_mutex_unlock(&stacks->lock);
    KT_NEED(!handed->failed);
    return NULL;
}

void kt_user_stacks_tell(struct kt_user_stacks *stacks)
{
    if (!stacks)
        return;
    const struct kt_control *control = stacks->session->control;
    const char *notice;
    for (size_t i = 0;
         (notice = kt_notices_get(&stacks->processes.binaries.notices, i, &(enum kt_severity){0})); i++)
        kt_tell(control, "warning: %s", notice);
    if (stacks->lost)
        kt_tell(
            control,
            "warning: %" PRIu64
            " user stacks and samples were lost, because they came faster than they could be taken. Give each CPU a larger buffer (-b %" PRIu64
            ")",
            stacks->lost, 4 * stacks->session->buffers.items[0].size_kb);
    if (stacks->processes.losses)
        kt_tell(
            control,
            "warning: programs started faster than they could be followed, so some user stacks have no names");
    if (stacks->is_full)
        kt_tell(control, "warning: the table of user-space names is full, so some user stacks are cut short");
}
