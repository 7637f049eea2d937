/* A sample's stacks: from its call chain, from a chain that the kernel deferred, or by unwinding. */
#include "base/writer.h"
#include "formats/perf/symbols.h"
#include "symbols/registers.h"

/* Words from here up are not addresses, but say whose the next ones are. */
#define FIRST_MARK ((uint64_t)-4095)
#define KERNEL_MARK ((uint64_t)-128)
#define USER_MARK ((uint64_t)-512)
#define DEFERRED_MARK ((uint64_t)-640)
#define FRAME_LIMIT 256

struct kt_perf_deferred {
    uint64_t cookie;
    uint32_t at, size;
};

struct gathering {
    struct kt_perf *perf;
    struct kt_map by_hash; /* of chains: a place among the deferred, plus one */
};

static kt_error *gather_deferred(struct kt_span chunk, void *data)
{
    struct gathering *gathering = data;
    struct kt_perf_symbols *symbols = gathering->perf->symbols;
    struct kt_perf_record record;
    for (struct kt_span bytes;
         kt_perf_next_record(&chunk, gathering->perf->attrs.big_endian, &record, &bytes);) {
        struct kt_reader reader = kt_perf_body(gathering->perf, bytes);
        uint64_t cookie = kt_read_number(&reader, 8), count = kt_read_number(&reader, 8);
        struct kt_span chain = kt_read_span(&reader, 8 * KT_MIN(count, UINT16_MAX));
        struct kt_map_slot *slot = kt_map_insert(&gathering->by_hash, kt_hash_span(0, chain));
        KT_NEED(slot && symbols->chains.size < UINT32_MAX / 2);
        struct kt_perf_deferred like =
            slot->number ? symbols->deferred.items[slot->number - 1] : (struct kt_perf_deferred){0};
        if (!slot->number ||
            !kt_span_equal(chain,
                           (struct kt_span){kt_buffer_since(&symbols->chains, like.at).data, like.size})) {
            like =
                (struct kt_perf_deferred){.at = (uint32_t)symbols->chains.size, .size = (uint32_t)chain.size};
            kt_put_span(&symbols->chains, chain);
        }
        like.cookie = cookie;
        KT_NEED(!symbols->chains.failed && KT_PUSH(&symbols->deferred, like));
        slot->number = symbols->deferred.count;
    }
    return NULL;
}

static int compare_cookies(const void *a, const void *b)
{
    return KT_COMPARE(((const struct kt_perf_deferred *)a)->cookie,
                      ((const struct kt_perf_deferred *)b)->cookie);
}

static kt_error *find_deferred(struct kt_perf *perf, uint64_t cookie, struct kt_span *chain)
{
    struct kt_perf_symbols *symbols = perf->symbols;
    if (!atomic_load(&symbols->has_deferred)) {
        struct gathering gathering = {.perf = perf};
        kt_error *error = NULL;
        pthread_mutex_lock(&symbols->lock);
        if (!symbols->has_deferred) {
            error = kt_extents_visit(perf->extents, KT_PERF_DEFERRED_LANE, gather_deferred, &gathering);
            KT_SORT(&symbols->deferred, compare_cookies);
            atomic_store(&symbols->has_deferred, true);
        }
        pthread_mutex_unlock(&symbols->lock);
        kt_map_free(&gathering.by_hash);
        KT_TRY(error);
    }
    const struct kt_perf_deferred *found =
        symbols->deferred.count
            ? bsearch(&(struct kt_perf_deferred){.cookie = cookie}, symbols->deferred.items,
                      symbols->deferred.count, sizeof(*found), compare_cookies)
            : NULL;
    if (found && found->size)
        *chain = (struct kt_span){symbols->chains.data + found->at, found->size};
    return NULL;
}

