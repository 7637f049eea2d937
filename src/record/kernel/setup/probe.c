#include "record/kernel/setup/probe.h"

#include "record/kernel/setup/elf_symbol.h"

#include <errno.h>
#include <inttypes.h>
#include <tracefs.h>
#include <unistd.h>

#define OWN_SYSTEM "kestrace"

struct probe {
    struct kt_span kind, arguments;
    const char *system, *name, *place;
    bool is_user;
};

static struct kt_span handle_word(struct kt_span *rest)
{
    struct kt_span word = kt_span_cut(rest, ' ');
    *rest = kt_span_trim(*rest);
    return word;
}

/* A return probe may have a number: how many calls it can follow at once. */
static bool is_kind(struct kt_span word)
{
    struct kt_span kind = kt_span_cut(&word, ':');
    return kt_span_is(kind, "p") ||
           (kt_span_starts(kind, "r") && strspn(kind.data + 1, "0123456789") == kind.size - 1);
}

static kt_error *name_after(struct kt_tracefs *tracefs, struct kt_span function, struct probe *probe)
{
    char *name =
        kt_tracefs_text(tracefs, "%s%.*s%s", function.size && kt_is_digit(*function.data) ? "at_" : "",
                        (int)function.size, function.data, *probe->kind.data == 'r' ? "_return" : "");
    KT_NEED(probe->name = name);
    for (; *name; name++)
        *name = kt_is_word(*name) ? *name : '_';
    return NULL;
}

/* Gives the part of the place that an event may be named after. */
static kt_error *handle_place(struct kt_tracefs *tracefs, struct kt_span place, struct probe *probe,
                              struct kt_span *function)
{
    const char *colon = memrchr(place.data, ':', place.size);
    *function = colon ? kt_span_from(place, (size_t)(colon + 1 - place.data)) : place;
    probe->is_user = memchr(place.data, '/', place.size);
    KT_NEED(probe->place = kt_arena_text(&tracefs->arena, place));
    if (!probe->is_user || (colon && function->size && kt_is_digit(*function->data)))
        return NULL;
    if (!colon)
        return kt_fail(KT_BAD_USAGE, "a probe in a file is FILE:FUNCTION or FILE:OFFSET");
    const char *path =
        kt_arena_text(&tracefs->arena, (struct kt_span){place.data, (size_t)(colon - place.data)});
    uint64_t offset;
    KT_NEED(path);
    KT_TRY(kt_elf_function_offset(path, *function, &offset));
    KT_NEED(probe->place = kt_tracefs_text(tracefs, "%s:0x%" PRIx64, path, offset));
    return NULL;
}

static kt_error *parse(struct kt_tracefs *tracefs, const char *text, struct probe *probe)
{
    struct kt_span rest = kt_span_trim(kt_span_of(text)), word = handle_word(&rest), name = {0}, function;
    *probe = (struct probe){.kind = kt_span_of("p")};
    if (is_kind(word)) {
        name = word;
        probe->kind = kt_span_cut(&name, ':');
        word = handle_word(&rest);
    }
    if (!word.size || strpbrk(text, "\n#"))
        return kt_fail(KT_BAD_USAGE, "a probe is [p:NAME|r:NAME] FUNCTION [ARGUMENTS], on one line");
    probe->arguments = rest;
    KT_TRY(handle_place(tracefs, word, probe, &function));
    if (kt_span_after(name, "/").data)
        KT_NEED(probe->system = kt_arena_text(&tracefs->arena, kt_span_cut(&name, '/')));
    if (!name.size)
        return name_after(tracefs, function, probe);
    KT_NEED(probe->name = kt_arena_text(&tracefs->arena, name));
    return NULL;
}

static bool is_taken(struct kt_tracefs *tracefs, const char *system, const char *name)
{
    const char *folder = kt_tracefs_text(tracefs, "events/%s/", system);
    return !folder || kt_tracefs_has(tracefs, folder, name);
}

/* The kernel would add our probe to another's event of the same name. */
static kt_error *choose_system(struct kt_tracefs *tracefs, struct probe *probe)
{
    if (!probe->system)
        probe->system = is_taken(tracefs, OWN_SYSTEM, probe->name)
                            ? kt_tracefs_text(tracefs, OWN_SYSTEM "_%d", getpid())
                            : OWN_SYSTEM;
    KT_NEED(probe->system);
    if (is_taken(tracefs, probe->system, probe->name))
        return kt_fail(KT_BAD_USAGE, "there is an event %s:%s already", probe->system, probe->name);
    return NULL;
}

/* The kernel's log has the cause, as in "[12.3] trace_kprobe: error: Invalid fetch argument". */
static kt_error *explain(struct kt_tracefs *tracefs, const char *command, kt_error *refusal)
{
    int cause = kt_error_errno(refusal);
    char *entry = tracefs_error_last(tracefs->top);
    struct kt_span rest = kt_span_after(kt_span_of(entry && strstr(entry, command) ? entry : ""), "error: ");
    kt_error *error = refusal;
    if (rest.data)
        error =
            kt_fail(KT_BAD_USAGE, "the kernel refused it: %.*s", (int)strcspn(rest.data, "\n"), rest.data);
    else if (cause == ENOENT)
        error = kt_fail(KT_BAD_USAGE, "the kernel knows no such function or file");
    if (error != refusal)
        kt_error_free(refusal);
    free(entry);
    return error;
}

static kt_error *create(struct kt_undo *undo, const char *text, const char **event)
{
    struct kt_tracefs *tracefs = undo->tracefs;
    struct probe probe;
    KT_TRY(parse(tracefs, text, &probe));
    KT_TRY(choose_system(tracefs, &probe));
    const char *file = probe.is_user ? "uprobe_events" : "kprobe_events";
    if (!kt_tracefs_has(tracefs, "", file))
        return kt_fail(KT_SYSTEM, "this kernel has no %s", file);
    const char *removal = kt_tracefs_text(tracefs, "-:%s/%s", probe.system, probe.name);
    const char *command = kt_tracefs_text(
        tracefs, "%.*s:%s/%s %s%s%.*s", (int)probe.kind.size, probe.kind.data, probe.system, probe.name,
        probe.place, probe.arguments.size ? " " : "", (int)probe.arguments.size, probe.arguments.data);
    KT_NEED(removal && command && (*event = kt_tracefs_text(tracefs, "%s:%s", probe.system, probe.name)));
    kt_error *error = kt_undo_append(undo, "", file, command, removal);
    return error ? explain(tracefs, command, error) : NULL;
}

kt_error *kt_probe_create(struct kt_undo *undo, const char *text, const char **event)
{
    kt_error *error = create(undo, text, event);
    return error ? kt_error_at(error, "--probe '%s'", text) : NULL;
}
