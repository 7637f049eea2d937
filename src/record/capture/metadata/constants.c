#include "record/capture/metadata/constants.h"

#include "base/io/file.h"
#include "base/io/folder.h"
#include "formats/ftrace/constants.h"
#include "formats/ftrace/printfmt/program.h"
#include "formats/journal/frame.h"

#include <fcntl.h>
#include <inttypes.h>
#include <link.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#define KERNEL_BTF "vmlinux"
#define BTF_LIMIT (KT_FRAME_LIMIT / 2)

/* A module may have been unloaded since it was listed. */
static kt_error *append_file(const char *folder, const char *name, struct kt_buffer *bytes)
{
    char path[KT_PATH_SIZE];
    size_t start = bytes->size;
    snprintf(path, sizeof(path), "%s/%s", folder, name);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return NULL;
    if (!kt_read_rest(fd, BTF_LIMIT, NULL, bytes) || bytes->size >= BTF_LIMIT)
        bytes->size = start;
    close(fd);
    KT_NEED(!bytes->failed);
    return NULL;
}

kt_error *kt_kernel_btf_read(struct kt_tracefs *tracefs, struct kt_buffer *bytes)
{
    const char *folder =
        tracefs->is_real ? "/sys/kernel/btf" : kt_tracefs_text(tracefs, "%s/btf", tracefs->root);
    struct kt_listing listing = {0};
    size_t start = bytes->size;
    KT_NEED(folder);
    KT_TRY(append_file(folder, KERNEL_BTF, bytes));
    kt_error *error = bytes->size > start ? kt_list_folder(folder, &listing) : NULL;
    for (size_t i = 0; !error && i < listing.entries.count; i++)
        if (strcmp(listing.entries.items[i].name, KERNEL_BTF) != 0)
            error = append_file(folder, listing.entries.items[i].name, bytes);
    kt_listing_free(&listing);
    return error;
}

/* The coarse clocks advance once a tick. */
static void put_hz(struct kt_buffer *out)
{
    struct timespec tick;
    if (clock_getres(CLOCK_MONOTONIC_COARSE, &tick) == 0 && !tick.tv_sec && tick.tv_nsec)
        kt_put_format(out, "HZ=%" PRId64 "\n",
                      (int64_t)((KT_NS_PER_SECOND + tick.tv_nsec / 2) / tick.tv_nsec));
}

/* An event probe's line is like "e:group/name system.event field=$field". */
static kt_error *put_probed_events(struct kt_tracefs *tracefs, struct kt_buffer *out)
{
    struct kt_buffer text = {0};
    kt_error *error = kt_tracefs_has(tracefs, "", "dynamic_events")
                          ? kt_tracefs_read(tracefs, "", "dynamic_events", &text)
                          : NULL;
    for (struct kt_span rest = kt_buffer_since(&text, 0); rest.size;) {
        struct kt_span line = kt_span_cut(&rest, '\n'), kind = kt_span_cut(&line, ':'),
                       name = kt_span_cut(&line, ' '), event = kt_span_cut(&line, ' ');
        if (kt_span_is(kind, "e"))
            kt_put_format(out, "%.*s=%.*s\n", (int)name.size, name.data, (int)event.size, event.data);
    }
    kt_buffer_free(&text);
    return error;
}

/* 0 if it is not listed. The kernel's own variables come before any module's symbol. */
static uint64_t address_of(struct kt_span symbols, const char *name)
{
    char end[KT_PATH_SIZE];
    uint64_t address;
    snprintf(end, sizeof(end), " %s\n", name);
    struct kt_span rest = kt_span_after(symbols, end);
    if (!rest.data)
        return 0;
    const char *before = memrchr(symbols.data, '\n', (size_t)(rest.data - symbols.data) - 1);
    struct kt_span line = before ? kt_span_from(symbols, (size_t)(before + 1 - symbols.data)) : symbols;
    return kt_span_parse_digits(&line, 16, &address) ? address : 0;
}

/* `core` is /proc/kcore: an ELF file whose segments are the kernel's address space. */
static bool read_word(int core, uint64_t address, unsigned long *word)
{
    ElfW(Ehdr) header;
    ElfW(Phdr) segment;
    if (!kt_read_exactly(core, 0, &header, sizeof(header)) || header.e_phentsize != sizeof(segment))
        return false;
    for (size_t i = 0; i < header.e_phnum &&
                       kt_read_exactly(core, header.e_phoff + i * sizeof(segment), &segment, sizeof(segment));
         i++)
        if (segment.p_type == PT_LOAD && address - segment.p_vaddr < segment.p_filesz)
            return kt_read_exactly(core, segment.p_offset + (address - segment.p_vaddr), word, sizeof(*word));
    return false;
}

