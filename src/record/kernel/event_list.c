#include "record/kernel/event_list.h"

#include "base/io/folder.h"
#include "base/text/suggest.h"

#include <fnmatch.h>
#include <stdio.h>

static kt_error *add_event(struct kt_event_list *list, struct kt_tracefs *tracefs, struct kt_span system,
                           struct kt_span name, bool can_be_enabled)
{
    struct kt_offered_event event = {.system = kt_arena_text(&tracefs->arena, system),
                                     .name = kt_arena_text(&tracefs->arena, name),
                                     .can_be_enabled = can_be_enabled};
    KT_NEED(event.system && event.name);
    KT_NEED(event.folder = kt_tracefs_text(tracefs, "events/%s/%s/", event.system, event.name));
    KT_NEED(KT_PUSH(&list->events, event));
    return NULL;
}

static kt_error *add_listed(struct kt_event_list *list, struct kt_tracefs *tracefs, struct kt_span lines)
{
    while (lines.size) {
        struct kt_span name = kt_span_cut(&lines, '\n'), system = kt_span_cut(&name, ':');
        if (name.size && !kt_span_is(system, "ftrace"))
            KT_TRY(add_event(list, tracefs, system, name, true));
    }
    return NULL;
}

static kt_error *add_own_events(struct kt_event_list *list, struct kt_tracefs *tracefs)
{
    struct kt_listing listing = {0};
    const char *folder = kt_tracefs_text(tracefs, "%s/events/ftrace", tracefs->root);
    kt_error *error = folder ? kt_list_folder(folder, &listing) : kt_no_memory();
    for (size_t i = 0; !error && i < listing.entries.count; i++)
        if (listing.entries.items[i].is_folder)
            error = add_event(list, tracefs, kt_span_of("ftrace"), kt_span_of(listing.entries.items[i].name),
                              false);
    kt_listing_free(&listing);
    return error;
}

static int compare_events(const void *a, const void *b)
{
    const struct kt_offered_event *x = a, *y = b;
    int order = strcmp(x->system, y->system);
    return order ? order : strcmp(x->name, y->name);
}

kt_error *kt_event_list_load(struct kt_event_list *list, struct kt_tracefs *tracefs)
{
    struct kt_buffer text = {0};
    list->events.count = 0;
    kt_error *error = kt_tracefs_read(tracefs, "", "available_events", &text);
    if (!error)
        error = add_listed(list, tracefs, kt_buffer_since(&text, 0));
    kt_buffer_free(&text);
    KT_TRY(error);
    KT_TRY(add_own_events(list, tracefs));
    KT_SORT(&list->events, compare_events);
    return NULL;
}

void kt_event_list_free(struct kt_event_list *list)
{
    free(list->events.items);
}

static bool fits(const char *pattern, const char *text)
{
    /* Most fail at the first letter, and there are thousands. */
    return !pattern || ((*pattern == *text || !kt_is_word(*pattern)) && fnmatch(pattern, text, 0) == 0);
}

static bool mark(struct kt_event_list *list, const char *system, const char *name)
{
    bool found = false;
    for (size_t i = 0; i < list->events.count; i++) {
        struct kt_offered_event *event = &list->events.items[i];
        if (fits(system, event->system) && fits(name, event->name))
            found = event->is_named = true;
    }
    return found;
}

static kt_error *fail_unknown(const struct kt_event_list *list, const char *system, const char *name)
{
    struct kt_suggestion event = {kt_span_of(name), NULL, 0},
                         group = {kt_span_of(system ? system : ""), NULL, 0};
    for (size_t i = 0; i < list->events.count; i++) {
        if (fits(system, list->events.items[i].system))
            kt_suggest(&event, list->events.items[i].name);
        kt_suggest(system ? &group : &event, list->events.items[i].system);
    }
    return kt_error_at(event.best || !system ? kt_fail_unknown(&event, "event")
                                             : kt_fail_unknown(&group, "event system"),
                       "this kernel ('kestrace list')");
}

static kt_error *match_one(struct kt_event_list *list, struct kt_span pattern, bool optional)
{
    char text[KT_PATH_SIZE];
    snprintf(text, sizeof(text), "%.*s", (int)pattern.size, pattern.data);
    char *split = strpbrk(text, ":/");
    const char *system = split && split > text ? text : NULL, *name = split ? split + 1 : text;
    if (split)
        *split = '\0';
    if (split ? !*name : strcmp(name, "all") == 0)
        name = "*";
    if (mark(list, system, name) || (!split && mark(list, name, NULL)) || optional)
        return NULL;
    return fail_unknown(list, system, name);
}

kt_error *kt_event_list_match(struct kt_event_list *list, const char *patterns, bool optional)
{
    struct kt_span rest = kt_span_of(patterns);
    for (size_t i = 0; i < list->events.count; i++)
        list->events.items[i].is_named = false;
    do
        KT_TRY(match_one(list, kt_span_trim(kt_span_cut(&rest, ',')), optional));
    while (rest.size);
    return NULL;
}
