#include "formats/tracefs/members.h"

#include "base/io/file.h"
#include "base/io/folder.h"
#include "base/text/plain_text.h"

#include <inttypes.h>

#define TEXT_LIMIT (256 * KT_MIB)
#define MEMBER_LIMIT 1000000
/* As in sys/kernel/debug/tracing, and below that instances/NAME/per_cpu/cpuN. */
#define ROOT_DEPTH_LIMIT 5
#define DEPTH_LIMIT 4

struct gathering {
    struct kt_source *source;
    struct kt_member_list *members;
    size_t root_length;
};

static struct kt_span parse_last_name(struct kt_span *path)
{
    const char *slash = path->size ? memrchr(path->data, '/', path->size) : NULL;
    struct kt_span name = kt_span_from(*path, slash ? (size_t)(slash - path->data) + 1 : 0);
    path->size -= name.size + !!slash;
    return name;
}

static bool is_cpu_name(struct kt_span name, int32_t *cpu)
{
    return kt_span_starts(name, "cpu") && (*cpu = kt_cpu_in_path(name)) >= 0;
}

/* False for a file of no use. Takes what it recognises off the end of `path`. */
static bool classify(struct kt_span *path, struct kt_member *member, struct kt_span *system)
{
    static const char *const names[] = {
        [KT_MEMBER_PAGES] = "trace_pipe_raw",      [KT_MEMBER_STATISTICS] = "stats",
        [KT_MEMBER_CLOCK] = "trace_clock",         [KT_MEMBER_PAGE_KIB] = "buffer_subbuf_size_kb",
        [KT_MEMBER_PAGE_HEADER] = "header_page",   [KT_MEMBER_FORMAT] = "format",
        [KT_MEMBER_TASK_NAMES] = "saved_cmdlines", [KT_MEMBER_PRINTK_FORMATS] = "printk_formats",
        [KT_MEMBER_KALLSYMS] = "kallsyms",         [KT_MEMBER_VERSION] = "version",
        [KT_MEMBER_LAST_BOOT] = "last_boot_info",  [KT_MEMBER_BTF] = "vmlinux"};
    struct kt_span name = parse_last_name(path);
    if (is_cpu_name(name, &member->cpu))
        return kt_span_is(parse_last_name(path), "traces");
    while (member->kind < KT_COUNT(names) && !kt_span_is(name, names[member->kind]))
        member->kind++;
    if (member->kind <= KT_MEMBER_STATISTICS)
        return is_cpu_name(parse_last_name(path), &member->cpu) && parse_last_name(path).size;
    if (member->kind == KT_MEMBER_BTF)
        return kt_span_is(parse_last_name(path), "btf");
    if (member->kind == KT_MEMBER_FORMAT) {
        parse_last_name(path);
        *system = parse_last_name(path);
    }
    if (member->kind == KT_MEMBER_FORMAT || member->kind == KT_MEMBER_PAGE_HEADER)
        parse_last_name(path);
    return member->kind < KT_COUNT(names);
}

static kt_error *add_member(struct gathering *gathering, struct kt_span path, struct kt_file_range data)
{
    struct kt_source *source = gathering->source;
    struct kt_member member = {.data = data};
    struct kt_span rest = kt_span_from(path, gathering->root_length), system = kt_span_of("");
    if (!classify(&rest, &member, &system))
        return NULL;
    struct kt_span buffer = parse_last_name(&rest);
    if (!kt_span_is(parse_last_name(&rest), "instances"))
        buffer.size = 0;
    if (gathering->members->list.count >= MEMBER_LIMIT)
        return kt_fail(KT_BAD_INPUT, "it has more than %d files of tracefs", MEMBER_LIMIT);
    member.buffer = kt_arena_text(&source->arena, buffer);
    member.system = kt_arena_text(&source->arena, system);
    member.path = kt_arena_text(&source->arena, path);
    KT_NEED(member.buffer && member.system && member.path && KT_PUSH(&gathering->members->list, member));
    return NULL;
}

static kt_error *gather_archive(struct gathering *gathering, const struct kt_archive *archive)
{
    for (const struct kt_file *file = archive->members.items;
         file < archive->members.items + archive->members.count; file++)
        KT_TRY(add_member(gathering, kt_span_of(file->path + strlen(archive->name) + 1),
                          (struct kt_file_range){file, 0, file->size}));
    return NULL;
}

static kt_error *gather_folder(struct gathering *gathering, const char *folder, unsigned depth)
{
    struct kt_listing listing = {0};
    kt_error *error = kt_list_folder(folder, &listing);
    for (size_t i = 0; !error && i < listing.entries.count; i++) {
        const struct kt_folder_entry *entry = &listing.entries.items[i];
        if (!entry->is_folder)
            error = add_member(gathering, kt_span_of(entry->path), (struct kt_file_range){0});
        else if (depth < DEPTH_LIMIT)
            error = gather_folder(gathering, entry->path, depth + 1);
    }
    kt_listing_free(&listing);
    return error;
}

