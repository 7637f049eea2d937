/* A copy of tracefs as a source. */
#include "formats/ftrace/format_file.h"
#include "formats/ftrace/last_boot.h"
#include "formats/tracefs/members.h"
#include "formats/tracefs/tracefs.h"

struct copy {
    struct kt_raw_lanes lanes;
    struct kt_member_list members;
    struct kt_buffer text; /* the last that was read while opening */
};

/* A text that cannot be read is damage, and counts as empty; so does a member that is NULL. */
static kt_error *read_text(struct kt_source *source, const struct kt_member *member, struct kt_span *text)
{
    struct copy *copy = source->format_data;
    kt_error *error = member ? kt_read_member(member, &copy->text) : NULL;
    *text = member && !error ? kt_buffer_since(&copy->text, 0) : kt_span_of("");
    if (!error || kt_error_cause(error) == KT_NO_MEMORY)
        return error;
    KT_SOURCE_NOTICE(source, KT_DAMAGE, "%s", kt_error_message(error));
    kt_error_free(error);
    return NULL;
}

static kt_error *read_named(struct kt_source *source, const char *buffer, enum kt_member_kind kind,
                            struct kt_span *text)
{
    return read_text(source, kt_find_member(&((struct copy *)source->format_data)->members, buffer, kind),
                     text);
}

static kt_error *fetch_text(struct kt_source *source, enum kt_ftrace_text which, struct kt_buffer *text)
{
    const struct copy *copy = source->format_data;
    static const enum kt_member_kind kinds[] = {[KT_FTRACE_KALLSYMS] = KT_MEMBER_KALLSYMS,
                                                [KT_FTRACE_PRINTK_FORMATS] = KT_MEMBER_PRINTK_FORMATS,
                                                [KT_FTRACE_BTF] = KT_MEMBER_BTF};
    const struct kt_member *member = kt_find_member(&copy->members, "", kinds[which]);
    return member ? kt_read_member(member, text) : NULL;
}

static kt_error *find_layout(struct kt_source *source, struct kt_page_layout *layout)
{
    const struct kt_member_list *members = &((struct copy *)source->format_data)->members;
    unsigned sense = 0;
    *layout = kt_lender_layout(source);
    for (size_t i = 0; i < members->list.count && sense < KT_SURELY_A_PAGE; i++)
        if (members->list.items[i].kind == KT_MEMBER_PAGES)
            KT_TRY(kt_raw_guess_layout(members->list.items[i].data, layout, &sense));
    return NULL;
}

static kt_error *add_formats(struct kt_source *source)
{
    const struct kt_member_list *members = &((struct copy *)source->format_data)->members;
    for (size_t i = 0; i < members->list.count; i++) {
        const struct kt_member *member = &members->list.items[i];
        struct kt_span text;
        if (member->kind != KT_MEMBER_FORMAT || *member->buffer)
            continue;
        KT_TRY(read_text(source, member, &text));
        KT_NEED(text.data = kt_arena_text(&source->arena, text));
        if (text.size)
            KT_TRY(kt_ftrace_add_format(kt_ftrace_of(source), member->system, text));
    }
    return NULL;
}

static kt_error *read_last_boot(struct kt_source *source, const char *buffer, const char **info)
{
    struct kt_span text;
    KT_TRY(read_named(source, buffer, KT_MEMBER_LAST_BOOT, &text));
    KT_NEED(*info = text.size ? kt_arena_text(&source->arena, text) : "");
    return NULL;
}

/* The members from `at` on that are this buffer's. */
static bool has_events(const struct kt_member_list *members, const char *buffer, size_t at)
{
    for (; at < members->list.count && strcmp(members->list.items[at].buffer, buffer) == 0; at++)
        if (members->list.items[at].kind == KT_MEMBER_PAGES && members->list.items[at].data.size)
            return true;
    return false;
}

static kt_error *choose_boot(struct kt_source *source)
{
    const struct kt_member_list *members = &((struct copy *)source->format_data)->members;
    struct kt_boots boots = {0};
    for (size_t at = 0; at < members->list.count; at++) {
        const char *buffer = members->list.items[at].buffer, *info;
        if ((at && strcmp(buffer, members->list.items[at - 1].buffer) == 0) ||
            !has_events(members, buffer, at))
            continue;
        KT_TRY(read_last_boot(source, buffer, &info));
        KT_TRY(kt_boots_note(&boots, info));
    }
    kt_boots_choose(&boots, kt_ftrace_of(source));
    return NULL;
}

static kt_error *load_metadata(struct kt_source *source)
{
    struct kt_span text;
    struct kt_ftrace *ftrace = kt_ftrace_of(source);
    ftrace->fetch = fetch_text;
    ftrace->has_text[KT_FTRACE_BTF] = true;
    KT_TRY(read_named(source, "", KT_MEMBER_PAGE_HEADER, &text));
    kt_ftrace_set_page_header(ftrace, text);
    KT_TRY(add_formats(source));
    KT_TRY(read_named(source, "", KT_MEMBER_TASK_NAMES, &text));
    KT_TRY(kt_ftrace_add_task_names(ftrace, text));
    KT_TRY(read_named(source, "", KT_MEMBER_VERSION, &text));
    if ((text = kt_span_after(text, "Linux version ")).data)
        KT_NEED(source->kernel = kt_arena_text(&source->arena, kt_span_trim(kt_span_cut(&text, ' '))));
    return kt_ftrace_finish(ftrace);
}

