/* Finds the traces under a folder, and puts together the folders that are chunks of one trace. */
#include "base/io/folder.h"
#include "base/text/digits.h"
#include "base/writer.h"
#include "formats/ctf/reader.h"

#include <inttypes.h>

#define METADATA "metadata"
#define METADATA_LIMIT (256 * KT_MIB)
#define DEPTH_LIMIT 64

/* The declarations met so far under one key. */
struct family {
    const char *key;
    struct kt_text_map classes; /* each key is a class's ids and all that it declares */
};

struct search {
    struct kt_parts *parts;
    struct kt_text_map visited; /* by device and inode, since links may lead to a folder twice */
    struct kt_buffer text;
    KT_VECTOR(struct family) families;
    struct kt_arena arena;
};

static kt_error *parse_metadata(struct kt_file_set *files, const char *folder, struct kt_ctf_schema *schema)
{
    const char *path = kt_path_join(&files->arena, folder, METADATA);
    const struct kt_file *file;
    KT_NEED(path);
    KT_TRY(kt_file_set_add(files, path, &file));
    if (file->size > METADATA_LIMIT)
        return kt_fail(KT_BAD_INPUT, "%s: it is larger than the limit of %zu MiB", path,
                       METADATA_LIMIT / KT_MIB);
    struct kt_buffer bytes = {0};
    kt_error *error = kt_file_read(file, 0, file->size, &bytes);
    if (!error && (error = kt_ctf_schema_parse(schema, kt_buffer_since(&bytes, 0))))
        error = kt_error_at(error, "%s", path);
    kt_buffer_free(&bytes);
    return error;
}

static void put_class(const struct kt_ctf_class *class, struct kt_buffer *out)
{
    kt_put_char(out, (char)!class);
    if (!class)
        return;
    kt_put_format(out, "%d %d %" PRIu64 " %" PRIu64 " %d %d %zu", class->kind, class->extent, class->length,
                  class->alignment, class->is_signed, class->big_endian, class->member_count);
    kt_put_char(out, ' ');
    kt_put_with_nul(out, class->name ? class->name : "");
    for (size_t i = 0; i < class->member_count; i++)
        put_class(&class->members[i], out);
}

static struct kt_span key_of(const struct kt_ctf_event_class *event, struct kt_buffer *text)
{
    text->size = 0;
    kt_put(text, &event->stream_id, sizeof(event->stream_id));
    kt_put_with_nul(text, event->name ? event->name : "");
    for (enum kt_ctf_scope scope = 0; scope < KT_CTF_SCOPE_COUNT; scope++)
        put_class(event->scopes[scope], text);
    return kt_buffer_since(text, 0);
}

/* A later chunk's metadata adds to an earlier one's. Whichever declares less must be part of the other. */
static bool is_kin(const struct family *family, const struct kt_ctf_schema *schema, struct kt_buffer *text)
{
    size_t shared = 0;
    for (size_t i = 0; i < schema->events.count; i++)
        shared += !!kt_text_map_find(&family->classes, schema->events.items[i]->id,
                                     key_of(schema->events.items[i], text));
    return shared == KT_MIN(schema->events.count, family->classes.count);
}

static kt_error *join_family(struct search *search, const char *folder, const char *key,
                             const struct kt_ctf_schema *schema)
{
    struct family *family = NULL;
    for (size_t i = 0; i < search->families.count && !family; i++)
        family = strcmp(search->families.items[i].key, key) == 0 ? &search->families.items[i] : NULL;
    bool is_stranger = family && !is_kin(family, schema, &search->text);
    KT_NEED(!search->text.failed);
    if (is_stranger)
        return kt_parts_add(search->parts, kt_span_of(folder), folder);
    if (!family) {
        struct family first = {.key = kt_arena_text(&search->arena, kt_span_of(key))};
        KT_NEED(first.key && KT_PUSH(&search->families, first));
        family = &search->families.items[search->families.count - 1];
    }
    for (size_t i = 0; i < schema->events.count; i++) {
        const struct kt_ctf_event_class *event = schema->events.items[i];
        KT_NEED(kt_text_map_insert(&family->classes, event->id, key_of(event, &search->text)) &&
                !search->text.failed);
    }
    return kt_parts_add(search->parts, kt_span_of(key), folder);
}

/* Metadata that cannot be parsed makes a part of its own, and is reported when that is opened. */
static kt_error *add_trace(struct search *search, const char *folder)
{
    struct kt_ctf_schema schema = {0};
    struct kt_file_set files = {.spare_descriptors = &(unsigned){0}, .archive = search->parts->archive};
    struct kt_buffer key = {0};
    kt_error *error = parse_metadata(&files, folder, &schema);
    if (!error && schema.identity)
        kt_put_text(&key, schema.identity);
    else if (!error && schema.has_uuid)
        kt_put_hex_bytes(&key, schema.uuid, KT_CTF_UUID_SIZE, '\0');
    /* Bad metadata is reported when the trace is opened. */
    bool lacks_memory = error && kt_error_cause(error) == KT_NO_MEMORY;
    kt_error_free(error);
    const char *family = kt_buffer_text(&key);
    error = lacks_memory || key.failed ? kt_no_memory()
            : key.size                 ? join_family(search, folder, family, &schema)
                                       : kt_parts_add(search->parts, kt_span_of(folder), folder);
    kt_buffer_free(&key);
    kt_file_set_free(&files);
    kt_ctf_schema_free(&schema);
    return error;
}

