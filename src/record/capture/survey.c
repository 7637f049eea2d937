#include "record/capture/survey.h"

static uint32_t word_at(const char *at)
{
    return kt_load32(at, KT_HOST_BIG_ENDIAN);
}

void kt_survey_add_own_pid(struct kt_capture_survey *survey, int32_t pid)
{
    if (survey->own_count == KT_OWN_THREAD_LIMIT)
        return;
    survey->own_pids[survey->own_count++] = pid;
    survey->may_be_own[(uint32_t)pid % KT_PID_HINTS] = true;
}

bool kt_survey_is_own(const struct kt_capture_survey *survey, int32_t pid)
{
    for (size_t i = 0; survey->may_be_own[(uint32_t)pid % KT_PID_HINTS] && i < survey->own_count; i++)
        if (survey->own_pids[i] == pid)
            return true;
    return false;
}

bool kt_survey_note_id(struct kt_capture_survey *survey, uint16_t id)
{
    uint8_t known = survey->ids[id];
    if (!(known & KT_ID_SEEN) && !(atomic_fetch_or(&survey->ids[id], KT_ID_SEEN) & KT_ID_SEEN)) {
        survey->seen_count++;
        survey->has_news = true;
    }
    return known & KT_ID_WATCHED;
}

struct kt_page_findings kt_survey_page(struct kt_capture_survey *survey, struct kt_span data)
{
    struct kt_page_findings findings = {0};
    const _Atomic uint8_t *ids = survey->ids;
    uint32_t events = 0;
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
            findings.has_watched |= kt_survey_note_id(survey, id);
        int32_t pid = kt_payload_pid(data.data + payload);
        if (KT_UNLIKELY(survey->may_be_own[(uint32_t)pid % KT_PID_HINTS]) && !findings.has_own)
            findings.has_own = kt_survey_is_own(survey, pid);
        events++;
    }
    findings.events = events;
    return findings;
}
