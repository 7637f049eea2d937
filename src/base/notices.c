#include "base/notices.h"

#include "base/text/escape.h"

void kt_notices_init(struct kt_notices *notices)
{
    memset(notices, 0, sizeof(*notices));
    pthread_mutex_init(&notices->lock, NULL);
}

void kt_notices_free(struct kt_notices *notices)
{
    kt_arena_free(&notices->texts);
    pthread_mutex_destroy(&notices->lock);
}

static void add(struct kt_notices *notices, enum kt_severity severity, const char *text)
{
    for (size_t i = 0; i < notices->count; i++)
        if (strcmp(notices->items[i].text, text) == 0)
            return;
    if (notices->counts[severity]++ == KT_NOTICE_LIMIT)
        text = severity == KT_DAMAGE ? "further damage is not listed" : "further warnings are not listed";
    else
        text = *text ? kt_arena_text(&notices->texts, kt_span_of(text)) : NULL;
    if (!text)
        notices->lacked_memory = true;
    notices->items[notices->count].text = text ? text : "out of memory while describing a problem";
    notices->items[notices->count++].severity = severity;
}

void kt_notice(struct kt_notices *notices, enum kt_severity severity, const char *format, ...)
{
    struct kt_buffer raw = {0}, text = {0};
    va_list arguments;
    va_start(arguments, format);
    kt_put_vformat(&raw, format, arguments);
    va_end(arguments);
    kt_put_one_line(&text, kt_buffer_since(&raw, 0));
    pthread_mutex_lock(&notices->lock);
    if (notices->counts[severity] <= KT_NOTICE_LIMIT)
        add(notices, severity, raw.failed || text.failed ? "" : kt_buffer_text(&text));
    pthread_mutex_unlock(&notices->lock);
    kt_buffer_free(&text);
    kt_buffer_free(&raw);
}

const char *kt_notices_get(struct kt_notices *notices, size_t index, enum kt_severity *severity)
{
    const char *text = NULL;
    pthread_mutex_lock(&notices->lock);
    if (index < notices->count) {
        text = notices->items[index].text;
        *severity = notices->items[index].severity;
    }
    pthread_mutex_unlock(&notices->lock);
    return text;
}
