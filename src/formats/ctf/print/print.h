/* Values and scopes as babeltrace2 prints them. */
#ifndef KT_CTF_PRINT_PRINT_H
#define KT_CTF_PRINT_PRINT_H

#include "base/marks.h"
#include "formats/ctf/decode/values.h"
#include "model/scoped_line.h"

/* print.c: any value, by walking its class. */
void kt_ctf_put_value(struct kt_ctf_datum value, struct kt_buffer *out);

/* steps.c: all that is shown of an event class, as a flat list. Each step is a literal and one value. */
struct kt_ctf_steps {
    const struct kt_ctf_step *first;
    const struct kt_ctf_step *own;  /* the first whose value is not the packet's */
    const struct kt_ctf_step *last; /* it has only a literal */
    size_t room;                    /* for all but long strings and what is nested */
    bool has_comma;                 /* in a literal */
};

/* False if memory ran out. `for_csv` puts the text in quotes, and doubles those that are in it. */
bool kt_ctf_compile_steps(struct kt_arena *arena, const struct kt_ctf_event_class *class, bool for_csv,
                          struct kt_ctf_steps *steps);
void kt_ctf_put_scopes(const kt_event *event, struct kt_buffer *out);
extern const struct kt_scope_printer kt_ctf_scope_printer;

KT_HOT_INLINE char *kt_write_upper_hex(char *at, uint64_t value)
{
    char *end = kt_write_hex(at, value, 1);
    kt_bytes16 digits = kt_load_bytes16(at);
    digits &= ~((digits > '9') & ('a' - 'A'));
    memcpy(at, &digits, sizeof(digits));
    return end;
}

#endif
