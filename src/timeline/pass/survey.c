#include "timeline/pass/survey.h"

#include "timeline/model.h"

/*
 * A few switches that do not follow from the one before are events that went missing. Many are a filter: so
 * many at least, and one in so many of all.
 */
#define LEAST_BROKEN_SWITCHES 8
#define SWITCHES_PER_BROKEN 50
/* Past this, a live recording's oldest gaps become one. */
#define LIVE_GAP_LIMIT 256
#define ALL_CLASSES ((1U << KT_CLASS_COUNT) - 1)

static uint32_t followed_by(const struct kt_timeline_setup *setup)
{
    if (setup->follows_sched && !setup->only_checks_straying)
        return KT_HOLDS_SWITCHES;
    return (unsigned)setup->follows_interrupts << KT_CLASS_IRQ |
           (unsigned)setup->follows_syscalls << KT_CLASS_SYSCALL |
           (unsigned)setup->follows_calls << KT_CLASS_CALL |
           (unsigned)setup->follows_markers << KT_CLASS_MARKER;
}

kt_error *kt_survey_init(struct kt_survey *survey, const struct kt_timeline_setup *setup)
{
    const struct kt_subject *subject = setup->subject;
    const kt_trace *trace = subject->trace;
    *survey = (struct kt_survey){.subject = subject,
                                 .followed = followed_by(setup),
                                 .streams = calloc(trace->stream_count + 1, sizeof(*survey->streams)),
                                 .lanes = calloc(trace->lane_count + 1, sizeof(*survey->lanes)),
                                 .classes = calloc(trace->buffer_count + 1, sizeof(*survey->classes)),
                                 .sched = calloc(subject->machines.count + 1, sizeof(*survey->sched))};
    KT_NEED(survey->streams && survey->lanes && survey->classes && survey->sched);
    return NULL;
}

void kt_survey_free(struct kt_survey *survey)
{
    free(survey->streams);
    free(survey->lanes);
    free(survey->classes);
    free(survey->gaps.items);
    free(survey->sched);
    kt_map_free(&survey->unseen_runs);
    *survey = (struct kt_survey){0};
}

static bool is_evidence(const struct kt_subject *subject, const struct kt_stream *stream)
{
    return subject->buffers[stream->source->first_buffer + stream->buffer];
}

static kt_error *add_gap(struct kt_survey *survey, uint32_t stream, struct kt_gap_span gap)
{
    gap.machine = survey->subject->machines.streams[stream].machine->index;
    KT_NEED(KT_PUSH(&survey->gaps, (struct kt_surveyed_gap){gap, stream}));
    return NULL;
}

static void see_events(struct kt_survey *survey, struct kt_surveyed_stream *seen, int64_t earliest,
                       int64_t latest)
{
    if (seen->open_gap) {
        struct kt_gap_span *gap = &survey->gaps.items[seen->open_gap - 1].span;
        gap->before = KT_MAX(gap->after, earliest);
    }
    *seen = (struct kt_surveyed_stream){seen->has_events ? seen->first : earliest,
                                        seen->has_events ? KT_MAX(seen->last, latest) : latest, true, 0};
}

/* Gaps with no event between them are one. */
static kt_error *see_gap(struct kt_survey *survey, struct kt_surveyed_stream *seen, uint32_t stream,
                         int32_t cpu, const struct kt_gap *gap)
{
    if (!seen->open_gap) {
        KT_TRY(
            add_gap(survey, stream,
                    (struct kt_gap_span){seen->has_events ? seen->last : INT64_MIN, INT64_MAX, .cpu = cpu}));
        seen->open_gap = survey->gaps.count;
    }
    struct kt_gap_span *span = &survey->gaps.items[seen->open_gap - 1].span;
    span->lost = span->lost < 0 || gap->lost < 0 ? -1 : kt_wrapping_add(span->lost, gap->lost);
    span->cause = gap->damage ? KT_INPUT_DAMAGED : span->cause;
    return NULL;
}

static bool is_followed(const struct kt_survey *survey, const struct kt_stream_owner *owner)
{
    return owner->stream->source->buffers.count == 1 || !survey->followed ||
           (survey->classes[owner->buffer] & survey->followed);
}

