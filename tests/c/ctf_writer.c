/* Each case gets a folder to write and a CTF version. test_ctf_writer.py reads what they leave there. */
#include "check.h"

#include <kestrace/ctf_writer.h>

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define LIST(type, ...) (const type[]){__VA_ARGS__}, COUNT(((const type[]){__VA_ARGS__}))
#define FIELDS(...) LIST(struct kt_ctf_field, __VA_ARGS__)
#define LABELS(...) .labels = LIST(struct kt_ctf_label, __VA_ARGS__)
#define VALUES(...) LIST(struct kt_ctf_value, __VA_ARGS__)
#define ITEMS(...)                                                                                           \
    {                                                                                                        \
        {.items = (const struct kt_ctf_value[]){__VA_ARGS__}}, COUNT(((struct kt_ctf_value[]){__VA_ARGS__})) \
    }
#define REFUSED(call, part) CHECK_ERROR(call, KT_BAD_USAGE, part)
#define THREADS 4

#pragma GCC diagnostic ignored "-Wmissing-field-initializers"

struct trace {
    kt_ctf_writer *writer;
    kt_ctf_stream_type *type;
    const kt_ctf_event_type *tick;
};

static kt_error *declare(const struct trace *trace, const kt_ctf_event_type **type,
                         const struct kt_ctf_field *fields, size_t count)
{
    struct kt_ctf_event_type_options options = {sizeof(options), "e", fields, count};
    return kt_ctf_stream_type_add_event(trace->type, &options, type);
}

static struct trace begin_with(char **arguments, struct kt_ctf_options options)
{
    struct trace trace;
    options.size = sizeof(options);
    options.version = (unsigned)(arguments[1][0] - '0');
    OK(kt_ctf_writer_create(arguments[0], &options, &trace.writer));
    OK(kt_ctf_writer_add_stream_type(trace.writer, NULL, &trace.type));
    OK(declare(&trace, &trace.tick, FIELDS({"n", .bits = 32})));
    return trace;
}

static struct trace begin(char **arguments)
{
    return begin_with(arguments, (struct kt_ctf_options){0});
}

static kt_ctf_stream *open_stream(const struct trace *trace, struct kt_ctf_stream_options options)
{
    kt_ctf_stream *stream;
    options.size = sizeof(options);
    OK(kt_ctf_stream_open(trace->type, &options, &stream));
    return stream;
}

static kt_error *tick(const struct trace *trace, kt_ctf_stream *stream, int64_t time, uint64_t n)
{
    return kt_ctf_stream_append(stream, trace->tick, time, VALUES({.u = n}));
}

static void end(const struct trace *trace)
{
    OK(kt_ctf_writer_finish(trace->writer));
    kt_ctf_writer_close(trace->writer);
}

static void every_kind(char **arguments)
{
    struct trace trace = begin_with(arguments, (struct kt_ctf_options){.byte_order = KT_CTF_BIG_ENDIAN});
    OK(kt_ctf_writer_set_text(trace.writer, "hostname", "replaced"));
    OK(kt_ctf_writer_set_text(trace.writer, "hostname", "box"));
    OK(kt_ctf_writer_set_text(trace.writer, "note", "\"};\\\n\t1"));
    OK(kt_ctf_writer_set_number(trace.writer, "level", -3));
    const kt_ctf_event_type *type;
    OK(declare(
        &trace, &type,
        FIELDS(
            {"a", .bits = 3}, {"b", KT_CTF_SIGNED, 13}, {"event", .bits = 16, 64, KT_CTF_LITTLE_ENDIAN, 16},
            {"_r", KT_CTF_REAL, 32}, {"s", KT_CTF_STRING}, {"on", KT_CTF_BOOLEAN},
            {"head", KT_CTF_STRUCT, .members = FIELDS({"n", .bits = 8})},
            {"kind", .bits = 24, LABELS({"X", 0, 0}, {"Y", 1, 9})},
            {"grid", KT_CTF_ARRAY, .length = 2,
             .members =
                 FIELDS({.kind = KT_CTF_SEQUENCE, .depends_on = "head.n", .members = FIELDS({.bits = 5})})},
            {"v", KT_CTF_VARIANT, .depends_on = "kind",
             .members = FIELDS({"X", KT_CTF_REAL}, {"Y", KT_CTF_STRING})},
            {"raw", KT_CTF_BYTES}, {"last", .bits = 1})));
    OK(kt_ctf_stream_append(open_stream(&trace, (struct kt_ctf_stream_options){0}), type, 5,
                            VALUES({.u = 5}, {.i = -4096}, {.u = 0xbeef}, {.real = 1.5},
                                   {.text = "abcdef", 3}, {.u = 1}, ITEMS({.u = 1}), {.u = 7},
                                   ITEMS(ITEMS({.u = 31}), ITEMS({.u = 2})), ITEMS({.text = "y"}),
                                   {.bytes = "\1\377", 2}, {.u = 1})));
    end(&trace);
}

