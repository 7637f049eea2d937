#include "formats/ftrace/context_flags.h"

enum {
    IRQS_OFF = 0x01,
    LAZY_RESCHED = 0x02,
    NEED_RESCHED = 0x04,
    HARDIRQ = 0x08,
    SOFTIRQ = 0x10,
    PREEMPT_RESCHED = 0x20,
    NMI = 0x40,
    BH_OFF = 0x80,
};

/*
 * Real-time kernels that count lazy preemption gave it the first bit that mainline did not use, until
 * mainline had used them all and it had to replace PREEMPT_RESCHED. That came in Linux 3.13 (commit
 * e5137b50a064), NMI in 4.6 (commit 7e6867bf831c) and BH_OFF in 5.17. Only kernels before the last have a
 * field for the migrate-disable count, so the release is needed for the rest alone.
 */
uint8_t kt_ftrace_lazy_column_bits(const struct kt_ftrace *ftrace)
{
    unsigned release = ftrace->release;
    if (ftrace->lazy_at == KT_FTRACE_NO_FIELD)
        return 0;
    if (release && release < KT_VERSION_NUMBER(4, 6, 0))
        return release < KT_VERSION_NUMBER(3, 13, 0) ? PREEMPT_RESCHED : NMI | BH_OFF;
    bool has_bh_off =
        ftrace->migrate_at == KT_FTRACE_NO_FIELD && (!release || release >= KT_VERSION_NUMBER(5, 17, 0));
    return has_bh_off ? PREEMPT_RESCHED : BH_OFF;
}

static char count_character(unsigned count)
{
    return ".123456789abcdef"[count & 15];
}

char *kt_ftrace_write_flags(const kt_event *event, bool basic, char *at)
{
    const struct kt_ftrace *ftrace = kt_ftrace_of(event->type->source);
    const uint8_t *header = (const uint8_t *)event->payload.data;
    unsigned all = ftrace->flags_at == KT_FTRACE_NO_FIELD ? 0 : header[ftrace->flags_at];
    unsigned flags = all & ~(unsigned)ftrace->lazy_column_bits;
    unsigned counts = ftrace->preempt_at == KT_FTRACE_NO_FIELD ? 0 : header[ftrace->preempt_at];
    unsigned need = !!(flags & NEED_RESCHED), preempt = !!(flags & PREEMPT_RESCHED),
             lazy = !!(flags & LAZY_RESCHED);
    unsigned context =
        (flags & HARDIRQ ? 1U : 0) | (flags & SOFTIRQ ? 2U : 0) | (!basic && (flags & NMI) ? 4U : 0);
    bool wide = !basic && ftrace->lazy_column_bits;

    *at++ = basic ? ".dXd"[flags & 3] : ".dbD"[(flags & IRQS_OFF) | !!(flags & BH_OFF) << 1];
    *at++ = basic ? ".N"[need] : ".npNlbLB"[need | preempt << 1 | (lazy && !wide) << 2];
    if (wide)
        *at++ = ".L"[all != flags];
    *at++ = ".hsHzZzZ"[context];
    *at++ = count_character(counts);
    if (wide)
        *at++ = count_character(header[ftrace->lazy_at]);
    *at++ =
        count_character(ftrace->migrate_at == KT_FTRACE_NO_FIELD ? counts >> 4 : header[ftrace->migrate_at]);
    return at;
}