static void note_first(const struct kt_survey *survey, size_t stream, struct kt_coverage *in_use)
{
    const struct kt_stream_owner *owner = &survey->subject->machines.streams[stream];
    const struct kt_surveyed_stream *seen = &survey->streams[stream];
    if (seen->has_events && seen->first < in_use->cpus[owner->cpu_index].first && is_followed(survey, owner))
        in_use->cpus[owner->cpu_index].first = seen->first;
}

kt_error *kt_survey_add_chunk(struct kt_survey *survey, const struct kt_chunk_job *job,
                              const struct kt_parsed_chunk *parsed, struct kt_coverage *in_use)
{
    const struct kt_source *source = job->plan->source;
    struct kt_surveyed_stream *lane = &survey->lanes[kt_ref_lane(job->first_ref)];
    for (const struct kt_stream_run *run = job->runs.items; run && run < job->runs.items + job->runs.count;
         run++) {
        uint32_t number = source->first_stream + run->stream;
        const struct kt_stream *stream = &source->streams.items[run->stream];
        struct kt_surveyed_stream *seen = &survey->streams[number];
        /* Damage in a lane that mixes streams may have hit any of them. */
        bool hits_lane = run->gap && job->batch.mixes_streams && (run->gap->damage || stream->cpu < 0);
        if (!is_evidence(survey->subject, stream))
            continue;
        if (run->gap) {
            KT_TRY(see_gap(survey, hits_lane ? lane : seen, number, hits_lane ? -1 : stream->cpu, run->gap));
            continue;
        }
        if (run->earliest < job->floor)
            KT_TRY(add_gap(
                survey, number,
                (struct kt_gap_span){job->floor, job->floor, -1, .cpu = stream->cpu, KT_CLOCK_STEPPED_BACK}));
        see_events(survey, seen, KT_MAX(run->earliest, job->floor), KT_MAX(run->latest, job->floor));
        see_events(survey, lane, KT_MAX(run->earliest, job->floor), KT_MAX(run->latest, job->floor));
        const struct kt_stream_owner *owner = &survey->subject->machines.streams[number];
        bool was_followed = is_followed(survey, owner);
        survey->classes[owner->buffer] |= parsed->classes ? parsed->classes[stream->buffer] : 0;
        note_first(survey, number, in_use);
        for (size_t i = 0;
             !was_followed && is_followed(survey, owner) && i < survey->subject->trace->stream_count; i++)
            note_first(survey, i, in_use);
    }
    for (const struct kt_stream_run *step = parsed->steps_back;
         step && step < parsed->steps_back + parsed->step_count; step++) {
        const struct kt_stream *stream = &source->streams.items[step->stream];
        if (step->latest > job->floor && is_evidence(survey->subject, stream))
            KT_TRY(add_gap(survey, source->first_stream + step->stream,
                           (struct kt_gap_span){step->latest, step->latest, -1, .cpu = stream->cpu,
                                                KT_CLOCK_STEPPED_BACK}));
    }
    return NULL;
}

kt_error *kt_survey_add_findings(struct kt_survey *survey, const struct kt_window_findings *findings)
{
    for (size_t i = 0; i < survey->subject->machines.count; i++) {
        survey->sched[i].switches += findings->machines[i].switches;
        survey->sched[i].broken_switches += findings->machines[i].broken_switches;
    }
    for (size_t i = 0; i < findings->unseen_runs.count; i++)
        KT_NEED(kt_map_insert(&survey->unseen_runs, findings->unseen_runs.items[i]));
    return NULL;
}

void kt_survey_forget_findings(struct kt_survey *survey)
{
    memset(survey->sched, 0, survey->subject->machines.count * sizeof(*survey->sched));
    kt_map_clear(&survey->unseen_runs);
}

kt_error *kt_survey_hand_over_gaps(struct kt_survey *survey, struct kt_coverage *coverage)
{
    for (size_t i = 0; i < survey->gaps.count; i++) {
        struct kt_gap_span gap = survey->gaps.items[i].span;
        gap.before = gap.before == INT64_MAX ? gap.after : gap.before;
        gap.classes = ALL_CLASSES;
        survey->streams[survey->gaps.items[i].stream].open_gap = 0;
        KT_NEED(KT_PUSH(&coverage->gaps, gap));
    }
    survey->gaps.count = 0;
    for (struct kt_gap_span *gaps = coverage->gaps.items; coverage->gaps.count > LIVE_GAP_LIMIT;
         coverage->gaps.count--) {
        gaps[1] = (struct kt_gap_span){
            gaps[0].after, KT_MAX(gaps[0].before, gaps[1].before), -1, gaps[0].machine, -1, KT_LOST_EVENTS,
            ALL_CLASSES};
        memmove(gaps, gaps + 1, (coverage->gaps.count - 1) * sizeof(*gaps));
    }
    return kt_coverage_index(coverage);
}

