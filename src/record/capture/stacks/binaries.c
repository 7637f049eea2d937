#include "record/capture/stacks/binaries.h"

#include "base/io/file.h"
#include "base/now.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

#define HEADER_LIMIT 64
#define NOTES_LIMIT (4 * KT_KIB)

kt_error *kt_live_binaries_init(struct kt_live_binaries *binaries)
{
    *binaries = (struct kt_live_binaries){0};
    kt_notices_init(&binaries->notices);
    return kt_binaries_create(
        &(struct kt_binary_search){.notices = &binaries->notices, .input = "--user-stacks"}, &binaries->all);
}

void kt_live_binaries_free(struct kt_live_binaries *binaries)
{
    kt_binaries_free(binaries->all);
    for (size_t i = 0; i < binaries->fds.count; i++)
        close(binaries->fds.items[i]);
    free(binaries->fds.items);
    kt_text_map_free(&binaries->by_identity);
    kt_map_free(&binaries->paths);
    kt_buffer_free(&binaries->bytes);
    kt_notices_free(&binaries->notices);
}

const char *kt_live_binary_path(const struct kt_live_binaries *binaries, const struct kt_binary *binary)
{
    const char *path = kt_map_pointer(&binaries->paths, (uintptr_t)binary);
    return path ? path : kt_binary_path(binary);
}

/* It lies in `notes`. Empty if the file has none, or has another word size than this program. */
static struct kt_span read_build_id(int fd, struct kt_buffer *notes)
{
    ElfW(Ehdr) header;
    ElfW(Phdr) part;
    struct kt_span id = kt_span_of("");
    char *room = kt_buffer_reserve(notes, NOTES_LIMIT);
    if (!room || !kt_read_exactly(fd, 0, &header, sizeof(header)) ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_phentsize != sizeof(part))
        return id;
    for (size_t i = 0; !id.size && i < KT_MIN(header.e_phnum, HEADER_LIMIT); i++)
        if (kt_read_exactly(fd, header.e_phoff + i * sizeof(part), &part, sizeof(part)) &&
            part.p_type == PT_NOTE && part.p_filesz <= NOTES_LIMIT &&
            kt_read_exactly(fd, part.p_offset, room, part.p_filesz))
            id = kt_build_id_in_notes((struct kt_span){room, part.p_filesz});
    return id;
}

static kt_error *show_as(struct kt_live_binaries *binaries, const struct kt_binary *binary, const char *path)
{
    struct kt_map_slot *slot = kt_map_insert(&binaries->paths, (uintptr_t)binary);
    KT_NEED(slot);
    slot->pointer = (void *)path;
    return NULL;
}

/*
 * Takes `fd`. The file is read only when a stack first passes through it. If it is at its path, its build id
 * tells then whether it still is. Any other is kept open.
 */
static kt_error *add_file(struct kt_live_binaries *binaries, int fd, const char *path, bool is_at_path,
                          struct kt_binary **binary)
{
    char held[32];
    struct kt_span id = read_build_id(fd, &binaries->bytes);
    if (is_at_path && id.size) {
        close(fd);
        return kt_binaries_add(binaries->all, kt_span_of(path), id, binary);
    }
    if (!KT_PUSH(&binaries->fds, fd)) {
        close(fd);
        return kt_no_memory();
    }
    snprintf(held, sizeof(held), "/proc/self/fd/%d", fd);
    KT_TRY(kt_binaries_add(binaries->all, kt_span_of(held), id, binary));
    return show_as(binaries, *binary, path);
}

/* A path that does not start with a slash is never looked for. */
static kt_error *add_nameless(struct kt_live_binaries *binaries, const char *path, struct kt_binary **binary)
{
    return kt_binaries_add(binaries->all, kt_span_from(kt_span_of(path), strspn(path, "/")), kt_span_of(""),
                           binary);
}

/* The kernel gives the same code to every process with our word size, so ours stands for theirs. */
static kt_error *find_vdso(struct kt_live_binaries *binaries, const struct kt_live_mapping *live,
                           struct kt_binary **binary)
{
    const ElfW(Ehdr) *own =
        (const ElfW(Ehdr) *)getauxval(AT_SYSINFO_EHDR); /* NOLINT(performance-no-int-to-ptr) */
    if (!own || (live->mapping.start > UINT32_MAX) != (sizeof(long) == 8))
        return add_nameless(binaries, live->path, binary);
    if (!binaries->vdso) {
        int fd = memfd_create("vdso", MFD_CLOEXEC);
        if (fd < 0)
            return add_nameless(binaries, live->path, binary);
        kt_write_at(fd, 0, own, own->e_shoff + (size_t)own->e_shnum * own->e_shentsize);
        KT_TRY(add_file(binaries, fd, live->path, false, &binaries->vdso));
    }
    *binary = binaries->vdso;
    return NULL;
}

static bool is_mapped_file(const char *path, const struct kt_live_mapping *live, bool checks_age,
                           struct stat *status)
{
    return stat(path, status) == 0 && S_ISREG(status->st_mode) && status->st_ino == live->inode &&
           (!checks_age ||
            (int64_t)status->st_mtim.tv_sec * KT_NS_PER_SECOND + status->st_mtim.tv_nsec <= live->made_by);
}

/* `path` gets one that leads to the file. */
static bool reach_file(int32_t process, const struct kt_live_mapping *live, char path[PATH_MAX],
                       struct stat *status)
{
    struct stat at_path;
    snprintf(path, PATH_MAX, "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, process, live->mapping.start,
             live->mapping.start + live->mapping.size);
    bool is_in_proc = is_mapped_file(path, live, false, status);
    if (!is_mapped_file(live->path, live, !is_in_proc, &at_path) ||
        (is_in_proc && at_path.st_dev != status->st_dev))
        return is_in_proc;
    *status = at_path;
    snprintf(path, PATH_MAX, "%s", live->path);
    return true;
}

static kt_error *find_file(struct kt_live_binaries *binaries, int32_t process,
                           const struct kt_live_mapping *live, struct kt_binary **binary)
{
    char path[PATH_MAX], identity[64];
    struct stat status, opened;
    if (!reach_file(process, live, path, &status))
        return add_nameless(binaries, live->path, binary);
    snprintf(identity, sizeof(identity), "%ju %jd.%ld", (uintmax_t)status.st_dev,
             (intmax_t)status.st_ctim.tv_sec, (long)status.st_ctim.tv_nsec);
    struct kt_text_entry *entry =
        kt_text_map_insert(&binaries->by_identity, status.st_ino, kt_span_of(identity));
    KT_NEED(entry);
    if ((*binary = entry->pointer))
        return NULL;
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return add_nameless(binaries, live->path, binary);
    if (fstat(fd, &opened) != 0 || opened.st_dev != status.st_dev || opened.st_ino != status.st_ino) {
        close(fd);
        return add_nameless(binaries, live->path, binary);
    }
    KT_TRY(add_file(binaries, fd, live->path, strcmp(path, live->path) == 0, binary));
    entry->pointer = *binary;
    return NULL;
}

kt_error *kt_live_binaries_resolve(struct kt_live_binaries *binaries, int32_t process,
                                   const struct kt_live_mapping *live, struct kt_mapping *mapping)
{
    *mapping = live->mapping;
    if (strcmp(live->path, "[vdso]") == 0)
        return find_vdso(binaries, live, &mapping->binary);
    if (live->inode)
        return find_file(binaries, process, live, &mapping->binary);
    mapping->offset = mapping->start;
    return kt_binaries_add_jit(binaries->all, process, &mapping->binary);
}
