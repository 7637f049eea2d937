/* What the library has to tell the user but that stops nothing. Any thread may add; repeats are dropped. */
#ifndef KT_BASE_NOTICES_H
#define KT_BASE_NOTICES_H

#include "base/arena.h"
#include "base/error.h"

#include <pthread.h>
#include <stdatomic.h>

/* Of each severity. One more notice says that the rest are not listed. */
#define KT_NOTICE_LIMIT 100

enum kt_severity { KT_WARNING, KT_DAMAGE };

struct kt_notices {
    pthread_mutex_t lock;
    /* Set where there is no way to return that. Results are wrong from then on. */
    atomic_bool lacked_memory;
    struct kt_arena texts;
    size_t count, counts[2];
    struct {
        const char *text;
        enum kt_severity severity;
    } items[2 * (KT_NOTICE_LIMIT + 1)];
};

void kt_notices_init(struct kt_notices *notices);
void kt_notices_free(struct kt_notices *notices);
void kt_notice(struct kt_notices *notices, enum kt_severity severity, const char *format, ...)
    KT_PRINTF(3, 4);
/* Call it before handing over results. */
static inline kt_error *kt_notices_check(struct kt_notices *notices)
{
    KT_NEED(!notices->lacked_memory);
    return NULL;
}

/* NULL past the last. */
const char *kt_notices_get(struct kt_notices *notices, size_t index, enum kt_severity *severity);

#endif
