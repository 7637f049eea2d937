/*
 * A logger's folder: its segments, their sealing in the background, and the budget. One thread at a time may
 * use it. A segment is removed only for the budget, or to make room on a full disk while at least two thirds
 * of the most that the folder has held stay. Each removal is told.
 */
#ifndef KT_RECORD_LOG_STORE_H
#define KT_RECORD_LOG_STORE_H

#include "base/io/draft.h"
#include "formats/journal/log_folder.h"
#include "record/control.h"

#include <semaphore.h>

enum kt_segment_state { KT_BEING_WRITTEN, KT_CLOSED, KT_BEING_SEALED, KT_SEALED, KT_UNSEALABLE };

struct kt_stored_segment {
    char *stem; /* its path, but for the suffix */
    uint64_t size;
    enum kt_segment_state state;
    char *cause; /* of the save that it begins, until that has been announced; or NULL */
};

/* Hears of each save of a flight recorder, once its file has its last form. It must not wait. */
struct kt_save_listener {
    void (*saved)(const char *path, const char *cause, void *data); /* or NULL */
    void *data;
};

struct kt_log_store {
    const struct kt_control *control;
    const char *path;
    int fd; /* of the folder, and locked */
    uint64_t budget, largest_segment, last_number;
    uint64_t
        segment_size; /* less than the largest on a small disk, so that there are many to remove one of */
    uint64_t most_held;
    KT_VECTOR(struct kt_stored_segment) segments; /* oldest first */
    bool has_warned;
    struct kt_save_listener listener;

    /* One thread seals them all, so that the capture can tell its events by its pid. */
    struct {
        pthread_t thread;
        int32_t pid; /* 0 until it has started */
        sem_t work, done;
        bool is_busy;
        int64_t next_try;
        const char *stem; /* NULL ends the thread */
        kt_error *error;
    } sealer;
};

/* Creates the folder if need be. Close the store after an error too. */
kt_error *kt_log_store_open(struct kt_log_store *store, const char *path, uint64_t budget,
                            uint64_t segment_size, const struct kt_control *control);
/* Seals what is left to seal. A zeroed struct is fine. */
void kt_log_store_close(struct kt_log_store *store);
/* Of the newest segment that can be read. False if there is none. */
bool kt_log_store_last_place(const struct kt_log_store *store, struct kt_log_place *place);

/* A draft of the next segment. Once that is published, add it. `cause` is NULL unless it begins a save. */
kt_error *kt_log_store_draft(struct kt_log_store *store, uint32_t layout, struct kt_draft *draft);
kt_error *kt_log_store_add(struct kt_log_store *store, const char *path, const char *cause);
/* For the oldest segment that is being written. */
void kt_log_store_update(struct kt_log_store *store, uint64_t size, bool is_closed);
/* For the newest segment, if the disk had no room for any event in it. */
void kt_log_store_withdraw(struct kt_log_store *store);

/* Moves the sealing on, and removes segments to keep within the budget. It does not wait. */
void kt_log_store_tend(struct kt_log_store *store);
/* UINT64_MAX if the disk does not say. */
uint64_t kt_log_store_free_size(const struct kt_log_store *store);
/* Removes the oldest segments that take so many bytes, or none if too little would stay. */
bool kt_log_store_make_room(struct kt_log_store *store, uint64_t size);

/* Whether it says that a disk or a quota is full. It may be NULL. */
bool kt_is_full_disk(const kt_error *error);

#endif