static int compare_groups(const struct kt_member *x, const struct kt_member *y)
{
    int by_buffer = strcmp(x->buffer, y->buffer);
    return by_buffer ? by_buffer : KT_COMPARE(x->kind, y->kind);
}

static int compare_members(const void *a, const void *b)
{
    const struct kt_member *x = a, *y = b;
    int by_group = compare_groups(x, y);
    if (by_group)
        return by_group;
    return x->cpu != y->cpu ? KT_COMPARE(x->cpu, y->cpu) : strcmp(x->path, y->path);
}

/* Texts are read once, by their paths, but an index depends on them too. */
static kt_error *register_files(struct kt_source *source, struct kt_member_list *members)
{
    for (struct kt_member *member = members->list.items; member < members->list.items + members->list.count;
         member++) {
        struct stat status;
        if (member->kind == KT_MEMBER_PAGES) {
            KT_TRY(kt_input_add_unpacked(&source->input, member->path, source->notices, &member->data.file));
            member->data.size = member->data.file->size;
        } else if (stat(member->path, &status) == 0) {
            source->input.contents = kt_identity_hash(source->input.contents, &status);
        }
    }
    return NULL;
}

kt_error *kt_list_members(struct kt_source *source, struct kt_member_list *members)
{
    const struct kt_archive *archive = source->input.archive;
    const char *root = source->part->paths.items[0];
    struct gathering gathering = {source, members, archive ? 0 : strlen(root)};
    KT_TRY(archive ? gather_archive(&gathering, archive) : gather_folder(&gathering, root, 0));
    KT_SORT(&members->list, compare_members);
    return !archive && members->list.count ? register_files(source, members) : NULL;
}

static bool shows_root(const struct kt_folder_entry *entry)
{
    if (!entry->is_folder)
        return strcmp(entry->name, "header_page") == 0;
    return strcmp(entry->name, "per_cpu") == 0 || strcmp(entry->name, "events") == 0 ||
           strcmp(entry->name, "formats") == 0;
}

/* An unpacked archive often wraps the copy in folders that hold no other folder. */
static kt_error *find_root(const char *folder, unsigned depth, struct kt_parts *parts)
{
    struct kt_listing listing = {0};
    kt_error *error = kt_list_folder(folder, &listing);
    const char *below = NULL;
    size_t folders = 0;
    bool is_root = false;
    for (size_t i = 0; i < listing.entries.count; i++) {
        const struct kt_folder_entry *entry = &listing.entries.items[i];
        is_root |= shows_root(entry);
        folders += entry->is_folder;
        below = entry->is_folder ? entry->path : below;
    }
    if (!error && is_root)
        error = kt_parts_add(parts, kt_span_of(""), folder);
    else if (!error && folders == 1 && depth < ROOT_DEPTH_LIMIT)
        error = find_root(below, depth + 1, parts);
    kt_listing_free(&listing);
    return error;
}

kt_error *kt_find_tracefs_copy(const char *folder, struct kt_parts *parts)
{
    if (!parts->archive)
        return find_root(folder, 0, parts);
    for (size_t i = 0; i < parts->archive->members.count; i++) {
        struct kt_member member = {0};
        struct kt_span path = kt_span_of(parts->archive->members.items[i].path + strlen(folder) + 1), system;
        if (classify(&path, &member, &system) &&
            (member.kind == KT_MEMBER_PAGES || member.kind == KT_MEMBER_FORMAT))
            return kt_parts_add(parts, kt_span_of(""), folder);
    }
    return NULL;
}

kt_error *kt_read_member(const struct kt_member *member, struct kt_buffer *text)
{
    text->size = 0;
    if (member->data.size > TEXT_LIMIT)
        return kt_fail(KT_BAD_INPUT, "%s is larger than %zu MiB", member->path, TEXT_LIMIT / KT_MIB);
    KT_TRY(member->data.file ? kt_file_read(member->data.file, member->data.offset, member->data.size, text)
                             : kt_read_whole(member->path, TEXT_LIMIT, text));
    if (text->size < member->data.size)
        return kt_fail(KT_BAD_INPUT, "at byte %" PRIu64 ": %s is cut short", member->data.offset + text->size,
                       member->path);
    if (member->kind != KT_MEMBER_BTF)
        kt_make_text_plain(text);
    return NULL;
}

const struct kt_member *kt_find_member(const struct kt_member_list *members, const char *buffer,
                                       enum kt_member_kind kind)
{
    const struct kt_member *list = members->list.items, wanted = {.buffer = buffer, .kind = kind};
    size_t low = 0;
    for (size_t high = members->list.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (compare_groups(&list[middle], &wanted) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low < members->list.count && !compare_groups(&list[low], &wanted) ? &list[low] : NULL;
}
