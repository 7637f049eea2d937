#include "viewer/serve/http.h"

#include "base/io/file.h"
#include "base/text/digits.h"
#include "base/text/json.h"
#include "viewer/serve/request.h"

#include <arpa/inet.h>
#include <errno.h>
#include <stdio.h>
#include <sys/random.h>
#include <unistd.h>

#define CONNECTION_LIMIT 64U
#define REQUEST_SIZE_LIMIT (64 * KT_KIB)
#define IDLE_SECONDS 120U

static const char *const fixed_headers[][2] = {
    {"Content-Security-Policy",
     "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
     "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"},
    {"X-Content-Type-Options", "nosniff"},
    {"Cross-Origin-Resource-Policy", "same-origin"},
    /* The address holds the token. */
    {"Referrer-Policy", "no-referrer"},
    {"Cache-Control", "no-store"},
};

/* Takes over the response, which is NULL if it could not be made. */
static enum MHD_Result respond(const struct kt_server *server, struct MHD_Connection *connection,
                               unsigned status, const char *type, struct MHD_Response *response)
{
    bool is_whole = response && server->http.MHD_add_response_header(response, "Content-Type", type);
    for (size_t i = 0; is_whole && i < KT_COUNT(fixed_headers); i++)
        is_whole = server->http.MHD_add_response_header(response, fixed_headers[i][0], fixed_headers[i][1]);
    enum MHD_Result result =
        is_whole ? server->http.MHD_queue_response(connection, status, response) : MHD_NO;
    if (response)
        server->http.MHD_destroy_response(response);
    return result;
}

static enum MHD_Result send_json(const struct kt_server *server, struct MHD_Connection *connection,
                                 unsigned status, struct kt_buffer *json)
{
    struct MHD_Response *response =
        json->failed
            ? NULL
            : server->http.MHD_create_response_from_buffer(json->size, json->data, MHD_RESPMEM_MUST_FREE);
    if (response)
        *json = (struct kt_buffer){0};
    kt_buffer_free(json);
    return respond(server, connection, status, "application/json", response);
}

static enum MHD_Result refuse(const struct kt_server *server, struct MHD_Connection *connection,
                              unsigned status, const char *message)
{
    struct kt_buffer json = {0};
    kt_put_text(&json, "{\"refusal\":");
    kt_put_json_text(&json, message);
    kt_put_char(&json, '}');
    return send_json(server, connection, status, &json);
}

static enum MHD_Result send_file(const struct kt_server *server, struct MHD_Connection *connection,
                                 struct kt_api_call *call)
{
    struct stat status;
    char disposition[128];
    snprintf(disposition, sizeof(disposition), "attachment; filename=\"%s\"", call->file_name);
    struct MHD_Response *response =
        fstat(call->file, &status) == 0
            ? server->http.MHD_create_response_from_fd64((uint64_t)status.st_size, call->file)
            : NULL;
    if (response) {
        call->file = -1;
        server->http.MHD_add_response_header(response, "Content-Disposition", disposition);
    }
    return respond(server, connection, MHD_HTTP_OK, "application/octet-stream", response);
}

struct parameters {
    struct kt_parameter items[KT_PARAMETER_LIMIT];
    size_t count;
};

static enum MHD_Result keep_parameter(void *data, enum MHD_ValueKind kind, const char *key, const char *value)
{
    (void)kind;
    struct parameters *parameters = data;
    if (parameters->count == KT_PARAMETER_LIMIT)
        return MHD_NO;
    parameters->items[parameters->count++] = (struct kt_parameter){key, value ? value : ""};
    return MHD_YES;
}

static enum MHD_Result serve_route(struct kt_server *server, struct MHD_Connection *connection,
                                   const char *route)
{
    struct parameters parameters = {.count = 0};
    if (server->http.MHD_get_connection_values(connection, MHD_GET_ARGUMENT_KIND, keep_parameter,
                                               &parameters) > KT_PARAMETER_LIMIT)
        return refuse(server, connection, MHD_HTTP_BAD_REQUEST, "the request has too many parameters");
    const union MHD_ConnectionInfo *socket =
        server->http.MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD);
    struct kt_api_call call = {.viewer = server->viewer,
                               .parameters = parameters.items,
                               .parameter_count = parameters.count,
                               .file = -1};
    kt_error *error = kt_api_route(&call, route, socket ? socket->connect_fd : -1);
    enum MHD_Result result;
    if (error) {
        bool is_ours = kt_error_cause(error) == KT_SYSTEM || kt_error_cause(error) == KT_NO_MEMORY;
        result = refuse(server, connection, is_ours ? MHD_HTTP_INTERNAL_SERVER_ERROR : MHD_HTTP_BAD_REQUEST,
                        kt_error_message(error));
    } else {
        result = call.file >= 0 ? send_file(server, connection, &call)
                                : send_json(server, connection, MHD_HTTP_OK, &call.out);
    }
    kt_error_free(error);
    kt_api_free(&call);
    return result;
}

