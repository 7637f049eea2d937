#include "formats/vmcore/dump/virtual.h"

#include "base/library.h"

#include <inttypes.h>
#include <libkdumpfile/addrxlat.h>
#include <stdio.h>

#define CACHE_SIZE (4 * KT_MIB)
/* libaddrxlat searches the page tables for the linear map. Damaged ones could keep it busy for hours. */
#define SETUP_PAGE_LIMIT 20000
#define VMCOREINFO_START "OSRELEASE="
#define UTS_NAME_SIZE 65

/* clang-format off */
#define XLAT_CALLS(CALL)                                                                                 \
    CALL(addrxlat_ctx_new) CALL(addrxlat_ctx_decref) CALL(addrxlat_ctx_add_cb) CALL(addrxlat_ctx_get_err) \
    CALL(addrxlat_ctx_clear_err) CALL(addrxlat_ctx_del_cb) CALL(addrxlat_sys_new) CALL(addrxlat_sys_decref) \
    CALL(addrxlat_sys_os_init) CALL(addrxlat_fulladdr_conv)
/* clang-format on */
KT_LIBRARY(kt_libaddrxlat, KT_SONAME_ADDRXLAT, XLAT_CALLS)

/* A slot of each cache. The keys are a page's address plus one. */
struct slot {
    uint64_t physical_key;
    struct kt_buffer bytes;
    uint64_t virtual_key, physical;
};

struct kt_vm {
    struct kt_dump *dump;
    struct kt_libaddrxlat calls;

    /* All the rest is under the lock. */
    pthread_mutex_t lock;
    addrxlat_ctx_t *context;
    addrxlat_cb_t *callbacks;
    addrxlat_sys_t *system;
    uint64_t pages_left;
    struct slot *slots;
    size_t slot_count;
    struct kt_scratch scratch;
    kt_error *failure;
};

struct kt_span kt_vmcoreinfo_text(const struct kt_dump *dump, const char *key)
{
    for (struct kt_span rest = kt_buffer_since(&dump->vmcoreinfo, 0); rest.size;) {
        struct kt_span line = kt_span_cut(&rest, '\n');
        if (kt_span_is(kt_span_cut(&line, '='), key))
            return line;
    }
    return (struct kt_span){0};
}

bool kt_vmcoreinfo_number(const struct kt_dump *dump, const char *kind, const char *name, uint64_t *value)
{
    char key[128];
    snprintf(key, sizeof(key), "%s(%s)", kind, name);
    struct kt_span text = kt_vmcoreinfo_text(dump, key);
    return text.data && (strcmp(kind, "SYMBOL") == 0 ? kt_span_parse_digits(&text, 16, value)
                                                     : kt_span_parse_signed(&text, value));
}

/* False if there was an error. */
static bool keep_failure(struct kt_vm *vm, kt_error *error)
{
    if (error && kt_error_cause(error) != KT_BAD_INPUT && !vm->failure)
        vm->failure = error;
    else
        kt_error_free(error);
    return !error;
}

kt_error *kt_vm_check(struct kt_vm *vm)
{
    pthread_mutex_lock(&vm->lock);
    kt_error *failure = vm->failure;
    vm->failure = NULL;
    pthread_mutex_unlock(&vm->lock);
    return failure;
}

static struct slot *slot_for(const struct kt_vm *vm, uint64_t page)
{
    return &vm->slots[(kt_hash64(page) >> 32) % vm->slot_count];
}

/* NULL if it is not there. */
static const char *cached_page(struct kt_vm *vm, uint64_t page)
{
    struct slot *slot = slot_for(vm, page);
    if (slot->physical_key != page + 1) {
        slot->physical_key = page + 1;
        slot->bytes.size = 0;
        keep_failure(vm, kt_dump_read_page(vm->dump, page, &vm->scratch, &slot->bytes));
    }
    return slot->bytes.size ? slot->bytes.data : NULL;
}

static void put_page(const addrxlat_buffer_t *buffer)
{
    free(buffer->priv);
}

/* libaddrxlat holds on to a few pages, so it gets copies. */
static addrxlat_status get_page(const addrxlat_cb_t *callbacks, addrxlat_buffer_t *buffer)
{
    struct kt_vm *vm = callbacks->priv;
    size_t size = vm->dump->page_size;
    buffer->addr.addr -= buffer->addr.addr % size;
    const char *page = vm->pages_left ? cached_page(vm, buffer->addr.addr) : NULL;
    vm->pages_left -= !!vm->pages_left;
    if (!page)
        return ADDRXLAT_ERR_NODATA;
    if (!(buffer->priv = malloc(size)))
        return ADDRXLAT_ERR_NOMEM;
    buffer->ptr = memcpy(buffer->priv, page, size);
    buffer->size = size;
    buffer->byte_order = vm->dump->big_endian ? ADDRXLAT_BIG_ENDIAN : ADDRXLAT_LITTLE_ENDIAN;
    buffer->put_page = put_page;
    return ADDRXLAT_OK;
}