static kt_error *read_totals(struct kt_survey *survey, struct kt_index *index, struct kt_tally *tally,
                             bool *is_complete)
{
    const struct kt_source *source = index->source;
    KT_TRY(kt_tally_init(tally, source));
    tally->skips_tasks = true;
    KT_TRY(kt_index_totals(index, tally));
    for (size_t i = 0; i < source->lanes.count; i++)
        *is_complete &= !index->findings.lags[i];
    const struct kt_stream *last = NULL;
    for (size_t i = 0; i < source->streams.count; i++) {
        const struct kt_stream_tally *seen = &tally->by_stream[i];
        /* Totals do not say which buffer holds what. */
        *is_complete &=
            !seen->gaps && (!seen->events || !last || last->buffer == source->streams.items[i].buffer);
        last = seen->events ? &source->streams.items[i] : last;
        if (is_evidence(survey->subject, &source->streams.items[i]))
            survey->streams[source->first_stream + i] =
                (struct kt_surveyed_stream){seen->first, seen->last, seen->events, 0};
    }
    for (size_t i = 0; i < source->type_count; i++)
        if (tally->by_type[i] && kt_type_load(&source->types[i]))
            survey->facts |= (uint64_t)1 << source->types[i].fact.kind;
    for (size_t i = 0; i < source->buffers.count; i++)
        *is_complete &=
            source->buffers.count == 1 || (kt_scope_is_whole(&source->scopes.items[i]) && !source->dropped);
    return NULL;
}

kt_error *kt_survey_from_totals(struct kt_survey *survey, bool *is_complete)
{
    kt_trace *trace = survey->subject->trace;
    *is_complete = true;
    for (size_t i = 0; i < trace->source_count; i++) {
        struct kt_index *index = kt_index_of(trace, &trace->sources[i]);
        struct kt_tally tally = {0};
        *is_complete &= !!index;
        kt_error *error = index ? read_totals(survey, index, &tally, is_complete) : NULL;
        kt_tally_free(&tally);
        KT_TRY(error);
    }
    return NULL;
}

/* Buffers of one name, in several pieces, hold the same kinds of event. */
static uint32_t classes_of(const struct kt_survey *survey, const struct kt_stream_owner *owner)
{
    return owner->stream->source->buffers.count == 1
               ? ALL_CLASSES
               : (survey->classes[owner->buffer] & ALL_CLASSES) | 1U << KT_CLASS_ANY;
}

/* In a series, a gap at the edge of one piece reaches to the CPU's nearest event in another. */
static void reach_into_other_pieces(const struct kt_survey *survey, const struct kt_stream_owner *owner,
                                    struct kt_gap_span *gap)
{
    const struct kt_machine *machine = owner->machine;
    bool is_at_start = gap->after == INT64_MIN, is_at_end = gap->before == INT64_MAX;
    int64_t own_first = INT64_MAX, own_last = INT64_MIN;
    for (size_t i = 0; i < owner->stream->source->streams.count; i++) {
        const struct kt_surveyed_stream *seen = &survey->streams[owner->stream->source->first_stream + i];
        own_first = seen->has_events ? KT_MIN(own_first, seen->first) : own_first;
        own_last = seen->has_events ? KT_MAX(own_last, seen->last) : own_last;
    }
    for (size_t i = 0; machine->sources.count > 1 && i < survey->subject->trace->stream_count; i++) {
        const struct kt_stream_owner *other = &survey->subject->machines.streams[i];
        const struct kt_surveyed_stream *seen = &survey->streams[i];
        if (other->buffer != owner->buffer || (gap->cpu >= 0 && other->cpu != gap->cpu) ||
            !seen->has_events || other->stream->source == owner->stream->source)
            continue;
        if (is_at_start && seen->last <= own_first)
            gap->after = KT_MAX(gap->after, seen->last);
        if (is_at_end && seen->first >= own_last)
            gap->before = KT_MIN(gap->before, seen->first);
    }
    gap->before = KT_MAX(gap->after, gap->before);
}

