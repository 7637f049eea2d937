/* The plugin, through libkshark. Cases get the plugin's path, then a trace under a name that KernelShark
 * leaves to it. */
#include "check.h"

#include <libkshark-plugin.h>
#include <libkshark.h>

struct session {
    struct kshark_context *context;
    struct kshark_entry **rows;
    ssize_t count;
    int stream;
};

static struct session load(char **paths)
{
    struct session session = {0};
    CHECK(kshark_instance(&session.context) && kshark_register_plugin(session.context, "kestrace", paths[0]));
    session.stream = kshark_open(session.context, paths[1]);
    CHECK(session.stream >= 0);
    CHECK_TEXT(session.context->stream[session.stream]->data_format, "kestrace");
    session.count = kshark_load_entries(session.context, session.stream, &session.rows);
    CHECK(session.count > 0);
    return session;
}

static void unload(struct session session)
{
    for (ssize_t i = 0; i < session.count; i++)
        free(session.rows[i]);
    free((void *)session.rows);
    kshark_close(session.context, session.stream);
    kshark_free(session.context);
}

static void expect_owned(char *text, const char *expected)
{
    CHECK_TEXT(text, expected);
    free(text);
}

static void sample(char **paths)
{
    struct session session = load(paths);
    struct kshark_data_stream *stream = session.context->stream[session.stream];
    struct kshark_entry *first = session.rows[0];
    CHECK(session.count == 16928 && stream->n_cpus == 4 && first->cpu == 1 && first->next->cpu == 1);
    CHECK(kshark_get_event_id(first) == kshark_find_event_id(stream, "irq_vectors/local_timer_entry"));
    expect_owned(kshark_get_event_name(first), "irq_vectors/local_timer_entry");
    expect_owned(kshark_get_task(first), "bash");
    expect_owned(kshark_get_info(first), "vector=236");
    expect_owned(kshark_get_aux_info(first), "d.h.2");
    expect_owned(kshark_comm_from_pid(session.stream, 248), "hog");
    char *dump = kshark_dump_entry(first), **names;
    CHECK(strstr(dump, "bash-207 local_timer_entry: vector=236"));
    free(dump);
    CHECK(kshark_get_all_event_field_names(first, &names) == 1);
    expect_owned(names[0], "vector");
    free((void *)names);
    int64_t vector;
    CHECK(kshark_get_event_field_type(first, "vector") == KS_INTEGER_FIELD);
    CHECK(kshark_read_event_field_int(first, "vector", &vector) == 0 && vector == 236);
    CHECK(kshark_read_event_field_int(first, "nothing", &vector) < 0);
    first->pid = 5;
    first->visible &= (uint16_t)~KS_PLUGIN_UNTOUCHED_MASK;
    CHECK(kshark_get_pid(first) == 207);
    int *ids = kshark_get_all_event_ids(stream);
    CHECK(ids[stream->n_events - 1] == stream->n_events - 1);
    free(ids);

    int64_t *times;
    CHECK(kshark_load_matrix(session.context, session.stream, NULL, NULL, NULL, NULL, &times) ==
          session.count);
    for (ssize_t i = 0; i < session.count; i++)
        CHECK(times[i] == session.rows[i]->ts);
    free(times);
    unload(session);
}

static void losses(char **paths)
{
    struct session session = load(paths);
    CHECK(session.count == 2 && session.rows[0]->event_id == KS_EVENT_OVERFLOW);
    expect_owned(kshark_get_info(session.rows[0]), "missed_events=12");
    expect_owned(kshark_get_info(session.rows[1]), "n=5");
    unload(session);
}

int main(int argc, char **argv)
{
    static const struct test_case cases[] = {CASE(sample), CASE(losses), {0}};
    (void)argc;
    return run_cases(cases, argv);
}
