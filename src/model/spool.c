#include "model/spool.h"

#include "base/io/file.h"

#include <unistd.h>

#define CHUNK_SIZE (256 * KT_KIB)
#define RUN_SIZE (8 * KT_MIB)
#define MERGE_WIDTH 64

/* The payload follows. A gap's is its count, and then its cause if it is damage. */
struct record {
    int64_t time;
    uint32_t size;
    int32_t pid;
    uint16_t type, stream;
} __attribute__((packed));

/* Chunks of records, in runs that are each in order. */
struct tape {
    int fd;
    KT_VECTOR(uint64_t) chunk_ends;
    KT_VECTOR(size_t) run_starts; /* chunk numbers */
    struct kt_buffer unwritten;
    int64_t last_time;
};

struct key {
    int64_t time;
    size_t at;
};

struct kt_spool {
    struct tape tape;
    struct kt_buffer held;
    KT_VECTOR(struct key) keys;
};

struct run_reader {
    size_t next_chunk, end_chunk, at;
    struct kt_buffer bytes;
};

static const struct record *record_at(const struct kt_buffer *bytes, size_t at)
{
    return (const struct record *)(bytes->data + at);
}

static uint64_t chunk_start(const struct tape *tape, size_t number)
{
    return number ? tape->chunk_ends.items[number - 1] : 0;
}

static void free_tape(struct tape *tape)
{
    if (tape->fd >= 0)
        close(tape->fd);
    free(tape->chunk_ends.items);
    free(tape->run_starts.items);
    kt_buffer_free(&tape->unwritten);
}

static kt_error *end_chunk(struct tape *tape)
{
    uint64_t start = chunk_start(tape, tape->chunk_ends.count);
    KT_NEED(!tape->unwritten.failed);
    if (!tape->unwritten.size)
        return NULL;
    if (tape->fd < 0)
        KT_TRY(kt_scratch_or_memory_file(&tape->fd));
    if (!kt_write_at(tape->fd, start, tape->unwritten.data, tape->unwritten.size))
        return kt_fail_errno("cannot sort events in a temporary file (TMPDIR chooses the folder)");
    KT_NEED(KT_PUSH(&tape->chunk_ends, start + tape->unwritten.size));
    tape->unwritten.size = 0;
    return NULL;
}

static kt_error *write_record(struct tape *tape, const struct record *record)
{
    bool starts_run = !tape->run_starts.count || record->time < tape->last_time;
    if (starts_run || tape->unwritten.size >= CHUNK_SIZE)
        KT_TRY(end_chunk(tape));
    KT_NEED(!starts_run || KT_PUSH(&tape->run_starts, tape->chunk_ends.count));
    kt_put(&tape->unwritten, record, sizeof(*record) + record->size);
    tape->last_time = record->time;
    return NULL;
}

static kt_error *read_chunk(const struct tape *tape, size_t number, struct kt_buffer *to)
{
    uint64_t start = chunk_start(tape, number), end = tape->chunk_ends.items[number];
    to->size = 0;
    return kt_file_read(&(struct kt_file){.path = "a temporary file", .size = end, .fd = tape->fd}, start,
                        end - start, to);
}

kt_error *kt_spool_create(struct kt_spool **spool)
{
    KT_NEED(*spool = calloc(1, sizeof(**spool)));
    (*spool)->tape.fd = -1;
    return NULL;
}

void kt_spool_free(struct kt_spool *spool)
{
    if (!spool)
        return;
    free_tape(&spool->tape);
    kt_buffer_free(&spool->held);
    free(spool->keys.items);
    free(spool);
}

static int compare_keys(const void *a, const void *b)
{
    const struct key *x = a, *y = b;
    return x->time != y->time ? KT_COMPARE(x->time, y->time) : KT_COMPARE(x->at, y->at);
}

