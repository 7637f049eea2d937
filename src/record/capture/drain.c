#include "record/capture/drain.h"

#include "base/now.h"
#include "base/pool.h"

#include <errno.h>
#include <poll.h>
#include <sched.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

/* They work in short bursts, and events are lost while they wait their turn. */
#define NICENESS (-10)
#define SLICE_NS 500000
/* For a tiny buffer, and before 6.1 for any, the kernel wakes a reader at every event. */
#define FEW_EVENTS 32
#define NAP_MS 5
#define MARKER_POLL_MS 50
/* A thread that takes this long to flush may be tied to a CPU that a real-time task keeps from it. */
#define PATIENCE_MS 100

struct drainer {
    struct kt_drain *drain;
    size_t first, count; /* its readers */
    pthread_t thread;
    int32_t pid;
    bool is_started;
    atomic_bool was_tied; /* to one CPU */
    int wake_fd;
    struct pollfd *polled;
    struct kt_taking taking;
    struct kt_drain_tools tools;
};

struct kt_drain {
    struct kt_drain_setup setup;
    struct drainer drainers[KT_DRAIN_THREAD_LIMIT];
    size_t drainer_count;
    cpu_set_t allowed;      /* to the process; empty if that is not known */
    _Atomic uint64_t taken; /* since the last flush */
    atomic_bool has_begun, has_failed, ends;
    _Atomic uint64_t flushes_asked;

    pthread_mutex_t lock;
    pthread_cond_t answered;
    size_t answers;
    kt_error *error;
};

/* Where there is no room for a full take, there may be for one page. */
static kt_error *reserve(const struct kt_drain_gate *gate, size_t page_size, size_t *size)
{
    kt_error *error = gate->reserve(*size, gate->data);
    if (!error)
        return NULL;
    kt_error_free(error);
    return gate->reserve(*size = page_size, gate->data);
}

static kt_error *take(struct drainer *drainer, size_t number)
{
    const struct kt_drain_setup *setup = &drainer->drain->setup;
    struct kt_cpu_reader *reader = &setup->readers[number];
    KT_TRY(kt_cpu_reader_look(reader, &drainer->taking));
    size_t page_size = reader->buffer->page_size,
           limit = kt_cpu_reader_may_have_pages(reader) ? KT_MAX(KT_READ_SIZE, page_size) : 0;
    if (limit && setup->gate)
        KT_TRY(reserve(setup->gate, page_size, &limit));
    kt_error *error = limit ? kt_cpu_reader_read(reader, &drainer->taking, limit) : NULL;
    drainer->drain->taken += drainer->taking.pages.size;
    if (!error)
        error = setup->sink(number, kt_buffer_since(&drainer->taking.pages, 0), &drainer->tools, setup->data);
    if (limit && setup->gate)
        setup->gate->release(limit, setup->gate->data);
    return error;
}

/*
 * A busy CPU's buffer is never empty, so it is enough to get to a page that was begun after the call. An
 * earlier boot's pages may have any time, so of a persistent buffer all that it can hold is taken first. A
 * read may give a page in two parts.
 */
static kt_error *flush_reader(struct drainer *drainer, size_t number)
{
    const struct kt_cpu_reader *reader = &drainer->drain->setup.readers[number];
    const struct kt_buffer *pages = &drainer->taking.pages;
    uint64_t taken = 0,
             least = reader->buffer->is_persistent
                         ? 2 * (reader->buffer->size_kb * KT_KIB + 2 * (uint64_t)reader->buffer->page_size)
                         : 0;
    KT_TRY(take(drainer, number));
    for (int64_t now = reader->statistics.now; pages->size && !drainer->drain->has_failed;) {
        const char *last = pages->data + pages->size - reader->buffer->page_size;
        taken += pages->size;
        if ((int64_t)kt_load64(last, KT_HOST_BIG_ENDIAN) > now && taken > least &&
            !reader->buffer->is_snapshot)
            break;
        KT_TRY(take(drainer, number));
    }
    return NULL;
}

static kt_error *flush_readers(struct drainer *drainer)
{
    for (size_t i = 0; i < drainer->count && !drainer->drain->has_failed; i++)
        KT_TRY(flush_reader(drainer, drainer->first + i));
    return NULL;
}

static bool may_take(const struct kt_drain *drain)
{
    return drain->has_begun && !drain->setup.only_flushes && !drain->has_failed &&
           (!drain->setup.budget || drain->taken < drain->setup.budget);
}

