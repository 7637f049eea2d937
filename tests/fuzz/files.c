/* Turns an input into files, and supplies the wrappers that a mutation would only break. */
#include "base/io/file.h"
#include "base/io/folder.h"
#include "formats/journal/frame.h"
#include "fuzz.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#define PATH_LIMIT 200
#define FILE_LIMIT 64
/* A text's survey is cached only if the file is this large, and this old. */
#define LONG_TEXT_SIZE KT_MIB
#define SETTLING_US 11000

enum { TAR_BLOCK = 512, TAR_NAME_SIZE = 100, TAR_SIZE_AT = 124, TAR_SUM_AT = 148, TAR_TYPE_AT = 156 };

static struct kt_span parse_until(struct kt_span *rest, const char *mark)
{
    struct kt_span after = kt_span_after(*rest, mark), head = *rest;
    if (after.data)
        head.size -= after.size + strlen(mark);
    *rest = after;
    return head;
}

/* A piece is a frame's label and its payload. With a kind of 0 it stands for itself, and takes a number. */
static void put_journal(struct kt_buffer *out, struct kt_span pieces)
{
    struct kt_packer packer = {0};
    kt_put(out, KT_JOURNAL_OPENING, KT_JOURNAL_OPENING_SIZE);
    for (uint32_t sequence = 0; pieces.size; sequence++) {
        struct kt_span piece = parse_until(&pieces, PIECE_MARK);
        if (piece.size < 4 || !piece.data[0]) {
            kt_put_span(out, kt_span_from(piece, 1));
            continue;
        }
        struct kt_frame_label label = {(uint8_t)piece.data[0], (uint8_t)piece.data[1],
                                       kt_load16(piece.data + 2, false)};
        require(!kt_frame_pack(&packer, label, kt_span_from(piece, 4)));
        kt_frame_number(packer.frame.data, sequence);
        kt_put(out, packer.frame.data, packer.frame.size);
    }
    kt_packer_free(&packer);
}

/* A piece is a member's type, its path on a line, and its bytes. A long path runs over the other fields. */
static void put_member(struct kt_buffer *out, struct kt_span piece)
{
    char header[TAR_BLOCK] = {[257] = 'u', 's', 't', 'a', 'r'};
    header[TAR_TYPE_AT] = piece.data[0];
    piece = kt_span_from(piece, 1);
    struct kt_span path = kt_span_cut(&piece, '\n');
    snprintf(header + TAR_SIZE_AT, 12, "%011o", (unsigned)piece.size);
    memcpy(header, path.data, KT_MIN(path.size, TAR_BLOCK));
    memset(header + TAR_SUM_AT, ' ', 8);
    uint16_t sum = 0;
    for (size_t at = 0; at < TAR_BLOCK; at++)
        sum += (uint8_t)header[at];
    snprintf(header + TAR_SUM_AT, 8, "%06o", sum);
    kt_put(out, header, TAR_BLOCK);
    kt_put_span(out, piece);
    kt_put_repeated(out, '\0', (ptrdiff_t)(-piece.size % TAR_BLOCK));
}

static void put_archive(struct kt_buffer *out, struct kt_span pieces)
{
    while (pieces.size) {
        struct kt_span piece = parse_until(&pieces, PIECE_MARK);
        if (piece.size)
            put_member(out, piece);
    }
}

static void put_long_text(struct kt_buffer *out, struct kt_span text)
{
    kt_put_span(out, text);
    while (out->size < LONG_TEXT_SIZE) {
        kt_put_repeated(out, ' ', 4000);
        kt_put_char(out, '\n');
    }
}

/* A path that clashes with an earlier one is left out. */
void write_file(const char *path, struct kt_span bytes)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (fd < 0)
        return;
    require(kt_write_at(fd, 0, bytes.data, bytes.size));
    close(fd);
}

static char *path_of(struct fuzz_case *one, struct kt_span name)
{
    const char *text = kt_arena_text(&one->arena, name);
    char *path = text ? kt_path_join(&one->arena, one->folder, text) : NULL;
    require(path);
    return path;
}

static void add_file(struct fuzz_case *one, struct kt_span name, struct kt_span bytes)
{
    if (name.size > PATH_LIMIT || kt_span_after(name, "..").data)
        return;
    char *path = path_of(one, name);
    for (char *slash = path + strlen(one->folder); (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(path, 0700);
    }
    write_file(path, bytes);
    struct kt_span top = kt_span_cut(&name, '/');
    if (kt_span_is(top, "formats"))
        one->formats = path_of(one, top);
    if (kt_span_is(top, "schema"))
        one->schema = path_of(one, top);
    if (kt_span_is(top, "root"))
        one->root = path_of(one, top);
    if (kt_span_is(top, "trace") || kt_span_is(top, "dump")) {
        one->trace = path_of(one, top);
        one->is_dump = kt_span_is(top, "dump");
    }
}

static void add_wrapped(struct fuzz_case *one, void (*wrap)(struct kt_buffer *, struct kt_span),
                        struct kt_span pieces)
{
    struct kt_buffer bytes = {0};
    wrap(&bytes, pieces);
    add_file(one, kt_span_of("trace"), kt_buffer_since(&bytes, 0));
    kt_buffer_free(&bytes);
}

static void add_long_text(struct fuzz_case *one, struct kt_span text)
{
    add_wrapped(one, put_long_text, text);
    usleep(SETTLING_US);
}

void unpack_files(struct fuzz_case *one, struct kt_span input)
{
    for (unsigned count = 0; input.size && count < FILE_LIMIT; count++) {
        struct kt_span bytes = parse_until(&input, FILE_MARK), name = kt_span_cut(&bytes, '\n');
        if (kt_span_is(name, "filters"))
            one->filters = bytes;
        else if (kt_span_is(name, "requests"))
            one->requests = bytes;
        else if (kt_span_is(name, "edits"))
            one->edits = bytes;
        else if (kt_span_is(name, "journal"))
            add_wrapped(one, put_journal, bytes);
        else if (kt_span_is(name, "archive"))
            add_wrapped(one, put_archive, bytes);
        else if (kt_span_is(name, "long"))
            add_long_text(one, bytes);
        else
            add_file(one, name, bytes);
    }
}
