#include "cli/progress.h"

#include "base/now.h"

#include <stdio.h>
#include <unistd.h>

#define QUIET_MS 200
#define REDRAW_MS 100
#define BAR_WIDTH 30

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
