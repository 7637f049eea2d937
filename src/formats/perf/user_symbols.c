/* Follows the records on mappings: those of processes, and the kernel's own. */
#include "base/io/file.h"
#include "base/io/folder.h"
#include "formats/perf/symbols.h"

#define KERNEL_PATH "[kernel.kallsyms]"
#define BUILD_ID_SIZE 20

struct listed_id {
    struct kt_span path, id;
};

struct loader {
    struct kt_perf *perf;
    KT_VECTOR(struct listed_id) listed; /* by path */
    struct kt_map saved;
};

kt_error *kt_perf_symbols_create(struct kt_perf *perf)
{
    const struct kt_source *source = perf->source;
    const char *sysroot = source->options->sysroot;
    if (sysroot && !kt_is_folder(sysroot))
        return kt_fail(KT_BAD_USAGE, "--sysroot: %s is not a folder", sysroot);
    KT_NEED(perf->symbols = calloc(1, sizeof(*perf->symbols)));
    pthread_mutex_init(&perf->symbols->lock, NULL);
    /* They may be another boot's, and have to be moved first. */
    perf->symbols->given_kallsyms = kt_ftrace_of(source)->given_symbols;
    kt_ftrace_of(source)->given_symbols = (struct kt_buffer){0};
    kt_ftrace_of(source)->fetch = kt_perf_fetch_text;
    struct kt_binary_search search = {sysroot,
                                      source->input.has_identity ? source->input.identity.st_mtime : 0,
                                      source->notices, source->input.name};
    return kt_binaries_create(&search, &perf->symbols->binaries);
}

void kt_perf_symbols_free(struct kt_perf_symbols *symbols)
{
    if (!symbols)
        return;
    kt_binaries_free(symbols->binaries);
    kt_mappings_free(&symbols->mappings);
    free(symbols->modules.items);
    free(symbols->deferred.items);
    kt_buffer_free(&symbols->given_kallsyms);
    kt_buffer_free(&symbols->more_kallsyms);
    kt_buffer_free(&symbols->symbol_ends);
    kt_buffer_free(&symbols->chains);
    kt_arena_free(&symbols->arena);
    pthread_mutex_destroy(&symbols->lock);
    free(symbols);
}

static int compare_paths(const void *a, const void *b)
{
    struct kt_span x = ((const struct listed_id *)a)->path, y = ((const struct listed_id *)b)->path;
    return x.size != y.size ? KT_COMPARE(x.size, y.size) : memcmp(x.data, y.data, x.size);
}

/* A feature's entries have no type. */
static kt_error *list_build_ids(struct loader *loader, struct kt_span records, bool is_feature)
{
    struct kt_arena *arena = &loader->perf->symbols->arena;
    struct kt_perf_record record;
    for (struct kt_span bytes;
         kt_perf_next_record(&records, loader->perf->attrs.big_endian, &record, &bytes);) {
        struct kt_reader reader = kt_perf_body(loader->perf, bytes);
        kt_read_span(&reader, 4);
        struct kt_span id = kt_read_span(&reader, BUILD_ID_SIZE + 4), path = kt_perf_last_text(&reader);
        if (reader.overrun || (!is_feature && record.type != KT_PERF_BUILD_ID))
            continue;
        id.size = record.misc & KT_PERF_HAS_BUILD_ID_SIZE
                      ? KT_MIN((uint8_t)id.data[BUILD_ID_SIZE], BUILD_ID_SIZE)
                      : BUILD_ID_SIZE;
        struct listed_id entry = {{kt_arena_text(arena, path), path.size},
                                  {kt_arena_text(arena, id), id.size}};
        KT_NEED(entry.path.data && entry.id.data && KT_PUSH(&loader->listed, entry));
    }
    return NULL;
}

static kt_error *list_more_build_ids(struct kt_span chunk, void *loader)
{
    return list_build_ids(loader, chunk, false);
}

