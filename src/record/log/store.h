/* A logger's folder: its segments, their sealing in the background, and the budget. One thread at a time. */
#ifndef KT_RECORD_LOG_STORE_H
#define KT_RECORD_LOG_STORE_H

#include "base/io/draft.h"
#include "formats/journal/log_folder.h"
#include "record/control.h"

enum kt_segment_state { KT_BEING_WRITTEN, KT_CLOSED, KT_BEING_SEALED, KT_SEALED, KT_UNSEALABLE };

struct kt_stored_segment {
    char *stem; /* its path, but for the suffix */
    uint64_t size;
    enum kt_segment_state state;
};

struct kt_log_store {
    const struct kt_control *control;
    const char *path;
    int fd; /* of the folder, and locked */
    uint64_t budget, segment_size, last_number;
    KT_VECTOR(struct kt_stored_segment) segments; /* oldest first */
    bool has_warned;

    struct {
        pthread_t thread;
        bool is_running;
        atomic_bool is_done;
        const char *stem;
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

/* A draft of the next segment. Once that is published, add it. */
kt_error *kt_log_store_draft(struct kt_log_store *store, uint32_t layout, struct kt_draft *draft);
kt_error *kt_log_store_add(struct kt_log_store *store, const char *path);
/* For the oldest segment that is being written. */
void kt_log_store_update(struct kt_log_store *store, uint64_t size, bool is_closed);

/* Moves the sealing on, and removes segments to keep within the budget. It does not wait. */
kt_error *kt_log_store_tend(struct kt_log_store *store);
/* False if no segment can go. */
bool kt_log_store_remove_oldest(struct kt_log_store *store);

#endif
