#include "formats/stm/frames.h"

#include "base/io/file.h"
#include "base/marks.h"

#include <opencsd/c_api/opencsd_c_api.h>
#include <pthread.h>

#define PIECE_SIZE (256 * KT_KIB)
#define DECODER_NAME "KESTRACE_BYTES"
#define HALF_SYNC 0x7fff
#define FULL_SYNC 0x7fffffff
/* Linux puts this many full syncs in place of a frame where a buffer has wrapped. */
#define BARRIER_SYNCS 4

struct deformatter {
    struct kt_trace_ids *ids; /* one of these two is set */
    struct kt_stp_stream *stream;
    unsigned ones[KT_LAST_TRACE_ID + 1]; /* bytes of 0xff in a row */
    struct kt_buffer raw, frames, bytes;
    ocsd_trc_index_t index; /* how much the library has had, which it checks */
    unsigned syncs;         /* in a row */
    bool is_port;           /* a trace port's syncs are only padding */
};

/*
 * The library registers decoders for the whole process, and never frees their names. So one tree, with a
 * decoder for each trace id, serves every capture in turn.
 */
static struct {
    pthread_mutex_t lock;
    dcd_tree_handle_t tree;
    uint8_t ids[KT_LAST_TRACE_ID + 1]; /* each decoder's handle points at its own */
    struct deformatter *user;
} library = {.lock = PTHREAD_MUTEX_INITIALIZER};

static ocsd_datapath_resp_t receive(const void *handle, const ocsd_datapath_op_t operation,
                                    const ocsd_trc_index_t index, const uint32_t size, const uint8_t *bytes,
                                    uint32_t *used)
{
    struct deformatter *user = library.user;
    uint8_t id = *(const uint8_t *)handle;
    (void)index;
    if (operation != OCSD_OP_DATA)
        return OCSD_RESP_CONT;
    *used = size;
    if (user->stream && id == user->stream->trace_id)
        kt_put(&user->bytes, bytes, size);
    for (uint32_t i = 0; user->ids && i < size; i++) {
        user->ones[id] = bytes[i] == 0xff ? user->ones[id] + 1 : 0;
        user->ids->has_async[id] |= user->ones[id] >= KT_ASYNC_BYTES;
    }
    return OCSD_RESP_CONT;
}

static void ignore_flags(const void *handle, const int flags)
{
    (void)handle, (void)flags;
}

static ocsd_err_t create_receiver(const int flags, const void *receiver, const ocsd_extern_dcd_cb_fns *calls,
                                  ocsd_extern_dcd_inst_t *instance)
{
    (void)flags, (void)calls;
    *instance = (ocsd_extern_dcd_inst_t){receive, ignore_flags, (void *)receiver, (char *)DECODER_NAME,
                                         *(const uint8_t *)receiver};
    return OCSD_OK;
}

static ocsd_err_t destroy_receiver(const void *receiver)
{
    (void)receiver;
    return OCSD_OK;
}

static ocsd_err_t tell_id(const void *receiver, unsigned char *id)
{
    *id = *(const uint8_t *)receiver;
    return OCSD_OK;
}

static kt_error *create_tree(const struct kt_input *input)
{
    static ocsd_extern_dcd_fact_t factory = {create_receiver, destroy_receiver, tell_id, NULL,
                                             OCSD_PROTOCOL_END};
    /* Should this fail, so does making a decoder. */
    if (factory.protocol_id == OCSD_PROTOCOL_END)
        ocsd_register_custom_decoder(DECODER_NAME, &factory);
    dcd_tree_handle_t tree = ocsd_create_dcd_tree(OCSD_TRC_SRC_FRAME_FORMATTED, OCSD_DFRMTR_FRAME_MEM_ALIGN);
    for (uint8_t id = 1, made_id; tree && id <= KT_LAST_TRACE_ID; id++) {
        library.ids[id] = id;
        if (ocsd_dt_create_decoder(tree, DECODER_NAME, OCSD_CREATE_FLG_PACKET_PROC, &library.ids[id],
                                   &made_id) != OCSD_OK) {
            ocsd_destroy_dcd_tree(tree);
            tree = NULL;
        }
    }
    library.tree = tree;
    return tree ? NULL : kt_fail(KT_SYSTEM, "%s: libopencsd cannot make a decoder", input->name);
}

static void reset_tree(void)
{
    ocsd_dt_process_data(library.tree, OCSD_OP_RESET, 0, 0, NULL, NULL);
}

