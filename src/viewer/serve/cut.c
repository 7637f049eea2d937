/* The route that gives a range as a trace of its own. */
#include "base/io/archive.h"
#include "base/io/draft.h"
#include "base/io/folder.h"
#include "formats/ctf/writer/sink.h"
#include "formats/ftrace/format_file.h"
#include "formats/tracedat/tracedat.h"
#include "output/convert.h"
#include "output/export/perfetto.h"
#include "viewer/serve/request.h"

#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

#define EVENT_LIMIT 50000000

static const struct target {
    const struct kt_sink_format *format;
    const char *name, *download;
} targets[] = {{&kt_tracedat_sink, "range.dat", "range.dat"},
               {&kt_ctf_sink, "range", "range.ctf.tar"},
               {&kt_perfetto_sink, "range.pftrace", "range.pftrace"}};

bool kt_cuts_as_dat(const struct kt_source *source)
{
    return source->dialect->load_type == kt_format_file_load;
}

static kt_error *check_size(struct kt_api_call *call)
{
    uint64_t numbers[2];
    KT_TRY(kt_api_open_cursor(call));
    for (size_t i = 0; i < KT_COUNT(numbers); i++) {
        int64_t time;
        KT_TRY(kt_api_time(call, i ? "to" : "from", &time));
        KT_TRY(kt_cursor_seek_time(call->cursor, time));
        KT_TRY(kt_cursor_number(call->cursor, &numbers[i]));
    }
    if (numbers[1] > numbers[0] + EVENT_LIMIT)
        return kt_fail(KT_BAD_USAGE, "the range has more than %d events; cut it with 'kestrace convert'",
                       EVENT_LIMIT);
    return NULL;
}

static kt_error *convert_into(struct kt_api_call *call, const struct target *target, const char *folder)
{
    struct kt_results results = {0};
    struct kt_query query = kt_api_query(call);
    const char *path = kt_path_join(&call->arena, folder, target->name);
    KT_NEED(path);
    kt_error *error = kt_results_open(&results, call->viewer->trace, &query);
    if (!error)
        error = kt_convert(&results, &(struct kt_conversion){.format = target->format, .path = path});
    kt_results_close(&results);
    KT_TRY(error);
    call->file_name = target->download;
    if (!target->format->writes_folder)
        return (call->file = open(path, O_RDONLY | O_CLOEXEC)) < 0 ? kt_fail_errno("cannot open %s", path)
                                                                   : NULL;
    KT_TRY(kt_scratch_file(&call->file));
    return kt_archive_write(folder, call->file);
}

kt_error *kt_route_cut(struct kt_api_call *call)
{
    const char *format = kt_api_text(call, "format");
    const struct target *target = targets;
    while (format && target < targets + KT_COUNT(targets) && strcmp(target->format->name, format) != 0)
        target++;
    if (target == targets + KT_COUNT(targets))
        return kt_fail(KT_BAD_USAGE, "the formats are dat, ctf and perfetto");
    KT_TRY(kt_api_select(call, false));
    KT_TRY(check_size(call));
    struct kt_draft work;
    kt_error *error = kt_draft_begin_scratch(&work);
    if (!error)
        error = convert_into(call, target, work.name);
    kt_draft_free(&work);
    return error;
}
