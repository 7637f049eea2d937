/*
 * A file in the cache folder. The index, checkpoints, a text's survey and the viewer's summaries are all of
 * this kind, and go stale by one rule: a file starts with the *key* that it was made for, which lists all
 * that its contents depend on, and is used only if that equals the key wanted, byte for byte.
 *
 *     key | pieces... | root piece | where the root is
 *
 * Each piece ends in a checksum that also covers the key and the piece's place. A cache only saves time, so
 * nothing is synced: what a crash leaves half written fails its check, and is made again.
 */
#ifndef KT_BASE_CACHE_FILE_H
#define KT_BASE_CACHE_FILE_H

#include "base/io/file.h"
#include "base/io/input.h"

#define KT_CACHE_CHECK_SIZE sizeof(uint32_t)

/* Start from a zeroed struct. */
struct kt_cache_key {
    struct kt_buffer bytes;
    uint64_t
        place; /* names the file. It stays when an input changes, so the new file replaces the stale one */
    bool is_unknowable;   /* some input cannot be recognised next time, such as a pipe */
    bool takes_any_owner; /* its reader checks all that it reads, so another user's file will do */
};

/* Adds what tells one file from another, such as its kind and the version of its layout. */
void kt_cache_key_add(struct kt_cache_key *key, const void *bytes, size_t size);
void kt_cache_key_add_input(struct kt_cache_key *key, const struct kt_input *input);

/* As a root lists it. The size is without the checksum. */
struct kt_cache_piece {
    uint64_t offset, size;
};

/* A zeroed struct is closed. */
struct kt_cache_file {
    bool is_open;
    int fd;
    uint32_t seed;
    uint64_t size;
    char *path; /* while it is a draft for the cache */
    struct kt_atomic_file draft;
};

/* Opens the key's file in `folder`, which may be NULL, and reads its root. False if there is no sound one. */
bool kt_cache_open(struct kt_cache_file *file, const char *folder, const struct kt_cache_key *key,
                   struct kt_buffer *root);
/* The same for a file that is open already. It takes `fd` over. */
bool kt_cache_adopt(struct kt_cache_file *file, int fd, const struct kt_cache_key *key,
                    struct kt_buffer *root);
/* Replaces the contents of `to`. False if the piece is not sound. Any thread may call these two. */
bool kt_cache_read(const struct kt_cache_file *file, struct kt_cache_piece piece, struct kt_buffer *to);
/* Reads pieces that follow each other. `size` is that of each, and includes its last member, the checksum. */
bool kt_cache_read_records(const struct kt_cache_file *file, uint64_t offset, void *records, size_t size,
                           size_t count);

/* Begins a new file. With `needs_file`, a scratch file stands in where the cache cannot take it. */
kt_error *kt_cache_begin(struct kt_cache_file *file, const char *folder, const struct kt_cache_key *key,
                         bool needs_file);
/* It may be read at once. */
kt_error *kt_cache_append(struct kt_cache_file *file, struct kt_span bytes, struct kt_cache_piece *piece);
/* Fills in their checksums. */
kt_error *kt_cache_append_records(struct kt_cache_file *file, void *records, size_t size, size_t count);
/* Completes the file, which stays open. */
kt_error *kt_cache_finish(struct kt_cache_file *file, struct kt_span root);
/* An error if an input that its key names has changed meanwhile. It must not be published then. */
kt_error *kt_cache_check_input(const struct kt_cache_file *file, const struct kt_input *input);
/* Puts a finished file in the cache. */
kt_error *kt_cache_publish(struct kt_cache_file *file, const char *folder);

/* Takes a draft out of the cache folder. It stays open. */
void kt_cache_drop_draft(struct kt_cache_file *file);
/* Removes a draft that was not published. */
void kt_cache_close(struct kt_cache_file *file);

#endif
