#include "formats/stm/locate.h"

#include "formats/stm/frames.h"

/* An STM syncs every few KiB, but other sources can take most of a buffer. */
#define FIRST_LOOK KT_MIB
#define PIECE_SIZE (256 * KT_KIB)
#define SYNC_SIZE 16

static kt_error *find_bare_sync(const struct kt_input *input, bool *found)
{
    struct kt_buffer bytes = {0};
    kt_error *error = NULL;
    for (uint64_t at = 0; !error && !*found && at < input->size; at += PIECE_SIZE) {
        bytes.size = 0;
        error = kt_input_read(input, at, PIECE_SIZE + SYNC_SIZE, &bytes);
        *found = kt_stp_has_sync(kt_buffer_since(&bytes, 0));
    }
    kt_buffer_free(&bytes);
    return error;
}

static void put_ids(const bool *ids, unsigned except, struct kt_buffer *out)
{
    for (unsigned id = 1; id <= KT_LAST_TRACE_ID; id++)
        if (ids[id] && id != except)
            kt_put_format(out, "%s0x%x", out->size ? ", " : "", id);
}

static bool has_any(const bool *ids)
{
    return memchr(ids, true, KT_LAST_TRACE_ID + 1);
}

/* A file that was cut need not start with a frame, though it then most often ends with one. */
static kt_error *find_frames(const struct kt_input *input, uint64_t *start, struct kt_trace_ids *ids)
{
    uint64_t likeliest = input->size % KT_FRAME_SIZE;
    for (unsigned tried = 0; tried <= KT_FRAME_SIZE; tried++) {
        *start = tried ? tried - 1 : likeliest;
        KT_TRY(kt_frames_find_ids(input, *start, FIRST_LOOK, ids));
        if (has_any(ids->has_async))
            return NULL;
    }
    return kt_frames_find_ids(input, *start = 0, UINT64_MAX, ids);
}

static kt_error *try_id(struct kt_stm_capture empty, uint64_t start, unsigned id, struct kt_stm_capture *best)
{
    struct kt_stm_capture tried = empty;
    tried.stream = (struct kt_stp_stream){.file = {.path = "a temporary file", .fd = -1}, .trace_id = id};
    kt_error *error = kt_frames_extract(&tried.source->input, start, &tried.stream);
    if (!error)
        error = kt_stm_capture_survey(&tried);
    if (!error && tried.findings.has_sync && (!best->findings.has_sync || tried.exact > best->exact)) {
        kt_stm_capture_free(best);
        *best = tried;
    } else {
        kt_stm_capture_free(&tried);
    }
    return error;
}

static kt_error *judge_choice(const struct kt_source *source, const struct kt_trace_ids *ids,
                              const struct kt_stm_capture *capture)
{
    struct kt_buffer others = {0};
    unsigned wanted = source->options->stm_id;
    kt_error *error = NULL;
    put_ids(ids->has_async, capture->stream.trace_id, &others);
    if (!capture->findings.has_sync && wanted && others.size)
        error = kt_fail(KT_BAD_USAGE, "its frames hold no STPv2 under trace id 0x%x, but they do under %s",
                        wanted, kt_buffer_text(&others));
    else if (!capture->findings.has_sync)
        error = kt_fail(
            KT_BAD_INPUT,
            "at byte 0: not a trace in a format that kestrace reads, and no STM capture either: it has no STPv2 sync, bare or in CoreSight frames");
    else if (others.size && !wanted)
        KT_SOURCE_NOTICE(source, KT_WARNING,
                         "read trace id 0x%x; there is also STPv2 under %s, which --stm-id chooses",
                         capture->stream.trace_id, kt_buffer_text(&others));
    kt_buffer_free(&others);
    return error;
}

kt_error *kt_stm_capture_locate(struct kt_source *source, struct kt_record_sizes *sizes,
                                struct kt_stm_capture *capture)
{
    const struct kt_input *input = &source->input;
    const struct kt_stm_capture empty = {.source = source, .sizes = sizes};
    bool is_bare = false;
    KT_TRY(find_bare_sync(input, &is_bare));
    if (is_bare) {
        *capture = empty;
        capture->stream.file = kt_input_as_file(input);
        KT_TRY(kt_stm_capture_survey(capture));
        return capture->findings.has_sync
                   ? NULL
                   : kt_fail(KT_BAD_INPUT, "it is STP, but not of version 2 (VERSION packets 2, 3 and 4)");
    }
    struct kt_trace_ids ids;
    uint64_t start;
    KT_TRY(find_frames(input, &start, &ids));
    for (unsigned id = 1, wanted = source->options->stm_id; id <= KT_LAST_TRACE_ID; id++)
        if (wanted ? id == wanted : ids.has_async[id])
            KT_TRY(try_id(empty, start, id, capture));
    return judge_choice(source, &ids, capture);
}