static kt_error *conclude_gap(const struct kt_survey *survey, uint32_t stream, struct kt_gap_span gap,
                              struct kt_coverage *coverage)
{
    const struct kt_stream_owner *owner = &survey->subject->machines.streams[stream];
    gap.machine = owner->machine->index;
    gap.classes = gap.cpu < 0 ? ALL_CLASSES : classes_of(survey, owner);
    if (gap.after == INT64_MIN || gap.before == INT64_MAX)
        reach_into_other_pieces(survey, owner, &gap);
    KT_NEED(KT_PUSH(&coverage->gaps, gap));
    return NULL;
}

static kt_error *conclude_stream(const struct kt_survey *survey, uint32_t number, bool some_is_followed,
                                 struct kt_coverage *coverage, struct kt_range *of_source)
{
    const struct kt_stream_owner *owner = &survey->subject->machines.streams[number];
    const struct kt_surveyed_stream *seen = &survey->streams[number];
    const struct kt_scope *scope = &owner->stream->source->scopes.items[owner->stream->buffer];
    struct kt_machine_coverage *machine = &coverage->machines[owner->machine->index];
    struct kt_cpu_coverage *cpu = &coverage->cpus[owner->cpu_index];
    if (!seen->has_events)
        return NULL;
    *of_source =
        (struct kt_range){KT_MIN(of_source->first, seen->first), KT_MAX(of_source->last, seen->last)};
    if (!some_is_followed || is_followed(survey, owner)) {
        cpu->first = KT_MIN(cpu->first, seen->first);
        cpu->last = KT_MAX(cpu->last, seen->last);
        machine->first = KT_MIN(machine->first, seen->first);
        machine->last = KT_MAX(machine->last, seen->last);
    }
    for (size_t class = 0; class < KT_CLASS_COUNT; class ++)
        if (!survey->classes[owner->buffer] || (survey->classes[owner->buffer] >> class & 1))
            machine->last_of[class] = KT_MAX(machine->last_of[class], seen->last);
    if (classes_of(survey, owner) & (1U << KT_CLASS_SCHED | 1U << KT_CLASS_SYSCALL | 1U << KT_CLASS_MARKER))
        machine->lacks_cpus |= scope->lacks_cpus;
    if (classes_of(survey, owner) & 1U << KT_CLASS_SCHED)
        machine->filters_tasks |= scope->tasks != KT_ALL_TASKS || scope->filters_events;
    /* A full buffer that refuses events leaves no gap: its CPU just falls silent. */
    if (!owner->stream->source->dropped)
        return NULL;
    return conclude_gap(survey, number,
                        (struct kt_gap_span){seen->last, INT64_MAX, -1, .cpu = owner->cpu, KT_EVENTS_REFUSED},
                        coverage);
}

static kt_error *conclude_streams(const struct kt_survey *survey, const struct kt_machine *machine,
                                  struct kt_range *times, struct kt_coverage *coverage)
{
    struct kt_machine_coverage *covered = &coverage->machines[machine->index];
    bool some_is_followed = false;
    for (size_t i = 0; i < machine->sources.count; i++)
        for (size_t at = 0, first = machine->sources.items[i]->first_stream;
             at < machine->sources.items[i]->streams.count; at++)
            some_is_followed |= survey->streams[first + at].has_events &&
                                is_followed(survey, &survey->subject->machines.streams[first + at]);
    for (size_t i = 0; i < machine->sources.count; i++) {
        const struct kt_source *source = machine->sources.items[i];
        for (uint32_t at = 0; at < source->streams.count; at++)
            KT_TRY(conclude_stream(survey, source->first_stream + at, some_is_followed, coverage,
                                   &times[source->index]));
    }
    for (size_t i = 0; survey->followed == KT_HOLDS_SWITCHES && i < machine->sources.count; i++)
        if (times[machine->sources.items[i]->index].last > covered->last)
            covered->heard_until = covered->last;
    return NULL;
}