static unsigned long read_capabilities(const addrxlat_cb_t *callbacks)
{
    (void)callbacks;
    return ADDRXLAT_CAPS(ADDRXLAT_KPHYSADDR) | ADDRXLAT_CAPS(ADDRXLAT_MACHPHYSADDR);
}

static addrxlat_status look_up(const addrxlat_cb_t *callbacks, const char *kind, const char *name,
                               addrxlat_addr_t *value)
{
    uint64_t number;
    if (!kt_vmcoreinfo_number(((const struct kt_vm *)callbacks->priv)->dump, kind, name, &number))
        return ADDRXLAT_ERR_NODATA;
    *value = number;
    return ADDRXLAT_OK;
}

static addrxlat_status symbol_value(const addrxlat_cb_t *callbacks, const char *name, addrxlat_addr_t *value)
{
    return look_up(callbacks, "SYMBOL", name, value);
}

static addrxlat_status number_value(const addrxlat_cb_t *callbacks, const char *name, addrxlat_addr_t *value)
{
    return look_up(callbacks, "NUMBER", name, value);
}

static addrxlat_status structure_size(const addrxlat_cb_t *callbacks, const char *name,
                                      addrxlat_addr_t *value)
{
    return look_up(callbacks, "SIZE", name, value);
}

/* No line has this kind: the kernel's own tables serve, whichever task was running. */
static addrxlat_status register_value(const addrxlat_cb_t *callbacks, const char *name,
                                      addrxlat_addr_t *value)
{
    return look_up(callbacks, "REGISTER", name, value);
}

static addrxlat_status member_offset(const addrxlat_cb_t *callbacks, const char *structure,
                                     const char *member, addrxlat_addr_t *value)
{
    char name[96];
    snprintf(name, sizeof(name), "%s.%s", structure, member);
    return look_up(callbacks, "OFFSET", name, value);
}

static void stop_translating(struct kt_vm *vm)
{
    if (vm->system)
        vm->calls.addrxlat_sys_decref(vm->system);
    if (vm->callbacks)
        vm->calls.addrxlat_ctx_del_cb(vm->context, vm->callbacks);
    if (vm->context)
        vm->calls.addrxlat_ctx_decref(vm->context);
    for (size_t i = 0; vm->slots && i < vm->slot_count; i++)
        kt_buffer_free(&vm->slots[i].bytes);
    free(vm->slots);
    vm->system = NULL;
    vm->callbacks = NULL;
    vm->context = NULL;
    vm->slots = NULL;
}

static kt_error *start_translating(struct kt_vm *vm)
{
    struct kt_dump *dump = vm->dump;
    struct kt_span text = kt_vmcoreinfo_text(dump, "PAGESIZE");
    uint64_t page_size, number;
    if (!text.data || !kt_span_parse_digits(&text, 10, &page_size) || !kt_is_dump_page_size(page_size) ||
        (dump->compressed && page_size > dump->page_size))
        return kt_fail(KT_BAD_INPUT, "its VMCOREINFO has no PAGESIZE that fits the dump");
    dump->page_size = (uint32_t)page_size;
    vm->slot_count = CACHE_SIZE / dump->page_size;
    KT_NEED((vm->slots = calloc(vm->slot_count, sizeof(*vm->slots))) &&
            (vm->context = vm->calls.addrxlat_ctx_new()) && (vm->system = vm->calls.addrxlat_sys_new()) &&
            (vm->callbacks = vm->calls.addrxlat_ctx_add_cb(vm->context)));
    /* Version 0.5.1 overwrites what `priv` points to if any of these is left to its default. */
    vm->callbacks->priv = vm;
    vm->callbacks->reg_value = register_value;
    vm->callbacks->sym_sizeof = structure_size;
    vm->callbacks->get_page = get_page;
    vm->callbacks->read_caps = read_capabilities;
    vm->callbacks->sym_value = symbol_value;
    vm->callbacks->num_value = number_value;
    vm->callbacks->sym_offsetof = member_offset;

    addrxlat_opt_t options[5], *next = options;
    uint32_t release = kt_version_number(kt_vmcoreinfo_text(dump, "OSRELEASE"));
    addrxlat_opt_arch(next++, dump->machine->xlat_name);
    addrxlat_opt_os_type(next++, "linux");
    addrxlat_opt_page_shift(next++, (unsigned long)__builtin_ctz(dump->page_size));
    addrxlat_opt_version_code(next++,
                              ADDRXLAT_VER_LINUX(release >> 20, KT_MIN(release >> 10 & 1023, 255), 0));
    if (kt_vmcoreinfo_number(dump, "NUMBER", "phys_base", &number))
        addrxlat_opt_phys_base(next++, number);
    vm->pages_left = SETUP_PAGE_LIMIT;
    addrxlat_status status =
        vm->calls.addrxlat_sys_os_init(vm->system, vm->context, (unsigned)(next - options), options);
    vm->pages_left = UINT64_MAX;
    KT_TRY(kt_vm_check(vm));
    KT_NEED(status != ADDRXLAT_ERR_NOMEM);
    if (status == ADDRXLAT_OK)
        return NULL;
    return kt_fail(KT_BAD_INPUT, "libaddrxlat cannot use its %s page tables: %s", dump->machine->name,
                   vm->calls.addrxlat_ctx_get_err(vm->context) ?: "they are damaged, or not in the dump");
}

