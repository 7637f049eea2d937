/*
 * Reads JSON a value at a time, in memory that does not grow with it; json-c wants a whole value, and a trace
 * is one. After a fault every call does nothing and returns false.
 */
#ifndef KT_TEXT_UNWRAP_JSON_STREAM_H
#define KT_TEXT_UNWRAP_JSON_STREAM_H

#include "formats/text/unwrap/copy.h"

/* What is kept of a string; the rest is dropped. */
#define KT_JSON_TEXT_LIMIT 1024

struct kt_json_stream {
    struct kt_copy *copy;
    const char *fault; /* what was expected; NULL if all is well */
    bool is_cut;       /* the fault is that the input ended */
    uint64_t fault_at;
};

/* A string's characters, or the text of a number or a word. */
struct kt_json_text {
    size_t size;
    char bytes[KT_JSON_TEXT_LIMIT + KT_BUFFER_SLACK];
};

static inline struct kt_span kt_json_span(const struct kt_json_text *text)
{
    return (struct kt_span){text->bytes, text->size};
}

/* The next character that is no space, which stays; -1 at the end. */
int kt_json_peek(struct kt_json_stream *json);
/* Takes that character, if it is the next. */
bool kt_json_take(struct kt_json_stream *json, char c);
void kt_json_fault(struct kt_json_stream *json, const char *expected);

/* Inside an array or an object: whether another item follows. If not, it takes `end`. Commas are optional. */
bool kt_json_next(struct kt_json_stream *json, char end);
/* The same inside an object; it takes the key and the colon. */
bool kt_json_next_key(struct kt_json_stream *json, struct kt_json_text *key);

/* Takes any value. Of an array, an object or null, the text is empty. */
void kt_json_read(struct kt_json_stream *json, struct kt_json_text *text);
/* After a string's opening quote: takes some more of it. False once it has taken the closing quote. */
bool kt_json_read_piece(struct kt_json_stream *json, struct kt_json_text *piece);

#endif
