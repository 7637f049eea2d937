#include "formats/ftrace/printfmt/helpers.h"

/*
 * Only values that have not changed since kernels began to leave them in print formats belong here: a wrong
 * name would be a silent misread, while a missing one shows as a number.
 * Members count up from the one before, as in C, or are single bits that do.
 */
static const struct family {
    const char *prefix, *suffix;
    bool are_bits;
    const char *members;
} families[] = {
    {"", "", false, "false true NULL=0"},
    {"HRTIMER_MODE_", "", false,
     "ABS REL ABS_PINNED REL_PINNED ABS_SOFT REL_SOFT ABS_PINNED_SOFT REL_PINNED_SOFT ABS_HARD REL_HARD "
     "ABS_PINNED_HARD REL_PINNED_HARD PINNED=2 SOFT=4 HARD=8"},
    {"IOPRIO_CLASS_", "", false, "NONE RT BE IDLE INVALID=7"},
    {"", "_SOFTIRQ", false, "HI TIMER NET_TX NET_RX BLOCK IRQ_POLL TASKLET SCHED HRTIMER RCU BLOCK_IOPOLL=5"},
    {"TCP_", "", false,
     "ESTABLISHED=1 SYN_SENT SYN_RECV FIN_WAIT1 FIN_WAIT2 TIME_WAIT CLOSE CLOSE_WAIT LAST_ACK LISTEN CLOSING "
     "NEW_SYN_RECV"},
    {"PM_QOS_", "_REQ", false, "ADD UPDATE REMOVE"},
    {"DEV_PM_QOS_", "", false, "RESUME_LATENCY=1"},
    {"DUMP_PREFIX_", "", false, "NONE ADDRESS OFFSET"},
    {"VMSCAN_THROTTLE_", "", false, "WRITEBACK ISOLATED NOPROGRESS CONGESTED"},
    {"FAULT_FLAG_", "", true,
     "WRITE MKWRITE ALLOW_RETRY RETRY_NOWAIT KILLABLE TRIED USER REMOTE INSTRUCTION INTERRUPTIBLE VMA_LOCK=12"},
    {"VM_FAULT_", "", true,
     "OOM SIGBUS MAJOR WRITE HWPOISON HWPOISON_LARGE SIGSEGV NOPAGE=8 LOCKED RETRY FALLBACK DONE_COW NEEDDSYNC "
     "COMPLETED"},
    {"SCSI_PROT_", "", false, "NORMAL READ_INSERT WRITE_STRIP READ_STRIP WRITE_INSERT READ_PASS WRITE_PASS"},
    {"fscache_active_", "", false, "use use_modify unuse"},
    {"MIGRATE_", "", false, "ASYNC SYNC_LIGHT SYNC"},
};

static bool find_member(const struct family *family, struct kt_span wanted, int64_t *value)
{
    uint64_t number = 0;
    for (struct kt_span rest = kt_span_of(family->members); rest.size; number++) {
        struct kt_span given = kt_span_cut(&rest, ' '), member = kt_span_cut(&given, '=');
        if (given.size)
            kt_span_parse_digits(&given, 10, &number);
        if (kt_span_equal(member, wanted)) {
            *value = (int64_t)(family->are_bits ? (uint64_t)1 << number : number);
            return true;
        }
    }
    return false;
}

bool kt_stable_enum_find(struct kt_span name, int64_t *value)
{
    for (const struct family *family = families; family < families + KT_COUNT(families); family++) {
        size_t before = strlen(family->prefix), after = strlen(family->suffix);
        if (name.size > before + after && kt_span_starts(name, family->prefix) &&
            kt_span_is(kt_span_from(name, name.size - after), family->suffix) &&
            find_member(family, (struct kt_span){name.data + before, name.size - before - after}, value))
            return true;
    }
    return false;
}
