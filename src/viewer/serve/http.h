/*
 * The viewer over HTTP, on loopback, for whoever knows the token in its address. Every user can read a
 * browser's command line, so a browser is given a ticket instead. That leads to the address once, and only
 * for a connection that this user has made.
 */
#ifndef KT_VIEWER_SERVE_HTTP_H
#define KT_VIEWER_SERVE_HTTP_H

#include "base/library.h"
#include "viewer/serve/viewer.h"

#include <microhttpd.h>

/* It brings GnuTLS and eight more with it, which would take most of the time that every command needs to
 * start. */
/* clang-format off */
#define KT_HTTP_CALLS(CALL)                                                                                   \
    CALL(MHD_start_daemon) CALL(MHD_stop_daemon) CALL(MHD_get_connection_info) CALL(MHD_get_connection_values) \
    CALL(MHD_lookup_connection_value) CALL(MHD_create_response_from_buffer) CALL(MHD_create_response_from_fd64) \
    CALL(MHD_add_response_header) CALL(MHD_queue_response) CALL(MHD_destroy_response)
/* clang-format on */
KT_LIBRARY(kt_libmicrohttpd, KT_SONAME_MICROHTTPD, KT_HTTP_CALLS)

#define KT_TOKEN_DIGITS 32

struct kt_server {
    struct kt_viewer *viewer;
    struct kt_libmicrohttpd http;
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
