/*
 * Workloads with one planted stall each, for tests/record/test_planted_stalls.py: `stalls CASE`, in the
 * guest, once stalls.sh has set the case up. A task runs a row of jobs, each inside a marker, and one job is
 * slow. Each task prints its name and pid, so that the truth does not come from the trace.
 * Long work is on CPU 1, since in QEMU a busy CPU 0 would hold the other one up.
 */
#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/android/binder.h>
#include <netinet/tcp.h>
#include <netinet/udp.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define US_PER_MS 1000
#define PAGE ((size_t)4096)
#define MIB ((size_t)1 << 20)
#define JOBS 24
#define SLOW_JOB 13
#define MUST(done) must(done, #done)

static int marker_file, shared_file;
static double turns_per_us;
static sem_t *go, *done;
static pthread_mutex_t mutex;
static char block[16 * PAGE] __attribute__((aligned(PAGE)));

static void must(bool is_done, const char *what)
{
    if (is_done)
        return;
    perror(what);
    _exit(1);
}

static double cpu_time_us(void)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return (double)time.tv_sec * 1e6 + (double)time.tv_nsec / 1e3;
}

/* It makes no system call, which would show in the trace. */
static __attribute__((noinline)) void compute(double us)
{
    for (volatile long turns = (long)(us * turns_per_us); turns > 0; turns--)
        continue;
}

/* The fastest of several, since the emulator charges a task for what the other CPU does meanwhile. */
static void calibrate(void)
{
    const double turns = 100000;
    double fastest = 0;
    turns_per_us = 1;
    for (int i = 0; i < 5; i++) {
        double start = cpu_time_us();
        compute(turns);
        double speed = turns / (cpu_time_us() - start);
        fastest = speed > fastest ? speed : fastest;
    }
    turns_per_us = fastest;
}

static void rest(unsigned ms)
{
    usleep(ms * US_PER_MS);
}

static void write_file(const char *path, const char *text)
{
    int fd = open(path, O_WRONLY);
    MUST(fd >= 0 && write(fd, text, strlen(text)) > 0);
    close(fd);
}

static void *map(size_t size, int flags)
{
    void *made = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_ANONYMOUS | flags, -1, 0);
    MUST(made != MAP_FAILED);
    return made;
}

/* Memory that takes work to compress. */
static char *noise(size_t size)
{
    uint64_t *words = map(size, MAP_PRIVATE | MAP_POPULATE), state = 1;
    for (size_t i = 0; i < size / sizeof(*words); i++) {
        state = state * 6364136223846793005 + 1;
        words[i] = state >> 56;
    }
    return (char *)words;
}

/* A CPU of -1 is any, and a priority of 0 is an ordinary task's. */
static void become(const char *name, int cpu, int priority)
{
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    CPU_SET(cpu < 0 ? 0 : (unsigned)cpu, &cpus);
    prctl(PR_SET_NAME, name);
    MUST(cpu < 0 || !sched_setaffinity(0, sizeof(cpus), &cpus));
    MUST(!priority || !sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){priority}));
    dprintf(STDOUT_FILENO, "%s %d\n", name, gettid());
}

static void *run_thread(void *body)
{
    (*(void (**)(void))body)();
    for (;;)
        pause();
    return NULL;
}

/* Both wait until the new task posts `done`. It lasts as long as this one. */
static void start_thread(void (*body)(void))
{
    pthread_t thread;
    MUST(!pthread_create(&thread, NULL, run_thread, (void *)&body));
    sem_wait(done);
}

static void start_process(void (*body)(void))
{
    if (!fork()) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        run_thread((void *)&body);
    }
    sem_wait(done);
}

static void await_cue(void)
{
    sem_post(done);
    sem_wait(go);
}

static void mark(const char *name, int number, void (*job)(bool is_slow))
{
    char text[64];
    MUST(write(marker_file, text,
               (size_t)snprintf(text, sizeof(text), "B|%d|%s %d\n", getpid(), name, number)) > 0);
    job(number == SLOW_JOB);
    MUST(write(marker_file, text, (size_t)snprintf(text, sizeof(text), "E|%d\n", getpid())) > 0);
}

