/*
 * The viewer over HTTP, on loopback, for whoever knows the token in its address. Every user can read a
 * browser's command line, so a browser is given a ticket instead. That leads to the address once, and only
 * for a connection that this user has made.
 */
#ifndef KT_VIEWER_SERVE_HTTP_H
#define KT_VIEWER_SERVE_HTTP_H

#include "viewer/serve/viewer.h"

#define KT_TOKEN_DIGITS 32

struct kt_server {
    struct kt_viewer *viewer;
    struct MHD_Daemon *daemon;
    uint16_t port;
    char token[KT_TOKEN_DIGITS + 1];
    char address[64 + KT_TOKEN_DIGITS];
    char ticket[KT_TOKEN_DIGITS + 1];
    char ticket_address[64 + KT_TOKEN_DIGITS];
    atomic_bool is_ticket_used;
};

/* Port 0 takes any that is free. */
kt_error *kt_server_start(struct kt_server *server, struct kt_viewer *viewer, uint16_t port);
/* Interrupts the viewer, and waits for the requests. A server that never started is fine. */
void kt_server_stop(struct kt_server *server);

/* The files of web/, in a source that the build generates. The list ends with a NULL name. */
struct kt_asset {
    const char *name;
    const unsigned char *data;
    size_t size;
};
extern const struct kt_asset kt_assets[];

#endif
