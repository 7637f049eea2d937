#include "formats/text/parse/whole.h"

#include "formats/text/fields.h"
#include "formats/text/parse/call.h"
#include "model/facts/marker.h"

/* So many of the lines that were drawn at random tell what is usual for a kind. */
#define USUAL_COUNT 25
/* No terminal or pager is wider. */
#define WIDTH_LIMIT 400

static size_t count_keys(struct kt_span text)
{
    size_t count = 0;
    for (size_t i = 0; i < text.size; i++)
        count += text.data[i] == '=';
    return KT_MIN(count, UINT8_MAX);
}

static bool fits_template(const struct kt_templates *templates, struct kt_span text, bool *runs_out)
{
    struct kt_match match;
    kt_templates_match(templates, text, &match);
    *runs_out = match.which < 0 && match.runs_out;
    return match.which >= 0;
}

bool kt_text_is_whole(const struct kt_text_kind *kind, struct kt_span text)
{
    struct kt_stored_tasks stored;
    if (kind->traits.least_keys && count_keys(text) < kind->traits.least_keys)
        return false;
    if (kind->stored)
        return kt_text_store_tasks(kind, text, (char *)&stored);
    return !kind->traits.needs_template || fits_template(&kind->templates, text, &(bool){0});
}

/* Any text is in order in these. */
static bool is_free_text(enum kt_fact_kind fact, const struct kt_text_kind *kind)
{
    return (fact >= KT_FACT_MESSAGE && fact <= KT_FACT_CALL) || kind->traits.is_sample ||
           kt_span_starts(kt_span_of(kind->name), "sys_enter_");
}

static enum kt_fact_kind fact_of(const struct kt_text_file *text, const struct kt_text_kind *kind)
{
    return kt_fact_expected(&(kt_type){.name = kind->name, .source = text->source});
}

static int compare_bytes(const void *a, const void *b)
{
    return KT_COMPARE(*(const uint8_t *)a, *(const uint8_t *)b);
}

/* What most of the kind's lines have: so many keys, and perhaps the form of one of its templates. */
static kt_error *find_usual(const struct kt_text_file *text, const struct kt_text_kind *kind,
                            struct kt_sample *sample, struct kt_kind_traits *usual)
{
    uint8_t keys[USUAL_COUNT] = {0};
    size_t count = KT_MIN(kind->samples.count, USUAL_COUNT), fitting = 0;
    for (size_t i = 0; i < count; i++) {
        KT_TRY(kt_sample_read(text, kind->samples.items[i], sample));
        keys[i] = (uint8_t)count_keys(sample->text);
        fitting += sample->text.data && fits_template(&kind->templates, sample->text, &(bool){0});
    }
    qsort(keys, count, 1, compare_bytes);
    /* A name may have an equals sign in it, so a line with fewer must be rare to be wrong. */
    usual->least_keys = keys[count / 4];
    usual->needs_template = 2 * fitting > count;
    return NULL;
}

static kt_error *check_kind(const struct kt_text_file *text, struct kt_text_kind *kind,
                            struct kt_sample *sample)
{
    struct kt_text_kind strict = *kind;
    KT_TRY(find_usual(text, kind, sample, &strict.traits));
    /* Of a kind with many lines, the rest of those drawn would only repeat what the first ones show. */
    size_t skipped = kind->events > kind->samples.count && kind->drawn_count > USUAL_COUNT
                         ? kind->drawn_count - USUAL_COUNT
                         : 0;
    for (size_t i = 0; i < kind->samples.count && !strict.traits.is_checked;
         i += i == USUAL_COUNT - 1 ? 1 + skipped : 1) {
        KT_TRY(kt_sample_read(text, kind->samples.items[i], sample));
        strict.traits.is_checked = sample->text.data && !kt_text_is_whole(&strict, sample->text);
    }
    kind->traits = strict.traits.is_checked ? strict.traits : kind->traits;
    return NULL;
}

/* A counter or an asynchronous slice with no number, or the start of any marker and no more. */
static bool is_cut_marker(struct kt_span text)
{
    struct kt_span message = kt_span_trim(kt_span_after(text, ": ").data ? kt_span_after(text, ": ") : text);
    return message.size >= 2 && message.data[1] == '|' && message.data[0] &&
           strchr("BCSFGHN", message.data[0]) && !kt_marker_parse(message).kind;
}

static bool ends_early(const struct kt_naming *naming, struct kt_span text)
{
    struct kt_templates templates;
    bool runs_out;
    kt_templates_find(naming->name, naming->is_sample, &templates);
    fits_template(&templates, text, &runs_out);
    return !text.size || runs_out || kt_is_open_system_call(naming, text);
}

