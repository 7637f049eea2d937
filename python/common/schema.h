/* An Arrow schema as Python sees it. */
#ifndef KT_PYTHON_SCHEMA_H
#define KT_PYTHON_SCHEMA_H

#include "common/errors.h"

#include <kestrace/arrow.h>

/* As (name, format, children), and a dictionary as its values. */
PyObject *describe_schema(const struct ArrowSchema *schema);

#endif