/* Most inputs are nearly in order. Insertion costs them little, and is given up on the others. */
static void sort_keys(struct kt_spool *spool)
{
    struct key *keys = spool->keys.items;
    for (size_t i = 1, moves = 0; i < spool->keys.count; i++) {
        struct key key = keys[i];
        size_t at = i;
        for (; at && keys[at - 1].time > key.time; at--)
            keys[at] = keys[at - 1];
        keys[at] = key;
        if ((moves += i - at) > 8 * spool->keys.count) {
            KT_SORT(&spool->keys, compare_keys);
            return;
        }
    }
}

static kt_error *write_held(struct kt_spool *spool)
{
    KT_NEED(!spool->held.failed);
    sort_keys(spool);
    for (size_t i = 0; i < spool->keys.count; i++)
        KT_TRY(write_record(&spool->tape, record_at(&spool->held, spool->keys.items[i].at)));
    spool->keys.count = spool->held.size = 0;
    return NULL;
}

kt_error *kt_spool_add(struct kt_spool *spool, const struct kt_batch *batch)
{
    KT_NEED(KT_RESERVE(&spool->keys, spool->keys.count + batch->count));
    for (size_t i = 0; i < batch->count; i++) {
        const struct kt_gap *gap = batch->type[i] == KT_GAP ? &batch->gaps.items[batch->offset[i]] : NULL;
        struct kt_span payload = gap ? kt_span_of(gap->damage ? gap->cause : "")
                                     : (struct kt_span){batch->bytes.data + batch->offset[i], batch->size[i]};
        struct record record = {batch->time[i], (uint32_t)(payload.size + (gap ? sizeof(gap->lost) : 0)),
                                batch->pid[i], batch->type[i], batch->stream[i]};
        spool->keys.items[spool->keys.count++] = (struct key){record.time, spool->held.size};
        kt_put(&spool->held, &record, sizeof(record));
        if (gap)
            kt_put(&spool->held, &gap->lost, sizeof(gap->lost));
        kt_put_span(&spool->held, payload);
    }
    return spool->held.size < RUN_SIZE ? NULL : write_held(spool);
}

kt_error *kt_spool_add_record(struct kt_spool *spool, int64_t time, struct kt_span bytes)
{
    KT_NEED(KT_PUSH(&spool->keys, (struct key){time, spool->held.size}));
    kt_put(&spool->held, &(struct record){.time = time, .size = (uint32_t)bytes.size}, sizeof(struct record));
    kt_put_span(&spool->held, bytes);
    return spool->held.size < RUN_SIZE ? NULL : write_held(spool);
}

/* The reader with the earliest record, the first of equals; or NULL at the end. */
static kt_error *find_earliest(const struct tape *tape, struct run_reader *readers, size_t count,
                               struct run_reader **earliest)
{
    int64_t time = 0;
    *earliest = NULL;
    for (struct run_reader *reader = readers; reader < readers + count; reader++) {
        if (KT_UNLIKELY(reader->at == reader->bytes.size)) {
            if (reader->next_chunk == reader->end_chunk)
                continue;
            KT_TRY(read_chunk(tape, reader->next_chunk++, &reader->bytes));
            reader->at = 0;
        }
        if (!*earliest || record_at(&reader->bytes, reader->at)->time < time) {
            time = record_at(&reader->bytes, reader->at)->time;
            *earliest = reader;
        }
    }
    return NULL;
}

static kt_error *merge_runs(const struct tape *from, size_t first, struct run_reader *readers,
                            struct tape *to)
{
    size_t count = KT_MIN(MERGE_WIDTH, from->run_starts.count - first);
    for (size_t i = 0; i < count; i++) {
        bool is_last = first + i + 1 == from->run_starts.count;
        readers[i].next_chunk = from->run_starts.items[first + i];
        readers[i].end_chunk = is_last ? from->chunk_ends.count : from->run_starts.items[first + i + 1];
    }
    for (struct run_reader *reader;;) {
        KT_TRY(find_earliest(from, readers, count, &reader));
        if (!reader)
            return end_chunk(to);
        const struct record *record = record_at(&reader->bytes, reader->at);
        KT_TRY(write_record(to, record));
        reader->at += sizeof(*record) + record->size;
    }
}

