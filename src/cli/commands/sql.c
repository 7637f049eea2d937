#include "analysis/sql/sql.h"
#include "cli/answer.h"
#include "cli/output.h"

#include <sqlite3.h>
#include <unistd.h>

struct settings {
    struct answer_options answer;
    const char *statement;
};

static kt_error *handle_option(struct invocation *invocation, int option, const char *argument)
{
    struct settings *settings = invocation->settings;
    if (option != OWN_WORD)
        return handle_answer_option(invocation, option, argument);
    settings->statement = argument;
    return NULL;
}

static kt_error *check(struct invocation *invocation)
{
    const struct settings *settings = invocation->settings;
    if (!settings->statement || access(settings->statement, F_OK) == 0)
        return kt_fail(KT_BAD_USAGE,
                       "the query comes first, as in: kestrace sql 'SELECT * FROM tables' trace.dat");
    return NULL;
}

static kt_error *print_rows(struct invocation *invocation, struct kt_sql *sql,
                            struct kt_table_printer *printer, struct kt_buffer *text)
{
    for (bool is_last = false; !is_last; text->size = 0) {
        const struct kt_table *page;
        KT_TRY(kt_sql_next(sql, &page, &is_last));
        kt_print_page(printer, page, text);
        if (is_last)
            kt_print_end(printer, text);
        KT_NEED(!text->failed);
        KT_TRY(output_write(kt_buffer_since(text, 0), invocation->output));
    }
    return NULL;
}

static kt_error *run(struct invocation *invocation)
{
    const struct settings *settings = invocation->settings;
    struct kt_table_printer printer = {.form = settings->answer.form};
    struct kt_buffer text = {0};
    struct kt_sql *sql;
    /* Its statistics take a lock at each allocation. The setting is the whole program's, so it is made here.
     */
    sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
    kt_error *error = kt_sql_open(invocation->trace, &invocation->query, settings->statement, &sql);
    if (!error)
        error = print_rows(invocation, sql, &printer, &text);
    kt_print_end(&printer, &text);
    kt_buffer_free(&text);
    kt_sql_close(sql);
    return error;
}

const struct command sql_command = {
    .name = "sql",
    .summary = "query events, slices, task states and interrupts in SQL",
    .about =
        "Runs one SQLite SELECT. Each event type is a table, with ts (in nanoseconds), cpu, pid, comm "
        "and its fields. There are also events, slices, task_states, delays, interrupts, spans and gaps; "
        "`tables` lists them all. Conditions on ts, cpu and pid go to the index. The selection "
        "options narrow every table.",
    .options = {form_options},
    .examples =
        "kestrace sql 'SELECT event, count(*) FROM events GROUP BY 1' trace.dat\n"
        "kestrace sql 'SELECT * FROM sched_switch WHERE cpu = 1 AND ts >= 15689102845 LIMIT 5' trace.dat\n"
        "kestrace sql 'SELECT comm, sum(duration_ns) FROM slices GROUP BY 1 ORDER BY 2 DESC' trace.dat\n"
        "kestrace sql 'PRAGMA table_info(interrupts)' trace.dat\n",
    .operands = "QUERY [TRACE...]",
    .selects = true,
    .first_word_is_own = true,
    .settings_size = sizeof(struct settings),
    .handle_option = handle_option,
    .check = check,
    .run = run,
};