/* Whether the kernel that VMCOREINFO leads to is the one that it names. */
static bool finds_its_kernel(struct kt_vm *vm)
{
    uint64_t address, offset = 0;
    char names[4 * UTS_NAME_SIZE];
    struct kt_span release = kt_vmcoreinfo_text(vm->dump, "OSRELEASE");
    kt_vmcoreinfo_number(vm->dump, "OFFSET", "uts_namespace.name", &offset);
    return release.size && kt_vmcoreinfo_number(vm->dump, "SYMBOL", "init_uts_ns", &address) &&
           kt_vm_read(vm, address + offset, names, sizeof(names)) &&
           memmem(names, sizeof(names), release.data, release.size);
}

/* Leaves in `found` the one that works. */
static kt_error *try_vmcoreinfo(struct kt_vm *vm, struct kt_span text, struct kt_buffer *found)
{
    struct kt_dump *dump = vm->dump;
    uint32_t page_size = dump->page_size;
    dump->vmcoreinfo.size = 0;
    kt_put_span(&dump->vmcoreinfo, text);
    KT_NEED(!dump->vmcoreinfo.failed);
    bool works = keep_failure(vm, start_translating(vm)) && finds_its_kernel(vm);
    stop_translating(vm);
    dump->page_size = page_size;
    if (works && found->size &&
        !kt_span_equal(kt_vmcoreinfo_text(dump, "SYMBOL(_stext)"),
                       kt_vmcoreinfo_text(&(struct kt_dump){.vmcoreinfo = *found}, "SYMBOL(_stext)")))
        return kt_fail(KT_BAD_INPUT,
                       "it has no VMCOREINFO note, and its memory holds the kernels of two boots");
    if (works && !found->size)
        kt_put_span(found, text);
    KT_NEED(!found->failed);
    return kt_vm_check(vm);
}

/* A hypervisor has a note only if the guest told it of one. The text then lies at the start of some page. */
static kt_error *search_vmcoreinfo(struct kt_vm *vm, struct kt_buffer *page, struct kt_buffer *found)
{
    struct kt_dump *dump = vm->dump;
    uint64_t address = 0, tries_left = 16;
    if (!dump->is_of_a_machine)
        return kt_fail(KT_BAD_INPUT, "it is the core file of a process, not a dump of a kernel");
    for (uint64_t left = 2 * dump->page_count; left && tries_left && kt_dump_next_page(dump, &address);
         left--) {
        page->size = 0;
        keep_failure(vm, kt_dump_read_page(dump, address, &vm->scratch, page));
        KT_TRY(kt_vm_check(vm));
        for (size_t at = 0; at < page->size && tries_left; at += KT_SMALLEST_DUMP_PAGE) {
            struct kt_span rest = kt_buffer_since(page, at);
            if (kt_span_starts(rest, VMCOREINFO_START) && tries_left--)
                KT_TRY(try_vmcoreinfo(vm, kt_span_cut(&rest, '\0'), found));
        }
        if (__builtin_add_overflow(address, dump->page_size, &address))
            break;
    }
    return found->size
               ? NULL
               : kt_fail(KT_BAD_INPUT, "it has no VMCOREINFO, which leads to the kernel's page tables");
}

kt_error *kt_vm_open(struct kt_dump *dump, struct kt_vm **opened)
{
    struct kt_vm *vm = *opened = calloc(1, sizeof(*vm));
    KT_NEED(vm);
    vm->dump = dump;
    pthread_mutex_init(&vm->lock, NULL);
    KT_TRY(kt_libaddrxlat_load(&vm->calls));
    if (!dump->vmcoreinfo.size) {
        struct kt_buffer page = {0}, found = {0};
        kt_error *error = search_vmcoreinfo(vm, &page, &found);
        kt_buffer_free(&page);
        kt_buffer_free(&dump->vmcoreinfo);
        dump->vmcoreinfo = found;
        KT_TRY(error);
    }
    return start_translating(vm);
}

