#include "formats/ftrace/ring/page.h"

#include <inttypes.h>
#include <stdio.h>

/* A header word and the least that can say which event it is. */
#define SMALLEST_RECORD 8
#define USUAL_PID_AT 4
#define PROBLEM_SIZE 160

/* The walk over one page. Positions are in the batch's bytes. */
struct walk {
    struct kt_ftrace *ftrace;
    struct kt_batch *batch;
    size_t at, end;
    uint64_t time;
    /* The first record whose id has no format: what follows is suspect if the page turns out to be broken. */
    size_t first_unknown_index, first_unknown_at;
    uint16_t first_unknown_id;
    char *problem; /* PROBLEM_SIZE bytes, and empty while all is well */
};

/* Takes ordinary records of types already loaded, which is nearly all there is, and stops at anything else.
 */
KT_HOT_INLINE void parse_common_records(struct walk *walk, bool big_endian, bool is_usual)
{
    struct kt_batch *batch = walk->batch;
    const char *bytes = batch->bytes.data;
    const _Atomic uint32_t *ready_of_id = walk->ftrace->ready_of_id;
    const size_t type_at = walk->ftrace->type_at, pid_at = walk->ftrace->pid_at;
    int64_t *restrict times = batch->time;
    uint32_t *restrict offsets = batch->offset, *restrict sizes = batch->size;
    int32_t *restrict pids = batch->pid;
    uint16_t *restrict types = batch->type;
    /* The bytes' slack makes the first two loads safe. */
    const char *record = bytes + walk->at;
    const char *const last = bytes + walk->end - 4;
    size_t count = batch->count;
    uint64_t time = walk->time;

    for (;; count++) {
        uint32_t word = kt_load32(record, big_endian);
        size_t words = kt_record_kind(word, big_endian);
        uint16_t id = kt_load16(record + 4 + (is_usual ? 0 : type_at), big_endian);
        uint32_t ready = atomic_load_explicit(&ready_of_id[id], memory_order_acquire);
        if (KT_UNLIKELY(last - record < (ptrdiff_t)(4 * words) || words > KT_LONGEST_SHORT_RECORD ||
                        (ready >> 16) - 1 >= 4 * words))
            break;
        kt_prefetch(record, 512);
        time += kt_record_delta(word, big_endian);
        times[count] = (int64_t)time;
        offsets[count] = (uint32_t)(record + 4 - bytes);
        sizes[count] = (uint32_t)(4 * words);
        pids[count] = (int32_t)kt_load32(record + 4 + (is_usual ? USUAL_PID_AT : pid_at), big_endian);
        types[count] = (uint16_t)ready;
        record += 4 + 4 * words;
    }
    walk->at = (size_t)(record - bytes);
    walk->time = time;
    batch->count = count;
}

/* Kept apart, so that the loop has all the registers. */
__attribute__((noinline)) static void parse_common_records_of_any_kernel(struct walk *walk)
{
    const struct kt_ftrace *ftrace = walk->ftrace;
    if (ftrace->type_at > KT_BUFFER_SLACK / 2)
        return;
    if (!ftrace->big_endian && ftrace->type_at == 0 && ftrace->pid_at == USUAL_PID_AT)
        parse_common_records(walk, false, true);
    else
        parse_common_records(walk, ftrace->big_endian, false);
}

static void give_up(struct walk *walk, const char *format, ...) KT_PRINTF(2, 3);
static void give_up(struct walk *walk, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(walk->problem, PROBLEM_SIZE, format, arguments);
    va_end(arguments);
}

static kt_error *parse_event(struct walk *walk, size_t start, uint32_t size)
{
    struct kt_ftrace *ftrace = walk->ftrace;
    struct kt_batch *batch = walk->batch;
    if (size < ftrace->common_size) {
        give_up(walk, "a record of %u bytes is too short to be an event", size);
        return NULL;
    }
    uint16_t id = kt_load16(batch->bytes.data + start + ftrace->type_at, ftrace->big_endian);
    const kt_type *type = kt_ftrace_type_of(ftrace, id);
    bool known = !type->is_stand_in;
    KT_NEED(kt_type_load(type));
    uint32_t least_size = ((const struct kt_ftrace_type *)type->format_data)->least_size;
    if (size < least_size) {
        give_up(walk, "a %.64s record has %u bytes but its format needs %u", type->name, size, least_size);
        return NULL;
    }
    if (known && !atomic_load(&ftrace->ready_of_id[id])) {
        atomic_store(&ftrace->ready_of_id[id], least_size << 16 | type->index);
    } else if (!known && !walk->first_unknown_at) {
        walk->first_unknown_index = batch->count;
        walk->first_unknown_at = walk->at;
        walk->first_unknown_id = id;
    }
    size_t at = batch->count++;
    batch->time[at] = (int64_t)walk->time;
    batch->offset[at] = (uint32_t)start;
    batch->size[at] = size;
    batch->pid[at] = (int32_t)kt_load32(batch->bytes.data + start + ftrace->pid_at, ftrace->big_endian);
    batch->type[at] = (uint16_t)type->index;
    return NULL;
}

