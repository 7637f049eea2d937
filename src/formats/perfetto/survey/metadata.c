/* The packets that describe the recording: its tasks, its machine, its settings and the kernel's counts. */
#include "formats/perfetto/survey/survey.h"

#include <inttypes.h>

enum { TREE_PROCESS = 1, TREE_THREAD };
enum { PROCESS_PID = 1, PROCESS_COMMAND = 3, THREAD_NAME = 2, THREAD_TGID };
enum { STATS_PHASE = 1, STATS_CPU, STATS_UNKNOWN_EVENT = 6, STATS_FAILED_EVENT };
enum { CPU_OVERRUN = 3, CPU_COMMIT_OVERRUN, CPU_DROPPED = 8 };
enum {
    CONFIG_SOURCE = 2,
    CONFIG_SESSION_NAME = 22,
    CONFIG_OUR_TASKS = 900,
    SOURCE_CONFIG = 1,
    SOURCE_FTRACE = 100
};
enum { FTRACE_TID = 35, FTRACE_OPTION, FTRACE_CPU_MASK };

#define OUR_SCOPE "kestrace scope: "

/* A process's first word, as the kernel would name its task. */
static struct kt_span comm_of(struct kt_span process)
{
    struct kt_pb_field word = {.bytes = kt_span_of("")};
    while (kt_pb_next(&process, &word) && word.number != PROCESS_COMMAND)
        continue;
    struct kt_span name = word.number == PROCESS_COMMAND ? word.bytes : kt_span_of("");
    const char *slash =
        kt_span_starts(name, "/") || kt_span_starts(name, ".") ? memrchr(name.data, '/', name.size) : NULL;
    name = kt_span_from(name, slash ? (size_t)(slash + 1 - name.data) : 0);
    name.size = KT_MIN(name.size, KT_COMM_SIZE - 1);
    return name;
}

static kt_error *learn_tree(struct kt_perfetto *perfetto, struct kt_span tree)
{
    for (struct kt_pb_field field; kt_pb_next(&tree, &field);) {
        int32_t pid = (int32_t)kt_pb_find(field.bytes, PROCESS_PID).value;
        bool has_name = kt_task_saved_name(&perfetto->source->task_names, pid);
        if (field.number == TREE_PROCESS)
            KT_TRY(
                kt_perfetto_learn_task(perfetto, pid, has_name ? kt_span_of("") : comm_of(field.bytes), pid));
        else if (field.number == TREE_THREAD)
            KT_TRY(kt_perfetto_learn_task(perfetto, pid, kt_pb_find(field.bytes, THREAD_NAME).bytes,
                                          (int32_t)kt_pb_find(field.bytes, THREAD_TGID).value));
    }
    return NULL;
}

static kt_error *learn_detail(struct kt_perfetto_survey *survey, const char *key, const char *text)
{
    KT_NEED(text);
    kt_pb_bytes(&survey->note, 1, kt_span_of(key));
    kt_pb_bytes(&survey->note, 2, kt_span_of(text));
    return kt_survey_learn_note(survey, KT_FOUND_DETAIL, NULL);
}

static kt_error *learn_statistics(struct kt_perfetto_survey *survey, struct kt_span message)
{
    size_t phase = kt_pb_find(message, STATS_PHASE).value != 1;
    struct kt_buffer missing = {0};
    survey->overwritten[phase] = survey->refused[phase] = 0;
    survey->has_counts[phase] = true;
    for (struct kt_pb_field field; kt_pb_next(&message, &field);) {
        if (field.number == STATS_CPU) {
            survey->overwritten[phase] += kt_pb_find(field.bytes, CPU_OVERRUN).value;
            survey->refused[phase] += kt_pb_find(field.bytes, CPU_COMMIT_OVERRUN).value +
                                      kt_pb_find(field.bytes, CPU_DROPPED).value;
        } else if (field.number == STATS_UNKNOWN_EVENT || field.number == STATS_FAILED_EVENT) {
            kt_put_text(&missing, missing.size ? " " : "");
            kt_put_span(&missing, field.bytes);
        }
    }
    kt_error *error =
        missing.size && !survey->has_missing_events
            ? learn_detail(survey, "Not recorded", missing.failed ? NULL : kt_buffer_text(&missing))
            : NULL;
    survey->has_missing_events |= missing.size;
    kt_buffer_free(&missing);
    return error;
}

/* Hex digits, the highest CPUs first, perhaps with commas. */
static kt_error *parse_cpu_mask(struct kt_span mask, struct kt_scope *scope)
{
    for (int32_t cpu = 0; mask.size && cpu < KT_PERFETTO_CPU_LIMIT; mask.size--) {
        uint64_t digit;
        if (!kt_span_parse_digits(&(struct kt_span){mask.data + mask.size - 1, 1}, 16, &digit))
            continue;
        for (int bit = 0; bit < 4; bit++, cpu++)
            KT_NEED(!(digit >> bit & 1) || KT_PUSH(&scope->cpus, cpu));
    }
    scope->lacks_cpus = scope->cpus.count;
    return NULL;
}

