#include "record/capture/survey.h"

static uint32_t word_at(const char *at)
{
    return kt_load32(at, KT_HOST_BIG_ENDIAN);
}

static void note_id(struct kt_survey *survey, uint16_t id, struct kt_page_findings *findings)
{
    uint8_t known = survey->ids[id];
    findings->has_watched |= known & KT_ID_WATCHED;
    if (known & KT_ID_SEEN)
        return;
    survey->ids[id] |= KT_ID_SEEN;
    survey->has_news = true;
}

struct kt_page_findings kt_survey_page(struct kt_survey *survey, struct kt_span data)
{
    struct kt_page_findings findings = {0};
    const _Atomic uint8_t *ids = survey->ids;
    uint32_t events = 0, first_own = survey->first_own_pid, own_count = survey->own_pid_count;
    for (size_t at = 0; at + 4 + KT_COMMON_SIZE <= data.size;) {
        uint32_t word = word_at(data.data + at), kind = kt_record_kind(word, KT_HOST_BIG_ENDIAN);
        size_t payload = at + 4;
        at = payload + 4 * (size_t)kind;
        if (KT_UNLIKELY(kind - 1 >= KT_LONGEST_SHORT_RECORD)) {
            bool is_last = kind == KT_PADDING && !kt_record_delta(word, KT_HOST_BIG_ENDIAN);
            size_t size = kind >= KT_TIME_EXTEND ? 4 : KT_MIN(word_at(data.data + payload), data.size);
            at = is_last ? data.size : payload + size;
            payload += 4;
            if (kind || payload + KT_COMMON_SIZE > data.size)
                continue;
        }
        uint16_t id = kt_payload_id(data.data + payload);
        if (KT_UNLIKELY(atomic_load_explicit(&ids[id], memory_order_relaxed) != KT_ID_SEEN))
            note_id(survey, id, &findings);
        if (KT_UNLIKELY((uint32_t)kt_payload_pid(data.data + payload) - first_own < own_count))
            findings.may_have_own = true;
        events++;
    }
    findings.events = events;
    return findings;
}
