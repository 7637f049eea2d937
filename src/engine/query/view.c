#include "engine/query/view.h"

kt_error *kt_view_create(kt_trace *trace, kt_view **view)
{
    KT_NEED(*view = calloc(1, sizeof(**view)));
    (*view)->trace = trace;
    pthread_mutex_init(&(*view)->lock, NULL);
    return NULL;
}

void kt_view_free(kt_view *view)
{
    if (!view)
        return;
    kt_view_clear(view);
    free(view->filters.items);
    pthread_mutex_destroy(&view->lock);
    free(view);
}

struct kt_selection *kt_view_selection(kt_view *view, unsigned *version)
{
    pthread_mutex_lock(&view->lock);
    struct kt_selection *selection = kt_selection_hold(view->selection);
    *version = view->version;
    pthread_mutex_unlock(&view->lock);
    return selection;
}

/* Makes the first `count` filters the view's, if they compile. */
static kt_error *apply(kt_view *view, size_t count)
{
    struct kt_selection *selection;
    KT_TRY(kt_selection_compile(view->trace, view->filters.items, count, &selection));
    kt_selection_release(view->selection);
    view->selection = selection;
    view->filters.count = count;
    view->version++;
    return NULL;
}

static kt_error *add(kt_view *view, struct kt_filter filter)
{
    KT_NEED(KT_RESERVE(&view->filters, view->filters.count + 1));
    struct kt_filter *added = &view->filters.items[view->filters.count];
    *added = (struct kt_filter){filter.kind, strdup(filter.text), filter.mark};
    KT_NEED(added->text);
    kt_error *error = apply(view, view->filters.count + 1);
    if (error)
        free((void *)added->text);
    return error;
}

kt_error *kt_view_add(kt_view *view, struct kt_filter filter)
{
    if (!filter.text)
        return kt_fail(KT_BAD_USAGE, "a filter has no text");
    pthread_mutex_lock(&view->lock);
    kt_error *error = add(view, filter);
    pthread_mutex_unlock(&view->lock);
    return error;
}

static kt_error *remove_at(kt_view *view, size_t index)
{
    if (index >= view->filters.count)
        return kt_fail(KT_BAD_USAGE, "the view has %zu filters, so none is number %zu", view->filters.count,
                       index);
    struct kt_filter *at = &view->filters.items[index], removed = *at;
    size_t after = (view->filters.count - index - 1) * sizeof(*at);
    memmove(at, at + 1, after);
    kt_error *error = apply(view, view->filters.count - 1);
    if (error) {
        memmove(at + 1, at, after);
        *at = removed;
    } else {
        free((void *)removed.text);
    }
    return error;
}

kt_error *kt_view_remove(kt_view *view, size_t index)
{
    pthread_mutex_lock(&view->lock);
    kt_error *error = remove_at(view, index);
    pthread_mutex_unlock(&view->lock);
    return error;
}

void kt_view_clear(kt_view *view)
{
    pthread_mutex_lock(&view->lock);
    for (size_t i = 0; i < view->filters.count; i++)
        free((void *)view->filters.items[i].text);
    /* An empty list always compiles. */
    kt_error_free(apply(view, 0));
    pthread_mutex_unlock(&view->lock);
}

bool kt_view_get(kt_view *view, size_t index, struct kt_filter *filter)
{
    pthread_mutex_lock(&view->lock);
    bool exists = index < view->filters.count;
    if (exists)
        *filter = view->filters.items[index];
    pthread_mutex_unlock(&view->lock);
    return exists;
}
