#include "formats/ctf/writer/packets.h"

#include "base/io/file.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#define MAGIC 0xc1fc1fc1
#define HEADER_SIZE (4 + KT_OUT_UUID_SIZE + 4 + 8)

const struct kt_out_counter kt_out_counters[KT_OUT_COUNTERS] = {
    [KT_OUT_BEGIN] = {"timestamp_begin", "default-clock-timestamp"},
    [KT_OUT_END] = {"timestamp_end", "packet-end-default-clock-timestamp"},
    [KT_OUT_CONTENT] = {"content_size", "packet-content-length"},
    [KT_OUT_TOTAL] = {"packet_size", "packet-total-length"},
    [KT_OUT_DISCARDED] = {"events_discarded", "discarded-event-record-counter-snapshot"},
    [KT_OUT_NUMBER] = {"packet_seq_num", "packet-sequence-number"},
};

kt_error *kt_out_packets_start(struct kt_out_packets *packets, const struct kt_out_layout *layout,
                               const uint8_t *uuid, uint32_t type_id, uint64_t instance_id,
                               const struct kt_ctf_value *values)
{
    struct kt_out_encoder *encoder = &packets->encoder;
    bool big_endian = packets->big_endian = layout->big_endian;
    char *at = kt_buffer_reserve(&encoder->bytes, HEADER_SIZE);
    KT_NEED(at);
    at = kt_store_padded(at, MAGIC, 4, big_endian);
    if (uuid)
        at = mempcpy(at, uuid, KT_OUT_UUID_SIZE);
    at = kt_store_padded(kt_store_padded(at, type_id, 4, big_endian), instance_id, 8, big_endian);
    kt_buffer_commit(&encoder->bytes, at);
    packets->counters_at = (unsigned)encoder->bytes.size;
    kt_put_repeated(&encoder->bytes, '\0', 8 * KT_OUT_COUNTERS);
    KT_TRY(kt_out_encode_scope(encoder, layout, KT_OUT_PACKET, values));
    packets->head = encoder->bytes;
    packets->head_spare_bits = encoder->spare_bits;
    encoder->bytes = (struct kt_buffer){0};
    return NULL;
}

void kt_out_packets_free(struct kt_out_packets *packets)
{
    kt_out_encoder_free(&packets->encoder);
    kt_buffer_free(&packets->head);
}

static kt_error *check_failure(const struct kt_out_packets *packets, int failure)
{
    if (!failure)
        return NULL;
    errno = failure;
    return kt_fail_errno("cannot write %s/%s", packets->folder_name, packets->name);
}

kt_error *kt_out_packets_open(struct kt_out_packets *packets, int64_t time)
{
    struct kt_out_encoder *encoder = &packets->encoder;
    KT_TRY(check_failure(packets, packets->failure));
    KT_NEED(kt_buffer_reserve(&encoder->bytes, packets->head.size));
    encoder->origin = encoder->bytes.size;
    encoder->spare_bits = packets->head_spare_bits;
    kt_put_span(&encoder->bytes, kt_buffer_since(&packets->head, 0));
    packets->begin = time;
    packets->is_open = true;
    return NULL;
}

void kt_out_packets_abandon(struct kt_out_packets *packets)
{
    struct kt_out_encoder *encoder = &packets->encoder;
    if (encoder->bytes.size == encoder->origin + packets->head.size) {
        encoder->bytes.size = encoder->origin;
        packets->is_open = false;
    }
}

static void close_packet(struct kt_out_packets *packets)
{
    struct kt_out_encoder *encoder = &packets->encoder;
    if (!packets->is_open)
        return;
    uint64_t bits = 8 * (uint64_t)(encoder->bytes.size - encoder->origin);
    const uint64_t counters[KT_OUT_COUNTERS] = {
        [KT_OUT_BEGIN] = (uint64_t)packets->begin,     [KT_OUT_END] = (uint64_t)packets->end,
        [KT_OUT_CONTENT] = bits - encoder->spare_bits, [KT_OUT_TOTAL] = bits,
        [KT_OUT_DISCARDED] = packets->discarded,       [KT_OUT_NUMBER] = packets->number++};
    char *at = encoder->bytes.data + encoder->origin + packets->counters_at;
    for (size_t i = 0; i < KT_OUT_COUNTERS; i++)
        at = kt_store_padded(at, counters[i], 8, packets->big_endian);
    packets->is_open = false;
}

/* The file is open only while it is written, so that any number of streams fit the limit on descriptors. */
static int write_bytes(const struct kt_out_packets *packets, uint64_t offset, struct kt_span bytes)
{
    int fd = openat(packets->folder, packets->name, O_WRONLY | O_CLOEXEC);
    if (fd < 0)
        return errno;
    int failure = kt_write_at(fd, offset, bytes.data, bytes.size) ? 0 : errno;
    /* Half a packet would spoil a trace that is written in place. */
    if (failure && ftruncate(fd, (off_t)offset) != 0)
        failure = errno;
    if (close(fd) != 0 && !failure)
        failure = errno;
    return failure;
}

kt_error *kt_out_packets_flush(struct kt_out_packets *packets)
{
    struct kt_buffer *bytes = &packets->encoder.bytes;
    close_packet(packets);
    if (bytes->failed)
        packets->failure = ENOMEM;
    if (bytes->size && !packets->failure)
        packets->failure = write_bytes(packets, packets->file_size, kt_buffer_since(bytes, 0));
    packets->file_size += bytes->size;
    bytes->size = 0;
    return check_failure(packets, packets->failure);
}

kt_error *kt_out_packets_take(struct kt_out_packets *packets, struct kt_out_full_packets *full)
{
    struct kt_buffer spare = full->bytes;
    KT_NEED(!packets->encoder.bytes.failed);
    close_packet(packets);
    *full = (struct kt_out_full_packets){packets, packets->encoder.bytes, packets->file_size};
    packets->file_size += full->bytes.size;
    spare.size = 0;
    packets->encoder.bytes = spare;
    return NULL;
}

kt_error *kt_out_packets_store(const struct kt_out_full_packets *full)
{
    return check_failure(full->of, write_bytes(full->of, full->offset, kt_buffer_since(&full->bytes, 0)));
}

static kt_error *add_empty_packet(struct kt_out_packets *packets, int64_t time)
{
    KT_TRY(kt_out_packets_open(packets, time));
    packets->end = time;
    close_packet(packets);
    return NULL;
}

/* Readers see a loss as a change from one packet to the next, so a packet of its own places it exactly. */
kt_error *kt_out_packets_add_loss(struct kt_out_packets *packets, int64_t time, int64_t count)
{
    close_packet(packets);
    if (!packets->number)
        KT_TRY(add_empty_packet(packets, time));
    if (count < 0)
        packets->number++;
    else
        packets->discarded += (uint64_t)count;
    KT_TRY(add_empty_packet(packets, time));
    return kt_out_after_events(packets, time);
}