static struct kt_span listed_build_id(const struct loader *loader, struct kt_span path)
{
    const struct listed_id *found = loader->listed.count
                                        ? bsearch(&(struct listed_id){.path = path}, loader->listed.items,
                                                  loader->listed.count, sizeof(*found), compare_paths)
                                        : NULL;
    return found ? found->id : kt_span_of("");
}

/* A module is "[name]" or the path of its file, which may have dashes for underscores. */
static kt_error *add_kernel_part(struct loader *loader, const struct kt_mapping *mapping, struct kt_span path,
                                 struct kt_span build_id)
{
    struct kt_perf_symbols *symbols = loader->perf->symbols;
    bool is_image = kt_span_starts(path, KERNEL_PATH);
    char *name = kt_arena_text(&symbols->arena, kt_span_from(path, is_image ? strlen(KERNEL_PATH) : 0));
    KT_NEED(name);
    if (is_image) {
        build_id = build_id.size ? build_id : listed_build_id(loader, kt_span_of(KERNEL_PATH));
        symbols->image = (struct kt_perf_kernel_part){mapping->offset, mapping->size, name};
        symbols->kernel_build_id = (struct kt_span){kt_arena_text(&symbols->arena, build_id), build_id.size};
        KT_NEED(symbols->kernel_build_id.data);
        return NULL;
    }
    name += kt_base_name(name) - name + (*name == '[');
    name[strcspn(name, ".]")] = '\0';
    for (char *dash = name; (dash = strchr(dash, '-'));)
        *dash = '_';
    KT_NEED(KT_PUSH(&symbols->modules, (struct kt_perf_kernel_part){mapping->start, mapping->size, name}));
    return NULL;
}

static bool is_anonymous(struct kt_span path)
{
    return kt_span_starts(path, "//anon") || kt_span_starts(path, "[anon") ||
           kt_span_starts(path, "/dev/zero") || kt_span_starts(path, "/anon_hugepage") ||
           kt_span_starts(path, "/memfd:") || kt_span_is(path, "[heap]");
}

static kt_error *add_mapping(struct loader *loader, struct kt_perf_record record, struct kt_span bytes,
                             int64_t time)
{
    struct kt_perf_symbols *symbols = loader->perf->symbols;
    struct kt_reader reader = kt_perf_body(loader->perf, bytes);
    struct kt_span build_id = kt_span_of("");
    int32_t process = (int32_t)kt_read_number(&reader, 4);
    kt_read_span(&reader, 4);
    struct kt_mapping mapping = {.start = kt_read_number(&reader, 8)};
    mapping.size = kt_read_number(&reader, 8);
    mapping.offset = kt_read_number(&reader, 8);
    if (record.type == KT_PERF_MMAP2) {
        struct kt_span file = kt_read_span(&reader, 32);
        if (record.misc & KT_PERF_HAS_BUILD_ID)
            build_id = (struct kt_span){file.data + 4, KT_MIN((uint8_t)file.data[0], BUILD_ID_SIZE)};
    }
    struct kt_span path = kt_perf_last_text(&reader);
    if ((record.misc & KT_PERF_MODE) == KT_PERF_IN_KERNEL)
        return add_kernel_part(loader, &mapping, path, build_id);
    if ((record.misc & KT_PERF_MODE) != KT_PERF_IN_USER || record.misc & KT_PERF_IS_DATA || process <= 0)
        return NULL;
    if (is_anonymous(path) && !build_id.size) {
        mapping.offset = mapping.start;
        KT_TRY(kt_binaries_add_jit(symbols->binaries, process, &mapping.binary));
        return kt_mappings_add(&symbols->mappings, process, time, mapping);
    }
    /* A binary whose names simpleperf saved is known by its path alone. */
    KT_TRY(kt_binaries_add(symbols->binaries, path, kt_span_of(""), &mapping.binary));
    const struct kt_map_slot *saved = kt_map_find(&loader->saved, (uintptr_t)mapping.binary);
    if (!saved)
        KT_TRY(kt_binaries_add(symbols->binaries, path,
                               build_id.size ? build_id : listed_build_id(loader, path), &mapping.binary));
    if (saved && saved->number != KT_ITS_FILE_OFFSET)
        mapping.offset = saved->number == KT_ITSELF ? mapping.start : 0;
    return kt_mappings_add(&symbols->mappings, process, time, mapping);
}