/* 0 if the copy does not say. */
static kt_error *find_page_size(struct kt_source *source, const char *buffer, uint32_t *size)
{
    struct kt_span text;
    struct kt_field_line data;
    uint64_t bytes;
    KT_TRY(read_named(source, buffer, KT_MEMBER_PAGE_KIB, &text));
    if (kt_span_parse_digits(&text, 10, &bytes)) {
        bytes *= KT_KIB;
    } else {
        KT_TRY(read_named(source, buffer, KT_MEMBER_PAGE_HEADER, &text));
        bytes = kt_format_file_find_field(text, "data", &data) ? (uint64_t)data.offset + data.size : 0;
    }
    *size = kt_is_page_size(bytes) ? (uint32_t)bytes : 0;
    return NULL;
}

static kt_error *add_cpu(struct kt_source *source, const struct kt_member *member, uint32_t page_size)
{
    const struct copy *copy = source->format_data;
    const struct kt_member *before = member - (member > copy->members.list.items);
    if (before != member && before->kind == member->kind && before->cpu == member->cpu &&
        strcmp(before->buffer, member->buffer) == 0)
        return kt_fail(KT_BAD_INPUT,
                       "%s and %s are pages of the same CPU: it holds more than one copy of tracefs",
                       before->path, member->path);
    return member->data.size ? kt_raw_lanes_add(source, member->cpu, member->data, page_size) : NULL;
}

/* Its members start at `*at`, which is moved past them. */
static kt_error *add_buffer(struct kt_source *source, const char *name, size_t *at)
{
    const struct kt_member_list *members = &((struct copy *)source->format_data)->members;
    struct kt_span text;
    uint32_t page_size;
    const char *info;
    KT_TRY(read_last_boot(source, name, &info));
    bool is_included = kt_boots_include(kt_ftrace_of(source), info, has_events(members, name, *at));
    KT_TRY(find_page_size(source, name, &page_size));
    KT_TRY(read_named(source, name, KT_MEMBER_CLOCK, &text));
    struct kt_span clock = kt_ftrace_chosen_clock(text);
    clock = clock.data ? clock : kt_span_of("local");
    if (is_included || !*name)
        KT_TRY(kt_source_add_buffer(source, kt_span_of(name), clock, kt_ftrace_clock_counts_ticks(clock)));
    for (; *at < members->list.count && strcmp(members->list.items[*at].buffer, name) == 0; ++*at) {
        const struct kt_member *member = &members->list.items[*at];
        if (!is_included)
            continue;
        if (member->kind == KT_MEMBER_PAGES) {
            KT_TRY(add_cpu(source, member, page_size));
        } else if (member->kind == KT_MEMBER_STATISTICS) {
            KT_TRY(read_text(source, member, &text));
            kt_ftrace_note_dropped(source, name, (uint64_t)member->cpu, kt_ftrace_dropped_in(text));
        }
    }
    return NULL;
}

static kt_error *open_copy(struct kt_source *source)
{
    KT_TRY(kt_raw_lanes_create(source, sizeof(struct copy)));
    struct copy *copy = source->format_data;
    struct kt_page_layout layout;
    KT_TRY(kt_list_members(source, &copy->members));
    KT_TRY(find_layout(source, &layout));
    KT_TRY(kt_ftrace_create(source, layout.big_endian, layout.long_size));
    KT_TRY(choose_boot(source));
    if (kt_find_member(&copy->members, "", KT_MEMBER_FORMAT))
        KT_TRY(load_metadata(source));
    else if (source->formats && kt_find_member(&copy->members, "", KT_MEMBER_PAGES))
        KT_TRY(kt_ftrace_finish_borrowing(kt_ftrace_of(source)));
    else
        return kt_fail(
            KT_BAD_INPUT,
            "it has no file events/SYSTEM/EVENT/format, as a copy of tracefs would; --formats can name them");
    size_t at = 0;
    KT_TRY(add_buffer(source, "", &at));
    while (at < copy->members.list.count)
        KT_TRY(add_buffer(source, copy->members.list.items[at].buffer, &at));
    kt_buffer_free(&copy->text);
    return NULL;
}

static void close_copy(struct kt_source *source)
{
    struct copy *copy = source->format_data;
    if (copy) {
        free(copy->members.list.items);
        kt_buffer_free(&copy->text);
    }
    kt_raw_close(source);
}

const struct kt_format kt_tracefs_format = {
    .name = "tracefs",
    .find_parts = kt_find_tracefs_copy,
    .reads_archives = true,
    .open = open_copy,
    .close = close_copy,
    .next_chunk = kt_raw_next_chunk,
    .decode = kt_raw_decode,
};
