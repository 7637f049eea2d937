/* Tables as aligned text, JSON and CSV. */
#ifndef KT_OUTPUT_TABLES_TABLE_OUTPUT_H
#define KT_OUTPUT_TABLES_TABLE_OUTPUT_H

#include "base/buffer.h"
#include "output/tables/table.h"

enum kt_form { KT_FORM_TEXT, KT_FORM_JSON, KT_FORM_CSV };

/* All of it, or with `only`, that table. CSV holds one table, by default the first with rows for a shape. */
void kt_put_answer(struct kt_buffer *out, const struct kt_answer *answer, const struct kt_table *only,
                   enum kt_form form);

/* Prints a table that is too long to hold, a page of rows at a time. Set `form`, and zero the rest. */
struct kt_table_printer {
    enum kt_form form;
    bool has_begun;
    uint64_t rows;
    size_t *widths; /* they grow when a later page needs it */
};

void kt_print_page(struct kt_table_printer *printer, const struct kt_table *page, struct kt_buffer *out);
/* Also frees the printer. */
void kt_print_end(struct kt_table_printer *printer, struct kt_buffer *out);

/* As in "114.912 ms". It is returned by value, so that `kt_duration_text(...).text` can be an argument. */
struct kt_number_text {
    char text[32];
};
struct kt_number_text kt_duration_text(int64_t duration, bool ticks);
/* As `report -t` prints it. */
struct kt_number_text kt_time_text(int64_t time, bool ticks);

/* table_text.c */
void kt_put_text_table(struct kt_buffer *out, const struct kt_table *table);
void kt_put_text_page(struct kt_table_printer *printer, const struct kt_table *page, struct kt_buffer *out);

/* A number in full, bytes in hex, and nothing for any other cell. */
void kt_put_plain_cell(struct kt_buffer *out, const struct kt_cell *cell);

#endif
