#include "base/pool.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <unistd.h>

/* The default of 8 MiB for each would use up a limited address space. The deepest nesting needs far less. */
#define STACK_SIZE KT_MIB
/* Up to this many threads, the owner is one of them. */
#define FEW_THREADS 6

struct worker {
    struct kt_pool *pool;
    pthread_t thread;
};

struct kt_pool {
    pthread_mutex_t lock;
    pthread_cond_t work_queued, work_done;
    struct kt_job queue; /* the head of a ring */
    const struct kt_job *awaited;
    unsigned threads, started, sleeping;
    bool is_waking; /* a thread has been woken or started, and has not looked at the queue yet */
    bool closing;
    pid_t process; /* that started the first thread, or 0 */
    struct worker workers[];
};

static void unlink_job(struct kt_job *job, enum kt_job_state state)
{
    job->previous->next = job->next;
    job->next->previous = job->previous;
    atomic_store(&job->state, state);
}

static struct kt_job *oldest_job(struct kt_pool *pool)
{
    return pool->queue.next == &pool->queue ? NULL : pool->queue.next;
}

static void start_worker(struct kt_pool *pool);

/* One thread at a time, which wakes the next if there is more to do. That spares the owner most system calls.
 */
static void wake_worker(struct kt_pool *pool)
{
    if (pool->is_waking || !oldest_job(pool))
        return;
    pool->is_waking = pool->sleeping;
    if (pool->sleeping)
        pthread_cond_signal(&pool->work_queued);
    else if (pool->started < pool->threads &&
             (pool->started == 1 || pool->queue.next != pool->queue.previous))
        start_worker(pool);
}

/* Called with the lock, which it drops while the job runs. */
static void run_job(struct kt_pool *pool, struct kt_job *job, unsigned worker)
{
    unlink_job(job, KT_JOB_RUNNING);
    wake_worker(pool);
    pthread_mutex_unlock(&pool->lock);
    job->run(job, worker);
    pthread_mutex_lock(&pool->lock);
    atomic_store(&job->state, KT_JOB_IDLE);
    if (job == pool->awaited)
        pthread_cond_signal(&pool->work_done);
}

static void *work(void *argument)
{
    struct worker *worker = argument;
    struct kt_pool *pool = worker->pool;
    pthread_mutex_lock(&pool->lock);
    pool->is_waking = false;
    while (!pool->closing) {
        struct kt_job *job = oldest_job(pool);
        if (job) {
            run_job(pool, job, (unsigned)(worker - pool->workers));
        } else {
            pool->sleeping++;
            pthread_cond_wait(&pool->work_queued, &pool->lock);
            pool->sleeping--;
            pool->is_waking = false;
        }
    }
    pthread_mutex_unlock(&pool->lock);
    return NULL;
}

/* If the system refuses a thread, the owner does the work. */
static void start_worker(struct kt_pool *pool)
{
    struct worker *worker = &pool->workers[pool->started];
    sigset_t all, before;
    pthread_attr_t attributes;
    worker->pool = pool;
    if (!pool->process)
        pool->process = getpid();
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    /* Signals are the program's business, so they go to its threads. */
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pool->is_waking = pthread_create(&worker->thread, &attributes, work, worker) == 0;
    if (pool->is_waking)
        pool->started++;
    else
        pool->threads = pool->started;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
}

kt_error *kt_pool_create(unsigned threads, struct kt_pool **pool)
{
    struct kt_pool *made = calloc(1, sizeof(*made) + threads * sizeof(made->workers[0]));
    KT_NEED(made);
    pthread_mutex_init(&made->lock, NULL);
    pthread_cond_init(&made->work_queued, NULL);
    pthread_cond_init(&made->work_done, NULL);
    made->queue.next = made->queue.previous = &made->queue;
    made->threads = threads;
    made->started = 1;
    *pool = made;
    return NULL;
}

bool kt_pool_is_inherited(const struct kt_pool *pool)
{
    return pool->process && pool->process != getpid();
}

void kt_pool_free(struct kt_pool *pool)
{
    if (!pool || kt_pool_is_inherited(pool))
        return;
    pthread_mutex_lock(&pool->lock);
    pool->closing = true;
    pthread_cond_broadcast(&pool->work_queued);
    pthread_mutex_unlock(&pool->lock);
    for (unsigned i = 1; i < pool->started; i++)
        pthread_join(pool->workers[i].thread, NULL);
    pthread_cond_destroy(&pool->work_done);
    pthread_cond_destroy(&pool->work_queued);
    pthread_mutex_destroy(&pool->lock);
    free(pool);
}

void kt_pool_submit(struct kt_pool *pool, struct kt_job *job)
{
    pthread_mutex_lock(&pool->lock);
    job->previous = pool->queue.previous;
    job->next = &pool->queue;
    job->previous->next = pool->queue.previous = job;
    atomic_store(&job->state, KT_JOB_QUEUED);
    wake_worker(pool);
    /* A job that submits another may be the only thing running. */
    if (pool->awaited && pool->threads <= FEW_THREADS)
        pthread_cond_signal(&pool->work_done);
    pthread_mutex_unlock(&pool->lock);
}

static void sleep_on(struct kt_pool *pool, const struct kt_job *job)
{
    pool->awaited = job;
    pthread_cond_wait(&pool->work_done, &pool->lock);
    pool->awaited = NULL;
}

void kt_pool_wait(struct kt_pool *pool, struct kt_job *job)
{
    if (kt_job_done(job))
        return;
    pthread_mutex_lock(&pool->lock);
    while (!kt_job_done(job)) {
        struct kt_job *runnable = job->state == KT_JOB_QUEUED ? job : oldest_job(pool);
        if (runnable && pool->threads <= FEW_THREADS)
            run_job(pool, runnable, 0);
        else
            sleep_on(pool, job);
    }
    pthread_mutex_unlock(&pool->lock);
}

void kt_pool_cancel(struct kt_pool *pool, struct kt_job *job)
{
    if (kt_job_done(job) || kt_pool_is_inherited(pool))
        return;
    pthread_mutex_lock(&pool->lock);
    if (job->state == KT_JOB_QUEUED)
        unlink_job(job, KT_JOB_IDLE);
    while (!kt_job_done(job))
        sleep_on(pool, job);
    pthread_mutex_unlock(&pool->lock);
}

unsigned kt_core_count(void)
{
    cpu_set_t cores;
    /* The call fails where there are more cores than the set can hold. */
    return sched_getaffinity(0, sizeof(cores), &cores) == 0 ? (unsigned)CPU_COUNT(&cores) : CPU_SETSIZE;
}
