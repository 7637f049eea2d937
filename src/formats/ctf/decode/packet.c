/* Reads a stream's bytes through a window, and makes sense of a packet's header and context. */
#include "formats/ctf/decode/walk.h"

#include <inttypes.h>

/* Small enough to stay in a core's cache beside what is decoded from it. */
#define WINDOW_SIZE (64 * KT_KIB)
#define PROBE_SIZE (8 * KT_KIB)
#define HEADER_SIZE KT_KIB
/* Batches count their bytes in 32 bits. */
#define BATCH_BYTES_LIMIT (1024 * KT_MIB)

static uint64_t read_ahead(const struct kt_ctf_walk *walk, uint64_t at)
{
    const struct kt_ctf_packet *packet = &walk->packet;
    if (walk->pace == KT_CTF_HOP && !packet->content)
        return HEADER_SIZE;
    uint64_t until = walk->stop - KT_MIN(walk->stop, packet->file->start);
    if (packet->content / 8 <= walk->reader->whole_packet_size)
        until = KT_MAX(until, packet->offset + packet->content / 8);
    return KT_MIN(until - KT_MIN(until, at) + HEADER_SIZE,
                  walk->pace == KT_CTF_PROBE ? PROBE_SIZE : WINDOW_SIZE);
}

kt_error *kt_ctf_aim(struct kt_ctf_walk *walk, uint64_t wanted)
{
    struct kt_ctf_machine *machine = &walk->machine;
    const struct kt_ctf_packet *packet = &walk->packet;
    uint64_t at = packet->offset + machine->position / 8;
    if (walk->window_file != packet->file || at < walk->window_start ||
        KT_MIN(at + wanted, packet->file->file->size) > walk->window_start + walk->window->size) {
        walk->window->size = 0;
        walk->window_file = packet->file;
        walk->window_start = at;
        kt_error *error =
            kt_file_read(packet->file->file, at, KT_MAX(wanted, read_ahead(walk, at)), walk->window);
        /* What is left of a file that shrank is used up first. */
        if (error && !(kt_is_shrinkage(error) && walk->window->size >= wanted))
            return error;
        kt_error_free(error);
    }
    machine->data = walk->window->data;
    machine->origin = (int64_t)(packet->offset - walk->window_start);
    machine->limit = KT_MIN(machine->end, 8 * (walk->window_start + walk->window->size - packet->offset));
    machine->out_limit = KT_MIN(machine->out->size + KT_CTF_RECORD_LIMIT, BATCH_BYTES_LIMIT);
    return NULL;
}

kt_error *kt_ctf_read_more(struct kt_ctf_walk *walk, enum kt_ctf_status *status)
{
    const struct kt_ctf_machine *machine = &walk->machine;
    uint64_t had = machine->limit / 8 - machine->position / 8;
    if (machine->limit == machine->end || had > KT_CTF_RECORD_LIMIT) {
        *status = machine->limit == machine->end ? KT_CTF_OVERRUN : KT_CTF_TOO_LARGE;
        return NULL;
    }
    return kt_ctf_aim(walk, 2 * had + 1);
}

kt_error *kt_ctf_explain(const struct kt_ctf_walk *walk, enum kt_ctf_status status, const char *what)
{
    const struct kt_ctf_machine *machine = &walk->machine;
    const struct kt_ctf_packet *packet = &walk->packet;
    if (machine->out->failed)
        return kt_no_memory();
    switch (status) {
    case KT_CTF_UNSELECTED:
        return kt_fail(KT_BAD_INPUT, "%s has a variant with no option for the value %" PRId64 " of '%s'",
                       what, (int64_t)machine->registers[machine->culprit->reads_from],
                       machine->culprit->location->names[machine->culprit->location->count - 1]);
    case KT_CTF_MIXED_ORDER:
        return kt_fail(KT_BAD_INPUT, "%s changes its byte order within a byte", what);
    case KT_CTF_OVERSIZED:
        return kt_fail(KT_BAD_INPUT, "%s has a variable-length integer of more than 64 bits", what);
    case KT_CTF_TOO_LARGE:
        return kt_fail(KT_BAD_INPUT, "%s is past the limit of %zu MiB, or of %d empty elements", what,
                       KT_CTF_RECORD_LIMIT / KT_MIB, KT_CTF_EMPTY_LIMIT);
    case KT_CTF_UNDECLARED:
        return kt_fail(KT_BAD_INPUT, "%s has the id %" PRIu64 ", which the metadata does not declare", what,
                       machine->roles[KT_CTF_EVENT_CLASS]);
    case KT_CTF_STANDSTILL:
        return kt_fail(KT_BAD_INPUT, "%s takes no room", what);
    default:
        return kt_fail(KT_BAD_INPUT, "%s runs past the end of %s", what,
                       packet->offset + machine->end / 8 == packet->file->file->size
                           ? "the file"
                           : "its packet's content");
    }
}

static const struct kt_ctf_channel *choose_channel(const struct kt_ctf_walk *walk)
{
    const struct kt_ctf_schema *schema = &walk->reader->schema;
    if (!(walk->machine.roles_seen & KT_CTF_ROLE(KT_CTF_STREAM_CLASS)))
        return walk->reader->channels;
    const struct kt_ctf_stream_class *class =
        kt_map_pointer(&schema->streams_by_id, walk->machine.roles[KT_CTF_STREAM_CLASS]);
    return class ? &walk->reader->channels[class->index] : NULL;
}

