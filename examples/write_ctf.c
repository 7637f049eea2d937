/* Writes a CTF trace from per-CPU buffers, one after the other and with no sorting:  write_ctf FOLDER */
#include <kestrace/ctf_writer.h>

#include <stdio.h>
#include <stdlib.h>

#define CPUS 2

static void check(kt_error *error)
{
    if (!error)
        return;
    fprintf(stderr, "write_ctf: %s\n", kt_error_message(error));
    kt_error_free(error);
    exit(1);
}

int main(int argc, char **argv)
{
    if (argc != 2) {
        fputs("usage: write_ctf FOLDER\n", stderr);
        return 2;
    }
    kt_ctf_writer *writer;
    check(kt_ctf_writer_create(argv[1], NULL, &writer));

    const struct kt_ctf_field cpu_id = {.name = "cpu_id", .bits = 32};
    struct kt_ctf_stream_type_options per_cpu = {sizeof(per_cpu), .packet_fields = &cpu_id,
                                                 .packet_field_count = 1};
    kt_ctf_stream_type *stream_type;
    check(kt_ctf_writer_add_stream_type(writer, &per_cpu, &stream_type));

    const struct kt_ctf_field fields[] = {{.name = "sensor", .kind = KT_CTF_STRING},
                                          {.name = "celsius", .kind = KT_CTF_SIGNED, .bits = 16}};
    struct kt_ctf_event_type_options declaration = {sizeof(declaration), "reading", fields, .field_count = 2};
    const kt_ctf_event_type *reading;
    check(kt_ctf_stream_type_add_event(stream_type, &declaration, &reading));

    for (int cpu = 0; cpu < CPUS; cpu++) {
        struct kt_ctf_stream_options options = {
            sizeof(options), .packet_values = &(struct kt_ctf_value){.i = cpu}, .packet_value_count = 1};
        kt_ctf_stream *stream;
        check(kt_ctf_stream_open(stream_type, &options, &stream));
        for (int i = 0; i < 3; i++) {
            const struct kt_ctf_value values[] = {{.text = "core"}, {.i = 40 + i}};
            check(kt_ctf_stream_append(stream, reading, 1000 * i + cpu, values, 2));
        }
    }
    check(kt_ctf_writer_finish(writer));
    kt_ctf_writer_close(writer);
    return 0;
}