/*
 * On another CPU, the thread can be held up while the buffer fills: by that CPU's waking from idle, or by a
 * hypervisor. On the buffer's own it cannot, but it takes time from the traced tasks, so it goes only if it
 * must.
 */
static void tie_to_cpu(struct drainer *drainer, unsigned cpu)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(cpu, &one);
    CPU_AND(&one, &one, &drainer->drain->allowed);
    if (!CPU_COUNT(&one))
        return;
    drainer->was_tied = true;
    sched_setaffinity(0, sizeof(one), &one);
}

static void untie_threads(const struct kt_drain *drain)
{
    for (size_t i = 0; i < drain->drainer_count; i++)
        if (drain->drainers[i].was_tied)
            pthread_setaffinity_np(drain->drainers[i].thread, sizeof(drain->allowed), &drain->allowed);
}

/* Each reader that is ready gets one turn. `*pause` is how long to leave them alone after it. */
static kt_error *serve(struct drainer *drainer, int *pause)
{
    struct kt_drain *drain = drainer->drain;
    struct pollfd *polled = drainer->polled, *of_stacks = polled + 1 + drainer->count;
    bool listens = may_take(drain) && !*pause, found_little = false, found_much = false;
    int timeout = *pause ? *pause : -1;
    for (size_t i = 0; i < drainer->count; i++) {
        const struct kt_cpu_reader *reader = &drain->setup.readers[drainer->first + i];
        polled[1 + i] = (struct pollfd){.fd = reader->is_absent ? -1 : reader->fd, .events = POLLIN};
        of_stacks[i] = (struct pollfd){.fd = listens ? reader->stacks_fd : -1, .events = POLLIN};
        timeout = listens && reader->expects_more ? MARKER_POLL_MS : timeout;
    }
    polled[0] = (struct pollfd){.fd = drainer->wake_fd, .events = POLLIN};
    if (poll(polled, listens ? 1 + 2 * drainer->count : 1, timeout) < 0 && errno != EINTR)
        return kt_fail_errno("cannot wait for the kernel's buffers");
    if (polled[0].revents)
        eventfd_read(drainer->wake_fd, &(eventfd_t){0});
    for (size_t i = 0; i < drainer->count; i++) {
        struct kt_cpu_reader *reader = &drain->setup.readers[drainer->first + i];
        if (!polled[1 + i].revents) {
            KT_TRY(listens && (reader->expects_more || of_stacks[i].revents)
                       ? take(drainer, drainer->first + i)
                       : NULL);
            continue;
        }
        reader->is_absent = polled[1 + i].revents & POLLERR;
        KT_TRY(take(drainer, drainer->first + i));
        if (reader->was_late)
            tie_to_cpu(drainer, reader->cpu);
        found_little = true;
        found_much |= reader->statistics.unread >= FEW_EVENTS && drainer->taking.pages.size;
    }
    *pause = found_little && !found_much ? NAP_MS : 0;
    if (listens && !may_take(drain))
        kt_wake(drain->setup.control->wake_fd);
    return NULL;
}

static void report(struct kt_drain *drain, kt_error *error, bool answers)
{
    if (!error && !answers)
        return;
    pthread_mutex_lock(&drain->lock);
    if (error && !atomic_exchange(&drain->has_failed, true))
        drain->error = error;
    else
        kt_error_free(error);
    drain->answers += answers;
    pthread_cond_signal(&drain->answered);
    pthread_mutex_unlock(&drain->lock);
    if (error)
        kt_wake(drain->setup.control->wake_fd);
}

/*
 * From 6.12 a thread that wakes waits for the running one's slice to end, unless its own is shorter.
 * Real-time priority would do too, but a thread that reads the trace of its own calls would then never yield.
 */
static void ask_for_prompt_turns(void)
{
    /* A policy or a priority that the user chose stands. On Linux these are the thread's own. */
    if (sched_getscheduler(0) != SCHED_OTHER)
        return;
    if (getpriority(PRIO_PROCESS, 0) == 0)
        setpriority(PRIO_PROCESS, 0, NICENESS);
    /* The kernel's struct sched_attr, which only new C libraries declare. */
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t runtime, deadline, period;
    } option = {.size = sizeof(option),
                .policy = SCHED_OTHER,
                .nice = getpriority(PRIO_PROCESS, 0),
                .runtime = SLICE_NS};
    syscall(SYS_sched_setattr, 0, &option, 0);
}

