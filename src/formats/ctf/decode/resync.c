/* Finds the next packet after a damaged one: by the stream's index file, or else by the magic number. */
#include "base/io/file.h"
#include "formats/ctf/decode/walk.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#define INDEX_MAGIC 0xc1f1dcc1
#define INDEX_HEADER_SIZE 16
#define SEARCH_STEP (64 * KT_KIB)

static bool read_exactly(int fd, uint64_t offset, char *to, size_t size)
{
    size_t got;
    return kt_read_at(fd, offset, to, size, &got) && got == size;
}

/* Entries begin with their packet's offset, and are in order. */
static uint64_t search_index(int fd, uint64_t from)
{
    char header[INDEX_HEADER_SIZE], entry[8];
    struct stat status;
    if (fstat(fd, &status) != 0 || !S_ISREG(status.st_mode) || !read_exactly(fd, 0, header, sizeof(header)) ||
        kt_load32(header, true) != INDEX_MAGIC || kt_load32(header + 4, true) != 1)
        return UINT64_MAX;
    uint64_t step = KT_MAX(kt_load32(header + 12, true), sizeof(entry)), found = UINT64_MAX;
    for (uint64_t low = 0, high = ((uint64_t)status.st_size - sizeof(header)) / step; low < high;) {
        uint64_t middle = low + (high - low) / 2;
        if (!read_exactly(fd, sizeof(header) + middle * step, entry, sizeof(entry)))
            return UINT64_MAX;
        if (kt_load64(entry, true) < from) {
            low = middle + 1;
        } else {
            high = middle;
            found = kt_load64(entry, true);
        }
    }
    return found;
}

/* UINT64_MAX if there is no index, or it does not tell. */
static uint64_t ask_index(const char *stream, uint64_t from)
{
    const char *name = strrchr(stream, '/') + 1;
    char *path;
    if (asprintf(&path, "%.*sindex/%s.idx", (int)(name - stream), stream, name) < 0)
        return UINT64_MAX;
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    free(path);
    if (fd < 0)
        return UINT64_MAX;
    uint64_t found = search_index(fd, from);
    close(fd);
    return found;
}

static kt_error *search_magic(struct kt_ctf_walk *walk, const char *magic, uint64_t from, uint64_t until,
                              uint64_t *found)
{
    struct kt_buffer *window = walk->window;
    walk->window_file = NULL;
    /* The next one is most often near. */
    for (uint64_t step = 256; from < until; from += step, step = KT_MIN(2 * step, SEARCH_STEP)) {
        window->size = 0;
        KT_TRY(kt_file_read(walk->packet.file->file, from, KT_MIN(step, until - from) + 3, window));
        const char *match = memmem(window->data, window->size, magic, 4);
        if (match) {
            *found = from + (uint64_t)(match - window->data);
            break;
        }
    }
    return NULL;
}

kt_error *kt_ctf_find_packet(struct kt_ctf_walk *walk, uint64_t from, uint64_t *found)
{
    const struct kt_file *file = walk->packet.file->file;
    const struct kt_ctf_class *header = walk->reader->schema.packet_header;
    uint64_t listed = ask_index(file->path, from);
    *found = file->size;
    if (!(kt_ctf_roles_in(header) & KT_CTF_ROLE(KT_CTF_MAGIC))) {
        *found = KT_MIN(listed, file->size);
        return NULL;
    }
    const char *magic = header->members->big_endian ? "\xc1\xfc\x1f\xc1" : "\xc1\x1f\xfc\xc1";
    if (listed < file->size)
        KT_TRY(search_magic(walk, magic, listed, listed + 1, found));
    return *found < file->size ? NULL : search_magic(walk, magic, from, file->size, found);
}
