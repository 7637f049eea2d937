/* Keys and their values in an event's text: `key=value`, `key = value`, `key: value` or `key value`. */
#ifndef KT_TEXT_INFER_PAIRS_H
#define KT_TEXT_INFER_PAIRS_H

#include "formats/text/infer/template.h"

struct kt_text_pair {
    struct kt_span key;  /* with what ends it */
    struct kt_span word; /* one before the key that may be a part of it, with its space; or empty */
    struct kt_span value;
};

typedef void kt_pair_visit(const struct kt_text_pair *pair, void *data);

void kt_pairs_visit(struct kt_span line, kt_pair_visit *visit, void *data);
/* The value of the first such key. Its data is NULL if there is none. */
struct kt_span kt_pairs_find(struct kt_span line, struct kt_span key);

/* Without the punctuation that belongs to what is around it. */
struct kt_span kt_tidy_value(struct kt_span value);

/* Whether it is what the kernel prints for a value that it lacks or hides. */
bool kt_is_no_value(struct kt_span text);
/*
 * Reads an integer from the start of a value, up to a space. `*is_negative` tells a value below zero from a
 * large one.
 */
bool kt_read_integer(struct kt_span text, enum kt_reading reading, uint64_t *value, bool *is_negative);

#endif