static void *run(void *data)
{
    struct drainer *drainer = data;
    struct kt_drain *drain = drainer->drain;
    ask_for_prompt_turns();
    int pause = 0;
    for (uint64_t flushes = 0; !drain->ends;) {
        bool is_asked = flushes < drain->flushes_asked;
        report(drain, is_asked ? flush_readers(drainer) : serve(drainer, &pause), is_asked);
        flushes += is_asked;
    }
    return NULL;
}

static kt_error *start_drainer(struct kt_drain *drain, size_t first, size_t count)
{
    struct drainer *drainer = &drain->drainers[drain->drainer_count++];
    *drainer = (struct drainer){.drain = drain, .first = first, .count = count};
    kt_taking_init(&drainer->taking);
    if ((drainer->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) < 0)
        return kt_fail_errno("cannot start a thread");
    KT_NEED(drainer->polled = calloc(2 * count + 1, sizeof(*drainer->polled)));
    KT_TRY(kt_start_thread(&drainer->thread, run, drainer, &drainer->pid));
    drainer->is_started = true;
    return NULL;
}

kt_error *kt_drain_start(const struct kt_drain_setup *setup, struct kt_drain **made)
{
    struct kt_drain *drain = *made = calloc(1, sizeof(*drain));
    KT_NEED(drain);
    drain->setup = *setup;
    sched_getaffinity(0, sizeof(drain->allowed), &drain->allowed);
    pthread_mutex_init(&drain->lock, NULL);
    pthread_cond_init(&drain->answered, NULL);
    size_t cores = kt_core_count(), total = setup->reader_count,
           threads = KT_MIN(KT_MIN(cores, total), KT_DRAIN_THREAD_LIMIT);
    for (size_t i = 0; i < threads; i++)
        KT_TRY(start_drainer(drain, total * i / threads, total * (i + 1) / threads - total * i / threads));
    return NULL;
}

static void wake_all(struct kt_drain *drain)
{
    for (size_t i = 0; i < drain->drainer_count; i++)
        kt_wake(drain->drainers[i].wake_fd);
}

size_t kt_drain_pids(const struct kt_drain *drain, int32_t pids[KT_DRAIN_THREAD_LIMIT])
{
    for (size_t i = 0; i < drain->drainer_count; i++)
        pids[i] = drain->drainers[i].pid;
    return drain->drainer_count;
}

void kt_drain_begin(struct kt_drain *drain)
{
    drain->has_begun = true;
    wake_all(drain);
}

/* Under the lock. */
static void await_answer(struct kt_drain *drain)
{
    int64_t until = kt_wall_time() + PATIENCE_MS * KT_NS_PER_MS;
    if (pthread_cond_timedwait(&drain->answered, &drain->lock,
                               &(struct timespec){until / KT_NS_PER_SECOND, until % KT_NS_PER_SECOND}) != 0)
        untie_threads(drain);
}

kt_error *kt_drain_flush(struct kt_drain *drain)
{
    pthread_mutex_lock(&drain->lock);
    drain->answers = 0;
    drain->flushes_asked++;
    wake_all(drain);
    while (drain->answers < drain->drainer_count)
        await_answer(drain);
    kt_error *error = drain->error;
    drain->error = NULL;
    pthread_mutex_unlock(&drain->lock);
    drain->taken = 0;
    if (drain->setup.budget)
        wake_all(drain);
    return error;
}

void kt_drain_free(struct kt_drain *drain)
{
    if (!drain)
        return;
    untie_threads(drain);
    drain->ends = true;
    wake_all(drain);
    for (struct drainer *drainer = drain->drainers; drainer < drain->drainers + drain->drainer_count;
         drainer++) {
        if (drainer->is_started)
            pthread_join(drainer->thread, NULL);
        if (drainer->wake_fd >= 0)
            close(drainer->wake_fd);
        free(drainer->polled);
        kt_taking_free(&drainer->taking);
        kt_packer_free(&drainer->tools.packer);
        kt_buffer_free(&drainer->tools.scratch);
    }
    kt_error_free(drain->error);
    pthread_cond_destroy(&drain->answered);
    pthread_mutex_destroy(&drain->lock);
    free(drain);
}