static void add_kernel_symbol(struct loader *loader, struct kt_reader *reader)
{
    uint64_t address = kt_read_number(reader, 8), size = kt_read_number(reader, 4);
    kt_read_span(reader, 2);
    bool is_removed = kt_read_number(reader, 2) & 1;
    if (!is_removed)
        kt_perf_add_kernel_symbol(loader->perf->symbols, address, size, kt_perf_last_text(reader), "\t[bpf]");
}

static kt_error *follow(struct kt_span chunk, void *data)
{
    struct loader *loader = data;
    struct kt_perf *perf = loader->perf;
    struct kt_perf_record record;
    for (struct kt_span bytes; kt_perf_next_record(&chunk, perf->attrs.big_endian, &record, &bytes);) {
        struct kt_reader reader = kt_perf_body(perf, bytes);
        int64_t time = kt_perf_trailer_origin(&perf->attrs, bytes).time;
        if (record.type == KT_PERF_MMAP || record.type == KT_PERF_MMAP2) {
            KT_TRY(add_mapping(loader, record, bytes, time));
        } else if (record.type == KT_PERF_KSYMBOL) {
            add_kernel_symbol(loader, &reader);
        } else if (record.type == KT_PERF_COMM && time) {
            KT_TRY(kt_mappings_exec(&perf->symbols->mappings, (int32_t)kt_read_number(&reader, 4), time));
        } else if (record.type == KT_PERF_FORK && time && !(record.misc & KT_PERF_IS_MADE_UP_FORK)) {
            int32_t child = (int32_t)kt_read_number(&reader, 4), parent = (int32_t)kt_read_number(&reader, 4);
            KT_TRY(kt_mappings_fork(&perf->symbols->mappings, parent, child, time));
        }
    }
    KT_NEED(!perf->symbols->more_kallsyms.failed && !perf->symbols->symbol_ends.failed);
    return NULL;
}

static kt_error *load(struct loader *loader)
{
    struct kt_perf *perf = loader->perf;
    KT_TRY(list_build_ids(loader, perf->build_ids, true));
    if (perf->is_pipe)
        KT_TRY(kt_extents_visit(perf->extents, KT_PERF_MAPPING_LANE, list_more_build_ids, loader));
    KT_SORT(&loader->listed, compare_paths);
    KT_TRY(kt_perf_add_saved_symbols(perf, &loader->saved));
    KT_TRY(kt_extents_visit(perf->extents, KT_PERF_MAPPING_LANE, follow, loader));
    return kt_mappings_index(&perf->symbols->mappings);
}

const struct kt_mappings *kt_perf_mappings(struct kt_perf *perf)
{
    struct kt_perf_symbols *symbols = perf->symbols;
    if (KT_LIKELY(atomic_load(&symbols->has_mappings)))
        return &symbols->mappings;
    pthread_mutex_lock(&symbols->lock);
    struct loader loader = {.perf = perf};
    kt_error *error = symbols->has_mappings ? NULL : load(&loader);
    if (error) {
        kt_mappings_free(&symbols->mappings);
        symbols->mappings = (struct kt_mappings){0};
    }
    if (error && kt_error_cause(error) == KT_NO_MEMORY)
        perf->source->notices->lacked_memory = true;
    else if (error)
        KT_SOURCE_NOTICE(perf->source, KT_DAMAGE, "%s; function names will be missing",
                         kt_error_message(error));
    kt_error_free(error);
    free(loader.listed.items);
    kt_map_free(&loader.saved);
    atomic_store(&symbols->has_mappings, true);
    pthread_mutex_unlock(&symbols->lock);
    return &symbols->mappings;
}
