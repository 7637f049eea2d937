#include "formats/vmcore/instances.h"

#include "formats/ftrace/last_boot.h"
#include "formats/vmcore/persistent.h"
#include "formats/vmcore/ring_walk.h"

#include <inttypes.h>

#define INSTANCE_LIMIT 1024
#define CPU_LIMIT 8192
#define PAGE_ORDER_LIMIT 7
#define NAME_LIMIT 255
/* A ring's list has an entry for each page, also for one that was left out of the dump. */
#define SPARE_PAGES (256 * KT_KIB)
#define PAGE_LIMIT (32 * KT_MIB)

struct buffer {
    const char *name, *clock, *last_boot;
    KT_VECTOR(struct kt_cpu_ring) cpus; /* those with anything to tell */
    bool is_snapshot, has_events, has_doubtful;
};

struct reading {
    struct kt_crashed *kernel;
    uint32_t cpu_count;
    uint64_t clocks, pages_left, cpus_left;
    kt_addresses instances;
    KT_VECTOR(struct buffer) buffers;
    struct kt_buffer text;
};

static kt_error *keep_text(struct reading *reading, const char **copy)
{
    KT_NEED(!reading->text.failed &&
            (*copy = kt_arena_text(&reading->kernel->source->arena, kt_buffer_since(&reading->text, 0))));
    reading->text.size = 0;
    return NULL;
}

/* Clocks were added in the middle of the kernel's table, in which each is a function, a name and a flag. */
static kt_error *read_clock(struct reading *reading, uint64_t instance, const char **clock)
{
    struct kt_crashed *kernel = reading->kernel;
    uint64_t id = kt_crashed_get(kernel, instance, KT_K_ARRAY_CLOCK);
    if (!reading->clocks ||
        !kt_vm_put_string(kernel->vm,
                          kt_crashed_word(kernel, reading->clocks + (3 * id + 1) * kernel->long_size),
                          NAME_LIMIT, &reading->text))
        kt_put_text(&reading->text, kt_clock_name(id));
    return keep_text(reading, clock);
}

/* As the file last_boot_info would have it. */
static kt_error *read_last_boot(struct reading *reading, uint64_t instance, const char **info)
{
    struct kt_crashed *kernel = reading->kernel;
    uint64_t scratch = kt_crashed_get(kernel, instance, KT_K_ARRAY_SCRATCH),
             delta = kt_crashed_get(kernel, instance, KT_K_ARRAY_TEXT_DELTA);
    if (scratch && kt_crashed_get(kernel, instance, KT_K_ARRAY_FLAGS) &
                       kt_crashed_offset(kernel, KT_K_ARRAY_IS_LAST_BOOT)) {
        struct kt_buffer bytes = {0};
        uint64_t size = KT_MIN(kt_crashed_get(kernel, instance, KT_K_ARRAY_SCRATCH_SIZE), KT_SCRATCH_LIMIT);
        kt_error *error = kt_vm_append(kernel->vm, scratch, size, NULL, &bytes);
        kt_put_scratch_as_last_boot(kt_buffer_since(&bytes, 0),
                                    (struct kt_page_layout){kernel->dump.big_endian, kernel->long_size},
                                    &reading->text);
        kt_buffer_free(&bytes);
        if (error && kt_error_cause(error) != KT_BAD_INPUT)
            return error;
        kt_error_free(error);
    } else if (delta) {
        kt_put_format(&reading->text, "text delta:\t%" PRId64 "\n",
                      (int64_t)kt_narrow(delta, kernel->long_size, true));
    }
    return keep_text(reading, info);
}