static enum MHD_Result serve_asset(const struct kt_server *server, struct MHD_Connection *connection,
                                   const char *name)
{
    static const char *const types[][2] = {{".html", "text/html; charset=utf-8"},
                                           {".js", "text/javascript; charset=utf-8"},
                                           {".css", "text/css; charset=utf-8"},
                                           {".svg", "image/svg+xml"}};
    for (const struct kt_asset *asset = kt_assets; asset->name; asset++)
        for (size_t i = 0; i < KT_COUNT(types) && strcmp(asset->name, name) == 0; i++)
            if (strcmp(strrchr(name, '.'), types[i][0]) == 0)
                return respond(server, connection, MHD_HTTP_OK, types[i][1],
                               server->http.MHD_create_response_from_buffer(asset->size, (void *)asset->data,
                                                                            MHD_RESPMEM_PERSISTENT));
    return refuse(server, connection, MHD_HTTP_NOT_FOUND, "there is nothing here");
}

/* A page elsewhere can point a name of its own at this machine. Any port will do, since a tunnel changes it.
 */
static bool is_local_host(const char *host)
{
    static const char *const names[] = {"127.0.0.1", "localhost", "[::1]"};
    for (size_t i = 0; host && i < KT_COUNT(names); i++) {
        const char *port = kt_span_starts(kt_span_of(host), names[i]) ? host + strlen(names[i]) : NULL;
        if (port && (!*port || (*port == ':' && !port[1 + strspn(port + 1, "0123456789")])))
            return true;
    }
    return false;
}

/* It takes the same time wherever the first difference is. */
static bool has_secret(const char *secret, const char *path)
{
    if (strlen(path) < KT_TOKEN_DIGITS + 2)
        return false;
    unsigned difference = (unsigned)(path[0] ^ '/') | (unsigned)(path[KT_TOKEN_DIGITS + 1] ^ '/');
    for (size_t i = 0; i < KT_TOKEN_DIGITS; i++)
        difference |= (unsigned)(path[1 + i] ^ secret[i]);
    return !difference;
}

/*
 * The kernel lists the peer's socket in a line like "3: 0100007F:D431 0100007F:1E1B 01 00000000:00000000
 * 00:00000000 00000000 1000 ...", of which 1000 is the user. Only state 01, established, counts: a socket
 * that has been closed is listed as root's.
 */
static bool comes_from_this_user(const struct kt_server *server, struct MHD_Connection *connection)
{
    const union MHD_ConnectionInfo *info =
        server->http.MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS);
    struct kt_buffer text = {0};
    struct sockaddr_in peer;
    char ends[64];
    uint64_t user;
    if (!info)
        return false;
    memcpy(&peer, info->client_addr, sizeof(peer));
    snprintf(ends, sizeof(ends), ": %08X:%04X %08X:%04X 01 ", peer.sin_addr.s_addr, ntohs(peer.sin_port),
             htonl(INADDR_LOOPBACK), server->port);
    kt_error_free(kt_read_whole("/proc/net/tcp", SIZE_MAX, &text));
    struct kt_span rest = kt_span_after(kt_buffer_since(&text, 0), ends);
    for (int skipped = 0; skipped < 3 && rest.data; skipped++)
        kt_span_cut(&rest, ' ');
    rest = kt_span_trim(rest);
    bool is_own = rest.data && kt_span_parse_digits(&rest, 10, &user) && (user == geteuid() || !user);
    kt_buffer_free(&text);
    return is_own;
}

static enum MHD_Result redeem_ticket(struct kt_server *server, struct MHD_Connection *connection)
{
    char location[KT_TOKEN_DIGITS + 3];
    if (!comes_from_this_user(server, connection) || atomic_exchange(&server->is_ticket_used, true))
        return refuse(server, connection, MHD_HTTP_FORBIDDEN,
                      "this address works once, for one user; use the one that kestrace printed");
    snprintf(location, sizeof(location), "/%s/", server->token);
    struct MHD_Response *response =
        server->http.MHD_create_response_from_buffer(0, "", MHD_RESPMEM_PERSISTENT);
    if (response)
        server->http.MHD_add_response_header(response, "Location", location);
    return respond(server, connection, MHD_HTTP_SEE_OTHER, "text/plain", response);
}