static kt_error *parse_any_record(struct walk *walk)
{
    size_t left = walk->end - walk->at;
    struct kt_record record =
        kt_record_at(walk->batch->bytes.data + walk->at, left, walk->ftrace->big_endian);
    if (record.size > left) {
        give_up(walk, "a record of %" PRIu64 " bytes runs past the end of the page's data", record.size);
        return NULL;
    }
    walk->time = kt_time_after(&record, walk->time);
    if (record.kind < KT_PADDING) {
        size_t header = kt_record_header_size(&record);
        KT_TRY(parse_event(walk, walk->at + header, (uint32_t)(record.size - header)));
    }
    if (!walk->problem[0])
        walk->at += (size_t)record.size;
    return NULL;
}

static kt_error *parse_records(struct walk *walk)
{
    KT_TRY(kt_batch_reserve(walk->batch, (walk->end - walk->at) / SMALLEST_RECORD));
    while (!walk->problem[0] && walk->at < walk->end) {
        parse_common_records_of_any_kernel(walk);
        if (walk->at >= walk->end)
            break;
        KT_TRY(parse_any_record(walk));
    }
    return NULL;
}

static kt_error *add_damage(const struct walk *walk, const struct kt_pages *pages, size_t at,
                            const char *outcome)
{
    const char *name = walk->ftrace->source->input.name;
    if (pages->place == KT_PAGES_IN_BLOCK)
        return kt_batch_add_damage(
            walk->batch, name, "%s, compressed block at byte %" PRIu64 ", unpacked byte %zu: %s; %s",
            pages->stream_name, pages->offset, at - pages->start, walk->problem, outcome);
    if (pages->place == KT_PAGES_IN_MEMORY)
        return kt_batch_add_damage(walk->batch, name, "%s, the page at 0x%" PRIx64 ": %s; %s",
                                   pages->stream_name, pages->offset, walk->problem, outcome);
    return kt_batch_add_damage(walk->batch, name, "%s, at byte %" PRIu64 ": %s; %s", pages->stream_name,
                               pages->offset + (at - pages->start), walk->problem, outcome);
}

static kt_error *report_problems(struct walk *walk, const struct kt_pages *pages)
{
    if (walk->first_unknown_at) {
        bool broken = walk->problem[0];
        give_up(walk, "event id %u has no format in this trace", walk->first_unknown_id);
        walk->at = walk->first_unknown_at;
        if (!broken)
            return add_damage(walk, pages, walk->at, "such records are shown undecoded, as 'unknown'");
        walk->batch->count = walk->first_unknown_index;
    }
    return walk->problem[0] ? add_damage(walk, pages, walk->at, "skipped the rest of the page") : NULL;
}

static bool has_loss_note(const char *page, size_t end, size_t present)
{
    return end + KT_LOSS_NOTE_SIZE <= present &&
           memcmp(page + present - KT_LOSS_NOTE_SIZE, KT_LOSS_TAG, strlen(KT_LOSS_TAG)) == 0;
}

static kt_error *decode_page(struct kt_ftrace *ftrace, const struct kt_pages *pages, size_t start,
                             size_t present, struct kt_batch *batch)
{
    const char *page = batch->bytes.data + start;
    if (present < kt_page_header_size(kt_ftrace_layout(ftrace)))
        return NULL;
    if (ftrace->page_watcher.watch)
        return ftrace->page_watcher.watch(pages, start, (struct kt_span){page, present},
                                          ftrace->page_watcher.data);
    struct kt_page_header header = kt_page_header_at(page, kt_ftrace_layout(ftrace));
    size_t end = header.start + header.size;
    char problem[PROBLEM_SIZE];
    problem[0] = '\0';
    struct walk walk = {.ftrace = ftrace, .batch = batch, .problem = problem, .time = header.time};
    if (end > pages->page_size)
        give_up(&walk, "the page claims %zu bytes of data but has room for %zu", header.size,
                pages->page_size - header.start);
    else if (!header.flags && !header.size && !header.time)
        give_up(&walk, "the page's header is all zeros");
    if (walk.problem[0])
        return add_damage(&walk, pages, start, "skipped the page");

    size_t loss_at = batch->count;
    if (header.flags & KT_EVENTS_LOST) {
        bool counted = (header.flags & KT_LOST_COUNT_STORED) && end + ftrace->long_size <= present;
        int64_t lost = counted ? (int64_t)kt_load(page + end, ftrace->long_size, ftrace->big_endian) : -1;
        KT_TRY(kt_batch_add_loss(batch, (int64_t)walk.time, KT_MAX(lost, -1)));
    }
    walk.at = start + header.start;
    walk.end = start + KT_MIN(end, present);
    KT_TRY(parse_records(&walk));
    /* A loss stands directly before the first event after it. */
    if ((header.flags & KT_EVENTS_LOST) && has_loss_note(page, end, present))
        batch->time[loss_at] = (int64_t)kt_load64(page + present - 8, ftrace->big_endian);
    else if ((header.flags & KT_EVENTS_LOST) && batch->count > loss_at + 1)
        batch->time[loss_at] = batch->time[loss_at + 1];
    /* The container reports where it was cut off. */
    return end > present && !walk.first_unknown_at ? NULL : report_problems(&walk, pages);
}

kt_error *kt_pages_decode(struct kt_ftrace *ftrace, const struct kt_pages *pages, struct kt_batch *batch)
{
    for (size_t done = 0; done < pages->size; done += pages->page_size)
        KT_TRY(decode_page(ftrace, pages, pages->start + done, KT_MIN(pages->page_size, pages->size - done),
                           batch));
    return NULL;
}
