/* Turns a journal into a trace.dat. Its compressed pages are copied as they are. */
#ifndef KT_JOURNAL_SEAL_H
#define KT_JOURNAL_SEAL_H

#include "base/error.h"

/*
 * Replaces what is at `path`, and leaves the journal alone. Damage is an error, since a trace.dat could not
 * show it; an end that a crash left unfinished is dropped. The file gets the journal's mode, and is on the
 * disk at the return.
 */
kt_error *kt_journal_seal(const char *journal_path, const char *path);

#endif
