/* Cuts a trace into runs of chunks, which separate processes can read. */
#include "native/pass.h"

#include "native/module.h"
#include "native/values.h"

struct run {
    uint32_t lane;
    struct kt_chunk_range range;
    uint64_t size;
};

struct cutting {
    const struct kt_selection *selection;
    const bool *types;
    uint64_t run_size;
    KT_VECTOR(struct run) runs;
};

static bool is_wanted(const struct cutting *cutting, const struct kt_source *source, uint32_t lane)
{
    for (size_t i = 0; cutting->selection && i < source->streams.count; i++)
        if (source->streams.items[i].lane == lane &&
            cutting->selection->layers[0].streams[source->first_stream + i])
            return true;
    return !cutting->selection;
}

/* With an index, the feed leaves out the chunks that hold nothing of the selection. */
static kt_error *cut_lane(struct cutting *cutting, kt_trace *trace, struct kt_chunk_iter *feed)
{
    for (struct run *run = NULL;;) {
        uint32_t number = 0;
        KT_TRY(kt_trace_poll(trace, 0, 0));
        KT_TRY(kt_chunk_iter_advance(feed, &number));
        if (feed->ended)
            return NULL;
        if (!run || run->size >= cutting->run_size) {
            KT_NEED(KT_PUSH(&cutting->runs,
                            (struct run){.lane = feed->plan->source->first_lane + feed->lane,
                                         .range = {.first = number, .chunk = feed->taken.chunk}}));
            run = &cutting->runs.items[cutting->runs.count - 1];
        }
        run->range.end = number + 1;
        run->size += feed->taken.chunk.size;
    }
}

static kt_error *cut(struct cutting *cutting, kt_trace *trace)
{
    for (struct kt_source *source = trace->sources; source < trace->sources + trace->source_count; source++) {
        struct kt_chunk_iter_plan plan = {.source = source, .index = kt_index_of(trace, source)};
        kt_chunk_iter_plan_fill(&plan, cutting->selection,
                                cutting->types ? cutting->types + plan.source->first_type : NULL);
        for (uint32_t lane = 0; lane < source->lanes.count; lane++) {
            if (!is_wanted(cutting, source, lane))
                continue;
            struct kt_chunk_iter feed = {0};
            kt_error *error = kt_chunk_iter_start(&feed, &plan, lane, KT_START);
            if (!error)
                error = cut_lane(cutting, trace, &feed);
            kt_chunk_iter_free(&feed);
            KT_TRY(error);
        }
    }
    return NULL;
}

PyObject *trace_chunks(PyObject *self, PyObject *arguments)
{
    PyObject *query, *runs = NULL;
    unsigned long long run_size;
    struct pass pass = {0};
    struct cutting cutting = {0};
    if (PyArg_ParseTuple(arguments, "OK", &query, &run_size) && pass_open(&pass, self, query)) {
        cutting = (struct cutting){
            .selection = pass.results.selection, .types = pass.results.types, .run_size = run_size};
        kt_error *error = WITHOUT_GIL(cut(&cutting, pass.handle->trace));
        runs = error ? raise_error(error) : PyList_New(0);
    }
    for (size_t i = 0; runs && i < cutting.runs.count; i++) {
        const struct run *run = &cutting.runs.items[i];
        append_or_clear(&runs,
                        Py_BuildValue("(IIIy#)K", run->lane, run->range.first, run->range.end,
                                      (const char *)&run->range.chunk, (Py_ssize_t)sizeof(run->range.chunk),
                                      (unsigned long long)run->size));
    }
    free(cutting.runs.items);
    pass_close(&pass);
    return runs;
}
