#include "cli/output.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <time.h>
#include <unistd.h>

#define PIPE_SIZE (1 << 20)

static void open_output(struct output *output)
{
    const char *pager = getenv("KESTRACE_PAGER");
    pager = pager ? pager : getenv("PAGER");
    pager = pager ? pager : "if command -v less >/dev/null; then exec less; else exec cat; fi";
    output->is_open = true;
    output->fd = STDOUT_FILENO;
    if (output->may_page && *pager && isatty(STDOUT_FILENO)) {
        /* Quit if it all fits, and leave the text on the screen. */
        setenv("LESS", output->wraps ? "FX" : "FSX", 0);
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
