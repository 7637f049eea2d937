/* Holds a stream's latest events back, so that those which come a little late can go before them. */
#ifndef KT_FORMATS_CTF_WRITER_WINDOW_H
#define KT_FORMATS_CTF_WRITER_WINDOW_H

#include "formats/ctf/writer/packets.h"

#define KT_OUT_WINDOW_LIMIT 65536

struct kt_out_window {
    int64_t span; /* in cycles; 0 for a stream with no window */
    size_t limit;
    int64_t latest;
    uint64_t arrivals;
    struct kt_out_encoder encoder; /* defers its padding, and holds the one event that is to be added */
    KT_VECTOR(struct kt_out_held *) heap;
};

/* Takes what the encoder holds: an event, or with a `lost` other than 0, nothing. Then releases what is due.
 */
kt_error *kt_out_window_add(struct kt_out_window *window, int64_t time, int64_t lost,
                            struct kt_out_packets *packets);
kt_error *kt_out_window_drain(struct kt_out_window *window, struct kt_out_packets *packets);
void kt_out_window_free(struct kt_out_window *window);

#endif
