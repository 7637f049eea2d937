/*
 * What a trace.dat has no place for: its tasks' processes, policies and cgroups, what each buffer left out on
 * purpose, the kernel's constants, and in version 6 its BTF. trace-cmd warns of options that it does not
 * know, so each note is one more option with the recorder's version, and follows that text's NUL, where
 * trace-cmd does not look. It begins with a tag and a NUL. docs/convert.md lists the tags.
 */
#ifndef KT_TRACEDAT_NOTES_H
#define KT_TRACEDAT_NOTES_H

#include "base/reader.h"
#include "formats/tracedat/writer/writer.h"
#include "model/source.h"

/* The scopes that a file names, until its buffers are known. A zeroed struct is empty. */
struct kt_dat_noted_scope {
    struct kt_span buffer;
    struct kt_scope scope;
};
typedef KT_VECTOR(struct kt_dat_noted_scope) kt_dat_noted_scopes;

/* Each adds nothing if there is nothing to say. `details` is the text of kt_put_all_task_details(). */
kt_error *kt_dat_note_tasks(struct kt_dat_writer *writer, const char *recorder, struct kt_span details);
kt_error *kt_dat_note_scope(struct kt_dat_writer *writer, const char *recorder, const char *buffer,
                            const struct kt_scope *scope);

/* A piece that is in no series says that too, so that its name is not taken to tell. */
kt_error *kt_dat_note_piece(struct kt_dat_writer *writer, const char *recorder,
                            const struct kt_piece_place *place);

/* `lines` are as in formats/ftrace/constants.h. */
kt_error *kt_dat_note_constants(struct kt_dat_writer *writer, const char *recorder, struct kt_span lines);
kt_error *kt_dat_note_btf(struct kt_dat_writer *writer, const char *recorder, struct kt_span btf);

/* `reader` is just past the recorder's version, and stays there. It is left overrun if the note is malformed.
 */
kt_error *kt_dat_read_note(struct kt_reader *reader, struct kt_source *source, kt_dat_noted_scopes *scopes);
/* Once the options are read: places a file that has no note of it in its log or its series, if it has one. */
void kt_dat_find_piece(struct kt_source *source);
/* Moves the scopes to the source's buffers. */
void kt_dat_assign_scopes(struct kt_source *source, kt_dat_noted_scopes *scopes);
void kt_dat_noted_scopes_free(kt_dat_noted_scopes *scopes);

#endif