static kt_error *parse_ftrace_config(struct kt_span config, struct kt_scope *scope)
{
    for (struct kt_pb_field field; kt_pb_next(&config, &field);) {
        if (field.number == FTRACE_TID) {
            scope->tasks = KT_CHOSEN_TASKS;
            KT_NEED(field.kind != KT_WIRE_VARINT || field.value > INT32_MAX ||
                    KT_PUSH(&scope->pids, (int32_t)field.value));
        } else if (field.number == FTRACE_OPTION) {
            scope->follows_children |= kt_span_is(kt_pb_find(field.bytes, 1).bytes, "event-fork") &&
                                       kt_pb_find(field.bytes, 2).value == 1;
        } else if (field.number == FTRACE_CPU_MASK && !scope->cpus.count) {
            KT_TRY(parse_cpu_mask(field.bytes, scope));
        }
    }
    return NULL;
}

/* Settings that leave out tasks or CPUs hold for the whole of the kernel's buffer. */
static kt_error *learn_config(struct kt_perfetto_survey *survey, struct kt_span config)
{
    struct kt_span ours = kt_pb_find(config, CONFIG_SESSION_NAME).bytes;
    struct kt_span tasks = kt_pb_find(config, CONFIG_OUR_TASKS).bytes;
    struct kt_scope scope = {0};
    kt_error *error =
        tasks.size ? kt_perfetto_learn(survey->perfetto, KT_FOUND_TASK_DETAILS, tasks, NULL) : NULL;
    if (kt_span_starts(ours, OUR_SCOPE))
        kt_error_free(kt_scope_parse(kt_span_from(ours, strlen(OUR_SCOPE)), &scope));
    for (struct kt_pb_field field; !error && kt_pb_next(&config, &field);)
        if (field.number == CONFIG_SOURCE)
            error = parse_ftrace_config(
                kt_pb_find(kt_pb_find(field.bytes, SOURCE_CONFIG).bytes, SOURCE_FTRACE).bytes, &scope);
    if (!error && !kt_scope_is_whole(&scope)) {
        kt_put_scope(&survey->note, &scope);
        error = kt_survey_learn_note(survey, KT_FOUND_SCOPE, NULL);
    }
    kt_scope_free(&scope);
    return error;
}

kt_error *kt_survey_metadata(struct kt_perfetto_survey *survey, const struct kt_packet *packet,
                             bool *is_metadata)
{
    *is_metadata = true;
    switch (packet->kind) {
    case KT_PACKET_PROCESS_TREE:
        return learn_tree(survey->perfetto, packet->body);
    case KT_PACKET_SYSTEM_INFO:
        return kt_perfetto_learn(survey->perfetto, KT_FOUND_SYSTEM, packet->body, NULL);
    case KT_PACKET_FTRACE_STATS:
        return learn_statistics(survey, packet->body);
    case KT_PACKET_CONFIG:
        return learn_config(survey, packet->body);
    default:
        *is_metadata = !packet->kind || kt_packet_describes_trace(packet->kind) ||
                       packet->kind == KT_PACKET_SERVICE_EVENT || packet->kind == KT_PACKET_PROCESS;
        return NULL;
    }
}

static int compare_times(const void *a, const void *b)
{
    const struct kt_new_task *x = a, *y = b;
    return x->time != y->time ? KT_COMPARE(x->time, y->time) : KT_COMPARE(x->pid, y->pid);
}

static kt_error *learn_count(struct kt_perfetto_survey *survey, const char *key, uint64_t count,
                             const char *what)
{
    return count ? learn_detail(survey, key, kt_arena_format(&survey->arena, "%" PRIu64 " %s", count, what))
                 : NULL;
}

kt_error *kt_survey_finish_metadata(struct kt_perfetto_survey *survey)
{
    /* The process tree is read after the fact, so it lacks the tasks that did not live long. */
    const struct kt_task_names *names = &survey->perfetto->source->task_names;
    KT_SORT(&survey->new_tasks, compare_times);
    for (size_t i = 0; i < survey->new_tasks.count; i++) {
        const struct kt_new_task *task = &survey->new_tasks.items[i];
        if (!kt_task_process(names, task->pid))
            KT_TRY(
                kt_perfetto_learn_task(survey->perfetto, task->pid, kt_span_of(""),
                                       task->is_thread ? kt_task_process(names, task->creator) : task->pid));
    }
    if (survey->has_counts[0] && survey->has_counts[1]) {
        survey->totals.dropped = survey->refused[1] - KT_MIN(survey->refused[0], survey->refused[1]);
        KT_TRY(learn_count(survey, "Overwritten",
                           survey->overwritten[1] - KT_MIN(survey->overwritten[0], survey->overwritten[1]),
                           "events in the kernel's buffers, over the whole recording"));
    }
    return learn_count(survey, "Not read", survey->other_packets, "packets of other data sources");
}
