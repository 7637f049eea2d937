/* The dialect of text: fields that are read from an event's text when they are asked for. */
#ifndef KT_TEXT_FIELDS_H
#define KT_TEXT_FIELDS_H

#include "formats/text/survey/catalogue.h"
#include "model/event.h"

#define KT_NO_HOLE (-1)

/* A field's `format_data`. */
struct kt_text_field {
    enum {
        KT_FROM_TEXT,
        KT_FROM_FUNCTION,
        KT_FROM_RESULT,
        KT_FROM_FLAGS,
        KT_FROM_PREEMPTION,
        KT_FROM_TGID
    } origin;
    enum kt_reading reading;
    int8_t holes[KT_TEMPLATE_LIMIT]; /* for each of its kind's templates */
    struct kt_span key;              /* where no hole has it */
    const char *label_key;           /* the key whose value is its name, if there is one */
};

extern const struct kt_dialect kt_text_dialect;

/* schema.c: infers a type's fields from its samples. */
bool kt_text_load_type(kt_type *type);

/* stored.c: fills in the struct kt_stored_tasks of a switch or a wake-up. The text has slack after it. */
void kt_text_store_tasks(const struct kt_text_kind *kind, struct kt_span text, char *at);

#endif
