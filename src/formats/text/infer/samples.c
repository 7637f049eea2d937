#include "formats/text/infer/samples.h"

#define ALL_UP_TO 256
#define SHORT_LINE 512
#define SAMPLE_LIMIT (16 * KT_KIB)

/* Halves the share that is kept each time the count doubles. */
static void thin_out(struct kt_kind_samples *kind)
{
    size_t kept = 0;
    kind->limit = UINT64_MAX;
    for (uint64_t count = kind->count; count >= ALL_UP_TO; count /= 2)
        kind->limit /= 2;
    for (size_t i = 0; i < kind->drawn.count; i++)
        if (kt_sample_hash(kind->drawn.items[i]) <= kind->limit)
            kind->drawn.items[kept++] = kind->drawn.items[i];
    kind->drawn.count = kept;
}

struct kt_kind_samples *kt_samples_of(struct kt_samples *samples, size_t index)
{
    while (samples->kinds.count <= index)
        if (!KT_PUSH(&samples->kinds, NULL))
            return NULL;
    struct kt_kind_samples **kind = &samples->kinds.items[index];
    if (!*kind && (*kind = calloc(1, sizeof(**kind)))) {
        (*kind)->limit = UINT64_MAX;
        memset((*kind)->first_of_length, 0xff, sizeof((*kind)->first_of_length));
    }
    return *kind;
}

kt_error *kt_samples_draw(struct kt_kind_samples *kind, uint64_t start)
{
    KT_NEED(KT_PUSH(&kind->drawn, start));
    if (kind->drawn.count % ALL_UP_TO == 0)
        thin_out(kind);
    return NULL;
}

void kt_samples_keep_long(struct kt_samples *samples, uint64_t start, size_t size)
{
    samples->longest_count = size > samples->longest ? 0 : samples->longest_count;
    samples->longest = size;
    size_t at = samples->longest_count;
    if (at == KT_LONGEST_LIMIT && start > samples->longest_at[--at])
        return;
    samples->longest_count = at + 1;
    for (; at && samples->longest_at[at - 1] > start; at--)
        samples->longest_at[at] = samples->longest_at[at - 1];
    samples->longest_at[at] = start;
}

kt_error *kt_samples_merge(struct kt_samples *samples, struct kt_samples *other)
{
    for (size_t index = 0; index < other->kinds.count; index++) {
        const struct kt_kind_samples *from = other->kinds.items[index];
        if (!from)
            continue;
        struct kt_kind_samples *to = kt_samples_of(samples, index);
        KT_NEED(to);
        to->count += from->count;
        for (size_t i = 0; i < KT_SAMPLED_LENGTHS; i++)
            to->first_of_length[i] = KT_MIN(to->first_of_length[i], from->first_of_length[i]);
        for (size_t i = 0; i < from->drawn.count; i++)
            KT_NEED(KT_PUSH(&to->drawn, from->drawn.items[i]));
    }
    for (size_t i = 0; i < other->longest_count; i++)
        kt_samples_measure(samples, other->longest_at[i], other->longest);
    kt_samples_free(other);
    return NULL;
}

static int compare_hashes(const void *a, const void *b)
{
    return KT_COMPARE(kt_sample_hash(*(const uint64_t *)a), kt_sample_hash(*(const uint64_t *)b));
}

kt_error *kt_samples_choose(struct kt_samples *samples, struct kt_text_file *text)
{
    for (size_t index = 0; index < samples->kinds.count; index++) {
        struct kt_kind_samples *from = samples->kinds.items[index];
        struct kt_text_kind *kind = text->kinds.items[index];
        if (!from)
            continue;
        kind->events += from->count;
        thin_out(from);
        KT_SORT(&from->drawn, compare_hashes);
        for (size_t i = 0; i < from->drawn.count; i++)
            KT_NEED(KT_PUSH(&kind->samples, from->drawn.items[i]));
        kind->drawn_count = kind->samples.count;
        for (size_t i = 0; i < KT_SAMPLED_LENGTHS; i++)
            if (from->first_of_length[i] != UINT64_MAX &&
                kt_sample_hash(from->first_of_length[i]) > from->limit)
                KT_NEED(KT_PUSH(&kind->samples, from->first_of_length[i]));
    }
    return NULL;
}

void kt_samples_free(struct kt_samples *samples)
{
    for (size_t i = 0; i < samples->kinds.count; i++) {
        if (samples->kinds.items[i])
            free(samples->kinds.items[i]->drawn.items);
        free(samples->kinds.items[i]);
    }
    free((void *)samples->kinds.items);
    *samples = (struct kt_samples){0};
}

kt_error *kt_sample_read(const struct kt_text_file *text, uint64_t start, struct kt_sample *sample)
{
    struct kt_file file = kt_input_as_file(&text->source->input);
    struct kt_buffer *bytes = &sample->bytes;
    struct kt_call_text call;
    file.watch = NULL;
    bytes->size = 0;
    sample->text = (struct kt_span){0};
    KT_TRY(kt_file_read(&file, start, SHORT_LINE, bytes));
    if (bytes->size == SHORT_LINE && !memchr(bytes->data, '\n', bytes->size))
        KT_TRY(kt_file_read(&file, start + SHORT_LINE, SAMPLE_LIMIT, bytes));
    struct kt_span rest = kt_buffer_since(bytes, 0);
    kt_text_line_parse(kt_consume_line(&rest), text->bare_calls, &sample->line, &call);
    if ((sample->line.role == KT_LINE_EVENT || sample->line.role == KT_LINE_COMMENT) &&
        kt_name_event(&sample->line, &sample->naming))
        sample->text = kt_event_text_of(sample->line.body, sample->naming.skip);
    return NULL;
}

kt_error *kt_sample_finish(const struct kt_text_file *text, struct kt_sample *sample)
{
    const struct kt_input *input = &text->source->input;
    kt_buffer_free(&sample->bytes);
    return kt_watch_check(input->watch, input->fd, input->name);
}