static kt_error *is_visibly_cut(struct kt_text_file *text, struct kt_sample *sample, bool *is_cut)
{
    struct kt_call_text call;
    if (!sample->text.data || kt_names_call(&sample->naming)) {
        *is_cut = sample->text.data
                      ? !kt_parse_call_event(sample->text, kt_span_ends(sample->naming.name, "exit"),
                                             sample->line.time, &call)
                      : sample->line.role == KT_LINE_BROKEN;
        return NULL;
    }
    const struct kt_text_entry *entry = kt_text_map_find(&text->kind_of_name, 0, sample->naming.name);
    const struct kt_text_kind *kind = entry ? entry->pointer : NULL;
    size_t keys = count_keys(sample->text);
    *is_cut = ends_early(&sample->naming, sample->text) || is_cut_marker(sample->text) ||
              sample->line.is_unended ||
              (sample->naming.is_guess && kt_text_map_find(&text->kind_of_name, 0, kt_span_of("function")) &&
               kt_span_after(sample->text, " <").data);
    if (*is_cut || !kind || is_free_text(fact_of(text, kind), kind))
        return NULL;
    /* Any line of the kind that has more will do, since most of them may have been cut too. */
    *is_cut = kt_span_ends(sample->text, "=");
    for (size_t i = 0, more = 0; i < KT_MIN(kind->samples.count, USUAL_COUNT) && !*is_cut; i++) {
        KT_TRY(kt_sample_read(text, kind->samples.items[i], sample));
        *is_cut = 8 * (more += count_keys(sample->text) > keys) > KT_MIN(kind->samples.count, USUAL_COUNT);
    }
    return NULL;
}

/*
 * A terminal or `cut` leaves no mark, and a cut inside a number cannot be seen. But then no line is longer
 * than several that can be seen to be cut, and every line of that length is suspect.
 */
static kt_error *find_cut_width(struct kt_text_file *text, const struct kt_samples *samples,
                                struct kt_sample *sample)
{
    size_t cut = 0;
    for (size_t i = 0; samples->longest <= WIDTH_LIMIT && samples->longest_count > 1 &&
                       i < samples->longest_count && cut < 2;
         i++) {
        bool is_cut;
        KT_TRY(kt_sample_read(text, samples->longest_at[i], sample));
        KT_TRY(is_visibly_cut(text, sample, &is_cut));
        cut += is_cut;
    }
    text->totals.cut_width = cut >= 2 ? (uint32_t)samples->longest : 0;
    return NULL;
}

kt_error *kt_check_samples(struct kt_text_file *text, const struct kt_samples *samples, bool *has_found)
{
    struct kt_sample sample = {0};
    kt_error *error = find_cut_width(text, samples, &sample);
    *has_found = text->totals.cut_width;
    for (size_t i = 0; !error && i < text->kinds.count; i++) {
        struct kt_text_kind *kind = text->kinds.items[i];
        enum kt_fact_kind fact = fact_of(text, kind);
        if (fact && !is_free_text(fact, kind))
            error = check_kind(text, kind, &sample);
        *has_found |= kind->traits.is_checked;
    }
    return kt_either_error(kt_sample_finish(text, &sample), error);
}

bool kt_last_line_is_cut(const struct kt_text_line *line, struct kt_span before, const char *last_event)
{
    struct kt_naming naming;
    struct kt_call_text call;
    if (line->role != KT_LINE_EVENT)
        return line->is_unended || line->role == KT_LINE_BROKEN;
    if (!kt_name_event(line, &naming))
        return true;
    if (naming.is_guess)
        return !kt_span_is(naming.name, last_event);
    struct kt_span text = kt_event_text_of(line->body, naming.skip), start = {line->body.data, naming.skip};
    if (kt_names_call(&naming))
        return !kt_parse_call_event(text, kt_span_ends(naming.name, "exit"), line->time, &call);
    struct kt_templates templates;
    kt_templates_find(naming.name, naming.is_sample, &templates);
    if (ends_early(&naming, text) || (templates.count && kt_span_starts(naming.name, "sched_") &&
                                      !fits_template(&templates, text, &(bool){0})))
        return true;
    if (naming.is_self_named)
        return false;
    /* Every event of one name has as many keys. */
    const char *end = before.data + before.size,
               *other = memmem(before.data, before.size, start.data - 2, start.size + 2);
    struct kt_span others = kt_span_between(other ? other : end, end);
    return count_keys(text) < count_keys(kt_consume_line(&others));
}
