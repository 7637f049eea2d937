#include "engine/scan/freelist.h"

/* Only the worker takes from its stack, so what it sees on top cannot go away and come back. */
static struct kt_chunk_job *pop_free_job(struct kt_worker *worker)
{
    struct kt_chunk_job *spare = atomic_load(&worker->freelist);
    while (spare && !atomic_compare_exchange_weak(&worker->freelist, &spare, spare->next))
        continue;
    worker->free_count -= !!spare;
    return spare;
}

void kt_chunk_job_reuse_memory(struct kt_chunk_job *job, struct kt_worker *worker)
{
    struct kt_chunk_job *spare = pop_free_job(worker);
    job->runner = worker;
    if (!spare)
        return;
    job->batch = spare->batch;
    job->entries = spare->entries;
    job->comm_updates = spare->comm_updates;
    job->type_counts = spare->type_counts;
    job->pid_counts = spare->pid_counts;
    job->runs = spare->runs;
    job->hook_data = spare->hook_data;
    job->hook_arena = spare->hook_arena;
    kt_error_free(spare->error);
    free(spare);
}

void kt_chunk_job_retire(struct kt_chunk_job *job, unsigned limit)
{
    struct kt_worker *worker = job->runner;
    kt_times_let_go(job->times);
    job->times = NULL;
    if (!worker || worker->free_count >= limit) {
        kt_chunk_job_free(job);
        free(job);
        return;
    }
    worker->free_count++;
    job->next = atomic_load(&worker->freelist);
    while (!atomic_compare_exchange_weak(&worker->freelist, &job->next, job))
        continue;
}

void kt_worker_drop_freelist(struct kt_worker *worker)
{
    for (struct kt_chunk_job *spare; (spare = pop_free_job(worker));)
        kt_chunk_job_retire(spare, 0);
}
