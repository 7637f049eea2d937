/* Parses BTF, and finds things in it by name. */
#include "base/io/file.h"
#include "formats/ftrace/btf/btf_state.h"

#include <errno.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#define CHAIN_LIMIT 32
#define MODULE_LIMIT 4096
/* Unnamed members may name each other's types, and so multiply a search. */
#define SEARCH_LIMIT 100000

/* The size of the BTF at the start of `bytes`, or 0 if there is no whole one. */
static size_t measure(struct kt_span bytes)
{
    if (bytes.size < sizeof(struct btf_header))
        return 0;
    bool big_endian = kt_load16(bytes.data, true) == BTF_MAGIC;
    uint64_t words[5];
    for (size_t i = 0; i < KT_COUNT(words); i++)
        words[i] = kt_load32(bytes.data + 4 + 4 * i, big_endian);
    uint64_t size = words[0] + KT_MAX(words[1] + words[2], words[3] + words[4]);
    bool is_whole = words[0] >= sizeof(struct btf_header) && size <= KT_MIN(bytes.size, UINT32_MAX);
    return kt_load16(bytes.data, big_endian) == BTF_MAGIC && is_whole ? (size_t)size : 0;
}

/* Before version 1.4, libbpf takes a module's BTF only from a file. */
static struct btf *parse_module(const struct kt_btf *btf, struct kt_span bytes)
{
    char path[32];
    int fd = memfd_create("btf", MFD_CLOEXEC);
    if (fd < 0)
        return NULL;
    snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
    struct btf *part = kt_write_at(fd, 0, bytes.data, bytes.size)
                           ? btf->calls.btf__parse_raw_split(path, btf->parts.items[0])
                           : NULL;
    int cause = errno;
    close(fd);
    errno = cause;
    return part;
}

static kt_error *parse_parts(struct kt_btf *btf, struct kt_span bytes)
{
    for (size_t size; btf->parts.count <= MODULE_LIMIT && (size = measure(bytes));
         bytes = kt_span_from(bytes, size)) {
        KT_NEED(KT_RESERVE(&btf->parts, btf->parts.count + 1));
        struct btf *part = btf->parts.count ? parse_module(btf, (struct kt_span){bytes.data, size})
                                            : btf->calls.btf__new(bytes.data, (uint32_t)size);
        long failure = btf->calls.libbpf_get_error(part);
        KT_NEED(failure != -ENOMEM);
        if (failure && !btf->parts.count)
            return kt_fail(KT_BAD_INPUT, "its BTF is damaged, or too new for this libbpf");
        if (failure)
            continue;
        btf->calls.btf__set_pointer_size(part, btf->long_size);
        btf->parts.items[btf->parts.count++] = part;
    }
    return btf->parts.count ? NULL : kt_fail(KT_BAD_INPUT, "its BTF is damaged or cut short");
}

kt_error *kt_btf_parse(struct kt_span bytes, unsigned long_size, struct kt_btf **parsed)
{
    struct kt_btf *btf = calloc(1, sizeof(*btf));
    *parsed = NULL;
    KT_NEED(btf);
    pthread_mutex_init(&btf->lock, NULL);
    btf->long_size = long_size;
    kt_error *error = kt_libbpf_load(&btf->calls);
    if (!error) {
        /* libbpf would print what it finds wrong. The program may use it too, so its choice is put back. */
        libbpf_print_fn_t print = btf->calls.libbpf_set_print(NULL);
        error = parse_parts(btf, bytes);
        btf->calls.libbpf_set_print(print);
    }
    if (error)
        kt_btf_free(btf);
    else
        *parsed = btf;
    return error;
}

void kt_btf_free(struct kt_btf *btf)
{
    if (!btf)
        return;
    while (btf->parts.count)
        btf->calls.btf__free(btf->parts.items[--btf->parts.count]);
    free((void *)btf->parts.items);
    for (size_t i = 0; i < KT_BTF_NAME_KINDS; i++)
        kt_map_free(&btf->entries[i]);
    kt_arena_free(&btf->arena);
    pthread_mutex_destroy(&btf->lock);
    free(btf);
}

bool kt_btf_lacked_memory(const struct kt_btf *btf)
{
    return btf->lacked_memory;
}

const char *kt_btf_name(const struct kt_btf *btf, const struct btf *owner, uint32_t offset)
{
    return btf->calls.btf__name_by_offset(owner, offset) ?: "";
}

const struct btf_type *kt_btf_plain_type(const struct kt_btf *btf, const struct btf *owner, uint32_t *id)
{
    for (unsigned length = 0; length < CHAIN_LIMIT; length++) {
        const struct btf_type *type = btf->calls.btf__type_by_id(owner, *id);
        if (!type || !(btf_is_mod(type) || btf_is_typedef(type)))
            return type;
        *id = type->type;
    }
    return NULL;
}

/* Names with the same hash take the keys that follow it. Returns the name's key, or the one it would get. */
static uint64_t key_of(const struct kt_map *entries, struct kt_span name)
{
    uint64_t key = kt_hash_span(0, name);
    for (const struct kt_btf_entry *entry;
         (entry = kt_map_pointer(entries, key)) && !kt_span_is(name, entry->name);)
        key++;
    return key;
}

