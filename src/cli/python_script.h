/* A Python script that is ready to edit, with a method for each event type. */
#ifndef KT_CLI_PYTHON_SCRIPT_H
#define KT_CLI_PYTHON_SCRIPT_H

#include "base/error.h"
#include "model/source.h"

struct script_options {
    bool for_babeltrace; /* and not for the package's own API */
    bool is_quiet;       /* its methods print nothing */
    bool is_narrowed;    /* it neither handles nor counts other types */
};

/* The types must be loaded. Those of one name, from several inputs, share a method. */
kt_error *put_python_script(struct kt_buffer *out, const kt_type *const *types, size_t count,
                            struct script_options options);

#endif