kt_error *kt_spool_finish(struct kt_spool *spool)
{
    KT_TRY(write_held(spool));
    KT_TRY(end_chunk(&spool->tape));
    kt_buffer_free(&spool->held);
    struct run_reader readers[MERGE_WIDTH] = {{0}};
    kt_error *error = NULL;
    while (!error && spool->tape.run_starts.count > 1) {
        struct tape merged = {.fd = -1};
        for (size_t first = 0; !error && first < spool->tape.run_starts.count; first += MERGE_WIDTH)
            error = merge_runs(&spool->tape, first, readers, &merged);
        free_tape(&spool->tape);
        spool->tape = merged;
    }
    for (size_t i = 0; i < MERGE_WIDTH; i++)
        kt_buffer_free(&readers[i].bytes);
    return error;
}

kt_error *kt_spool_replay(struct kt_spool *spool, kt_spool_visitor *visit, void *data)
{
    for (size_t number = 0; number < spool->tape.chunk_ends.count; number++) {
        KT_TRY(read_chunk(&spool->tape, number, &spool->held));
        for (size_t at = 0; at < spool->held.size;) {
            const struct record *record = record_at(&spool->held, at);
            KT_TRY(visit(record->time, (struct kt_span){(const char *)(record + 1), record->size}, data));
            at += sizeof(*record) + record->size;
        }
    }
    return NULL;
}

uint64_t kt_spool_size(const struct kt_spool *spool)
{
    return chunk_start(&spool->tape, spool->tape.chunk_ends.count);
}

bool kt_spool_next_chunk(const struct kt_spool *spool, struct kt_chunk *chunk)
{
    size_t number = chunk->size ? (size_t)chunk->state[0] + 1 : 0;
    if (number >= spool->tape.chunk_ends.count)
        return false;
    uint64_t start = chunk_start(&spool->tape, number);
    *chunk = (struct kt_chunk){start, spool->tape.chunk_ends.items[number] - start, {number}};
    return true;
}

static kt_error *add_gap(const struct kt_source *source, const struct record *record, struct kt_batch *batch)
{
    const char *payload = (const char *)(record + 1);
    int cause_size = (int)(record->size - sizeof(int64_t));
    if (cause_size)
        return kt_batch_add_damage(batch, source->input.name, "%.*s", cause_size, payload + sizeof(int64_t));
    return kt_batch_add_loss(batch, record->time, (int64_t)kt_load64(payload, KT_HOST_BIG_ENDIAN));
}

kt_error *kt_spool_decode(const struct kt_spool *spool, struct kt_source *source,
                          const struct kt_chunk *chunk, struct kt_batch *batch)
{
    if (chunk->state[0] >= spool->tape.chunk_ends.count)
        return kt_fail(KT_SYSTEM, "%s: the file changed while it was being read", source->input.name);
    KT_TRY(read_chunk(&spool->tape, (size_t)chunk->state[0], &batch->bytes));
    KT_TRY(kt_batch_reserve(batch, batch->bytes.size / sizeof(struct record)));
    batch->mixes_streams = true;
    for (size_t at = 0; at < batch->bytes.size;) {
        const struct record *record = record_at(&batch->bytes, at);
        size_t row = batch->count;
        if (record->type == KT_GAP) {
            KT_TRY(add_gap(source, record, batch));
        } else {
            KT_NEED(source->types[record->type].loaded || kt_type_load(&source->types[record->type]));
            batch->offset[row] = (uint32_t)(at + sizeof(*record));
            batch->size[row] = record->size;
            batch->pid[row] = record->pid;
            batch->type[row] = record->type;
            batch->count++;
        }
        batch->time[row] = record->time;
        batch->stream[row] = record->stream;
        at += sizeof(*record) + record->size;
    }
    return NULL;
}
