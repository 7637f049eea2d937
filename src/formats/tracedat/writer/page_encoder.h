/* Turns one CPU's events and losses back into ring-buffer pages. */
#ifndef KT_TRACEDAT_WRITER_PAGE_ENCODER_H
#define KT_TRACEDAT_WRITER_PAGE_ENCODER_H

#include "formats/ftrace/ring/page_layout.h"
#include "formats/tracedat/layout.h"

/* Set the first two members, and zero the rest. */
struct kt_page_encoder {
    uint32_t page_size;
    struct kt_page_layout layout;

    /* Finished pages, which the caller may take away while none is open. The open one lies after them. */
    struct kt_buffer pages;
    size_t used, room; /* of the open page, its header included; both 0 if there is none */
    int64_t time;
    bool follows_loss, notes_loss_time;
    int64_t lost, loss_time;
};

/* The smallest page size, from the encoder's up, that holds such a payload wherever it comes. */
uint32_t kt_page_size_for(const struct kt_page_encoder *encoder, size_t payload_size);

/* These two need the open page to be ended first. */
kt_error *kt_page_begin(struct kt_page_encoder *encoder, int64_t time);
/* `lost` is -1 if unknown. */
kt_error *kt_page_begin_after_loss(struct kt_page_encoder *encoder, int64_t time, int64_t lost);
void kt_page_end(struct kt_page_encoder *encoder);
/* Returns the payload's copy, or NULL if this event needs a new page. Time may step back. */
char *kt_page_add_event(struct kt_page_encoder *encoder, int64_t time, struct kt_span payload);

#endif
