/* Turns the output of xxd, od, hexdump or a debugger, or just bytes written in hex, back into bytes. */
#ifndef KT_BASE_IO_HEX_DUMP_H
#define KT_BASE_IO_HEX_DUMP_H

#include "base/buffer.h"
#include "base/error.h"

/* `swapped` takes groups of several bytes in the opposite order to the one that their tool's layout suggests.
 */
kt_error *kt_parse_hex_dump(struct kt_span text, bool swapped, struct kt_buffer *bytes);

#endif
