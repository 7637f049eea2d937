/* The layouts of structures from vmlinux's debug information, for a kernel that has no BTF. */
#include "base/library.h"
#include "base/text_map.h"
#include "formats/vmcore/kernel/kernel.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#define DEPTH_LIMIT 8

/* clang-format off */
#define DW_CALLS(CALL)                                                                                   \
    CALL(dwarf_begin_elf) CALL(dwarf_end) CALL(dwarf_get_units) CALL(dwarf_child) CALL(dwarf_siblingof)   \
    CALL(dwarf_tag) CALL(dwarf_diename) CALL(dwarf_attr) CALL(dwarf_formudata) CALL(dwarf_formref_die)    \
    CALL(dwarf_peel_type) CALL(dwarf_aggregate_size)
/* clang-format on */
KT_LIBRARY(kt_vmlinux_libdw, KT_SONAME_DW, DW_CALLS)

struct types {
    struct kt_vmlinux_libdw calls;
    bool big_endian;
    struct kt_text_map entries; /* by tag and name: a Dwarf_Die */
};

static bool number_of(const struct types *types, Dwarf_Die *entry, unsigned name, Dwarf_Word *value)
{
    Dwarf_Attribute attribute;
    *value = 0;
    return types->calls.dwarf_formudata(types->calls.dwarf_attr(entry, name, &attribute), value) == 0;
}

/* Of its children: the structures that are defined and the enumerators, each the first with its name. */
static kt_error *index_children(struct types *types, Dwarf_Die *parent, bool is_unit)
{
    Dwarf_Die entry;
    Dwarf_Word size;
    for (int end = types->calls.dwarf_child(parent, &entry); !end;
         end = types->calls.dwarf_siblingof(&entry, &entry)) {
        int tag = types->calls.dwarf_tag(&entry);
        if (is_unit && tag == DW_TAG_enumeration_type)
            KT_TRY(index_children(types, &entry, false));
        bool is_wanted = tag == DW_TAG_enumerator ||
                         (tag == DW_TAG_structure_type && number_of(types, &entry, DW_AT_byte_size, &size));
        const char *name = is_wanted ? types->calls.dwarf_diename(&entry) : NULL;
        struct kt_text_entry *kept =
            name ? kt_text_map_insert(&types->entries, (uint64_t)tag, kt_span_of(name)) : NULL;
        if (name)
            KT_NEED(kept && (kept->pointer ||
                             (kept->pointer = kt_arena_copy(&types->entries.arena, &entry, sizeof(entry)))));
    }
    return NULL;
}

static Dwarf_Die *find_entry(const struct types *types, int tag, const char *name)
{
    const struct kt_text_entry *entry = kt_text_map_find(&types->entries, (uint64_t)tag, kt_span_of(name));
    return entry ? entry->pointer : NULL;
}

static bool type_of(const struct types *types, Dwarf_Die *member, Dwarf_Die *type)
{
    Dwarf_Attribute attribute;
    return types->calls.dwarf_formref_die(types->calls.dwarf_attr(member, DW_AT_type, &attribute), type) &&
           types->calls.dwarf_peel_type(type, type) == 0;
}

static bool describe(const struct types *types, Dwarf_Die *member, Dwarf_Die *type, uint64_t offset,
                     struct kt_member_place *place)
{
    Dwarf_Word size = 0, bits, bit = 0;
    types->calls.dwarf_aggregate_size(type, &size);
    if (number_of(types, member, DW_AT_bit_size, &bits) && !kt_is_integer_size(size))
        return false;
    if (bits && number_of(types, member, DW_AT_data_bit_offset, &bit)) {
        offset += bit / 8 / size * size;
        bit %= 8 * size;
    } else if (bits && number_of(types, member, DW_AT_bit_offset, &bit) && !types->big_endian) {
        /* Before DWARF 4, bits are counted from the top on any machine. */
        bit = 8 * size - bit - bits;
    }
    *place = (struct kt_member_place){(uint32_t)offset, (uint32_t)size, (uint8_t)bit, (uint8_t)bits,
                                      types->calls.dwarf_tag(type) == DW_TAG_array_type};
    return true;
}

static bool search(const struct types *types, Dwarf_Die *parent, const char *wanted, uint64_t start,
                   unsigned depth, struct kt_member_place *place)
{
    Dwarf_Die member, type;
    Dwarf_Word offset;
    for (int end = types->calls.dwarf_child(parent, &member); !end;
         end = types->calls.dwarf_siblingof(&member, &member)) {
        const char *name = types->calls.dwarf_diename(&member);
        if (types->calls.dwarf_tag(&member) != DW_TAG_member || (name && strcmp(name, wanted) != 0) ||
            !type_of(types, &member, &type))
            continue;
        number_of(types, &member, DW_AT_data_member_location, &offset);
        if (name)
            return describe(types, &member, &type, start + offset, place);
        if (depth < DEPTH_LIMIT && search(types, &type, wanted, start + offset, depth + 1, place))
            return true;
    }
    return false;
}

static bool find_member(void *types, const char *structure, const char *member, struct kt_member_place *place)
{
    Dwarf_Die *entry = find_entry(types, DW_TAG_structure_type, structure);
    return entry && search(types, entry, member, 0, 0, place);
}

static bool find_enumerator(void *types, const char *name, uint64_t *value)
{
    Dwarf_Die *entry = find_entry(types, DW_TAG_enumerator, name);
    return entry && number_of(types, entry, DW_AT_const_value, value);
}

/* Few of the thousands of source files are looked at. perf has had structures with the same names. */
static kt_error *index_units(struct types *types, Dwarf *dwarf)
{
    Dwarf_CU *unit = NULL;
    Dwarf_Die entry;
    while (types->calls.dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &entry, NULL) == 0) {
        const char *path = types->calls.dwarf_diename(&entry);
        if (path && ((strstr(path, "kernel/trace/") && !strstr(path, "perf") && !strstr(path, "bpf")) ||
                     strstr(path, "kernel/module")))
            KT_TRY(index_children(types, &entry, true));
    }
    return NULL;
}

kt_error *kt_crashed_use_dwarf(struct kt_crashed *kernel, struct Elf *elf)
{
    struct types types = {.big_endian = kernel->dump.big_endian};
    KT_TRY(kt_vmlinux_libdw_load(&types.calls));
    Dwarf *dwarf = types.calls.dwarf_begin_elf(elf, DWARF_C_READ, NULL);
    if (!dwarf)
        return kt_fail(KT_BAD_INPUT, "it has neither BTF nor debug information, and the dump has no BTF");
    kt_error *error = index_units(&types, dwarf);
    if (!error)
        error =
            kt_crashed_find_members(kernel, &(struct kt_type_finder){&types, find_member, find_enumerator});
    kt_text_map_free(&types.entries);
    types.calls.dwarf_end(dwarf);
    return error;
}
