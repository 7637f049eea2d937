/* The options of a conversion, as text. The command, the C API and Python share them. */
#ifndef KT_API_CONVERT_OPTIONS_H
#define KT_API_CONVERT_OPTIONS_H

#include "analysis/analysis.h"
#include "output/convert.h"

extern const struct kt_option kt_convert_options[];

/* Set the conversion's path first. `*split` is the text for the next call, or NULL. */
kt_error *kt_conversion_configure(struct kt_conversion *conversion, const struct kt_setting *settings,
                                  size_t count, const char **split);
/* Its unit depends on the trace's clock. */
kt_error *kt_conversion_parse_split(struct kt_conversion *conversion, const kt_trace *trace,
                                    const char *text);

#endif