static bool is_named(const struct kt_dat_format_file *formats, size_t count, const char *name)
{
    for (size_t i = 0; i < count; i++)
        if (kt_span_after(formats[i].text, name).data)
            return true;
    return false;
}

/* A kernel that is locked down, or hides its symbols, does not tell them. */
static kt_error *put_variables(const struct kt_dat_format_file *formats, size_t count, struct kt_buffer *out)
{
    struct kt_buffer symbols = {0};
    bool is_any_named = false;
    for (const struct kt_boot_variable *variable = kt_boot_variables; variable->name; variable++)
        is_any_named |= is_named(formats, count, variable->name);
    int core = is_any_named ? open("/proc/kcore", O_RDONLY | O_CLOEXEC) : -1;
    if (core < 0)
        return NULL;
    kt_error_free(kt_read_whole("/proc/kallsyms", SIZE_MAX, &symbols));
    for (const struct kt_boot_variable *variable = kt_boot_variables; variable->name; variable++) {
        uint64_t address = address_of(kt_buffer_since(&symbols, 0), variable->name);
        unsigned long value;
        if (address && read_word(core, address, &value))
            kt_put_format(out, "%s=0x%lx\n", variable->name, value);
    }
    close(core);
    out->failed |= symbols.failed;
    kt_buffer_free(&symbols);
    return NULL;
}

struct learning {
    struct kt_source source; /* first, so that a source leads here */
    struct kt_notices notices;
    struct kt_tracefs *tracefs;
    struct kt_buffer known;
    bool has_read_btf;
};

static kt_error *fetch_text(struct kt_source *source, enum kt_ftrace_text which, struct kt_buffer *text)
{
    struct learning *learning = (struct learning *)source;
    if (which != KT_FTRACE_BTF)
        return NULL;
    KT_TRY(kt_kernel_btf_read(learning->tracefs, text));
    learning->has_read_btf = text->size;
    return NULL;
}

static kt_error *learn(struct learning *learning, const struct kt_dat_format_file *formats, size_t count,
                       struct kt_kernel_constants *constants)
{
    struct kt_source *source = &learning->source;
    struct kt_ftrace *ftrace = kt_ftrace_of(source);
    ftrace->fetch = fetch_text;
    ftrace->has_text[KT_FTRACE_BTF] = true;
    KT_TRY(put_probed_events(learning->tracefs, &learning->known));
    if (learning->tracefs->is_real) {
        put_hz(&learning->known);
        KT_TRY(put_variables(formats, count, &learning->known));
    }
    KT_NEED(!learning->known.failed);
    KT_TRY(kt_constants_add(ftrace, kt_buffer_since(&learning->known, 0)));
    for (size_t i = 0; i < count; i++)
        KT_TRY(kt_ftrace_add_format(ftrace, formats[i].system, formats[i].text));
    KT_TRY(kt_ftrace_finish(ftrace));
    for (const kt_type *type = source->types; !type->is_stand_in; type++) {
        const struct kt_program *program = kt_program_of(type);
        KT_NEED(program);
        kt_put_span(&constants->lines, program->constants);
    }
    constants->need_btf |= learning->has_read_btf && !ftrace->btf;
    KT_NEED(!constants->lines.failed && !learning->notices.lacked_memory);
    return NULL;
}

kt_error *kt_kernel_constants_learn(struct kt_kernel_constants *constants, struct kt_tracefs *tracefs,
                                    unsigned long_size, const struct kt_dat_format_file *formats,
                                    size_t count)
{
    struct learning learning = {.tracefs = tracefs};
    kt_notices_init(&learning.notices);
    kt_source_init(&learning.source, &learning.notices);
    learning.source.input = (struct kt_input){.name = tracefs->root, .fd = -1};
    kt_error *error = kt_ftrace_create(&learning.source, KT_HOST_BIG_ENDIAN, long_size);
    if (!error)
        error = learn(&learning, formats, count, constants);
    kt_ftrace_free(kt_ftrace_of(&learning.source));
    learning.source.input.name = NULL;
    kt_source_free(&learning.source);
    kt_notices_free(&learning.notices);
    kt_buffer_free(&learning.known);
    return error;
}
