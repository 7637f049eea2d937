/* Android's simpleperf saves, for each binary, the symbols that its samples hit. */
#include "base/protobuf.h"
#include "formats/perf/symbols.h"

enum { KERNEL, KERNEL_MODULE, ELF_FILE, DEX_FILE };
enum { FILE_PATH = 1, FILE_KIND, FILE_LOWEST_ADDRESS, FILE_SYMBOL, FILE_ELF = 6 };
enum { SYMBOL_ADDRESS = 1, SYMBOL_SIZE, SYMBOL_NAME };

#define NO_OFFSET UINT64_MAX

struct saved_file {
    struct kt_span path;
    uint64_t kind, lowest_address, its_offset;
    struct kt_binary *binary; /* NULL for the kernel's parts */
};

static kt_error *begin_file(struct kt_perf *perf, struct saved_file *file, struct kt_map *saved)
{
    if (file->kind != ELF_FILE && file->kind != DEX_FILE)
        return NULL;
    KT_TRY(kt_binaries_add(perf->symbols->binaries, file->path, kt_span_of(""), &file->binary));
    struct kt_map_slot *slot = kt_map_insert(saved, (uintptr_t)file->binary);
    bool is_jit = kt_span_after(file->path, "_jit_app_cache").data ||
                  kt_span_after(file->path, "_jit_zygote_cache").data;
    KT_NEED(slot);
    slot->number = is_jit                                                    ? KT_ITSELF
                   : file->kind == ELF_FILE && file->its_offset == NO_OFFSET ? KT_ZERO
                                                                             : KT_ITS_FILE_OFFSET;
    return NULL;
}

static kt_error *add_symbol(struct kt_perf *perf, const struct saved_file *file, uint64_t address,
                            uint64_t size, struct kt_span name)
{
    if (file->kind == ELF_FILE)
        address += (file->its_offset == NO_OFFSET ? 0 : file->its_offset) - file->lowest_address;
    /* A caller in Java's bytecode is given by its call itself, and callers are looked up a byte early. */
    address -= file->kind == DEX_FILE;
    if (file->binary)
        return kt_binary_add_symbol(file->binary, address, size, name);
    if (file->kind == KERNEL)
        kt_perf_add_kernel_symbol(perf->symbols, address, size, name, "");
    return NULL;
}

static kt_error *parse_message(struct kt_perf *perf, struct kt_span message, struct kt_map *saved)
{
    struct saved_file file = {kt_pb_find(message, FILE_PATH).bytes, kt_pb_find(message, FILE_KIND).value,
                              kt_pb_find(message, FILE_LOWEST_ADDRESS).value,
                              kt_pb_find(kt_pb_find(message, FILE_ELF).bytes, 1).value, NULL};
    bool is_begun = false;
    for (struct kt_pb_field field; kt_pb_next(&message, &field);) {
        if (field.number != FILE_SYMBOL)
            continue;
        KT_TRY(is_begun ? NULL : begin_file(perf, &file, saved));
        is_begun = true;
        KT_TRY(add_symbol(perf, &file, kt_pb_find(field.bytes, SYMBOL_ADDRESS).value,
                          kt_pb_find(field.bytes, SYMBOL_SIZE).value,
                          kt_pb_find(field.bytes, SYMBOL_NAME).bytes));
    }
    return NULL;
}

/* The form before protobuf. The offset comes last, and only in later versions. */
static kt_error *parse_entry(struct kt_perf *perf, struct kt_reader *reader, struct kt_map *saved)
{
    struct saved_file file = {.path = kt_read_text(reader)};
    file.kind = kt_read_number(reader, 4);
    file.lowest_address = kt_read_number(reader, 8);
    uint64_t count = kt_read_number(reader, 4);
    struct kt_reader end = *reader;
    for (uint64_t left = count; left && !end.overrun; left--) {
        kt_read_span(&end, 12);
        kt_read_text(&end);
    }
    if (end.overrun || !count)
        return NULL;
    file.its_offset = end.rest.size >= 8 ? kt_read_number(&end, 8) : NO_OFFSET;
    KT_TRY(begin_file(perf, &file, saved));
    for (; count; count--) {
        uint64_t address = kt_read_number(reader, 8), size = kt_read_number(reader, 4);
        KT_TRY(add_symbol(perf, &file, address, size, kt_read_text(reader)));
    }
    return NULL;
}

kt_error *kt_perf_add_saved_symbols(struct kt_perf *perf, struct kt_map *saved)
{
    struct kt_reader all = {kt_buffer_since(&perf->simpleperf_files, 0), perf->attrs.big_endian, false};
    while (all.rest.size && !all.overrun) {
        struct kt_reader one = {kt_read_span(&all, kt_read_number(&all, 4)), all.big_endian, false};
        KT_TRY(perf->simpleperf_files_are_protobuf ? parse_message(perf, one.rest, saved)
                                                   : parse_entry(perf, &one, saved));
    }
    return NULL;
}
