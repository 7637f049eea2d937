#include "base/tar.h"

#include <inttypes.h>

#define BLOCK 512
#define EXTENSION_LIMIT (64 * KT_KIB)

enum {
    NAME_SIZE = 100,
    SIZE_AT = 124,
    SIZE_SIZE = 12,
    SUM_AT = 148,
    SUM_SIZE = 8,
    TYPE_AT = 156,
    MAGIC_AT = 257,
    PREFIX_AT = 345,
    PREFIX_SIZE = 155
};

struct walk {
    const struct kt_input *input;
    struct kt_buffer header, extension;
    /* What an extension said about the next member. */
    struct kt_buffer path;
    uint64_t size;
    bool has_size;
};

static bool parse_number(const char *at, size_t size, uint64_t *number)
{
    if ((uint8_t)at[0] == 0x80) {
        *number = kt_load64(at + size - 8, true);
        return *number <= INT64_MAX;
    }
    struct kt_span text = kt_span_trim((struct kt_span){at, size});
    return kt_span_take_digits(&text, 8, number);
}

bool kt_tar_probe(struct kt_span start)
{
    uint64_t sum = ' ' * SUM_SIZE, stored;
    if (start.size < BLOCK || !kt_span_starts(kt_span_from(start, MAGIC_AT), "ustar"))
        return false;
    for (size_t at = 0; at < BLOCK; at++)
        sum += at - SUM_AT < SUM_SIZE ? 0 : (uint8_t)start.data[at];
    return parse_number(start.data + SUM_AT, SUM_SIZE, &stored) && stored == sum;
}

/* Records are "LENGTH key=value\n". */
static void take_pax_records(struct walk *walk, struct kt_span text)
{
    for (uint64_t length; text.size;) {
        struct kt_span record = text;
        if (!kt_span_take_digits(&record, 10, &length) || length > text.size ||
            length < text.size - record.size + 2)
            return;
        record = (struct kt_span){record.data + 1, (size_t)length - (text.size - record.size) - 2};
        struct kt_span key = kt_span_cut(&record, '=');
        if (kt_span_is(key, "path")) {
            walk->path.size = 0;
            kt_put_span(&walk->path, record);
        } else if (kt_span_is(key, "size")) {
            walk->has_size = kt_span_take_digits(&record, 10, &walk->size) && walk->size <= INT64_MAX;
        }
        text = kt_span_from(text, (size_t)length);
    }
}

static kt_error *take_extension(struct walk *walk, char type, uint64_t offset, uint64_t size)
{
    walk->extension.size = 0;
    KT_TRY(kt_input_read(walk->input, offset, KT_MIN(size, EXTENSION_LIMIT), &walk->extension));
    struct kt_span text = kt_buffer_since(&walk->extension, 0);
    if (type == 'x') {
        take_pax_records(walk, text);
    } else if (type == 'L') {
        walk->path.size = 0;
        kt_put_span(&walk->path, kt_span_cut(&text, '\0'));
    }
    return NULL;
}

static void take_plain_path(struct walk *walk)
{
    const char *header = walk->header.data;
    /* GNU's magic ends in a space, and its headers hold times in place of the prefix. */
    if (!header[MAGIC_AT + 5] && header[PREFIX_AT]) {
        kt_put(&walk->path, header + PREFIX_AT, strnlen(header + PREFIX_AT, PREFIX_SIZE));
        kt_put_char(&walk->path, '/');
    }
    kt_put(&walk->path, header, strnlen(header, NAME_SIZE));
}

static kt_error *walk_members(struct walk *walk, kt_tar_visitor *visit, void *data)
{
    for (uint64_t at = 0, size = 0; at < walk->input->size;
         at += BLOCK + (size + BLOCK - 1) / BLOCK * BLOCK) {
        walk->header.size = 0;
        KT_TRY(kt_input_read(walk->input, at, BLOCK, &walk->header));
        const char *header = walk->header.data;
        if (!header[0])
            return NULL;
        if (!kt_tar_probe(kt_buffer_since(&walk->header, 0)) ||
            !parse_number(header + SIZE_AT, SIZE_SIZE, &size))
            return kt_fail(KT_BAD_INPUT, "at byte %" PRIu64 ": a tar header is damaged or cut short", at);
        char type = header[TYPE_AT];
        if (type && strchr("xgLK", type)) {
            KT_TRY(take_extension(walk, type, at + BLOCK, size));
            continue;
        }
        size = walk->has_size ? walk->size : size;
        if (!walk->path.size)
            take_plain_path(walk);
        KT_NEED(!walk->path.failed);
        if (type == '0' || !type)
            KT_TRY(visit(kt_buffer_since(&walk->path, 0), at + BLOCK, size, data));
        walk->path.size = 0;
        walk->has_size = false;
    }
    return NULL;
}

kt_error *kt_tar_walk(const struct kt_input *input, kt_tar_visitor *visit, void *data)
{
    struct walk walk = {.input = input};
    kt_error *error = walk_members(&walk, visit, data);
    kt_buffer_free(&walk.header);
    kt_buffer_free(&walk.extension);
    kt_buffer_free(&walk.path);
    return error;
}
