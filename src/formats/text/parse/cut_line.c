#include "formats/text/parse/cut_line.h"

#include "formats/text/infer/template.h"
#include "formats/text/parse/naming.h"

static size_t count_keys(struct kt_span text)
{
    size_t count = 0;
    for (size_t i = 0; i < text.size; i++)
        count += text.data[i] == '=';
    return count;
}

bool kt_text_line_is_cut(const struct kt_text_line *line, struct kt_span before, const char *last_event)
{
    struct kt_naming naming;
    struct kt_templates templates;
    struct kt_match match;
    if (line->role != KT_LINE_EVENT)
        return line->is_unended;
    kt_name_event(line->body, &naming);
    if (naming.is_guess)
        return !kt_span_is(naming.name, last_event);
    struct kt_span text = kt_event_text_of(line->body, naming.skip), start = {line->body.data, naming.skip};
    kt_templates_find(naming.name, &templates);
    kt_templates_match(&templates, text, &match);
    if (!text.size || (templates.count && match.which < 0 && kt_span_starts(naming.name, "sched_")))
        return true;
    if (naming.is_self_named)
        return kt_span_starts(naming.name, "sys_enter_") && !kt_span_ends(text, ")");
    /* Every event of one name has as many keys. */
    const char *end = before.data + before.size,
               *other = memmem(before.data, before.size, start.data - 2, start.size + 2);
    struct kt_span others = kt_span_between(other ? other : end, end);
    return count_keys(text) < count_keys(kt_consume_line(&others));
}
