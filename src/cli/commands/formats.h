/* An event type and its fields, as `formats` and `list` show them. The type must be loaded. */
#ifndef KT_CLI_COMMANDS_FORMATS_H
#define KT_CLI_COMMANDS_FORMATS_H

#include "model/source.h"

void put_type_as_text(const kt_type *type, bool names_source, struct kt_buffer *out);
void put_type_as_json(const kt_type *type, struct kt_buffer *out);

#endif
