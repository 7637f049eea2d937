/*
 * Finds where the values of a kind's fields lie in an event's text, all in one go. The rules are those of
 * templates and keys, which take some hundred nanoseconds a line. But most lines of a kind differ only in
 * their values. So the text between the values of a sampled line becomes a *shape*, which is matched a vector
 * at a time. A shape is kept only if it agrees with the rules on the samples that are tried, and any line
 * that fits none is left to the rules.
 */
#ifndef KT_TEXT_INFER_SPLITTER_H
#define KT_TEXT_INFER_SPLITTER_H

#include "formats/text/infer/inference.h"

/* Fields past these are found one by one. */
#define KT_SPLIT_LIMIT 24
#define KT_SHAPE_LIMIT 4
#define KT_NO_VALUE UINT16_MAX

struct kt_value_place {
    uint16_t start, size; /* the first is KT_NO_VALUE if the line lacks it */
};

struct kt_text_splitter {
    const struct kt_templates *templates;
    bool has_arguments;
    struct kt_text_field *fields;
    size_t field_count, shape_count;
    const struct kt_shape_step *shapes[KT_SHAPE_LIMIT];
};

/* These two are NULL or false if memory ran out. The lines need slack. */
struct kt_text_splitter *kt_splitter_create(struct kt_arena *arena, const struct kt_text_kind *kind,
                                            const struct kt_inferred *fields, size_t count);
bool kt_splitter_learn(struct kt_arena *arena, struct kt_text_splitter *splitter, const struct kt_span *lines,
                       size_t count);

/* Writes KT_SPLIT_LIMIT of struct kt_value_place. The text is shorter than KT_NO_VALUE, and has slack. */
void kt_splitter_split(const struct kt_text_splitter *splitter, struct kt_span text, char *places);
/* One value, by the rules. Its data is NULL if the text lacks it. */
struct kt_span kt_splitter_find(const struct kt_text_splitter *splitter, struct kt_span text,
                                const struct kt_text_field *field);

#endif