/* With `cues`, the other task is set going in the pause before the slow job. */
static void run_jobs(const char *name, void (*job)(bool is_slow), bool cues)
{
    job(false);
    for (int number = 0; number < JOBS; number++) {
        if (cues && number == SLOW_JOB)
            sem_post(go);
        rest(7);
        mark(name, number, job);
    }
    rest(7);
}

/* Waits for a CPU. */

static void cueing_job(bool is_slow)
{
    if (is_slow)
        sem_post(go);
    compute(300);
    rest(2);
    compute(300);
}

static void hog_cpu(void)
{
    become("cruncher", 1, 65);
    await_cue();
    compute(85000);
}

static void hog(void)
{
    start_thread(hog_cpu);
    become("servo", 1, 40);
    run_jobs("cycle", cueing_job, false);
}

/* One call delivers each of 50 segments to each of 200 sockets. */
static void flood_loopback(void)
{
    struct sockaddr_in to = {
        .sin_family = AF_INET, .sin_port = htons(5151), .sin_addr = {inet_addr("127.255.255.255")}};
    int on = 1, segment = 64, out = socket(AF_INET, SOCK_DGRAM, 0);
    become("beacon", 1, 0);
    for (int i = 0; i < 200; i++) {
        int in = socket(AF_INET, SOCK_DGRAM, 0);
        setsockopt(in, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on));
        MUST(!bind(in, (struct sockaddr *)&to, sizeof(to)));
    }
    setsockopt(out, SOL_SOCKET, SO_BROADCAST, &on, sizeof(on));
    MUST(!setsockopt(out, IPPROTO_UDP, UDP_SEGMENT, &segment, sizeof(segment)));
    await_cue();
    MUST(sendto(out, block, 50 * (size_t)segment, 0, (struct sockaddr *)&to, sizeof(to)) > 0);
}

static void softirq(void)
{
    start_thread(flood_loopback);
    become("compositor", 1, 55);
    run_jobs("vsync", cueing_job, false);
}

/* The file system is on zram, so the kworker that writes it back also compresses it. */
static void sync_much(void)
{
    int fd = open("zram/dirty", O_WRONLY | O_CREAT, 0600);
    become("snapshotter", 0, 0);
    MUST(write(fd, noise(2 * MIB), 2 * MIB) > 0);
    await_cue();
    MUST(!syncfs(fd));
}

static void long_cueing_job(bool is_slow)
{
    cueing_job(is_slow);
    cueing_job(false);
}

static void kworker(void)
{
    start_process(sync_much);
    become("thumbnailer", 1, 0);
    MUST(!sched_setscheduler(0, SCHED_IDLE, &(struct sched_param){0}));
    run_jobs("tile", long_cueing_job, false);
}

/* Throttling. */

static void greedy_job(bool is_slow)
{
    compute(is_slow ? 33000 : 400);
}

static void quota(void)
{
    become("resizer", 1, 0);
    write_file("cgroup/quota/cgroup.procs", "0");
    rest(100);
    run_jobs("image", greedy_job, false);
}

static void rt_limit(void)
{
    become("stepper", 1, 45);
    rest(200);
    run_jobs("move", greedy_job, false);
}

static void deadline(void)
{
    /* struct sched_attr, which only some C libraries declare. */
    struct {
        uint32_t size, policy;
        uint64_t flags;
        uint32_t nice, priority;
        uint64_t runtime, deadline, period;
    } limits = {sizeof(limits), SCHED_DEADLINE, 0, 0, 0, 6000000, 40000000, 40000000};
    become("sampler", -1, 0);
    MUST(!syscall(SYS_sched_setattr, 0, &limits, 0));
    run_jobs("sweep", greedy_job, false);
}

static atomic_bool is_served;

static void starve(void)
{
    become("batch", 1, 0);
    await_cue();
    compute(20000);
    is_served = true;
    compute(1e9);
}

static void steady_job(bool is_slow)
{
    (void)is_slow;
    compute(9000);
}