void kt_vm_free(struct kt_vm *vm)
{
    if (!vm)
        return;
    stop_translating(vm);
    kt_scratch_free(&vm->scratch);
    kt_error_free(vm->failure);
    pthread_mutex_destroy(&vm->lock);
    free(vm);
}

static bool translate(struct kt_vm *vm, uint64_t page, uint64_t *physical)
{
    struct slot *slot = slot_for(vm, page);
    if (slot->virtual_key != page + 1) {
        addrxlat_fulladdr_t address = {.addr = page, .as = ADDRXLAT_KVADDR};
        addrxlat_status status =
            vm->calls.addrxlat_fulladdr_conv(&address, ADDRXLAT_KPHYSADDR, vm->context, vm->system);
        vm->calls.addrxlat_ctx_clear_err(vm->context);
        if (status == ADDRXLAT_ERR_NOMEM)
            keep_failure(vm, kt_no_memory());
        if (status != ADDRXLAT_OK || address.addr % vm->dump->page_size)
            return false;
        slot->virtual_key = page + 1;
        slot->physical = address.addr;
    }
    *physical = slot->physical;
    return true;
}

/* From the address to the end of its page, under the lock. Its data is NULL if it is not there. */
static struct kt_span rest_of_page(struct kt_vm *vm, uint64_t address)
{
    size_t size = vm->dump->page_size, skipped = (size_t)(address % size);
    uint64_t physical;
    const char *page =
        address >= size && translate(vm, address - skipped, &physical) ? cached_page(vm, physical) : NULL;
    return page ? (struct kt_span){page + skipped, size - skipped} : (struct kt_span){0};
}

bool kt_vm_read(struct kt_vm *vm, uint64_t address, void *to, size_t size)
{
    size_t done = 0;
    pthread_mutex_lock(&vm->lock);
    for (struct kt_span rest; done < size && (rest = rest_of_page(vm, address + done)).data;
         done += rest.size)
        memcpy((char *)to + done, rest.data, KT_MIN(rest.size, size - done));
    pthread_mutex_unlock(&vm->lock);
    return done >= size;
}

bool kt_vm_number(struct kt_vm *vm, uint64_t address, size_t size, uint64_t *value)
{
    char bytes[sizeof(*value)];
    bool is_there = kt_is_integer_size(size) && kt_vm_read(vm, address, bytes, size);
    *value = is_there ? kt_load(bytes, size, vm->dump->big_endian) : 0;
    return is_there;
}

bool kt_vm_put_string(struct kt_vm *vm, uint64_t address, size_t limit, struct kt_buffer *to)
{
    size_t start = to->size;
    bool has_end = false;
    pthread_mutex_lock(&vm->lock);
    for (struct kt_span rest; !has_end && limit && (rest = rest_of_page(vm, address)).data;
         address += rest.size) {
        size_t size = KT_MIN(rest.size, limit), length = strnlen(rest.data, size);
        kt_put(to, rest.data, length);
        has_end = length < size;
        limit -= size;
    }
    pthread_mutex_unlock(&vm->lock);
    to->size = has_end ? to->size : start;
    return has_end;
}

static kt_error *append_page(struct kt_vm *vm, uint64_t page, struct kt_scratch *scratch,
                             struct kt_buffer *to)
{
    uint64_t physical;
    pthread_mutex_lock(&vm->lock);
    kt_error *error =
        translate(vm, page, &physical) ? NULL : kt_fail(KT_BAD_INPUT, "the dump's page tables do not map it");
    if (!error && !scratch)
        error = kt_dump_read_page(vm->dump, physical, &vm->scratch, to);
    pthread_mutex_unlock(&vm->lock);
    if (error || !scratch)
        return kt_either_error(kt_vm_check(vm), error);
    return kt_dump_read_page(vm->dump, physical, scratch, to);
}

kt_error *kt_vm_append(struct kt_vm *vm, uint64_t address, uint64_t size, struct kt_scratch *scratch,
                       struct kt_buffer *to)
{
    while (size) {
        size_t start = to->size, skipped = (size_t)(address % vm->dump->page_size);
        size_t part = (size_t)KT_MIN(size, vm->dump->page_size - skipped);
        KT_TRY(append_page(vm, address - skipped, scratch, to));
        memmove(to->data + start, to->data + start + skipped, skipped ? part : 0);
        to->size = start + part;
        address += part;
        size -= part;
    }
    return NULL;
}
