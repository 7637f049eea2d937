#include "engine/scan/freelist.h"

struct kt_free_job {
    struct kt_chunk_job *job;
    unsigned worker; /* a copy, so that a search need not fetch each job from another core */
};

static struct kt_chunk_job *take(struct kt_job_freelist *list, unsigned worker)
{
    if (!list->jobs.count)
        return NULL;
    struct kt_free_job *jobs = list->jobs.items;
    size_t place = --list->jobs.count;
    while (place && jobs[place].worker != worker)
        place--;
    struct kt_chunk_job *job = jobs[place].job;
    memmove(jobs + place, jobs + place + 1, (list->jobs.count - place) * sizeof(*jobs));
    return job;
}

void kt_chunk_job_reuse_memory(struct kt_chunk_job *job, struct kt_job_freelist *list, unsigned worker)
{
    pthread_mutex_lock(&list->lock);
    struct kt_chunk_job *spare = take(list, worker);
    pthread_mutex_unlock(&list->lock);
    job->worker = worker;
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

static void free_job(struct kt_chunk_job *job)
{
    kt_chunk_job_free(job);
    free(job);
}

void kt_chunk_job_retire(struct kt_chunk_job *job, struct kt_job_freelist *list, size_t limit)
{
    kt_times_let_go(job->times);
    job->times = NULL;
    pthread_mutex_lock(&list->lock);
    bool is_kept = job->entries.items && list->jobs.count < limit &&
                   KT_PUSH(&list->jobs, (struct kt_free_job){job, job->worker});
    pthread_mutex_unlock(&list->lock);
    if (!is_kept)
        free_job(job);
}

void kt_job_freelist_free(struct kt_job_freelist *list)
{
    for (size_t i = 0; i < list->jobs.count; i++)
        free_job(list->jobs.items[i].job);
    free(list->jobs.items);
    pthread_mutex_destroy(&list->lock);
}