static size_t unwind(struct kt_perf *perf, const struct kt_perf_origin *origin, int32_t process,
                     const struct kt_perf_tail *tail, struct kt_scratch *scratch, uint64_t *frames)
{
    struct kt_sampled_registers sampled = {perf->source->architecture ? perf->source->architecture
                                                                      : "an unknown architecture",
                                           4 * (unsigned)tail->register_abi, perf->attrs.big_endian,
                                           origin->attr->user_registers, tail->registers};
    struct kt_thread_state state;
    if (!kt_thread_state_of(&sampled, &state)) {
        KT_SOURCE_NOTICE(perf->source, KT_WARNING, "the stacks of %d-bit tasks on %s cannot be unwound",
                         tail->register_abi == 1 ? 32 : 64, sampled.architecture);
        return 0;
    }
    state.stack = tail->stack;
    size_t count = state.pc ? kt_unwind(kt_perf_mappings(perf), process, origin->time, &state, scratch,
                                        frames, FRAME_LIMIT)
                            : 0;
    for (size_t i = 0; i < count; i++)
        kt_store((char *)&frames[i], frames[i], 8, state.big_endian);
    return count;
}

/* A stack's words lie side by side. Those of a guest or a hypervisor have no names here, and are left out. */
static void split_chain(struct kt_span chain, uint64_t mark, bool big_endian, struct kt_span *kernel,
                        struct kt_span *user, uint64_t *cookie)
{
    for (size_t at = 0, start = 0; at <= chain.size; at += 8) {
        uint64_t word = at < chain.size ? kt_load64(chain.data + at, big_endian) : FIRST_MARK;
        if (word < FIRST_MARK)
            continue;
        if (at > start && mark == DEFERRED_MARK)
            *cookie = kt_load64(chain.data + start, big_endian);
        else if (at > start && (mark == KERNEL_MARK || mark == USER_MARK))
            *(mark == KERNEL_MARK ? kernel : user) = (struct kt_span){chain.data + start, at - start};
        mark = word;
        start = at + 8;
    }
}

kt_error *kt_perf_add_context(struct kt_perf *perf, const struct kt_perf_origin *origin, size_t sample_at,
                              const struct kt_perf_tail *tail, struct kt_scratch *scratch,
                              struct kt_buffer *bytes, size_t *context_at)
{
    const struct kt_perf_attr *attr = origin->attr;
    const char *sample = bytes->data + sample_at;
    bool big_endian = perf->attrs.big_endian;
    unsigned mode = kt_load16(sample + 4, big_endian) & KT_PERF_MODE;
    struct kt_perf_context context = {
        .process = attr->sample.tid ? (int32_t)kt_load32(sample + attr->sample.tid, big_endian) : -1};
    struct kt_span kernel = {sample, 0}, user = kernel, made = {0};
    struct kt_span chain =
        tail->chain.size || !attr->sample.ip ? tail->chain : (struct kt_span){sample + attr->sample.ip, 8};
    uint64_t cookie = 0, frames[FRAME_LIMIT];
    split_chain(chain,
                mode == KT_PERF_IN_KERNEL ? KERNEL_MARK
                : mode == KT_PERF_IN_USER ? USER_MARK
                                          : FIRST_MARK,
                big_endian, &kernel, &user, &cookie);
    if (cookie)
        KT_TRY(find_deferred(perf, cookie, &made));
    else if (scratch && tail->registers.size && tail->stack.size && user.size <= 8)
        made = (struct kt_span){(const char *)frames,
                                8 * unwind(perf, origin, context.process, tail, scratch, frames)};
    size_t kernel_at = (size_t)(kernel.data - bytes->data),
           user_at = made.size ? bytes->size : (size_t)(user.data - bytes->data);
    kt_put_span(bytes, made);
    *context_at = bytes->size;
    context.kernel = (struct kt_perf_stack){(int32_t)(kernel_at - *context_at), (uint32_t)kernel.size / 8};
    context.user = (struct kt_perf_stack){(int32_t)(user_at - *context_at),
                                          (uint32_t)(made.size ? made.size : user.size) / 8};
    kt_put(bytes, &context, sizeof(context));
    KT_NEED(!bytes->failed && bytes->size < INT32_MAX);
    return NULL;
}