/* It never sleeps, so after 950 ms the kernel gives the rest of that second to the ordinary task. */
static void fair_server(void)
{
    start_thread(starve);
    become("poller", 1, 30);
    sem_post(go);
    for (int number = 0, left = 5; left && number < 400; number++, left -= is_served)
        mark("poll", number, steady_job);
}

/* Locks. */

static void hold_mutex(void)
{
    become("flusher", 1, 15);
    await_cue();
    pthread_mutex_lock(&mutex);
    compute(24000);
    pthread_mutex_unlock(&mutex);
}

static void preempt_holder(void)
{
    become("scanner", 1, 45);
    await_cue();
    rest(11);
    compute(130000);
}

static void locking_job(bool is_slow)
{
    (void)is_slow;
    pthread_mutex_lock(&mutex);
    compute(400);
    pthread_mutex_unlock(&mutex);
}

static void share_mutex(int protocol)
{
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setprotocol(&attributes, protocol);
    pthread_mutex_init(&mutex, &attributes);
    start_thread(hold_mutex);
    start_thread(preempt_holder);
    become("mixer", 1, 75);
    locking_job(false);
    for (int number = 0; number < JOBS; number++) {
        for (int cue = 0; number == SLOW_JOB && cue < 2; cue++)
            sem_post(go);
        rest(7);
        mark("period", number, locking_job);
    }
}

static void inversion(void)
{
    share_mutex(PTHREAD_PRIO_NONE);
}

static void inheritance(void)
{
    share_mutex(PTHREAD_PRIO_INHERIT);
}

static void populate(void)
{
    become("warmer", 1, 0);
    await_cue();
    map(48 * MIB, MAP_PRIVATE | MAP_POPULATE);
}

static void mapping_job(bool is_slow)
{
    (void)is_slow;
    munmap(map(PAGE, MAP_PRIVATE), PAGE);
    compute(400);
}

static void mmap_lock(void)
{
    start_thread(populate);
    become("jit", 0, 0);
    run_jobs("compile", mapping_job, true);
}

static void write_much(void)
{
    become("dumper", 1, 0);
    const char *zeros = map(24 * MIB, MAP_PRIVATE | MAP_POPULATE);
    await_cue();
    MUST(pwrite(shared_file, zeros, 24 * MIB, (off_t)PAGE) > 0);
}

static void writing_job(bool is_slow)
{
    (void)is_slow;
    MUST(pwrite(shared_file, block, 100, 0) > 0);
    compute(400);
}

static void inode_lock(void)
{
    MUST((shared_file = open(".", O_TMPFILE | O_RDWR, 0600)) >= 0);
    start_process(write_much);
    become("auditor", 0, 0);
    run_jobs("entry", writing_job, true);
}

/* Chains: `gateway` asks `broker`, which asks `backend`. The slow request makes that sleep or compute. */

enum request { QUICK, SLEEP, COMPUTE };
enum { TO_BROKER, TO_BACKEND, FROM_BACKEND, FROM_BROKER, LINKS };

static struct {
    int fds[2]; /* or, if they are 0, the rest */
    sem_t is_sent;
    enum request request;
} links[LINKS];
static enum request slow_request;

static void send_on(int link, enum request request)
{
    links[link].request = request;
    MUST(links[link].fds[1] ? write(links[link].fds[1], &request, sizeof(request)) > 0
                            : !sem_post(&links[link].is_sent));
}

static enum request receive_on(int link)
{
    MUST(links[link].fds[0] ? read(links[link].fds[0], &links[link].request, sizeof(enum request)) > 0
                            : !sem_wait(&links[link].is_sent));
    return links[link].request;
}

static void serve(enum request request)
{
    if (request == SLEEP)
        rest(115);
    compute(request == COMPUTE ? 62000 : 300);
}

static void backend(void)
{
    become("backend", -1, 0);
    for (sem_post(done);; send_on(FROM_BACKEND, QUICK))
        serve(receive_on(TO_BACKEND));
}

static void broker(void)
{
    become("broker", -1, 0);
    for (sem_post(done);; send_on(FROM_BROKER, QUICK)) {
        send_on(TO_BACKEND, receive_on(TO_BROKER));
        receive_on(FROM_BACKEND);
        compute(200);
    }
}

