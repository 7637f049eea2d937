#include "engine/index/findings.h"

#include <inttypes.h>

kt_error *kt_findings_init(struct kt_findings *findings, const struct kt_source *source)
{
    *findings = (struct kt_findings){0};
    findings->lags = KT_NEW(&findings->arena, uint64_t, source->lanes.count);
    findings->damaged = KT_NEW(&findings->arena, bool, source->lanes.count);
    KT_NEED(findings->lags && findings->damaged);
    return NULL;
}

void kt_findings_free(struct kt_findings *findings)
{
    kt_arena_free(&findings->arena);
    free(findings->damage.items);
    *findings = (struct kt_findings){0};
}

kt_error *kt_findings_add_damage(struct kt_findings *findings, uint32_t lane, struct kt_span message)
{
    if (findings->damaged[lane] && findings->damage.count > KT_NOTICE_LIMIT)
        return NULL;
    struct kt_damage_finding finding = {lane, kt_arena_text(&findings->arena, message)};
    KT_NEED(finding.message && KT_PUSH(&findings->damage, finding));
    findings->damaged[lane] = true;
    return NULL;
}

void kt_findings_report(const struct kt_findings *findings, struct kt_source *source,
                        const bool *wanted_lanes)
{
    for (size_t i = 0; i < findings->damage.count; i++)
        if (wanted_lanes[findings->damage.items[i].lane])
            KT_SOURCE_NOTICE(source, KT_DAMAGE, "%s", findings->damage.items[i].message);
    for (size_t lane = 0; lane < source->lanes.count; lane++) {
        const struct kt_stream *stream = &source->streams.items[source->lanes.items[lane].stream];
        const char *buffer = source->buffers.items[stream->buffer].name;
        if (wanted_lanes[lane] && findings->lags[lane])
            KT_SOURCE_NOTICE(source, KT_WARNING,
                             "%s %d%s%s: the clock steps back, by up to %" PRIu64
                             " %s; its events stay in the order recorded",
                             stream->cpu < 0 ? "stream" : "CPU", stream->cpu < 0 ? (int)lane : stream->cpu,
                             *buffer ? " of buffer " : "", buffer, findings->lags[lane],
                             stream->counts_ticks ? "ticks" : "ns");
    }
}