static void chunks(char **arguments)
{
    struct trace trace = begin(arguments);
    kt_ctf_stream *streams[3];
    for (size_t i = 0; i < COUNT(streams); i++)
        streams[i] = open_stream(&trace, (struct kt_ctf_stream_options){.packet_size = 200});
    for (int round = 0; round < 4; round++)
        for (int cpu = 0; cpu < 3; cpu++)
            for (int n = 75 * round + cpu; n < 75 * (round + 1); n += 3)
                OK(tick(&trace, streams[cpu], 10 * n, (uint64_t)n));
    REFUSED(tick(&trace, streams[1], 7, 0), "stream 'stream_0_1', event 'e': time goes back from 2980 to 7");
    REFUSED(tick(&trace, streams[1], -1, 0), "negative");
    end(&trace);
}

struct worker {
    pthread_t thread;
    struct trace trace;
    int number;
};

static void *work(void *data)
{
    struct worker *worker = data;
    kt_ctf_stream *stream = open_stream(&worker->trace, (struct kt_ctf_stream_options){.packet_size = 1000});
    for (int n = worker->number; n < 2000; n += THREADS) {
        if (n % 100 < THREADS) {
            OK(declare(&worker->trace, &worker->trace.tick, FIELDS({"n", .bits = 11 + (unsigned)n / 100})));
            OK(kt_ctf_writer_flush(worker->trace.writer));
        }
        OK(tick(&worker->trace, stream, n, (uint64_t)n));
    }
    return NULL;
}

static void threads(char **arguments)
{
    struct trace trace = begin(arguments);
    struct worker workers[THREADS];
    for (int i = 0; i < THREADS; i++) {
        workers[i] = (struct worker){.trace = trace, .number = i};
        CHECK(pthread_create(&workers[i].thread, NULL, work, &workers[i]) == 0);
    }
    for (int i = 0; i < THREADS; i++)
        pthread_join(workers[i].thread, NULL);
    end(&trace);
}

/* Each run of ten comes backwards. The two alignments make padding depend on the final order. */
static void window(char **arguments)
{
    struct trace trace = begin(arguments);
    const kt_ctf_event_type *types[2];
    OK(declare(&trace, &types[0], FIELDS({"n", .bits = 11})));
    OK(declare(&trace, &types[1], FIELDS({"n", .bits = 32, .alignment = 128})));
    kt_ctf_stream *stream =
        open_stream(&trace, (struct kt_ctf_stream_options){.reorder_window = 9, .packet_size = 500});
    for (int i = 0; i < 300; i++) {
        int n = i / 10 * 10 + 9 - i % 10;
        OK(kt_ctf_stream_append(stream, types[n % 3 == 0], n, VALUES({.i = n})));
    }
    REFUSED(tick(&trace, stream, 289, 0), "from 299 to 289, further than its window of 9");
    REFUSED(tick(&trace, stream, 295, 1ULL << 32), "does not fit");

    stream = open_stream(&trace, (struct kt_ctf_stream_options){.reorder_window = 1000, .reorder_limit = 2});
    OK(tick(&trace, stream, 500, 301));
    OK(tick(&trace, stream, 500, 302));
    OK(tick(&trace, stream, 400, 300));
    REFUSED(tick(&trace, stream, 399, 0), "from 400 to 399, and the former is written already");
    end(&trace);
}

static void losses(char **arguments)
{
    struct trace trace = begin(arguments);
    kt_ctf_stream *stream = open_stream(&trace, (struct kt_ctf_stream_options){.reorder_window = 5});
    OK(kt_ctf_stream_discard(stream, 10, 3));
    OK(tick(&trace, stream, 10, 0));
    OK(tick(&trace, stream, 22, 1));
    OK(kt_ctf_stream_discard(stream, 20, 5000000000));
    OK(kt_ctf_stream_discard(stream, 25, 0));
    OK(kt_ctf_stream_discard(stream, 30, -1));
    REFUSED(kt_ctf_stream_discard(stream, 5, 1), "time goes back");
    end(&trace);
}