static void asking_job(bool is_slow)
{
    send_on(TO_BROKER, is_slow ? slow_request : QUICK);
    receive_on(FROM_BROKER);
}

static void run_chain(void (*start)(void (*body)(void)), enum request request)
{
    slow_request = request;
    start(backend);
    start(broker);
    become("gateway", -1, 0);
    run_jobs("query", asking_job, false);
}

static void open_pipes(void)
{
    for (int link = 0; link < LINKS; link++)
        MUST(!pipe(links[link].fds));
}

static void pipe_sleep(void)
{
    open_pipes();
    run_chain(start_process, SLEEP);
}

static void socket_compute(void)
{
    for (int link = 0; link < LINKS; link++)
        MUST(!socketpair(AF_UNIX, SOCK_STREAM, 0, links[link].fds));
    run_chain(start_process, COMPUTE);
}

static void futex_compute(void)
{
    for (int link = 0; link < LINKS; link++)
        sem_init(&links[link].is_sent, 0, 0);
    run_chain(start_thread, COMPUTE);
}

static void tick_slowly(void)
{
    become("watchdog", -1, 20);
    sem_post(done);
    for (unsigned ms = 3;; ms = ms * 7 % 101) {
        rest(ms);
        compute(100);
    }
}

/* No stall, but a task whose sleeps differ much in length. */
static void healthy(void)
{
    open_pipes();
    start_process(tick_slowly);
    run_chain(start_process, QUICK);
}

static void open_binder(void)
{
    MUST((shared_file = open("/dev/binder", O_RDWR)) >= 0);
    MUST(mmap(NULL, MIB, PROT_READ, MAP_PRIVATE, shared_file, 0) != MAP_FAILED);
}

/* Sends a transaction or a reply, or BC_ENTER_LOOPER, and returns the code of the next one that arrives. */
static uint32_t transact(uint32_t command, uint32_t code)
{
    struct __attribute__((packed)) {
        uint32_t command;
        struct binder_transaction_data data;
    } message = {command, {.code = code}};
    struct binder_write_read both = {.write_size = sizeof(command) + _IOC_SIZE(command),
                                     .write_buffer = (uintptr_t)&message,
                                     .read_size = PAGE,
                                     .read_buffer = (uintptr_t)block};
    for (;; both.read_consumed = 0) {
        MUST(!ioctl(shared_file, BINDER_WRITE_READ, &both));
        for (size_t at = 0; at < both.read_consumed; at += sizeof(command) + _IOC_SIZE(message.command)) {
            memcpy(&message, block + at, sizeof(message));
            if (message.command == BR_TRANSACTION || message.command == BR_REPLY)
                return message.data.code;
        }
    }
}

static void serve_binder(void)
{
    become("locationd", -1, 0);
    open_binder();
    MUST(!ioctl(shared_file, BINDER_SET_CONTEXT_MGR, 0));
    sem_post(done);
    for (uint32_t command = BC_ENTER_LOOPER;; command = BC_REPLY)
        serve((enum request)transact(command, 0));
}

static void binder_job(bool is_slow)
{
    transact(BC_TRANSACTION, is_slow ? SLEEP : QUICK);
}

static void binder_sleep(void)
{
    start_process(serve_binder);
    become("launcher", -1, 0);
    open_binder();
    run_jobs("tap", binder_job, false);
}

/* TCP holds a corked segment back for 200 ms, so the answer comes late with no task at fault. */
static void fetching_job(bool is_slow)
{
    int corks = is_slow;
    MUST(!setsockopt(links[0].fds[1], IPPROTO_TCP, TCP_CORK, &corks, sizeof(corks)));
    send_on(0, QUICK);
    receive_on(0);
    compute(400);
}

