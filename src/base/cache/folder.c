#include "base/cache/folder.h"

#include "base/text/amounts.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#define DEFAULT_LIMIT ((uint64_t)1 << 30)
#define SUFFIX ".ktindex"
#define HASH_DIGITS 16
/* Writing one takes seconds, so a draft this old was left by a process that was killed. */
#define DRAFT_LIFETIME 3600

struct cached_file {
    char name[HASH_DIGITS + sizeof(SUFFIX)];
    uint64_t size;
    struct timespec used;
};

static const char *setting(const char *name)
{
    const char *value = secure_getenv(name);
    return value && *value ? value : NULL;
}

kt_error *kt_cache_choose_folder(const char *wanted, char **folder)
{
    const char *base = wanted ? wanted : setting("KESTRACE_CACHE"), *below = "";
    if (!base && (base = setting("XDG_CACHE_HOME")))
        below = "/kestrace";
    if (!base && (base = setting("HOME")))
        below = "/.cache/kestrace";
    char *path = NULL;
    KT_NEED(!base || asprintf(&path, "%s%s", base, below) >= 0);
    *folder = path;
    return NULL;
}

char *kt_cache_path_of(const char *folder, uint64_t place)
{
    char *path;
    return folder && asprintf(&path, "%s/%016" PRIx64 SUFFIX, folder, place) >= 0 ? path : NULL;
}

char *kt_cache_path(const char *folder, const struct kt_input *input)
{
    /* A file that changes keeps its name here, so its new index replaces the stale one. */
    uint64_t hash = kt_hash64(kt_hash64((uint64_t)input->identity.st_dev) + (uint64_t)input->identity.st_ino);
    hash += input->variant;
    char *path;
    return folder && input->has_identity && asprintf(&path, "%s/%016" PRIx64 SUFFIX, folder, hash) >= 0
               ? path
               : NULL;
}

static uint64_t size_limit(void)
{
    const char *given = setting("KESTRACE_CACHE_SIZE");
    char text[32];
    uint64_t limit;
    snprintf(text, sizeof(text), "%s", given ? given : "");
    /* Here a bare m cannot be taken for minutes. */
    char *unit = strchr(text, 'm');
    if (unit)
        *unit = 'M';
    return kt_parse_size(text, &limit) ? limit : DEFAULT_LIMIT;
}

static int compare_use(const void *a, const void *b)
{
    const struct timespec *x = &((const struct cached_file *)a)->used,
                          *y = &((const struct cached_file *)b)->used;
    return x->tv_sec != y->tv_sec ? KT_COMPARE(x->tv_sec, y->tv_sec) : KT_COMPARE(x->tv_nsec, y->tv_nsec);
}

static bool is_ours(const char *name)
{
    return strspn(name, "0123456789abcdef") == HASH_DIGITS &&
           kt_span_starts(kt_span_of(name + HASH_DIGITS), SUFFIX);
}

void kt_cache_trim(const char *folder)
{
    DIR *listing = opendir(folder);
    if (!listing)
        return;
    KT_VECTOR(struct cached_file) files = {0};
    uint64_t total = 0, limit = size_limit();
    for (const struct dirent *entry; (entry = readdir(listing));) {
        struct stat status;
        if (!is_ours(entry->d_name) ||
            fstatat(dirfd(listing), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0)
            continue;
        struct cached_file file = {.size = (uint64_t)status.st_size, .used = status.st_mtim};
        if (strlen(entry->d_name) < sizeof(file.name)) {
            memcpy(file.name, entry->d_name, sizeof(file.name));
            total += KT_PUSH(&files, file) ? file.size : 0;
        } else if (status.st_mtime + DRAFT_LIFETIME < time(NULL)) {
            unlinkat(dirfd(listing), entry->d_name, 0);
        }
    }
    KT_SORT(&files, compare_use);
    for (size_t i = 0; i < files.count && total > limit; i++) {
        unlinkat(dirfd(listing), files.items[i].name, 0);
        total -= files.items[i].size;
    }
    free(files.items);
    closedir(listing);
}