typedef KT_VECTOR(const char *) path_list;

static kt_error *visit_folder(struct search *search, const char *folder, bool *is_new)
{
    struct stat status;
    *is_new = search->parts->archive;
    if (*is_new || stat(folder, &status) != 0)
        return NULL;
    struct kt_text_entry *entry =
        kt_text_map_insert(&search->visited, status.st_dev,
                           (struct kt_span){(const char *)&status.st_ino, sizeof(status.st_ino)});
    KT_NEED(entry);
    *is_new = !entry->number++;
    return NULL;
}

static kt_error *search_folder(struct search *search, const char *folder, unsigned depth, path_list *found)
{
    bool is_new;
    KT_TRY(visit_folder(search, folder, &is_new));
    if (depth > DEPTH_LIMIT || !is_new)
        return NULL;
    struct kt_listing listing = {.archive = search->parts->archive};
    kt_error *error = kt_list_folder(folder, &listing);
    for (size_t i = 0; !error && i < listing.entries.count; i++) {
        const struct kt_folder_entry *entry = &listing.entries.items[i];
        if (entry->is_folder) {
            error = search_folder(search, entry->path, depth + 1, found);
        } else if (strcmp(entry->name, METADATA) == 0) {
            const char *copy = kt_arena_text(&search->arena, kt_span_of(folder));
            error = copy && KT_PUSH(found, copy) ? NULL : kt_no_memory();
        }
    }
    kt_listing_free(&listing);
    return error;
}

kt_error *kt_ctf_find_parts(const char *folder, struct kt_parts *parts)
{
    struct search search = {.parts = parts};
    path_list found = {0};
    kt_error *error = search_folder(&search, folder, 0, &found);
    for (size_t i = 0; !error && i < found.count; i++)
        error = found.count == 1 ? kt_parts_add(parts, kt_span_of(""), found.items[i])
                                 : add_trace(&search, found.items[i]);
    for (size_t i = 0; i < search.families.count; i++)
        kt_text_map_free(&search.families.items[i].classes);
    free(search.families.items);
    free((void *)found.items);
    kt_text_map_free(&search.visited);
    kt_buffer_free(&search.text);
    kt_arena_free(&search.arena);
    return error;
}

static size_t class_count(const struct kt_ctf_schema *schema)
{
    return schema->streams.count + schema->events.count;
}

static kt_error *read_metadata(struct kt_source *source, struct kt_ctf_reader *reader, const char *folder)
{
    struct kt_ctf_schema schema = {0};
    kt_error *error = parse_metadata(&source->input.files, folder, &schema);
    if (error || (reader->folder && class_count(&schema) <= class_count(&reader->schema))) {
        kt_ctf_schema_free(&schema);
        return error;
    }
    kt_ctf_schema_free(&reader->schema);
    reader->schema = schema;
    KT_NEED(reader->folder = kt_arena_text(&source->arena, kt_span_of(folder)));
    return NULL;
}

static kt_error *add_stream_file(struct kt_source *source, struct kt_ctf_reader *reader, const char *path)
{
    struct kt_ctf_file file = {.cpu = -1, .number = (uint32_t)reader->files.count};
    KT_TRY(kt_file_set_add(&source->input.files, path, &file.file));
    size_t prefix = strlen(source->input.name);
    file.name = file.file->path;
    if (strncmp(path, source->input.name, prefix) == 0 && (path[prefix] == '/' || path[prefix - 1] == '/'))
        file.name += prefix + (path[prefix] == '/');
    KT_NEED(!file.file->size || KT_PUSH(&reader->files, file));
    return NULL;
}

/* One bad trace among several is damage, and opens as a trace with nothing in it. Consumes the problem. */
static kt_error *give_up_trace(struct kt_source *source, struct kt_ctf_reader *reader, kt_error *problem)
{
    bool is_alone = !source->part->key[0];
    if (is_alone || reader->folder || kt_error_cause(problem) != KT_BAD_INPUT)
        return problem;
    kt_notice(source->notices, KT_DAMAGE, "%s; this trace is skipped", kt_error_message(problem));
    kt_error_free(problem);
    reader->folder = source->input.name;
    return kt_ctf_schema_parse(&reader->schema,
                               kt_span_of("trace { major = 1; minor = 8; byte_order = le; };"));
}

kt_error *kt_ctf_open_folders(struct kt_source *source, struct kt_ctf_reader *reader)
{
    struct kt_listing listing = {.archive = source->input.archive};
    kt_error *error = NULL;
    for (size_t i = 0; i < source->part->paths.count; i++)
        if ((error = read_metadata(source, reader, source->part->paths.items[i])))
            return give_up_trace(source, reader, error);
    for (size_t i = 0; !error && i < source->part->paths.count; i++)
        error = kt_list_folder(source->part->paths.items[i], &listing);
    for (size_t i = 0; !error && i < listing.entries.count; i++)
        if (!listing.entries.items[i].is_folder && strcmp(listing.entries.items[i].name, METADATA) != 0)
            error = add_stream_file(source, reader, listing.entries.items[i].path);
    kt_listing_free(&listing);
    return error;
}