static kt_error *read_cpus(struct reading *reading, uint64_t ring, struct buffer *buffer)
{
    struct kt_crashed *kernel = reading->kernel;
    kernel->missed = false;
    uint64_t cpus = kt_crashed_get(kernel, ring, KT_K_RING_CPUS),
             order = kt_crashed_get(kernel, ring, KT_K_RING_PAGE_ORDER);
    bool is_whole = !kernel->missed && order <= PAGE_ORDER_LIMIT &&
                    kt_is_page_size((uint64_t)kernel->dump.page_size << order);
    for (uint32_t cpu = 0; is_whole && cpu < reading->cpu_count; cpu++) {
        uint64_t address;
        is_whole =
            kt_vm_number(kernel->vm, cpus + (uint64_t)cpu * kernel->long_size, kernel->long_size, &address) &&
            reading->cpus_left;
        if (!address || !is_whole)
            continue;
        reading->cpus_left--;
        struct kt_ring_lane lane = {.cpu = (int32_t)cpu, .page_size = kernel->dump.page_size << order};
        KT_NEED(KT_PUSH(&buffer->cpus, (struct kt_cpu_ring){lane, lane, 0}));
        struct kt_cpu_ring *found = &buffer->cpus.items[buffer->cpus.count - 1];
        KT_TRY(kt_ring_walk(kernel, address, &reading->pages_left, found));
        buffer->has_doubtful |= !!found->doubtful.pages.count;
        buffer->has_events |= found->committed.pages.count || found->doubtful.pages.count;
    }
    if (!is_whole)
        KT_SOURCE_NOTICE(kernel->source, KT_DAMAGE,
                         "the kernel's description of the %s%s, at 0x%" PRIx64
                         ", is damaged or not in the dump; its events are missing",
                         *buffer->name ? "buffer " : "main buffer", buffer->name, ring);
    return NULL;
}

static const char *join_names(struct kt_source *source, const char *instance, const char *part)
{
    return kt_arena_format(&source->arena, "%s%s%s", instance, *instance ? ":" : "", part);
}

static kt_error *read_buffer(struct reading *reading, uint64_t address, struct buffer buffer)
{
    struct kt_crashed *kernel = reading->kernel;
    uint64_t ring = kt_crashed_get(kernel, address, KT_K_BUFFER_RING);
    if (!ring && buffer.is_snapshot)
        return NULL;
    KT_NEED(buffer.name && KT_PUSH(&reading->buffers, buffer));
    return read_cpus(reading, ring, &reading->buffers.items[reading->buffers.count - 1]);
}

static kt_error *read_instance(struct reading *reading, uint64_t instance, bool is_main)
{
    struct kt_crashed *kernel = reading->kernel;
    struct buffer buffer = {0};
    if (!is_main && !(kt_vm_put_string(kernel->vm, kt_crashed_get(kernel, instance, KT_K_ARRAY_NAME),
                                       NAME_LIMIT + 1, &reading->text) &&
                      reading->text.size))
        kt_put_format(&reading->text, "0x%" PRIx64, instance);
    KT_TRY(keep_text(reading, &buffer.name));
    KT_TRY(read_clock(reading, instance, &buffer.clock));
    KT_TRY(read_last_boot(reading, instance, &buffer.last_boot));
    KT_TRY(read_buffer(reading, instance + kt_crashed_offset(kernel, KT_K_ARRAY_BUFFER), buffer));
    if (!kt_crashed_has(kernel, KT_K_ARRAY_SNAPSHOT))
        return NULL;
    buffer.name = join_names(kernel->source, buffer.name, "snapshot");
    buffer.is_snapshot = true;
    return read_buffer(reading, instance + kt_crashed_offset(kernel, KT_K_ARRAY_SNAPSHOT), buffer);
}

static kt_error *read_instances(struct reading *reading)
{
    struct kt_crashed *kernel = reading->kernel;
    uint64_t main = kt_crashed_symbol(kernel, "global_trace"),
             link = kt_crashed_offset(kernel, KT_K_ARRAY_LIST);
    KT_TRY(read_instance(reading, main, true));
    KT_TRY(kt_crashed_list(kernel, kt_crashed_symbol(kernel, "ftrace_trace_arrays"), INSTANCE_LIMIT,
                           &reading->instances));
    /* The newest is first. */
    for (size_t i = reading->instances.count; i-- > 0;) {
        uint64_t node = reading->instances.items[i];
        if (!node)
            KT_SOURCE_NOTICE(
                kernel->source, KT_DAMAGE,
                "the kernel's list of instances is damaged, or not all in the dump; some may be missing");
        else if (node - link != main)
            KT_TRY(read_instance(reading, node - link, false));
    }
    return NULL;
}