static void add_entry(struct kt_btf *btf, enum kt_btf_names kind, struct kt_btf_entry entry, uint32_t name)
{
    struct kt_map *entries = &btf->entries[kind];
    if (!*(entry.name = kt_btf_name(btf, entry.owner, name)))
        return;
    struct kt_map_slot *slot = kt_map_insert(entries, key_of(entries, kt_span_of(entry.name)));
    struct kt_btf_entry *first = slot ? slot->pointer : NULL;
    if (first)
        first->is_ambiguous |= first->value != entry.value;
    else if (!slot || !(slot->pointer = kt_arena_copy(&btf->arena, &entry, sizeof(entry))))
        btf->lacked_memory = true;
}

static void index_type(struct kt_btf *btf, enum kt_btf_names kind, struct kt_btf_entry entry)
{
    const struct btf_type *type = entry.type;
    if (kind != KT_BTF_ENUMERATORS) {
        if (kind == KT_BTF_FUNCTIONS ? btf_is_func(type) : btf_is_struct(type))
            add_entry(btf, kind, entry, type->name_off);
        return;
    }
    for (size_t i = 0; btf_is_enum(type) && i < btf_vlen(type); i++) {
        entry.value = kt_narrow((uint32_t)btf_enum(type)[i].val, 4, btf_kflag(type));
        add_entry(btf, kind, entry, btf_enum(type)[i].name_off);
    }
    for (size_t i = 0; btf_is_enum64(type) && i < btf_vlen(type); i++) {
        entry.value = btf_enum64_value(&btf_enum64(type)[i]);
        add_entry(btf, kind, entry, btf_enum64(type)[i].name_off);
    }
}

struct kt_btf_entry *kt_btf_find(struct kt_btf *btf, enum kt_btf_names kind, struct kt_span name)
{
    pthread_mutex_lock(&btf->lock);
    for (size_t i = 0; !btf->is_indexed[kind] && i < btf->parts.count; i++) {
        const struct btf *owner = btf->parts.items[i];
        /* A module numbers its types on from the kernel's. */
        uint32_t end = btf->calls.btf__type_cnt(owner);
        for (uint32_t id = i ? btf->calls.btf__type_cnt(btf->parts.items[0]) : 1; id < end; id++)
            index_type(btf, kind,
                       (struct kt_btf_entry){.owner = owner, .type = btf->calls.btf__type_by_id(owner, id)});
    }
    btf->is_indexed[kind] = true;
    struct kt_btf_entry *entry = kt_map_pointer(&btf->entries[kind], key_of(&btf->entries[kind], name));
    pthread_mutex_unlock(&btf->lock);
    return entry;
}

bool kt_btf_enumerator(struct kt_btf *btf, struct kt_span name, uint64_t *value)
{
    const struct kt_btf_entry *entry = kt_btf_find(btf, KT_BTF_ENUMERATORS, name);
    *value = entry ? entry->value : 0;
    return entry && !entry->is_ambiguous;
}

uint32_t kt_btf_struct_size(struct kt_btf *btf, struct kt_span structure)
{
    const struct kt_btf_entry *entry = kt_btf_find(btf, KT_BTF_STRUCTURES, structure);
    return entry ? entry->type->size : 0;
}

struct search {
    const struct kt_btf *btf;
    const struct btf *owner;
    const char *name;
    unsigned steps;
    struct kt_member_place *place;
};

static bool describe_member(const struct search *search, uint32_t id, uint64_t bit, uint32_t bits)
{
    const struct btf_type *type = kt_btf_plain_type(search->btf, search->owner, &id);
    int64_t size = type ? search->btf->calls.btf__resolve_size(search->owner, id) : -1;
    if (size < 0 || size > INT32_MAX || bit / 8 > INT32_MAX || (bits && !kt_is_integer_size((uint64_t)size)))
        return false;
    uint64_t offset = bits ? bit / 8 / (uint64_t)size * (uint64_t)size : bit / 8;
    *search->place = (struct kt_member_place){(uint32_t)offset, (uint32_t)size, (uint8_t)(bit - 8 * offset),
                                              (uint8_t)bits, btf_is_array(type)};
    return true;
}

static bool find_member(struct search *search, const struct btf_type *type, uint64_t start, unsigned depth)
{
    if (!type || !btf_is_composite(type) || depth > CHAIN_LIMIT)
        return false;
    for (uint32_t i = 0; i < btf_vlen(type) && search->steps++ < SEARCH_LIMIT; i++) {
        const char *name = kt_btf_name(search->btf, search->owner, btf_members(type)[i].name_off);
        uint32_t id = btf_members(type)[i].type;
        uint64_t bit = start + btf_member_bit_offset(type, i);
        if (strcmp(name, search->name) == 0)
            return describe_member(search, id, bit, btf_member_bitfield_size(type, i));
        if (!*name && find_member(search, kt_btf_plain_type(search->btf, search->owner, &id), bit, depth + 1))
            return true;
    }
    return false;
}

bool kt_btf_member(struct kt_btf *btf, const char *structure, const char *member,
                   struct kt_member_place *place)
{
    const struct kt_btf_entry *entry = kt_btf_find(btf, KT_BTF_STRUCTURES, kt_span_of(structure));
    return entry && find_member(&(struct search){btf, entry->owner, member, 0, place}, entry->type, 0, 0);
}
