/* The right-hand part of a function graph's line: the duration, the indentation and the call. Texts need
 * slack. */
#ifndef KT_TEXT_PARSE_CALL_H
#define KT_TEXT_PARSE_CALL_H

#include "formats/text/parse/line.h"

/* The column with the bar after it, and the margin after that. It may be blank. If it is not there, `rest`
 * stays. */
bool kt_parse_call_duration(struct kt_span *rest, int64_t *duration);
/* Gives the call its depth and its text. */
void kt_parse_indentation(struct kt_span rest, struct kt_call_text *call);
/* Fills in the rest of the call from its text. False if that is no call. */
bool kt_parse_call(struct kt_call_text *call);

/* With -R or -N, trace-cmd prints the fields of a graph's events. `time` is the line's. */
bool kt_parse_call_fields(struct kt_span text, bool is_exit, int64_t time, struct kt_call_text *call);
/* What trace-cmd prints after "funcgraph_entry:" or "funcgraph_exit:". */
bool kt_parse_call_event(struct kt_span text, bool is_exit, int64_t time, struct kt_call_text *call);

#endif
