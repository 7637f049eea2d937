#include "cli/commands/explain.h"
#include "cli/output.h"
#include "viewer/serve/http.h"

#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <signal.h>
#include <spawn.h>
#include <unistd.h>

#define USUAL_PORT 7707

enum { PORT = FIRST_OWN_OPTION, NO_BROWSER };

struct settings {
    bool has_port, no_browser;
    uint64_t port;
    struct kt_buffer inputs;
};

static const struct kt_option options[] = {
    {PORT, "port", "N", "0 takes any that is free; the default is 7707, or any if that is taken"},
    {NO_BROWSER, "no-browser", NULL, "only print the address"},
    {0},
};

static kt_error *handle_option(struct invocation *invocation, int option, const char *argument)
{
    struct settings *settings = invocation->settings;
    settings->no_browser |= option == NO_BROWSER;
    settings->has_port |= option == PORT;
    return option == PORT ? kt_parse_count("--port", argument, 0, UINT16_MAX, &settings->port) : NULL;
}

/* It gets a session of its own, so that Ctrl-C here does not close it. The address is printed in any case. */
static void open_browser(char *address)
{
    const char *browser = getenv("BROWSER");
    if (!browser && !getenv("DISPLAY") && !getenv("WAYLAND_DISPLAY"))
        return;
    char *words[] = {(char *)(browser ? browser : "xdg-open"), address, NULL};
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t none;
    sigemptyset(&none);
    posix_spawn_file_actions_init(&actions);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        posix_spawn_file_actions_addopen(&actions, fd, "/dev/null", O_RDWR, 0);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK);
    if (posix_spawnp(NULL, words[0], &actions, &attributes, words, environ) != 0)
        fputs("kestrace: warning: cannot start a browser; open the address in one\n", stderr);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
}

/* Every close view needs the same few MiB, which the kernel would otherwise take back and clear each time. */
static void keep_freed_memory(void)
{
#ifdef M_TRIM_THRESHOLD
    mallopt(M_MMAP_THRESHOLD, 4 * KT_MIB);
    mallopt(M_TRIM_THRESHOLD, 32 * KT_MIB);
#endif
}

static kt_error *serve(struct invocation *invocation, struct kt_viewer *viewer, struct kt_server *server,
                       const sigset_t *endings)
{
    struct settings *settings = invocation->settings;
    put_inputs(invocation, &settings->inputs);
    /* Tests make tiles small, so that a small trace has many. */
    const char *tile_text = getenv("KESTRACE_TILE_EVENTS");
    KT_TRY(kt_viewer_start(viewer, invocation->trace, kt_buffer_text(&settings->inputs),
                           tile_text ? strtoull(tile_text, NULL, 10) : 0));
    kt_error *error =
        kt_server_start(server, viewer, settings->has_port ? (uint16_t)settings->port : USUAL_PORT);
    if (error && !settings->has_port && kt_error_errno(error) == EADDRINUSE) {
        kt_error_free(error);
        error = kt_server_start(server, viewer, 0);
    }
    KT_TRY(error);
    struct kt_buffer line = {0};
    kt_put_format(&line, "%s\n", server->address);
    invocation->output->may_page = false;
    KT_TRY(output_flush(invocation->output, &line));
    if (!settings->no_browser)
        open_browser(server->ticket_address);
    sigwait(endings, &(int){0});
    pthread_mutex_lock(&viewer->lock);
    error = viewer->failure;
    error = error ? kt_fail(kt_error_cause(error), "%s", kt_error_message(error)) : NULL;
    pthread_mutex_unlock(&viewer->lock);
    return error;
}

static kt_error *run(struct invocation *invocation)
{
    struct kt_viewer viewer;
    struct kt_server server = {0};
    sigset_t endings;
    sigemptyset(&endings);
    sigaddset(&endings, SIGINT);
    sigaddset(&endings, SIGTERM);
    sigaddset(&endings, SIGHUP);
    pthread_sigmask(SIG_BLOCK, &endings, NULL);
    signal(SIGPIPE, SIG_IGN);
    keep_freed_memory();
    kt_error *error = serve(invocation, &viewer, &server, &endings);
    kt_server_stop(&server);
    kt_viewer_stop(&viewer);
    return error;
}

static void clean_up(struct invocation *invocation)
{
    struct settings *settings = invocation->settings;
    kt_buffer_free(&settings->inputs);
}

const struct command view_command = {
    .name = "view",
    .summary = "show a timeline in the browser",
    .about = "Serves a timeline of the traces on this machine's loopback, and opens it in a browser. The "
             "address that it prints holds a random token, without which nothing is served. Ctrl-C ends "
             "it.",
    .options = {options},
    .examples = "kestrace view trace.dat\n"
                "ssh -t -L 7707:127.0.0.1:7707 lab kestrace view --no-browser trace.dat\n",
    .settings_size = sizeof(struct settings),
    .handle_option = handle_option,
    .run = run,
    .clean_up = clean_up,
};