static void network(void)
{
    struct sockaddr_in at = {
        .sin_family = AF_INET, .sin_port = htons(5152), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    links[0].fds[1] = socket(AF_INET, SOCK_STREAM, 0);
    MUST(!bind(listener, (struct sockaddr *)&at, sizeof(at)) && !listen(listener, 1));
    MUST(!connect(links[0].fds[1], (struct sockaddr *)&at, sizeof(at)));
    links[0].fds[0] = accept(listener, NULL, NULL);
    become("crawler", 1, 0);
    run_jobs("fetch", fetching_job, false);
}

/* Disks and memory. Each request to the disk takes some milliseconds. */

static void reading_job(bool is_slow)
{
    for (size_t i = 0; is_slow && i < 9; i++)
        MUST(pread(shared_file, block, sizeof(block), (off_t)(i * sizeof(block))) > 0);
    compute(400);
}

static void direct_read(void)
{
    MUST((shared_file = open("disk/cold", O_RDONLY | O_DIRECT)) >= 0);
    become("seeker", 1, 0);
    run_jobs("scan", reading_job, false);
}

static void committing_job(bool is_slow)
{
    MUST(write(shared_file, block, PAGE) > 0);
    MUST(!is_slow || !fsync(shared_file));
    compute(400);
}

static void journal(void)
{
    MUST((shared_file = open("disk/ledger", O_WRONLY | O_CREAT, 0600)) >= 0);
    become("ledger", 1, 0);
    run_jobs("commit", committing_job, false);
}

static const volatile char *mapped;

static void touching_job(bool is_slow)
{
    for (size_t i = 0; i < (is_slow ? 17 : 1); i++)
        (void)mapped[i * 8 * PAGE];
    compute(400);
}

static void major_faults(void)
{
    int fd = open("disk/cold", O_RDONLY);
    MUST(fd >= 0 && !posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED));
    void *file = mmap(NULL, MIB, PROT_READ, MAP_SHARED, fd, 0);
    MUST(file != MAP_FAILED && !madvise(file, MIB, MADV_RANDOM));
    mapped = file;
    become("speller", 1, 0);
    run_jobs("word", touching_job, false);
}

static void growing_job(bool is_slow)
{
    if (is_slow)
        map(4 * MIB, MAP_PRIVATE | MAP_POPULATE);
    compute(400);
}

/* Its cgroup has room for 8 MiB, and swap is on zram. */
static void reclaim(void)
{
    become("importer", 1, 0);
    write_file("cgroup/small/cgroup.procs", "0");
    noise(7 * MIB);
    run_jobs("batch", growing_job, false);
}

static void compacting_job(bool is_slow)
{
    if (is_slow)
        write_file("/proc/sys/vm/compact_memory", "1");
    compute(400);
}

static void compaction(void)
{
    become("hugetool", 1, 0);
    run_jobs("reserve", compacting_job, false);
}

int main(int count, char **arguments)
{
    /* clang-format off */
#define CASE(name) {#name, name}
    static const struct { const char *name; void (*run)(void); } cases[] = {
        CASE(hog), CASE(softirq), CASE(kworker), CASE(quota), CASE(rt_limit), CASE(deadline), CASE(fair_server),
        CASE(inversion), CASE(inheritance), CASE(mmap_lock), CASE(inode_lock), CASE(pipe_sleep),
        CASE(socket_compute), CASE(futex_compute), CASE(binder_sleep), CASE(network), CASE(direct_read),
        CASE(journal), CASE(major_faults), CASE(reclaim), CASE(compaction), CASE(healthy),
    };
    /* clang-format on */
    for (size_t i = 0; count == 2 && i < sizeof(cases) / sizeof(*cases); i++) {
        if (strcmp(arguments[1], cases[i].name) != 0)
            continue;
        MUST((marker_file = open("/sys/kernel/tracing/trace_marker", O_WRONLY)) >= 0);
        /* A library's page that had to be read later would be a stall of its own. */
        MUST(!mlockall(MCL_CURRENT) && !munlockall());
        prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
        go = map(2 * sizeof(*go), MAP_SHARED);
        done = go + 1;
        sem_init(go, 1, 0);
        sem_init(done, 1, 0);
        calibrate();
        cases[i].run();
        _exit(0);
    }
    fprintf(stderr, "usage: stalls CASE\n");
    return 2;
}
