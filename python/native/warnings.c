#include "native/warnings.h"

#include "model/clock.h"

struct telling {
    struct handle *handle;
    kt_error *loss;
};

static bool tell(const char *category_name, long stack_level, const char *text, const char *advice)
{
    PyObject *category = errors_attribute(category_name);
    bool told = category && PyErr_WarnFormat(category, stack_level, "%s%s", text, advice) == 0;
    Py_XDECREF(category);
    return told;
}

bool tell_notices(struct handle *handle, long stack_level)
{
    bool damage;
    for (const char *text; (text = kt_trace_notice(handle->trace, handle->notices_told, &damage));) {
        handle->notices_told++;
        if ((damage || !handle->tells_only_damage) &&
            !tell(damage ? "DamageWarning" : "TraceWarning", stack_level, text, ""))
            return false;
    }
    return true;
}

bool tell_loss(const kt_error *loss)
{
    return tell("LossWarning", 1, kt_error_message(loss), "; Trace.gaps() lists every gap");
}

static void free_telling(struct telling *telling)
{
    handle_release(telling->handle);
    kt_error_free(telling->loss);
    free(telling);
}

static int tell_now(void *data)
{
    struct telling *telling = data;
    bool told = (!telling->loss || tell_loss(telling->loss)) && tell_notices(telling->handle, 1);
    free_telling(telling);
    return told ? 0 : -1;
}

void tell_later(struct handle *handle, kt_error *loss)
{
    bool has_news = loss || kt_trace_notice(handle->trace, handle->notices_told, NULL);
    struct telling *telling = has_news && Py_IsInitialized() ? malloc(sizeof(*telling)) : NULL;
    if (!telling) {
        kt_error_free(loss);
        return;
    }
    *telling = (struct telling){handle_hold(handle), loss};
    if (Py_AddPendingCall(tell_now, telling) < 0)
        free_telling(telling);
}

kt_error *describe_gap(const kt_event *gap)
{
    if (gap->gap->damage)
        return kt_fail(KT_BAD_INPUT, "%s", gap->gap->damage);
    struct kt_buffer text = {0};
    if (gap->gap->lost >= 0)
        kt_put_format(&text, "%lld ", (long long)gap->gap->lost);
    kt_put_text(&text, gap->gap->lost == 1 ? "event was lost" : "events were lost");
    if (gap->stream->cpu >= 0)
        kt_put_format(&text, " on CPU %d", gap->stream->cpu);
    kt_put_text(&text, " at ");
    kt_put_time(&text, gap->time, gap->stream->counts_ticks);
    kt_error *error = kt_fail(KT_BAD_INPUT, "%s: %s", gap->stream->source->input.name, kt_buffer_text(&text));
    kt_buffer_free(&text);
    return error;
}

kt_error *face_gaps(struct pass *pass, const struct kt_block *block)
{
    for (size_t i = 0; block->has_gaps && pass->gaps != GAPS_IGNORE && i < block->rows.count; i++) {
        kt_event event;
        kt_row_event(&block->rows.items[i], NULL, &event);
        if (event.gap && pass->gaps == GAPS_RAISE)
            return describe_gap(&event);
        if (event.gap && pass_warns_of(pass, &event))
            tell_later(pass->handle, describe_gap(&event));
    }
    return NULL;
}
