/*
 * The peer of `convert --format ctf`: libkestrace reads the trace, which is a small share of the time, and
 * Babeltrace 1.5's C writer writes each event's pid, task name and own fields.  babeltrace-writer TRACE
 * FOLDER
 */
#include <kestrace/kestrace.h>

#include <babeltrace/ctf-writer/clock.h>
#include <babeltrace/ctf-writer/event-fields.h>
#include <babeltrace/ctf-writer/event-types.h>
#include <babeltrace/ctf-writer/event.h>
#include <babeltrace/ctf-writer/stream.h>
#include <babeltrace/ctf-writer/writer.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CPU_LIMIT 1024
#define TYPE_LIMIT 65536
#define FIELD_LIMIT 64
/* It keeps events as objects until a flush, and is fastest while those fit the cache. */
#define PACKET_EVENTS 256

struct class
{
    struct bt_ctf_event_class *class;
    char names[FIELD_LIMIT][8];
};

struct peer {
    struct bt_ctf_writer *writer;
    struct bt_ctf_clock *clock;
    struct bt_ctf_stream_class *stream_class;
    struct bt_ctf_field_type *integer, *string;
    struct bt_ctf_stream *streams[CPU_LIMIT];
    unsigned counts[CPU_LIMIT];
    struct class *classes[TYPE_LIMIT];
};

static void need(bool holds, const char *what)
{
    if (holds)
        return;
    fprintf(stderr, "babeltrace-writer: cannot %s\n", what);
    exit(1);
}

/* Arrays are left out, in the peer's favour. */
static bool is_written(const kt_field *field)
{
    return kt_field_kind(field) == KT_SIGNED || kt_field_kind(field) == KT_UNSIGNED ||
           kt_field_kind(field) == KT_STRING;
}

static struct class *declare(const struct peer *peer, const kt_type *type)
{
    struct class *made = calloc(1, sizeof(*made));
    need(made && kt_type_field_count(type) <= FIELD_LIMIT, "hold a type");
    made->class = bt_ctf_event_class_create(kt_type_name(type));
    int failed = bt_ctf_event_class_add_field(made->class, peer->integer, "tid") |
                 bt_ctf_event_class_add_field(made->class, peer->string, "procname");
    for (unsigned i = 0; i < kt_type_field_count(type); i++) {
        const kt_field *field = kt_type_field(type, i);
        snprintf(made->names[i], sizeof(made->names[i]), "f%u", i % FIELD_LIMIT);
        if (is_written(field))
            failed |= bt_ctf_event_class_add_field(
                made->class, kt_field_kind(field) == KT_STRING ? peer->string : peer->integer,
                made->names[i]);
    }
    need(!failed && !bt_ctf_stream_class_add_event_class(peer->stream_class, made->class), "declare a type");
    return made;
}

static void set(struct bt_ctf_event *event, const char *name, const char *text, int64_t number)
{
    struct bt_ctf_field *field = bt_ctf_event_get_payload(event, name);
    need(!(text ? bt_ctf_field_string_set_value(field, text)
                : bt_ctf_field_signed_integer_set_value(field, number)),
         "set a field");
    bt_ctf_field_put(field);
}

static void append(struct peer *peer, const kt_event *event)
{
    const kt_type *type = kt_event_type(event);
    unsigned cpu = (unsigned)kt_event_cpu(event) % CPU_LIMIT;
    struct class **class = &peer->classes[kt_type_id(type)];
    if (!*class)
        *class = declare(peer, type);
    if (!peer->streams[cpu])
        need((peer->streams[cpu] = bt_ctf_writer_create_stream(peer->writer, peer->stream_class)),
             "open a stream");
    struct bt_ctf_event *made = bt_ctf_event_create((*class)->class);
    set(made, "tid", NULL, kt_event_pid(event));
    set(made, "procname", kt_event_task(event) ? kt_event_task(event) : "", 0);
    for (size_t i = 0; i < kt_type_field_count(type); i++) {
        kt_value value = kt_event_value(event, kt_type_field(type, i));
        char text[1024];
        if (value.kind == KT_STRING)
            *(char *)mempcpy(text, value.data, value.size < sizeof(text) ? value.size : sizeof(text) - 1) =
                '\0';
        if (is_written(value.field))
            set(made, (*class)->names[i], value.kind == KT_STRING ? text : NULL, value.as.i);
    }
    need(!bt_ctf_clock_set_time(peer->clock, kt_event_time(event)) &&
             !bt_ctf_stream_append_event(peer->streams[cpu], made),
         "append an event");
    bt_ctf_event_put(made);
    if (++peer->counts[cpu] % PACKET_EVENTS == 0)
        need(!bt_ctf_stream_flush(peer->streams[cpu]), "write a packet");
}

int main(int argc, char **argv)
{
    static struct peer peer;
    kt_trace *trace;
    kt_cursor *cursor = NULL;
    need(argc == 3 && !kt_trace_open((const char *[]){argv[1]}, 1, NULL, &trace) &&
             !kt_cursor_open(trace, NULL, &cursor),
         "open the trace");
    need((peer.writer = bt_ctf_writer_create(argv[2])), "create the folder");
    peer.clock = bt_ctf_clock_create("monotonic");
    peer.stream_class = bt_ctf_stream_class_create("cpu");
    peer.integer = bt_ctf_field_type_integer_create(64);
    peer.string = bt_ctf_field_type_string_create();
    need(!bt_ctf_field_type_integer_set_signed(peer.integer, 1) &&
             !bt_ctf_field_type_set_alignment(peer.integer, 8) &&
             !bt_ctf_stream_class_set_clock(peer.stream_class, peer.clock),
         "start");
    for (const kt_event *event; need(!kt_cursor_next(cursor, &event), "read"), event;)
        if (kt_event_type(event))
            append(&peer, event);
    for (size_t cpu = 0; cpu < CPU_LIMIT; cpu++)
        need(!peer.streams[cpu] || !bt_ctf_stream_flush(peer.streams[cpu]), "write a packet");
    bt_ctf_writer_flush_metadata(peer.writer);
    return 0;
}
