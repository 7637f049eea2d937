/*
 * For the scenario `user_stacks`: a program that spends known times in its own functions, asleep and on the
 * CPU. With an argument, it goes on until it is killed.
 */
#include <pthread.h>
#include <semaphore.h>
#include <time.h>
#include <unistd.h>

/* Each is a frame of its own. */
#define FRAME __attribute__((noinline, used))
#define STAY __asm__ volatile("" ::: "memory")

static sem_t is_ready;

static FRAME void nap_long(void)
{
    usleep(150000);
    STAY;
}

static FRAME void nap_often(void)
{
    for (int i = 0; i < 10; i++)
        usleep(3000);
}

static FRAME void crunch(void)
{
    struct timespec used;
    do {
        for (volatile int i = 0; i < 100000; i++)
            continue;
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    } while (!used.tv_sec && used.tv_nsec < 100000000);
}

static FRAME void descend(int depth) /* NOLINT(misc-no-recursion) */
{
    if (depth)
        descend(depth - 1);
    else
        usleep(1000);
    STAY;
}

static FRAME void *announce(void *unused)
{
    crunch();
    sem_post(&is_ready);
    STAY;
    return unused;
}

static FRAME void await_worker(void)
{
    pthread_t worker;
    pthread_create(&worker, NULL, announce, NULL);
    sem_wait(&is_ready);
    pthread_join(worker, NULL);
}

int main(int count, char **arguments)
{
    (void)arguments;
    sem_init(&is_ready, 0, 0);
    if (count > 1)
        for (;;)
            nap_often();
    nap_long();
    nap_often();
    descend(20);
    await_worker();
    return 0;
}