static enum MHD_Result serve(void *data, struct MHD_Connection *connection, const char *path,
                             const char *method, const char *version, const char *body, size_t *body_size,
                             void **state) /* NOLINT(readability-non-const-parameter) */
{
    (void)version, (void)body;
    struct kt_server *server = data;
    if (*body_size)
        return MHD_NO;
    if (!is_local_host(server->http.MHD_lookup_connection_value(connection, MHD_HEADER_KIND, "Host")))
        return refuse(server, connection, MHD_HTTP_FORBIDDEN, "the host must be 127.0.0.1 or localhost");
    if (has_secret(server->ticket, path) && !path[KT_TOKEN_DIGITS + 2] && strcmp(method, "GET") == 0)
        return redeem_ticket(server, connection);
    if (!has_secret(server->token, path))
        return refuse(server, connection, MHD_HTTP_FORBIDDEN, "use the whole address that kestrace printed");
    if (strcmp(method, "GET") != 0)
        return refuse(server, connection, MHD_HTTP_METHOD_NOT_ALLOWED, "only GET is served");
    /* The first call has only the headers. Answering it would close the connection. */
    if (!*state) {
        *state = server;
        return MHD_YES;
    }
    const char *rest = path + KT_TOKEN_DIGITS + 2;
    if (kt_span_starts(kt_span_of(rest), "api/"))
        return serve_route(server, connection, rest + strlen("api/"));
    return serve_asset(server, connection, *rest ? rest : "index.html");
}

static kt_error *listen_on(int fd, uint16_t *port)
{
    struct sockaddr_in address = {
        .sin_family = AF_INET, .sin_port = htons(*port), .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof(address);
    if (setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) != 0 ||
        bind(fd, (struct sockaddr *)&address, size) != 0 || listen(fd, SOMAXCONN) != 0 ||
        getsockname(fd, (struct sockaddr *)&address, &size) != 0)
        return kt_fail_errno("cannot listen on port %u of 127.0.0.1", *port);
    *port = ntohs(address.sin_port);
    return NULL;
}

static kt_error *make_secret(char *digits)
{
    uint8_t secret[KT_TOKEN_DIGITS / 2];
    if (getrandom(secret, sizeof(secret), 0) != (ssize_t)sizeof(secret))
        return kt_fail_errno("cannot make a random token");
    for (size_t i = 0; i < sizeof(secret); i++)
        snprintf(digits + 2 * i, 3, "%02x", secret[i]);
    return NULL;
}

kt_error *kt_server_start(struct kt_server *server, struct kt_viewer *viewer, uint16_t port)
{
    *server = (struct kt_server){.viewer = viewer};
    KT_TRY(kt_libmicrohttpd_load(&server->http));
    KT_TRY(make_secret(server->token));
    KT_TRY(make_secret(server->ticket));
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return kt_fail_errno("cannot make a socket");
    kt_error *error = listen_on(fd, &port);
    if (error) {
        close(fd);
        return error;
    }
    snprintf(server->address, sizeof(server->address), "http://127.0.0.1:%u/%s/", port, server->token);
    snprintf(server->ticket_address, sizeof(server->ticket_address), "http://127.0.0.1:%u/%s/", port,
             server->ticket);
    server->port = port;
    server->daemon = server->http.MHD_start_daemon(
        MHD_USE_INTERNAL_POLLING_THREAD | MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL | MHD_USE_ITC, 0, NULL,
        NULL, serve, server, MHD_OPTION_LISTEN_SOCKET, fd, MHD_OPTION_CONNECTION_LIMIT, CONNECTION_LIMIT,
        MHD_OPTION_CONNECTION_MEMORY_LIMIT, REQUEST_SIZE_LIMIT, MHD_OPTION_CONNECTION_TIMEOUT, IDLE_SECONDS,
        MHD_OPTION_END);
    return server->daemon ? NULL : kt_fail_errno("cannot start the server");
}

void kt_server_stop(struct kt_server *server)
{
    if (!server->daemon)
        return;
    kt_viewer_interrupt(server->viewer);
    server->http.MHD_stop_daemon(server->daemon);
}