static void slow_clock(char **arguments)
{
    struct trace trace = begin(arguments);
    struct kt_ctf_clock_options clock = {sizeof(clock), "slow", .frequency = 1000, .offset_seconds = 5};
    struct kt_ctf_stream_type_options type = {sizeof(type)};
    OK(kt_ctf_writer_add_clock(trace.writer, &clock, &type.clock));
    OK(kt_ctf_writer_add_stream_type(trace.writer, &type, &trace.type));
    OK(declare(&trace, &trace.tick, FIELDS({"n", .bits = 32})));
    OK(tick(&trace, open_stream(&trace, (struct kt_ctf_stream_options){0}), 250, 0));
    end(&trace);
}

static void separate_runs(char **arguments)
{
    for (uint64_t run = 0; run < 2; run++) {
        struct trace trace = begin_with(
            arguments,
            (struct kt_ctf_options){.uuid = (const uint8_t[16]){1, 2}, .in_place = true, .replace = run});
        kt_ctf_stream *stream = open_stream(&trace, (struct kt_ctf_stream_options){.instance_id = &run});
        for (uint64_t n = run; n < 6; n += 2)
            OK(tick(&trace, stream, (int64_t)n, n));
        end(&trace);
    }
}

static void bad_declarations(char **arguments)
{
    struct trace trace = begin(arguments);
    const kt_ctf_event_type *type;
    const struct kt_ctf_field byte = {.bits = 8}, tag = {"t", .bits = 2, LABELS({"A", 0, 1}, {"B", 1, 2})};
    REFUSED(declare(&trace, &type, FIELDS({"a", .bits = 65})),
            "event 'e': field 'a': an integer has at most 64");
    REFUSED(declare(&trace, &type, FIELDS({"a", KT_CTF_REAL, 16})), "32 or 64");
    REFUSED(declare(&trace, &type, FIELDS({"a", .alignment = 24})), "power of two");
    REFUSED(declare(&trace, &type, FIELDS({"a", .base = 7})), "base");
    REFUSED(declare(&trace, &type, FIELDS({"a"}, {"a"})), "another field");
    REFUSED(declare(&trace, &type, &byte, 1), "no name");
    REFUSED(declare(&trace, &type, FIELDS({"a", .bits = 2, LABELS({"A", 0, 4})})), "does not fit");
    REFUSED(declare(&trace, &type, FIELDS({"a", KT_CTF_ARRAY})), "one member");
    REFUSED(declare(&trace, &type, FIELDS({"a", KT_CTF_BYTES, .depends_on = "n"}, {"n"})),
            "no field 'n' comes before");
    REFUSED(declare(&trace, &type, FIELDS({"n", KT_CTF_SIGNED}, {"a", KT_CTF_BYTES, .depends_on = "n"})),
            "unsigned");
    REFUSED(declare(&trace, &type,
                    FIELDS(tag, {"v", KT_CTF_VARIANT, .depends_on = "t", .members = FIELDS({"C"})})),
            "no label 'C'");
    REFUSED(declare(&trace, &type,
                    FIELDS(tag, {"v", KT_CTF_VARIANT, .depends_on = "t", .members = FIELDS({"A"}, {"B"})})),
            "selects both");
    struct kt_ctf_field loop = {"a", KT_CTF_STRUCT, .members = &loop, 1};
    REFUSED(declare(&trace, &type, &loop, 1), "nested more than");
    if (arguments[1][0] == '1') {
        REFUSED(declare(&trace, &type, FIELDS({"a; b"})), "only letters");
        REFUSED(kt_ctf_writer_set_number(trace.writer, "env", 1), "keywords");
    }
    kt_ctf_stream *stream = open_stream(&trace, (struct kt_ctf_stream_options){0});
    struct kt_ctf_stream_options options = {sizeof(options), "../out"};
    REFUSED(kt_ctf_stream_open(trace.type, &options, &stream), "cannot be the name");
    options = (struct kt_ctf_stream_options){sizeof(options), "other", &(uint64_t){0}};
    REFUSED(kt_ctf_stream_open(trace.type, &options, &stream), "instance id 0");
    end(&trace);
}