static kt_error *add_lanes(const struct reading *reading, struct buffer *buffer, const char *name,
                           bool doubtful)
{
    struct kt_source *source = reading->kernel->source;
    struct kt_span clock = kt_span_of(buffer->clock);
    KT_NEED(name);
    KT_TRY(kt_source_add_buffer(source, kt_span_of(name), clock, kt_ftrace_clock_counts_ticks(clock)));
    source->buffers.items[source->buffers.count - 1].cpus = reading->cpu_count;
    for (struct kt_cpu_ring *cpu = buffer->cpus.items; cpu < buffer->cpus.items + buffer->cpus.count; cpu++) {
        if (doubtful && cpu->doubtful.pages.count)
            KT_SOURCE_NOTICE(
                source, KT_WARNING,
                "CPU %d stopped while it was writing an event; what it had not committed is in the buffer '%s', and may be half written",
                cpu->doubtful.cpu, name);
        if (!doubtful)
            kt_ftrace_note_dropped(source, name, (uint64_t)cpu->committed.cpu, cpu->dropped);
        KT_TRY(kt_ring_lanes_add(source, doubtful ? &cpu->doubtful : &cpu->committed));
    }
    return NULL;
}

static kt_error *add_buffers(struct reading *reading)
{
    struct kt_source *source = reading->kernel->source;
    struct kt_ftrace *ftrace = kt_ftrace_of(source);
    struct buffer *first = reading->buffers.items, *end = first + reading->buffers.count;
    struct kt_boots boots = {0};
    for (const struct buffer *buffer = first; buffer < end; buffer++)
        KT_TRY(buffer->has_events ? kt_boots_note(&boots, buffer->last_boot) : NULL);
    kt_boots_choose(&boots, ftrace);
    for (struct buffer *buffer = first; buffer < end; buffer++) {
        bool is_included = kt_boots_include(ftrace, buffer->last_boot, buffer->has_events);
        if (buffer == first && !is_included)
            KT_TRY(add_lanes(reading, &(struct buffer){.clock = "local"}, "", false));
        if (!is_included || (buffer->is_snapshot && !buffer->has_events))
            continue;
        KT_TRY(add_lanes(reading, buffer, buffer->name, false));
        if (buffer->has_doubtful)
            KT_TRY(add_lanes(reading, buffer, join_names(source, buffer->name, "doubtful"), true));
    }
    if (!source->lanes.count)
        KT_SOURCE_NOTICE(
            source, KT_WARNING,
            "its trace buffers are empty: nothing was being traced, or a reader had taken all the events");
    return NULL;
}

kt_error *kt_add_instances(struct kt_crashed *kernel)
{
    /* A kernel for one CPU has no such variable. */
    uint64_t count_at = kt_crashed_symbol(kernel, "nr_cpu_ids"),
             count = count_at ? kt_crashed_number(kernel, count_at, 4) : 1;
    if (!count || count > CPU_LIMIT)
        return kt_fail(KT_BAD_INPUT,
                       "the kernel's count of CPUs, at 0x%" PRIx64 ", is damaged or not in the dump",
                       count_at);
    struct reading reading = {.kernel = kernel,
                              .cpu_count = (uint32_t)count,
                              .clocks = kt_crashed_symbol(kernel, "trace_clocks"),
                              .pages_left = KT_MIN(kernel->dump.page_count + SPARE_PAGES, PAGE_LIMIT),
                              .cpus_left = 4 * KT_LANE_LIMIT};
    kt_error *error = read_instances(&reading);
    if (!error)
        error = add_buffers(&reading);
    for (struct buffer *buffer = reading.buffers.items;
         buffer < reading.buffers.items + reading.buffers.count; buffer++) {
        for (size_t i = 0; i < buffer->cpus.count; i++) {
            free(buffer->cpus.items[i].committed.pages.items);
            free(buffer->cpus.items[i].doubtful.pages.items);
        }
        free(buffer->cpus.items);
    }
    free(reading.buffers.items);
    free(reading.instances.items);
    kt_buffer_free(&reading.text);
    return error;
}
