#include "cli/output.h"

#include "base/now.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <time.h>
#include <unistd.h>

#define PIPE_SIZE (1 << 20)
#define QUIET_MS 200
#define REDRAW_MS 100
#define BAR_WIDTH 30

static void open_output(struct output *output)
{
    const char *pager = getenv("KESTRACE_PAGER");
    pager = pager ? pager : getenv("PAGER");
    pager = pager ? pager : "if command -v less >/dev/null; then exec less; else exec cat; fi";
    output->is_open = true;
    output->fd = STDOUT_FILENO;
    if (output->may_page && *pager && isatty(STDOUT_FILENO)) {
        /* Quit if it all fits, do not wrap lines, and leave the text on the screen. */
        setenv("LESS", "FSX", 0);
        output->pager = popen(pager, "we"); /* NOLINT(cert-env33-c): the user's own setting */
    }
    if (output->pager) {
        output->fd = fileno(output->pager);
        /* Ctrl-C is for the pager, and when that ends, so do we. */
        signal(SIGINT, SIG_IGN);
    }
    signal(SIGPIPE, SIG_IGN);
    /* A larger pipe takes a whole block at once. Where this fails, the output is no pipe. */
    fcntl(output->fd, F_SETPIPE_SZ, PIPE_SIZE);
}

kt_error *output_write(struct kt_span text, void *data)
{
    struct output *output = data;
    if (!output->is_open && text.size)
        open_output(output);
    while (text.size) {
        ssize_t written = write(output->fd, text.data, text.size);
        if (written < 0 && errno == EAGAIN)
            nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
        else if (written < 0 && errno != EINTR)
            return kt_fail_errno("cannot write the output");
        text = kt_span_from(text, written < 0 ? 0 : (size_t)written);
    }
    return NULL;
}

kt_error *output_flush(struct output *output, struct kt_buffer *text)
{
    kt_error *error = text->failed ? kt_no_memory() : output_write(kt_buffer_since(text, 0), output);
    kt_buffer_free(text);
    return error;
}

void output_close(struct output *output)
{
    if (output->pager)
        pclose(output->pager);
    output->pager = NULL;
}

void progress_show(uint64_t done, uint64_t total, void *data)
{
    static const char filled[] = "##############################";
    struct progress *progress = data;
    int64_t now = kt_steady_time() / KT_NS_PER_MS;
    if (!progress->started_ms)
        progress->started_ms = now;
    if (done == total) {
        if (progress->drawn_ms)
            fputs("\r\033[K", stderr);
        *progress = (struct progress){.activity = progress->activity};
    } else if (now - progress->started_ms >= QUIET_MS && now - progress->drawn_ms >= REDRAW_MS &&
               isatty(STDERR_FILENO)) {
        double share = (double)done / (double)total;
        fprintf(stderr, "\r%s [%-*.*s] %3d%%", progress->activity ? progress->activity : "indexing",
                BAR_WIDTH, (int)(share * BAR_WIDTH), filled, (int)(share * 100));
        progress->drawn_ms = now;
    }
}