/* Hands over the whole frames, and keeps the part of one. */
static kt_error *unpack_frames(struct deformatter *deformatter)
{
    struct kt_buffer *frames = &deformatter->frames;
    struct kt_stp_stream *stream = deformatter->stream;
    uint32_t size = (uint32_t)(frames->size - frames->size % KT_FRAME_SIZE), used = 0;
    if (!size)
        return NULL;
    ocsd_datapath_resp_t response = ocsd_dt_process_data(library.tree, OCSD_OP_DATA, deformatter->index, size,
                                                         (const uint8_t *)frames->data, &used);
    if (OCSD_DATA_RESP_IS_FATAL(response) || used != size)
        return kt_fail(KT_BAD_INPUT, "libopencsd cannot take its CoreSight frames apart (error %d)",
                       (int)response);
    deformatter->index += size;
    memmove(frames->data, frames->data + size, frames->size -= size);
    KT_NEED(!deformatter->bytes.failed);
    if (!stream)
        return NULL;
    if (!kt_write_at(stream->file.fd, stream->file.size, deformatter->bytes.data, deformatter->bytes.size))
        return kt_fail_errno("cannot write a temporary file (TMPDIR chooses the folder)");
    stream->file.size += deformatter->bytes.size;
    deformatter->bytes.size = 0;
    return NULL;
}

static kt_error *end_syncs(struct deformatter *deformatter)
{
    deformatter->is_port |= deformatter->syncs % BARRIER_SYNCS != 0;
    deformatter->syncs = 0;
    if (deformatter->is_port)
        return NULL;
    KT_TRY(unpack_frames(deformatter));
    reset_tree();
    KT_NEED(!deformatter->stream || KT_PUSH(&deformatter->stream->breaks, deformatter->stream->file.size));
    return NULL;
}

/* Copies bytes that are no part of a sync, and returns how many. Both kinds end in a half sync. */
static size_t copy_up_to_sync(char *to, const char *from, size_t size)
{
    typedef uint16_t halves __attribute__((vector_size(16)));
    const uint16_t sync = KT_HOST_BIG_ENDIAN ? __builtin_bswap16(HALF_SYNC) : HALF_SYNC;
    size_t at = 0;
    for (; at + sizeof(halves) <= size; at += sizeof(halves)) {
        kt_bytes16 bytes = kt_load_bytes16(from + at);
        if (kt_first_mark((kt_bytes16)((halves)bytes == sync)) < sizeof(halves))
            break;
        memcpy(to + at, &bytes, sizeof(bytes));
    }
    /* The last two may begin a full sync. */
    return at ? at - 2 : 0;
}

/* The library has to be told beforehand which syncs there are, so they are taken out here. Leaves `*at` where
 * it stopped. */
static kt_error *parse_piece(struct deformatter *deformatter, size_t size, size_t *at)
{
    struct kt_buffer *frames = &deformatter->frames;
    const char *raw = deformatter->raw.data;
    KT_NEED(kt_buffer_reserve(frames, size + 2));
    for (*at = 0; *at + 2 <= size; *at += 2) {
        if (*at + 4 <= deformatter->raw.size && kt_load32(raw + *at, false) == FULL_SYNC) {
            frames->size -= frames->size % KT_FRAME_SIZE;
            deformatter->syncs++;
            *at += 2;
        } else if (kt_load16(raw + *at, false) == HALF_SYNC) {
            deformatter->is_port = true;
        } else {
            if (deformatter->syncs)
                KT_TRY(end_syncs(deformatter));
            memcpy(frames->data + frames->size, raw + *at, 2);
            size_t more = copy_up_to_sync(frames->data + frames->size + 2, raw + *at + 2, size - *at - 2);
            frames->size += 2 + more;
            *at += more;
        }
    }
    return unpack_frames(deformatter);
}

static kt_error *deformat(struct deformatter *deformatter, const struct kt_input *input, uint64_t offset,
                          uint64_t limit)
{
    pthread_mutex_lock(&library.lock);
    library.user = deformatter;
    kt_error *error = library.tree ? NULL : create_tree(input);
    for (size_t taken = 0; !error && offset + 2 <= KT_MIN(limit, input->size); offset += taken) {
        deformatter->raw.size = 0;
        if (!(error = kt_input_read(input, offset, PIECE_SIZE + 2, &deformatter->raw)))
            error = parse_piece(deformatter, KT_MIN(deformatter->raw.size, PIECE_SIZE), &taken);
    }
    if (library.tree)
        reset_tree();
    library.user = NULL;
    pthread_mutex_unlock(&library.lock);
    kt_buffer_free(&deformatter->raw);
    kt_buffer_free(&deformatter->frames);
    kt_buffer_free(&deformatter->bytes);
    return error;
}

kt_error *kt_frames_find_ids(const struct kt_input *input, uint64_t start, uint64_t limit,
                             struct kt_trace_ids *ids)
{
    *ids = (struct kt_trace_ids){0};
    return deformat(&(struct deformatter){.ids = ids}, input, start, limit);
}

kt_error *kt_frames_extract(const struct kt_input *input, uint64_t start, struct kt_stp_stream *stream)
{
    KT_TRY(kt_scratch_or_memory_file(&stream->file.fd));
    return deformat(&(struct deformatter){.stream = stream}, input, start, UINT64_MAX);
}
