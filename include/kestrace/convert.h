/* Writing a trace's events in another format, or as a smaller trace. */
#ifndef KESTRACE_CONVERT_H
#define KESTRACE_CONVERT_H

#include <kestrace/analysis.h>

/*
 * As `kestrace convert -o path`: the output appears whole or not at all. `settings` are that command's own
 * options, and limit and tail. The result has the table "files", with the `path` of each that was written.
 * `view`, `settings` and `result` may be NULL.
 */
KT_API kt_error *kt_trace_convert(kt_trace *trace, kt_view *view, const char *path,
                                  const struct kt_setting *settings, kt_result **result);

#endif
