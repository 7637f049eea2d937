/* Finds the traces under a folder, and puts together the folders that are chunks of one trace. */
#include "base/io/folder.h"
#include "base/text/digits.h"
#include "formats/ctf/reader.h"

#define METADATA "metadata"
#define METADATA_LIMIT (256 * KT_MIB)
#define DEPTH_LIMIT 64

/* The declarations met so far under one key. */
struct family {
    const char *key;
    struct kt_map shapes; /* for a hash of a class's ids, a hash of what it declares */
};

struct search {
    struct kt_parts *parts;
    struct kt_map visited; /* links may lead to a folder twice */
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

static uint64_t hash_class(uint64_t hash, const struct kt_ctf_class *class)
{
    if (!class)
        return kt_hash_more(hash, 0);
    uint64_t traits[] = {class->kind,      class->extent,     class->length,      class->alignment,
                         class->is_signed, class->big_endian, class->member_count};
    for (size_t i = 0; i < KT_COUNT(traits); i++)
        hash = kt_hash_more(hash, traits[i]);
    hash = kt_hash_span(hash, kt_span_of(class->name ? class->name : ""));
    for (size_t i = 0; i < class->member_count; i++)
        hash = hash_class(hash, &class->members[i]);
    return hash;
}

static uint64_t ids_of(const struct kt_ctf_event_class *event)
{
    return kt_hash_more(kt_hash_more(1, event->stream_id), event->id);
}

static uint64_t shape_of(const struct kt_ctf_event_class *event)
{
    uint64_t hash = kt_hash_span(1, kt_span_of(event->name ? event->name : ""));
    for (enum kt_ctf_scope scope = 0; scope < KT_CTF_SCOPE_COUNT; scope++)
        hash = hash_class(hash, event->scopes[scope]);
    return hash;
}

/* A later chunk's metadata adds to an earlier one's. Whichever declares less must be part of the other. */
static bool is_kin(const struct family *family, const struct kt_ctf_schema *schema)
{
    size_t shared = 0;
    for (size_t i = 0; i < schema->events.count; i++) {
        const struct kt_map_slot *slot = kt_map_find(&family->shapes, ids_of(schema->events.items[i]));
        shared += slot && slot->number == shape_of(schema->events.items[i]);
    }
    return shared == KT_MIN(schema->events.count, family->shapes.count);
}

static kt_error *join_family(struct search *search, const char *folder, const char *key,
                             const struct kt_ctf_schema *schema)
{
    struct family *family = NULL;
    for (size_t i = 0; i < search->families.count && !family; i++)
        family = strcmp(search->families.items[i].key, key) == 0 ? &search->families.items[i] : NULL;
    if (family && !is_kin(family, schema))
        return kt_parts_add(search->parts, kt_span_of(folder), folder);
    if (!family) {
        struct family first = {.key = kt_arena_text(&search->arena, kt_span_of(key))};
        KT_NEED(first.key && KT_PUSH(&search->families, first));
        family = &search->families.items[search->families.count - 1];
    }
    for (size_t i = 0; i < schema->events.count; i++) {
        struct kt_map_slot *slot = kt_map_insert(&family->shapes, ids_of(schema->events.items[i]));
        KT_NEED(slot);
        slot->number = shape_of(schema->events.items[i]);
    }
    return kt_parts_add(search->parts, kt_span_of(key), folder);
}

/* Metadata that cannot be parsed makes a part of its own, and is reported when that is opened. */
static kt_error *add_trace(struct search *search, const char *folder)
{
    struct kt_ctf_schema schema = {0};
    struct kt_file_set files = {.spare_descriptors = &(unsigned){0}};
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

static kt_error *search_folder(struct search *search, const char *folder, unsigned depth, path_list *found)
{
    struct stat status;
    if (depth > DEPTH_LIMIT || stat(folder, &status) != 0)
        return NULL;
    struct kt_map_slot *slot =
        kt_map_insert(&search->visited, kt_hash_more(kt_hash64(status.st_dev), status.st_ino));
    KT_NEED(slot);
    if (slot->number++)
        return NULL;
    struct kt_listing listing = {0};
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
        kt_map_free(&search.families.items[i].shapes);
    free(search.families.items);
    free((void *)found.items);
    kt_map_free(&search.visited);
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
    struct kt_listing listing = {0};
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