/* Only the ticks are left. */
static void bad_values(char **arguments)
{
    struct trace trace = begin(arguments), other = trace;
    const kt_ctf_event_type *type, *mixed;
    OK(declare(&trace, &type,
               FIELDS({"n", .bits = 3}, {"a", KT_CTF_BYTES, .depends_on = "n"}, {"i", KT_CTF_SIGNED, 8})));
    OK(declare(&trace, &mixed,
               FIELDS({"a", .bits = 3, 1, KT_CTF_BIG_ENDIAN}, {"b", .bits = 3, 1, KT_CTF_LITTLE_ENDIAN})));
    OK(kt_ctf_writer_add_stream_type(trace.writer, NULL, &other.type));
    kt_ctf_stream *stream = open_stream(&trace, (struct kt_ctf_stream_options){0});
    for (int n = 0; n < 2; n++) {
        REFUSED(kt_ctf_stream_append(stream, type, 99, VALUES({.u = 8}, {.u = 0}, {.u = 0})),
                "8 does not fit in 3 unsigned");
        REFUSED(kt_ctf_stream_append(stream, type, 99, VALUES({.u = 1}, {.u = 0}, {.u = 0})),
                "has 0 items, but 'n' is 1");
        REFUSED(kt_ctf_stream_append(stream, type, 99, VALUES({.u = 0}, {.u = 0}, {.i = -129})),
                "-129 does not fit");
        REFUSED(kt_ctf_stream_append(stream, type, 99, NULL, 0), "takes 3 values, not 0");
        REFUSED(kt_ctf_stream_append(stream, mixed, 99, VALUES({.u = 0}, {.u = 0})), "within a byte");
        OK(tick(&trace, stream, n, (uint64_t)n));
    }
    REFUSED(tick(&trace, open_stream(&other, (struct kt_ctf_stream_options){0}), 0, 0),
            "another type of stream");
    OK(kt_ctf_writer_finish(trace.writer));
    REFUSED(tick(&trace, stream, 100, 0), "is finished");
    kt_ctf_writer_close(trace.writer);
}

/* Only the second of the three traces is left. */
static void whole_or_nothing(char **arguments)
{
    for (uint64_t round = 0; round < 3; round++) {
        struct trace trace = begin_with(arguments, (struct kt_ctf_options){.replace = round});
        kt_ctf_stream *stream = open_stream(&trace, (struct kt_ctf_stream_options){0});
        OK(tick(&trace, stream, 0, round != 1));
        OK(kt_ctf_stream_flush(stream));
        CHECK((access(arguments[0], F_OK) == 0) == (round > 0));
        if (round < 2)
            OK(kt_ctf_writer_finish(trace.writer));
        kt_ctf_writer_close(trace.writer);
    }
    kt_ctf_writer *writer;
    CHECK_ERROR(kt_ctf_writer_create(arguments[0], NULL, &writer), KT_SYSTEM, "exists");
}

static void full_disk(char **arguments)
{
    signal(SIGXFSZ, SIG_IGN);
    CHECK(setrlimit(RLIMIT_FSIZE, &(struct rlimit){20000, 20000}) == 0);
    struct trace trace = begin(arguments);
    kt_ctf_stream *stream = open_stream(&trace, (struct kt_ctf_stream_options){.packet_size = 4096});
    kt_error *error = NULL;
    for (int n = 0; !error && n < 10000; n++)
        error = tick(&trace, stream, n, 0);
    CHECK(error && kt_error_errno(error) == EFBIG);
    kt_error_free(error);
    CHECK_ERROR(tick(&trace, stream, 10000, 0), KT_SYSTEM, "stream_0_0");
    CHECK_ERROR(kt_ctf_writer_finish(trace.writer), KT_SYSTEM, "cannot write");
    kt_ctf_writer_close(trace.writer);
}

static void many_streams(char **arguments)
{
    CHECK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){32, 32}) == 0);
    struct trace trace = begin(arguments);
    for (int n = 0; n < 100; n++)
        OK(tick(&trace, open_stream(&trace, (struct kt_ctf_stream_options){0}), n, (uint64_t)n));
    end(&trace);
}

static void nothing(char **arguments)
{
    kt_ctf_writer *writer;
    struct kt_ctf_options options = {sizeof(options), (unsigned)(arguments[1][0] - '0')};
    OK(kt_ctf_writer_create(arguments[0], &options, &writer));
    end(&(struct trace){writer});
}

int main(int argc, char **argv)
{
    (void)argc;
    static const struct test_case cases[] = {CASE(every_kind),    CASE(chunks),
                                             CASE(threads),       CASE(window),
                                             CASE(losses),        CASE(slow_clock),
                                             CASE(separate_runs), CASE(bad_declarations),
                                             CASE(bad_values),    CASE(whole_or_nothing),
                                             CASE(full_disk),     CASE(many_streams),
                                             CASE(nothing),       {0}};
    return run_cases(cases, argv);
}
