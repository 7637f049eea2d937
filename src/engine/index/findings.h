/*
 * What a whole pass learns about the soundness of a source. The index keeps it, so that a scan which skips
 * chunks reports the same as one which reads them.
 */
#ifndef KT_ENGINE_INDEX_FINDINGS_H
#define KT_ENGINE_INDEX_FINDINGS_H

#include "model/source.h"

struct kt_damage_finding {
    uint32_t lane;
    const char *message; /* without the input's name, which may differ next time */
};

struct kt_findings {
    struct kt_arena arena;
    uint64_t *lags; /* for each lane: the furthest that its clock stepped back */
    bool *damaged;  /* for each lane */
    KT_VECTOR(struct kt_damage_finding) damage;
};

kt_error *kt_findings_init(struct kt_findings *findings, const struct kt_source *source);
void kt_findings_free(struct kt_findings *findings);
/* Keeps as many as can be listed, and the first of each lane. */
kt_error *kt_findings_add_damage(struct kt_findings *findings, uint32_t lane, struct kt_span message);
/* As notices. `wanted_lanes` has one flag for each of the source's lanes. */
void kt_findings_report(const struct kt_findings *findings, struct kt_source *source,
                        const bool *wanted_lanes);

#endif
