/* The layouts of the kernel's structures, and the BTF that they usually come from. */
#include "formats/vmcore/kernel/kernel.h"

#include <stdio.h>

#define BTF_LIMIT (64 * KT_MIB)
#define MODULE_LIMIT 4096

#define MEMBER_NAMES(id, names) names,
static const char *const member_names[] = {KT_CRASHED_MEMBERS(MEMBER_NAMES)};

static bool find_one(const struct kt_type_finder *finder, struct kt_span name, struct kt_member_place *place)
{
    char structure[96], *member;
    uint64_t value;
    snprintf(structure, sizeof(structure), "%.*s", (int)name.size, name.data);
    if (!(member = strchr(structure, '.'))) {
        bool found = finder->enumerator(finder->data, structure, &value);
        *place = (struct kt_member_place){.offset = found ? (uint32_t)value : 0, .size = found};
        return found;
    }
    *member++ = '\0';
    if (!finder->member(finder->data, structure, member, place))
        return false;
    /* An array with no bounds is there all the same. */
    place->size = KT_MAX(place->size, 1);
    return true;
}

kt_error *kt_crashed_find_members(struct kt_crashed *kernel, const struct kt_type_finder *finder)
{
    for (size_t i = 0; i < KT_CRASHED_MEMBER_COUNT; i++) {
        bool is_optional = member_names[i][0] == '?', found = false;
        for (struct kt_span rest = kt_span_of(member_names[i] + is_optional); !found && rest.size;)
            found = find_one(finder, kt_span_cut(&rest, '|'), &kernel->members[i]);
        if (!found && !is_optional)
            return kt_fail(KT_BAD_INPUT, "the kernel's types have no %.*s",
                           (int)strcspn(member_names[i], "|"), member_names[i]);
        if (!found)
            kernel->members[i] = (struct kt_member_place){0};
    }
    return NULL;
}

static bool member_by_btf(void *btf, const char *structure, const char *member, struct kt_member_place *place)
{
    return kt_btf_member(btf, structure, member, place);
}

static bool enumerator_by_btf(void *btf, const char *name, uint64_t *value)
{
    return kt_btf_enumerator(btf, kt_span_of(name), value);
}

kt_error *kt_crashed_use_btf(struct kt_crashed *kernel, struct kt_span bytes)
{
    struct kt_btf *btf;
    KT_TRY(kt_btf_parse(bytes, kernel->long_size, &btf));
    kt_error *error =
        kt_crashed_find_members(kernel, &(struct kt_type_finder){btf, member_by_btf, enumerator_by_btf});
    error = kt_either_error(kt_btf_lacked_memory(btf) ? kt_no_memory() : NULL, error);
    kt_btf_free(btf);
    return error;
}

/* One that is not whole in the dump is left out. */
static kt_error *put_modules(struct kt_crashed *kernel, kt_addresses *nodes, struct kt_buffer *to)
{
    KT_TRY(kt_crashed_list(kernel, kt_crashed_symbol(kernel, "btf_modules"), MODULE_LIMIT, nodes));
    /* The newest is first, and the kernel looks for a function in the oldest first. */
    for (size_t i = nodes->count; i-- > 0;) {
        uint64_t btf = kt_crashed_get(kernel, nodes->items[i], KT_K_MODULE_BTF),
                 size = kt_crashed_get(kernel, btf, KT_K_BTF_SIZE);
        size_t start = to->size;
        if (size > BTF_LIMIT - KT_MIN(start, BTF_LIMIT))
            continue;
        kt_error *error =
            kt_vm_append(kernel->vm, kt_crashed_get(kernel, btf, KT_K_BTF_DATA), size, NULL, to);
        if (error && kt_error_cause(error) != KT_BAD_INPUT)
            return error;
        to->size = error ? start : to->size;
        kt_error_free(error);
    }
    return NULL;
}

kt_error *kt_crashed_put_btf(struct kt_crashed *kernel, bool modules, struct kt_buffer *to)
{
    if (kernel->given_btf.size) {
        kt_put_span(to, kt_buffer_since(&kernel->given_btf, 0));
        KT_NEED(!to->failed);
    } else {
        uint64_t start = kt_crashed_symbol(kernel, "__start_BTF"),
                 size = kt_crashed_symbol(kernel, "__stop_BTF") - start;
        if (!start || size > BTF_LIMIT)
            return NULL;
        KT_NEED(kt_buffer_reserve(to, (size_t)size + kernel->dump.page_size));
        kt_error *error = kt_vm_append(kernel->vm, start, size, NULL, to);
        if (error)
            return kt_error_at(error, "a page of the kernel's BTF");
    }
    kt_addresses nodes = {0};
    kt_error *error = modules ? put_modules(kernel, &nodes, to) : NULL;
    free(nodes.items);
    return error;
}
