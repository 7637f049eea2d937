/* The dialect of text: fields that are read from an event's text when they are asked for. */
#ifndef KT_TEXT_FIELDS_H
#define KT_TEXT_FIELDS_H

#include "formats/text/survey/catalogue.h"
#include "model/event.h"

/* A field's `format_data`. */
struct kt_text_field {
    enum {
        KT_FROM_TEXT,
        KT_FROM_FUNCTION,
        KT_FROM_ARGUMENTS,
        KT_FROM_CALLER,
        KT_FROM_KERNEL_STACK,
        KT_FROM_USER_STACK,
        KT_FROM_RESULT,
        KT_FROM_FLAGS,
        KT_FROM_PREEMPTION,
        KT_FROM_TGID
    } origin;
    enum kt_reading reading;
    uint8_t index;                   /* among its kind's fields that are read from the text */
    bool is_usual;                   /* every sampled line has it */
    uint8_t name_at;                 /* if not 0, where a payload has it as a task's name */
    bool is_needed;                  /* and analyses take it for granted */
    int8_t holes[KT_TEMPLATE_LIMIT]; /* for each of its kind's templates */
    struct kt_span key;              /* where no hole has it */
    const char *label_key;           /* the key whose value is its name, if there is one */
    const kt_field *as_stored;       /* of a list in hex: the field as it would be if it held the numbers */
};

extern const struct kt_dialect kt_text_dialect;

/* schema.c: infers a type's fields from its samples. */
bool kt_text_load_type(kt_type *type);

/*
 * stored.c: fills in the struct kt_stored_tasks of a switch or a wake-up. False if the text does not hold all
 * of it. The text has slack after it.
 */
bool kt_text_store_tasks(const struct kt_text_kind *kind, struct kt_span text, char *at);

/* arrays.c: the value of a list of numbers or of frames, and one of its items as text. */
kt_value kt_text_array(const kt_field *field, struct kt_span text);
struct kt_span kt_text_item(const kt_value *array, size_t index);
/* The lines of an event of `perf script` that are its stack in the kernel, or in user space. */
struct kt_span kt_perf_stack(struct kt_span text, bool is_sample, bool of_kernel);

#endif
