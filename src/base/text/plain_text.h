/* Small texts that passed through editors, mail and other systems' shells. */
#ifndef KT_BASE_TEXT_PLAIN_TEXT_H
#define KT_BASE_TEXT_PLAIN_TEXT_H

#include "base/buffer.h"

bool kt_looks_like_text(struct kt_span start);
/* Drops a byte order mark and the CR of each CRLF. From UTF-16 it keeps ASCII, and makes the rest '?'. */
void kt_make_text_plain(struct kt_buffer *text);
/* What pasting from a terminal or a web page adds: drops colour codes, and makes no-break spaces plain. */
void kt_undo_pasting(struct kt_buffer *text);

#endif
