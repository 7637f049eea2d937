/* The samples of the timerlat, osnoise and hwlat tracers. */
#include "timeline/spans/handlers.h"

#define NS_PER_US 1000

kt_error *kt_handle_sample(struct kt_model *model, const struct kt_merged_event *merged)
{
    const struct kt_timeline_event *event = merged->event;
    struct kt_latency_sample sample = {
        .span = kt_span_at(model, merged), .length = event->result, .number = event->number};
    sample.span.chosen = !(merged->marks & KT_MISSES_SELECTION);
    if (event->kind == KT_FACT_TIMERLAT) {
        sample.kind = event->detail;
    } else if (event->kind == KT_FACT_HWLAT) {
        sample.kind = KT_HWLAT;
        sample.length = KT_MAX(sample.length, (int64_t)event->object);
    } else if (event->kind == KT_FACT_OSNOISE) {
        sample.kind = KT_OSNOISE;
        sample.noise = (int64_t)event->object;
        sample.runtime = (int64_t)KT_MAX(event->number, 0) * NS_PER_US;
    } else if (event->kind == KT_FACT_IRQ_NOISE) {
        sample.kind = KT_NOISE_OF_INTERRUPT;
        sample.irq = event->detail;
        sample.name = event->what;
    } else {
        sample.kind = KT_NOISE_OF_TASK;
        sample.span.task.name = event->what;
    }
    return model->listener->sample ? model->listener->sample(&sample, &model->to) : NULL;
}
