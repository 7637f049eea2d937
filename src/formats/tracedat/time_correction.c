#include "formats/tracedat/time_correction.h"

#include "model/batch.h"

#define INTERPOLATE 1

static int compare_samples(const void *a, const void *b)
{
    const struct kt_shift_sample *x = a, *y = b;
    return x->time != y->time ? KT_COMPARE(x->time, y->time) : KT_COMPARE(x->order, y->order);
}

static void sort_samples(struct kt_cpu_shift *cpu)
{
    size_t kept = 0;
    qsort(cpu->samples, cpu->count, sizeof(*cpu->samples), compare_samples);
    for (size_t i = 0; i < cpu->count; i++)
        if (!kept || cpu->samples[i].time != cpu->samples[kept - 1].time)
            cpu->samples[kept++] = cpu->samples[i];
    cpu->count = kept;
}

static kt_error *parse_samples(struct kt_cpu_shift *cpu, struct kt_reader *reader, struct kt_arena *arena)
{
    cpu->count = (size_t)kt_read_number(reader, 4);
    reader->overrun |= cpu->count > reader->rest.size / 24;
    if (reader->overrun)
        return NULL;
    KT_NEED(cpu->samples = KT_NEW(arena, struct kt_shift_sample, cpu->count));
    for (size_t i = 0; i < cpu->count; i++)
        cpu->samples[i] = (struct kt_shift_sample){.time = kt_read_number(reader, 8), .order = i};
    for (size_t i = 0; i < cpu->count; i++)
        cpu->samples[i].offset = (int64_t)kt_read_number(reader, 8);
    for (size_t i = 0; i < cpu->count; i++)
        cpu->samples[i].scaling = kt_read_number(reader, 8);
    return NULL;
}

kt_error *kt_time_shift_parse(struct kt_time_correction *correction, struct kt_reader *reader,
                              struct kt_arena *arena)
{
    uint64_t peer = kt_read_number(reader, 8), flags = kt_read_number(reader, 4);
    size_t count = (size_t)kt_read_number(reader, 4);
    reader->overrun |= count > reader->rest.size / 4;
    if (reader->overrun)
        return NULL;
    struct kt_cpu_shift *cpus = KT_NEW(arena, struct kt_cpu_shift, count);
    KT_NEED(cpus);
    for (size_t i = 0; i < count; i++)
        KT_TRY(parse_samples(&cpus[i], reader, arena));
    /* Later recorders add fractions at the end. */
    bool has_fractions = reader->rest.size;
    for (size_t i = 0; i < count && !reader->overrun; i++) {
        for (size_t j = 0; has_fractions && j < cpus[i].count; j++)
            cpus[i].samples[j].fraction = kt_read_number(reader, 8);
        sort_samples(&cpus[i]);
    }
    if (!reader->overrun) {
        correction->peer = peer;
        correction->interpolates = flags & INTERPOLATE;
        correction->cpus = cpus;
        correction->cpu_count = count;
    }
    return NULL;
}

/* The arithmetic wraps where trace-cmd's does, so that both give the same times. */
static uint64_t shifted(const struct kt_cpu_shift *cpu, bool interpolates, uint64_t time)
{
    if (cpu->count == 1)
        return time + (uint64_t)cpu->samples[0].offset;
    size_t low = 0;
    for (size_t high = cpu->count - 1; high - low > 1;) {
        size_t middle = low + (high - low) / 2;
        if (cpu->samples[middle].time <= time)
            low = middle;
        else
            high = middle;
    }
    const struct kt_shift_sample *a = &cpu->samples[low], *b = a + 1;
    uint64_t offset = (uint64_t)a->offset, span = b->time - a->time;
    if (interpolates && span <= INT64_MAX)
        offset += (uint64_t)((int64_t)((time - a->time) * ((uint64_t)b->offset - offset) + span / 2) /
                             (int64_t)span);
    return (a->fraction < 64 ? time * a->scaling >> a->fraction : 0) + offset;
}

/* (time * multiplier) >> shift, with a product of 96 bits. */
static uint64_t scaled(uint64_t time, uint32_t multiplier, uint32_t shift)
{
    uint64_t low = (time & UINT32_MAX) * multiplier, high = (time >> 32) * multiplier;
    if (shift <= 32)
        return (high << (32 - shift)) + (low >> shift);
    return shift < 96 ? (high + (low >> 32)) >> (shift - 32) : 0;
}

void kt_correct_times(const struct kt_time_correction *correction, const struct kt_cpu_shift *shift,
                      int64_t *times, size_t count)
{
    if (!shift && !correction->multiplier && !correction->offset)
        return;
    for (size_t i = 0; i < count; i++) {
        uint64_t time = (uint64_t)times[i];
        if (times[i] == KT_NO_TIME)
            continue;
        if (shift)
            time = shifted(shift, correction->interpolates, time);
        if (correction->multiplier)
            time = scaled(time, correction->multiplier, correction->shift);
        times[i] = kt_wrapping_add((int64_t)time, correction->offset);
    }
}
