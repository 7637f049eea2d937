/*
 * Whether an event's text is all there. A line that is not must never be half used, since a switch without
 * its next task, or with half of a pid, would give a wrong answer. Checking every line would cost more than
 * reading it, so the survey checks its samples, among which is the first line of each length. Only a kind
 * that has a broken line there has all its lines checked. Decoding checks every switch and wake-up in any
 * case.
 */
#ifndef KT_TEXT_PARSE_WHOLE_H
#define KT_TEXT_PARSE_WHOLE_H

#include "formats/text/infer/samples.h"

/* By the kind's traits. The text needs slack. */
bool kt_text_is_whole(const struct kt_text_kind *kind, struct kt_span text);

/* A system call's entry whose parenthesis is not closed. */
static inline bool kt_is_open_system_call(const struct kt_naming *naming, struct kt_span text)
{
    return naming->is_self_named && kt_span_starts(naming->name, "sys_enter_") &&
           !kt_span_ends(kt_span_trim(text), ")");
}

/* Sets the kinds' traits and the file's `cut_width`. `*has_found` tells whether any of those calls for
 * checks. */
kt_error *kt_check_samples(struct kt_text_file *text, const struct kt_samples *samples, bool *has_found);

/*
 * For a last line with no newline, which is where a copy stops. `before` is the lines above it, and
 * `last_event` the name of the last of those.
 */
bool kt_last_line_is_cut(const struct kt_text_line *line, struct kt_span before, const char *last_event);

#endif
