/* The stack samples of Perfetto's profiler, which unwinds and names them as it records. */
#include "formats/perfetto/survey/survey.h"

#include <inttypes.h>

enum { SAMPLE_CPU = 1, SAMPLE_PID, SAMPLE_TID, SAMPLE_STACK, SAMPLE_LOST = 17 };
enum { DEFAULTS_SAMPLES = 12, DEFAULTS_TIMEBASE = 1 };
enum { TIMEBASE_PERIOD = 1, TIMEBASE_FREQUENCY, TIMEBASE_TRACEPOINT, TIMEBASE_COUNTER };
enum { INTERNED_FUNCTION = 5, INTERNED_FRAME, INTERNED_STACK, INTERNED_PATH = 17, INTERNED_MAPPING = 19 };
enum { STACK_FRAME = 2, FRAME_FUNCTION = 2, FRAME_MAPPING, FRAME_OFFSET, MAPPING_PATH = 7 };
enum { CPU_CLOCK = 1, TASK_CLOCK = 3 };

#define FRAME_LIMIT 1024

static kt_error *learn_timebase(struct kt_perfetto_survey *survey,
                                const struct kt_perfetto_sequence *sequence)
{
    static const char *const counters[] = {
        [CPU_CLOCK] = "cpu-clock", [2] = "page-faults", [TASK_CLOCK] = "task-clock",
        [4] = "context-switches",  [10] = "cycles",     [11] = "instructions"};
    struct kt_sequence_state *state = kt_state_of(sequence);
    struct kt_span timebase =
        kt_pb_find(kt_pb_find(kt_buffer_since(&sequence->defaults, 0), DEFAULTS_SAMPLES).bytes,
                   DEFAULTS_TIMEBASE)
            .bytes;
    struct kt_span tracepoint = kt_pb_find(kt_pb_find(timebase, TIMEBASE_TRACEPOINT).bytes, 1).bytes;
    uint64_t counter = kt_pb_find(timebase, TIMEBASE_COUNTER).value,
             frequency = kt_pb_find(timebase, TIMEBASE_FREQUENCY).value;
    bool is_time = counter == CPU_CLOCK || counter == TASK_CLOCK;
    state->period =
        is_time && frequency ? KT_NS_PER_SECOND / frequency : kt_pb_find(timebase, TIMEBASE_PERIOD).value;
    state->samples_switches =
        kt_span_is(tracepoint, "sched/sched_switch") || kt_span_is(tracepoint, "sched:sched_switch");
    struct kt_span event =
        kt_span_after(tracepoint, "/").data ? kt_span_after(tracepoint, "/") : kt_span_after(tracepoint, ":");
    const char *name =
        event.size ? kt_arena_format(&survey->arena, "%.*s_sample", (int)KT_MIN(event.size, 200), event.data)
        : counter < KT_COUNT(counters) && counters[counter] ? counters[counter]
                                                            : "perf_sample";
    KT_NEED(name);
    KT_TRY(kt_survey_own_shape(survey, KT_SAMPLES, kt_span_of(name), is_time && state->period,
                               &state->sample_shape));
    state->sample_shape++;
    return NULL;
}

/* A frame with no function is named by its file and its offset in that. */
static kt_error *name_frame(struct kt_perfetto_survey *survey, const struct kt_perfetto_sequence *sequence,
                            uint64_t iid, uint32_t *name, bool *is_kernel)
{
    struct kt_span frame = kt_find_interned(sequence, INTERNED_FRAME, iid), file = kt_span_of("");
    struct kt_pb_numbers path = {
        .rest = kt_find_interned(sequence, INTERNED_MAPPING, kt_pb_find(frame, FRAME_MAPPING).value),
        .field = MAPPING_PATH};
    struct kt_span function =
        kt_pb_find(kt_find_interned(sequence, INTERNED_FUNCTION, kt_pb_find(frame, FRAME_FUNCTION).value), 2)
            .bytes;
    unsigned parts = 0;
    for (uint64_t part; kt_pb_next_number(&path, &part); parts++)
        file = kt_pb_find(kt_find_interned(sequence, INTERNED_PATH, part), 2).bytes;
    *is_kernel = parts == 1 && kt_span_is(file, "kernel");
    if (function.size)
        kt_demangle(&survey->demangler, function, &survey->note);
    else
        kt_put_format(&survey->note, "%.*s%s0x%" PRIx64, (int)KT_MIN(file.size, 255), file.data,
                      file.size ? "+" : "", kt_pb_find(frame, FRAME_OFFSET).value);
    return kt_survey_learn_note(survey, KT_FOUND_NAME, name);
}