/* `times` has each source's first and last. */
static kt_error *find_missing_pieces(const struct kt_machine *machine, const struct kt_range *times,
                                     struct kt_coverage *coverage)
{
    for (size_t i = 0; i < machine->sources.count; i++) {
        const struct kt_source *source = machine->sources.items[i];
        struct kt_range own = times[source->index];
        int64_t reached = INT64_MIN;
        bool continues = own.first > own.last;
        for (size_t j = 0; j < machine->sources.count; j++) {
            const struct kt_source *earlier = machine->sources.items[j];
            struct kt_range other = times[earlier->index];
            if (other.first > own.first || (other.first == own.first && j >= i))
                continue;
            reached = KT_MAX(reached, other.last);
            continues |= other.last > own.first || kt_source_continues(earlier, source);
        }
        if (!continues && reached != INT64_MIN)
            KT_NEED(KT_PUSH(&coverage->gaps, (struct kt_gap_span){reached, own.first, -1, machine->index, -1,
                                                                  KT_PIECE_MISSING, ALL_CLASSES}));
    }
    return NULL;
}

static kt_error *add_sched_findings(const struct kt_survey *survey, const struct kt_machine *machine,
                                    struct kt_coverage *coverage)
{
    struct kt_sched_findings found = survey->sched[machine->index];
    struct kt_machine_coverage *covered = &coverage->machines[machine->index];
    covered->filters_tasks |=
        found.broken_switches >= KT_MAX(LEAST_BROKEN_SWITCHES, found.switches / SWITCHES_PER_BROKEN);
    for (const struct kt_map_slot *slot = NULL; (slot = kt_map_next(&survey->unseen_runs, slot));) {
        int32_t cpu = (int32_t)slot->key;
        uint32_t index = kt_cpu_index(machine, cpu);
        int64_t first = index == KT_NO_CPU_INDEX ? INT64_MAX : coverage->cpus[index].first;
        bool is_known = slot->key >> 32 != machine->index || covered->lacks_cpus || covered->filters_tasks;
        for (size_t i = 0; i < coverage->gaps.count; i++) {
            const struct kt_gap_span *gap = &coverage->gaps.items[i];
            is_known |= gap->machine == machine->index && gap->cpu == cpu && gap->after == INT64_MIN;
        }
        if (!is_known && first != INT64_MAX)
            KT_NEED(KT_PUSH(&coverage->gaps, (struct kt_gap_span){INT64_MIN, first, -1, machine->index, cpu,
                                                                  KT_NOT_RECORDED, 1U << KT_CLASS_SCHED}));
    }
    for (const struct kt_map_slot *slot = NULL;
         !covered->filters_tasks && (slot = kt_map_next(&survey->unseen_runs, slot));) {
        uint32_t index = kt_cpu_index(machine, (int32_t)slot->key);
        covered->lacks_cpus |= slot->key >> 32 == machine->index &&
                               (index == KT_NO_CPU_INDEX || coverage->cpus[index].first == INT64_MAX);
    }
    return NULL;
}

static kt_error *conclude(const struct kt_survey *survey, bool with_findings, struct kt_range *times,
                          struct kt_coverage *coverage)
{
    const struct kt_machines *machines = &survey->subject->machines;
    for (size_t i = 0; i < survey->subject->trace->source_count; i++)
        times[i] = (struct kt_range){INT64_MAX, INT64_MIN};
    for (size_t i = 0; i < machines->count; i++)
        KT_TRY(conclude_streams(survey, &machines->items[i], times, coverage));
    for (size_t i = 0; i < survey->gaps.count; i++)
        KT_TRY(conclude_gap(survey, survey->gaps.items[i].stream, survey->gaps.items[i].span, coverage));
    for (size_t i = 0; i < machines->count; i++) {
        KT_TRY(find_missing_pieces(&machines->items[i], times, coverage));
        KT_TRY(with_findings ? add_sched_findings(survey, &machines->items[i], coverage) : NULL);
    }
    coverage->facts = survey->facts;
    return kt_coverage_index(coverage);
}

kt_error *kt_survey_conclude(const struct kt_survey *survey, bool with_findings, struct kt_coverage *coverage)
{
    struct kt_range *times = calloc(survey->subject->trace->source_count, sizeof(*times));
    KT_NEED(times);
    kt_error *error = conclude(survey, with_findings, times, coverage);
    free(times);
    return error;
}
