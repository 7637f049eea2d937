/*
 * Runs jobs on several threads for one owner. With few threads the owner works too while it waits, and with
 * one, a job runs when it is waited for, so the single-threaded path is the same code. With many, the owner
 * only hands out work: all the others would starve while it was busy with a job.
 */
#ifndef KT_BASE_POOL_H
#define KT_BASE_POOL_H

#include "base/error.h"

#include <stdatomic.h>

struct kt_pool;

enum kt_job_state { KT_JOB_IDLE, KT_JOB_QUEUED, KT_JOB_RUNNING };

struct kt_job {
    /* `worker` is below the pool's thread count, and 0 for the owner: an index for per-thread scratch. */
    void (*run)(struct kt_job *job, unsigned worker);
    struct kt_job *previous, *next;
    _Atomic enum kt_job_state state;
};

/* Threads start when there is work for them. */
kt_error *kt_pool_create(unsigned threads, struct kt_pool **pool);
/* No job may be queued or running. */
void kt_pool_free(struct kt_pool *pool);
/* True in the child of a fork, which has none of the threads. What their jobs were using must be left alone.
 */
bool kt_pool_is_inherited(const struct kt_pool *pool);

/* A job may submit another. */
void kt_pool_submit(struct kt_pool *pool, struct kt_job *job);
/* For the owner. Returns when the job has run. */
void kt_pool_wait(struct kt_pool *pool, struct kt_job *job);
/* For the owner. Returns when the job is neither queued nor running, whether it ran or not. */
void kt_pool_cancel(struct kt_pool *pool, struct kt_job *job);

static inline bool kt_job_done(const struct kt_job *job)
{
    return atomic_load(&job->state) == KT_JOB_IDLE;
}

/* The cores that this process may use. */
unsigned kt_core_count(void);

#endif