/* The trace has the outermost frame first, and the kernel's last. */
static kt_error *find_stack(struct kt_perfetto_survey *survey, const struct kt_perfetto_sequence *sequence,
                            uint64_t iid, uint32_t *stack)
{
    struct kt_map_slot *slot = kt_map_insert(&kt_state_of(sequence)->stacks, iid);
    KT_NEED(slot);
    if (!slot->number) {
        struct kt_pb_numbers frames = {.rest = kt_find_interned(sequence, INTERNED_STACK, iid),
                                       .field = STACK_FRAME};
        uint32_t words[1 + FRAME_LIMIT], kernel_frames = 0;
        size_t first = KT_COUNT(words);
        for (uint64_t frame; first > 1 && kt_pb_next_number(&frames, &frame);) {
            bool is_kernel;
            KT_TRY(name_frame(survey, sequence, frame, &words[--first], &is_kernel));
            kernel_frames = is_kernel ? kernel_frames + 1 : 0;
        }
        words[--first] = kernel_frames;
        KT_TRY(kt_perfetto_learn(
            survey->perfetto, KT_FOUND_STACK,
            (struct kt_span){(const char *)&words[first], (KT_COUNT(words) - first) * sizeof(*words)},
            stack));
        slot->number = *stack + 1;
    }
    *stack = (uint32_t)slot->number - 1;
    return NULL;
}

void kt_put_stack(struct kt_buffer *out, size_t start, struct kt_span stack)
{
    size_t at = out->size - start, size = stack.size - KT_MIN(stack.size, 4);
    size_t kernel_size = size ? KT_MIN(4 * (size_t)kt_load32(stack.data, KT_HOST_BIG_ENDIAN), size) : 0;
    if (out->failed || at + size > UINT16_MAX)
        return;
    kt_store(out->data + start + KT_KERNEL_STACK_AT, kernel_size << 16 | at, 4, KT_HOST_BIG_ENDIAN);
    kt_store(out->data + start + KT_USER_STACK_AT, (size - kernel_size) << 16 | (at + kernel_size), 4,
             KT_HOST_BIG_ENDIAN);
    kt_put_span(out, kt_span_from(stack, 4));
}

kt_error *kt_survey_sample(struct kt_perfetto_survey *survey, const struct kt_packet *packet,
                           const struct kt_followed *followed)
{
    struct kt_sequence_state *state = kt_state_of(followed->sequence);
    struct kt_pb_field cpu = kt_pb_find(packet->body, SAMPLE_CPU), tid = kt_pb_find(packet->body, SAMPLE_TID);
    uint64_t lost = kt_pb_find(packet->body, SAMPLE_LOST).value;
    uint32_t stack = 0;
    /* The profiler also reports on itself in these packets. */
    if (!tid.number && !lost)
        return NULL;
    if (!lost) {
        KT_TRY(state->sample_shape ? NULL : learn_timebase(survey, followed->sequence));
        KT_TRY(find_stack(survey, followed->sequence, kt_pb_find(packet->body, SAMPLE_STACK).value, &stack));
        KT_TRY(kt_perfetto_learn_task(survey->perfetto, (int32_t)tid.value, kt_span_of(""),
                                      (int32_t)kt_pb_find(packet->body, SAMPLE_PID).value));
        KT_NEED(!state->samples_switches ||
                KT_PUSH(&survey->switch_stacks,
                        (struct kt_switch_stack){followed->time, (int32_t)tid.value, stack}));
    }
    struct kt_buffer *out = &survey->note;
    kt_survey_begin_unsorted(survey, KT_SAMPLE_LANES,
                             cpu.number && cpu.value < KT_PERFETTO_CPU_LIMIT ? (int32_t)cpu.value : -1);
    if (lost) {
        kt_put_loss_note(out, followed->time, (int64_t)KT_MIN(lost, INT64_MAX));
    } else {
        /* As types.c will lay out the shape: the stacks' two words, and then the period. */
        size_t note = kt_begin_record_note(out, followed->time, state->sample_shape - 1, (int32_t)tid.value),
               start = out->size - KT_COMMON_SIZE;
        kt_put_binary(out, 0, 8, false);
        kt_put(out, &state->period, sizeof(state->period));
        kt_put_stack(out, start, kt_strings_get(&survey->perfetto->stacks, stack));
        kt_pb_end(out, note);
    }
    return kt_survey_end_unsorted(survey, followed->time);
}
