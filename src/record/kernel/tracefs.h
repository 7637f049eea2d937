/* The running kernel's tracefs. Paths are relative to its root, and given in two parts: folder and file. */
#ifndef KT_RECORD_KERNEL_TRACEFS_H
#define KT_RECORD_KERNEL_TRACEFS_H

#include "base/arena.h"
#include "base/buffer.h"
#include "base/error.h"

#define KT_PATH_SIZE 512

struct kt_tracefs {
    char *root;
    bool is_real; /* not a copy, so /proc is about the same kernel */
    struct tracefs_instance *top;
    struct kt_arena arena; /* for what is kept from it */
};

/* With no `root`: $KESTRACE_TRACEFS, or where it is mounted. Nothing is mounted. Close it after an error too.
 */
kt_error *kt_tracefs_open(struct kt_tracefs *tracefs, const char *root);
void kt_tracefs_close(struct kt_tracefs *tracefs);

/* A folder is "" or ends in a slash. */
bool kt_tracefs_has(const struct kt_tracefs *tracefs, const char *folder, const char *file);
/* -1, with errno set, if the system refused. */
int kt_tracefs_open_file(const struct kt_tracefs *tracefs, const char *folder, const char *file, int flags);
/* Replaces the contents of `text`. */
kt_error *kt_tracefs_read(const struct kt_tracefs *tracefs, const char *folder, const char *file,
                          struct kt_buffer *text);
/* A short file's text, trimmed, in the arena. */
kt_error *kt_tracefs_value(struct kt_tracefs *tracefs, const char *folder, const char *file,
                           const char **value);
/* The same, but "" for a file that this kernel lacks. */
kt_error *kt_tracefs_value_if_any(struct kt_tracefs *tracefs, const char *folder, const char *file,
                                  const char **value);
/* In place of what the file holds; "" just empties it. */
kt_error *kt_tracefs_write(const struct kt_tracefs *tracefs, const char *folder, const char *file,
                           const char *text);
kt_error *kt_tracefs_append(const struct kt_tracefs *tracefs, const char *folder, const char *file,
                            const char *text);
kt_error *kt_tracefs_make_instance(const struct kt_tracefs *tracefs, const char *folder);
kt_error *kt_tracefs_remove_instance(const struct kt_tracefs *tracefs, const char *folder);

/* In the arena. NULL if memory ran out. */
#define kt_tracefs_text(tracefs, ...) kt_arena_format(&(tracefs)->arena, __VA_ARGS__)

/* For the text of an event's `filter` file, which also shows one that the kernel rejected. */
static inline bool kt_shows_filter(const char *text)
{
    return *text && strcmp(text, "none") != 0 && strcmp(text, "0") != 0 && !strstr(text, "parse_error: ");
}

/* Whether a mask in hex, with or without commas and 0x, has this CPU's bit set. */
bool kt_mask_has_cpu(const char *mask, unsigned cpu);
/* Whether a list of words, such as available_tracers, has this one. */
bool kt_has_word(const char *list, const char *word);

#endif