static bool has_wrong_magic(const struct kt_ctf_machine *machine)
{
    return (machine->roles_seen & KT_CTF_ROLE(KT_CTF_MAGIC)) &&
           machine->roles[KT_CTF_MAGIC] != KT_CTF_PACKET_MAGIC;
}

static enum kt_ctf_status decode_scopes(struct kt_ctf_walk *walk)
{
    struct kt_ctf_machine *machine = &walk->machine;
    struct kt_ctf_packet *packet = &walk->packet;
    machine->roles_seen = machine->empty_elements = 0;
    machine->clock = walk->place.clock;
    if (!kt_ctf_allocate(machine, walk->reader->packet_size, &packet->record))
        return KT_CTF_TOO_LARGE;
    enum kt_ctf_status status = kt_ctf_run(machine, walk->reader->packet_header, packet->record);
    if (status != KT_CTF_OK || has_wrong_magic(machine) || !(packet->channel = choose_channel(walk)))
        return status;
    return kt_ctf_run(machine, packet->channel->context, packet->record);
}

static kt_error *parse_sizes(struct kt_ctf_walk *walk)
{
    struct kt_ctf_packet *packet = &walk->packet;
    bool has_size = kt_ctf_has(packet, KT_CTF_PACKET_SIZE),
         has_content = kt_ctf_has(packet, KT_CTF_CONTENT_SIZE);
    uint64_t size = has_size ? packet->roles[KT_CTF_PACKET_SIZE] : walk->machine.end;
    uint64_t content = has_content ? packet->roles[KT_CTF_CONTENT_SIZE] : size;
    if (!has_size && has_content)
        size = KT_MAX(content, (content + 7) / 8 * 8);
    if (size % 8)
        return kt_fail(KT_BAD_INPUT, "a packet's size of %" PRIu64 " bits is no whole number of bytes", size);
    if (content > size)
        return kt_fail(KT_BAD_INPUT, "a packet of %" PRIu64 " bits claims %" PRIu64 " bits of content", size,
                       content);
    if (content < walk->machine.position)
        return kt_fail(KT_BAD_INPUT,
                       "a packet claims %" PRIu64 " bits, but its header and context take %" PRIu64, content,
                       walk->machine.position);
    packet->size = size / 8;
    packet->content = content;
    walk->machine.end = KT_MIN(walk->machine.end, content);
    return NULL;
}

static const struct kt_ctf_file *file_at(const struct kt_ctf_lane *lane, uint64_t offset)
{
    size_t low = 0;
    for (size_t high = lane->file_count; high - low > 1;) {
        size_t middle = low + (high - low) / 2;
        *(lane->files[middle].start <= offset ? &low : &high) = middle;
    }
    return &lane->files[low];
}

kt_error *kt_ctf_read_packet(struct kt_ctf_walk *walk)
{
    struct kt_ctf_machine *machine = &walk->machine;
    struct kt_ctf_packet *packet = &walk->packet;
    const struct kt_ctf_file *file = file_at(walk->lane, walk->offset);
    *packet = (struct kt_ctf_packet){.file = file, .offset = walk->offset - file->start};
    machine->position = 0;
    machine->end = 8 * (file->file->size - packet->offset);
    KT_TRY(kt_ctf_aim(walk, 1));
    enum kt_ctf_status status;
    for (size_t mark = machine->out->size; (status = decode_scopes(walk)) == KT_CTF_SHORT;) {
        machine->out->size = mark;
        machine->position = 0;
        packet->searched = machine->limit / 8;
        KT_TRY(kt_ctf_read_more(walk, &status));
        if (status != KT_CTF_SHORT)
            break;
    }
    /* The same for any size of window. It keeps a file of false starts from taking quadratic time. */
    bool is_endless = status == KT_CTF_OVERRUN && packet->searched == machine->end / 8;
    packet->searched = is_endless ? packet->searched : 0;
    if (has_wrong_magic(machine))
        return kt_fail(KT_BAD_INPUT, "a packet starts with 0x%08" PRIx64 ", not with the magic number 0x%08x",
                       machine->roles[KT_CTF_MAGIC], KT_CTF_PACKET_MAGIC);
    if (status != KT_CTF_OK)
        return kt_ctf_explain(walk, status, "a packet's header or context");
    if (!packet->channel)
        return kt_fail(KT_BAD_INPUT,
                       "a packet is of stream class %" PRIu64 ", which the metadata does not declare",
                       machine->roles[KT_CTF_STREAM_CLASS]);
    packet->roles_seen = machine->roles_seen;
    memcpy(packet->roles, machine->roles, sizeof(packet->roles));
    packet->begin = packet->end = machine->clock;
    /* A buffer that was saved from a crash has no end. */
    if (kt_ctf_has(packet, KT_CTF_END_TIME) && packet->roles[KT_CTF_END_TIME])
        packet->end =
            kt_ctf_extend(packet->begin, packet->roles[KT_CTF_END_TIME], machine->role_bits[KT_CTF_END_TIME]);
    return parse_sizes(walk);
}
