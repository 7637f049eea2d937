#include "base/io/tar.h"

#include "base/io/file.h"
#include "base/io/folder.h"

#include <inttypes.h>
#include <stdio.h>

#define BLOCK 512
#define COPY_STEP KT_MIB
#define EXTENSION_LIMIT (64 * KT_KIB)

enum {
    NAME_SIZE = 100,
    MODE_AT = 100,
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
    return kt_span_parse_digits(&text, 8, number);
}

static unsigned sum_of(const char *header)
{
    unsigned sum = ' ' * SUM_SIZE;
    for (size_t at = 0; at < BLOCK; at++)
        sum += at - SUM_AT < SUM_SIZE ? 0 : (uint8_t)header[at];
    return sum;
}

bool kt_tar_probe(struct kt_span start)
{
    uint64_t stored;
    if (start.size < BLOCK || !kt_span_starts(kt_span_from(start, MAGIC_AT), "ustar"))
        return false;
    return parse_number(start.data + SUM_AT, SUM_SIZE, &stored) && stored == sum_of(start.data);
}

/* Records are "LENGTH key=value\n". */
static void parse_pax_records(struct walk *walk, struct kt_span text)
{
    for (uint64_t length; text.size;) {
        struct kt_span record = text;
        if (!kt_span_parse_digits(&record, 10, &length) || length > text.size ||
            length < text.size - record.size + 2)
            return;
        record = (struct kt_span){record.data + 1, (size_t)length - (text.size - record.size) - 2};
        struct kt_span key = kt_span_cut(&record, '=');
        if (kt_span_is(key, "path")) {
            walk->path.size = 0;
            kt_put_span(&walk->path, record);
        } else if (kt_span_is(key, "size")) {
            walk->has_size = kt_span_parse_digits(&record, 10, &walk->size) && walk->size <= INT64_MAX;
        }
        text = kt_span_from(text, (size_t)length);
    }
}

static kt_error *parse_extension(struct walk *walk, char type, uint64_t offset, uint64_t size)
{
    walk->extension.size = 0;
    KT_TRY(kt_input_read(walk->input, offset, KT_MIN(size, EXTENSION_LIMIT), &walk->extension));
    struct kt_span text = kt_buffer_since(&walk->extension, 0);
    if (type == 'x') {
        parse_pax_records(walk, text);
    } else if (type == 'L') {
        walk->path.size = 0;
        kt_put_span(&walk->path, kt_span_cut(&text, '\0'));
    }
    return NULL;
}

static void parse_plain_path(struct walk *walk)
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
            KT_TRY(parse_extension(walk, type, at + BLOCK, size));
            continue;
        }
        size = walk->has_size ? walk->size : size;
        if (!walk->path.size)
            parse_plain_path(walk);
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

struct packing {
    size_t root_length;
    int fd;
    uint64_t size;
    struct kt_buffer bytes;
};

/* Pads what is in `bytes` to whole blocks. */
static kt_error *write_blocks(struct packing *packing)
{
    struct kt_buffer *bytes = &packing->bytes;
    kt_put_repeated(bytes, '\0', (ptrdiff_t)(-bytes->size % BLOCK));
    KT_NEED(!bytes->failed);
    if (!kt_write_at(packing->fd, packing->size, bytes->data, bytes->size))
        return kt_fail_errno("cannot write a tar file");
    packing->size += bytes->size;
    bytes->size = 0;
    return NULL;
}

static kt_error *pack_file(struct packing *packing, const struct kt_file *file)
{
    const char *name = file->path + packing->root_length;
    char header[BLOCK] = {[TYPE_AT] = '0'};
    if (strlen(name) > NAME_SIZE || file->size >> 3 * (SIZE_SIZE - 1))
        return kt_fail(KT_BAD_INPUT, "%s: its name is too long for a tar file, or it is too large", name);
    memcpy(header, name, strlen(name)); /* NOLINT(bugprone-not-null-terminated-result) */
    snprintf(header + MODE_AT, 8, "%07o", 0644);
    snprintf(header + SIZE_AT, SIZE_SIZE, "%011" PRIo64, file->size);
    memcpy(header + MAGIC_AT, "ustar  ", 8);
    snprintf(header + SUM_AT, SUM_SIZE, "%06o", sum_of(header) & 0777777);
    kt_put(&packing->bytes, header, BLOCK);
    for (uint64_t at = 0; !at || at < file->size; at += COPY_STEP) {
        KT_TRY(kt_file_read(file, at, COPY_STEP, &packing->bytes));
        KT_TRY(write_blocks(packing));
    }
    return NULL;
}

static kt_error *pack_folder(struct packing *packing, const char *folder)
{
    struct kt_listing listing = {0};
    struct kt_file_set set = {.spare_descriptors = &(unsigned){0}};
    kt_error *error = kt_list_folder(folder, &listing);
    for (size_t i = 0; !error && i < listing.entries.count; i++) {
        const struct kt_folder_entry *entry = &listing.entries.items[i];
        const struct kt_file *file;
        if (entry->is_folder)
            error = pack_folder(packing, entry->path);
        else if (!(error = kt_file_set_add(&set, entry->path, &file)))
            error = pack_file(packing, file);
    }
    kt_file_set_free(&set);
    kt_listing_free(&listing);
    return error;
}

kt_error *kt_tar_folder(const char *folder, int fd)
{
    struct packing packing = {.root_length = strlen(folder) + 1, .fd = fd};
    kt_error *error = pack_folder(&packing, folder);
    kt_put_repeated(&packing.bytes, '\0', 2 * BLOCK);
    if (!error)
        error = write_blocks(&packing);
    kt_buffer_free(&packing.bytes);
    return error;
}
