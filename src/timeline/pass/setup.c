/* Works out which events a subscription needs, and which parts of the model follow them. */
#include "timeline/model.h"

/* A task may have strayed to a CPU that was not recorded, which only its switches can rule out. */
static bool may_lack_cpus(const struct kt_subject *subject)
{
    bool may_lack = false;
    for (size_t i = 0; i < subject->machines.cpus.count; i++)
        may_lack |= !subject->machines.cpus.items[i].has_data && subject->machines.cpus.items[i].number >= 0;
    for (const struct kt_source *source = subject->trace->sources;
         source < subject->trace->sources + subject->trace->source_count; source++)
        for (size_t i = 0; i < source->scopes.count; i++) {
            may_lack |= source->scopes.items[i].lacks_cpus;
            for (uint32_t cpu = 0; !may_lack && cpu < source->buffers.items[i].cpus; cpu++)
                may_lack =
                    kt_cpu_index(subject->machines.of_source[source->index], (int32_t)cpu) == KT_NO_CPU_INDEX;
        }
    return may_lack;
}

static uint64_t kinds_of(const struct kt_timeline_setup *setup)
{
    const struct kt_listener *listener = &setup->subscription->listener;
    const uint64_t switches = KT_FACT_BIT(KT_FACT_SWITCH);
    uint64_t kinds = KT_FACT_BIT(KT_FACT_NONE) | (setup->follows_tasks ? KT_FACT_BIT(KT_EVENT_PROCESS) : 0);
    kinds |= setup->follows_sched ? KT_SCHED_FACTS : 0;
    kinds |= setup->follows_interrupts ? KT_INTERRUPT_FACTS | switches : 0;
    kinds |= setup->follows_syscalls ? KT_SYSCALL_FACTS : 0;
    kinds |= setup->follows_calls
                 ? KT_CALL_FACTS | KT_FACTS_FROM(KT_FACT_IRQ_ENTRY, KT_FACT_IRQ_EXIT) | switches
                 : 0;
    kinds |= setup->follows_markers ? KT_MARKER_FACTS : 0;
    kinds |= setup->follows_stacks ? KT_STACK_FACTS | KT_FACT_BIT(KT_FACT_SAMPLE) : 0;
    kinds |= setup->follows_context ? KT_CONTEXT_FACTS : 0;
    kinds |= listener->sample ? KT_SAMPLE_FACTS : 0;
    kinds |= listener->pair ? KT_FACT_BIT(KT_EVENT_WHOLE) : 0;
    return kinds | (listener->stack && setup->subject->chooses_events ? KT_FACT_BIT(KT_EVENT_OTHER) : 0);
}

void kt_setup_init(struct kt_timeline_setup *setup, const struct kt_subject *subject,
                   const struct kt_subscription *subscription)
{
    const struct kt_listener *listener = &subscription->listener;
    bool context =
        listener->wait || listener->lock_wait || listener->io || listener->activity || listener->activation;
    *setup = (struct kt_timeline_setup){
        .subject = subject,
        .streams = subject->machines.streams,
        .subscription = subscription,
        .follows_context = context,
        .follows_interrupts = context || listener->interrupt || listener->interrupt_run,
        .follows_syscalls = context || listener->syscall,
        .follows_calls = listener->call,
        .follows_markers = context || listener->marker || listener->counter,
        .follows_stacks = context || listener->stack,
        .needs_names = subscription->needs_names || (subject->marks && subject->marks->tests_names)};
    setup->follows_sched = context || subscription->needs_splits || listener->slice || listener->state ||
                           listener->delay || listener->idle || listener->migration || listener->frequency;
    setup->only_checks_straying = !setup->follows_sched && (listener->syscall || listener->marker) &&
                                  !subscription->trusts_pinning && may_lack_cpus(subject);
    setup->follows_sched |= setup->only_checks_straying;
    setup->follows_tasks = setup->follows_sched || setup->follows_syscalls || setup->follows_calls ||
                           setup->follows_markers || setup->follows_stacks || listener->sample ||
                           listener->pair;
    setup->kinds = kinds_of(setup);
}
