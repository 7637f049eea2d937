#include "model/facts/values.h"

/* State bits that have kept their meaning, and those that have not. */
enum {
    INTERRUPTIBLE = 1,
    UNINTERRUPTIBLE = 2,
    STOPPED_OR_TRACED = 4 | 8,
    EXITED = 16 | 32,
    DEAD_OR_PARKED = 64, /* parked from 4.14 */
    IDLE_THREAD = 128,
    PREEMPTED_OR_PARKED = 512, /* parked from 3.9 */
    NO_LOAD = 1024,
};

/* An event's flags: the place of the letter for its context, and the bits behind that. */
enum { CONTEXT_LETTER = 2, IN_HARD_IRQ = 0x08, IN_SOFTIRQ = 0x10, IN_NMI = 0x40 };

const char *kt_task_state_name(enum kt_task_state state)
{
    static const char *const names[] = {"unknown", "running", "runnable", "sleeping", "blocked", "dead"};
    return names[state];
}

const char *kt_irq_kind_name(enum kt_irq_kind kind)
{
    static const char *const names[] = {"hard", "vector", "ipi", "soft", "nmi"};
    return names[kind];
}

/* As the kernel prints them: "R+", "D|K". Unknown for anything else. */
static enum kt_task_state state_of_letters(struct kt_span letters)
{
    if (!letters.size || (letters.size > 1 && letters.data[1] != '|' && letters.data[1] != '+'))
        return KT_TASK_UNKNOWN;
    switch (letters.data[0]) {
    case 'R':
    case 'W':
        return KT_TASK_RUNNABLE;
    case 'D':
        return memchr(letters.data, 'N', letters.size) ? KT_TASK_SLEEPING : KT_TASK_BLOCKED;
    case 'X':
    case 'x':
    case 'Z':
        return KT_TASK_DEAD;
    default:
        return kt_is_digit(letters.data[0]) ? KT_TASK_UNKNOWN : KT_TASK_SLEEPING;
    }
}

/* The trace's own print format settles these two. Without one, the kernel's release does. */
static enum kt_task_state state_of_reused_bit(const kt_event *event, uint64_t bit)
{
    const struct kt_source *source = event->type->source;
    if (source->dialect->put_label && event->scratch) {
        struct kt_buffer letters = {0};
        source->dialect->put_label(event, event->type->fact.fields[KT_STATE], &letters);
        enum kt_task_state state = state_of_letters(kt_buffer_since(&letters, 0));
        if (letters.failed)
            source->notices->lacked_memory = true;
        kt_buffer_free(&letters);
        if (state != KT_TASK_UNKNOWN)
            return state;
    }
    uint32_t release = kt_version_number(kt_span_of(source->kernel ? source->kernel : ""));
    if (bit == DEAD_OR_PARKED)
        return release && release < KT_VERSION_NUMBER(4, 14, 0) ? KT_TASK_DEAD : KT_TASK_SLEEPING;
    return release && release < KT_VERSION_NUMBER(3, 9, 0) ? KT_TASK_RUNNABLE : KT_TASK_SLEEPING;
}

enum kt_task_state kt_fact_rare_state(const kt_event *event)
{
    const kt_field *field = event->type->fact.fields[KT_STATE];
    if (!kt_field_is_integer(field))
        return state_of_letters(kt_event_string(event, field)) ?: KT_TASK_SLEEPING;
    uint64_t bits = kt_event_integer(event, field);
    if (bits & UNINTERRUPTIBLE)
        return bits & NO_LOAD ? KT_TASK_SLEEPING : KT_TASK_BLOCKED;
    if (bits & EXITED)
        return KT_TASK_DEAD;
    if (bits & (INTERRUPTIBLE | STOPPED_OR_TRACED | IDLE_THREAD))
        return KT_TASK_SLEEPING;
    if (bits == DEAD_OR_PARKED || bits == PREEMPTED_OR_PARKED)
        return state_of_reused_bit(event, bits);
    /* What is left is the mark of preemption: the bit after the kernel's last state. */
    return KT_TASK_RUNNABLE;
}

char kt_fact_context(const kt_event *event)
{
    const struct kt_dialect *dialect = event->type->source->dialect;
    char flags[KT_FLAGS_MAX + 1];
    if (dialect->write_flags) {
        char *end = dialect->write_flags(event, false, flags);
        /* Kernels that count lazy preemption have a column more before it, and no other uses these letters.
         */
        char context = 0;
        for (const char *at = flags; at < end && context != 'h'; at++)
            context = (*at | ' ') == 'h' || (*at | ' ') == 'z' ? 'h' : *at == 's' ? 's' : context;
        if (end > flags + CONTEXT_LETTER)
            return context;
    }
    const kt_field *field = kt_type_field_named(event->type, kt_span_of("common_flags"));
    if (!field || !kt_field_is_integer(field))
        return '?';
    uint64_t bits = kt_event_integer(event, field);
    return (char)(bits & (IN_HARD_IRQ | IN_NMI) ? 'h' : bits & IN_SOFTIRQ ? 's' : 0);
}

unsigned kt_fact_timerlat_context(const kt_event *event)
{
    const kt_field *field = event->type->fact.fields[KT_STATE];
    if (kt_field_is_integer(field))
        return (unsigned)KT_MIN(kt_event_integer(event, field), 2);
    struct kt_span word = kt_event_string(event, field);
    return kt_span_is(word, "irq") ? 0 : kt_span_is(word, "thread") ? 1 : 2;
}

uint64_t kt_fact_object(const kt_event *event)
{
    const kt_field *field = event->type->fact.fields[KT_OBJECT];
    if (kt_field_is_integer(field))
        return kt_event_integer(event, field);
    struct kt_span text = kt_event_string(event, field);
    text = kt_span_from(text, kt_span_starts(text, "0x") ? 2 : 0);
    uint64_t address;
    return kt_span_parse_digits(&text, 16, &address) ? address : 0;
}

void kt_fact_put_function(const kt_event *event, enum kt_role role, struct kt_buffer *out)
{
    const kt_field *field = event->type->fact.fields[role];
    struct kt_source *source = event->type->source;
    if (!field)
        return;
    if (!kt_field_is_integer(field)) {
        kt_put_span(out, kt_event_string(event, field));
        return;
    }
    struct kt_symbol symbol;
    uint64_t address = kt_event_integer(event, field);
    if (source->dialect->find_symbol && source->dialect->find_symbol(source, address, &symbol))
        kt_put_span(out, symbol.name);
    else
        kt_put_format(out, "0x%llx", (unsigned long long)address);
}

static void put_addresses(const kt_event *event, struct kt_buffer *out)
{
    kt_value frames = kt_event_value(event, event->type->fact.fields[KT_FRAMES]);
    for (size_t i = 0; i < frames.count; i++) {
        kt_value frame = kt_value_item(&frames, i);
        if (frame.kind == KT_STRING)
            kt_put_format(out, "%.*s\n", (int)frame.size, frame.data);
        else if (frame.as.u && frame.as.u != UINT64_MAX)
            kt_put_format(out, "0x%llx\n", (unsigned long long)frame.as.u);
    }
}

/* The kernel's text has them as lines of "=> frame", and only it has their names. */
void kt_fact_put_frames(const kt_event *event, struct kt_buffer *out)
{
    struct kt_buffer text = {0};
    event->type->source->dialect->put_text(event, &text);
    struct kt_span rest = kt_span_after(kt_buffer_since(&text, 0), "\n");
    size_t start = out->size;
    while (rest.size) {
        struct kt_span frame = kt_span_after(kt_span_cut(&rest, '\n'), "=>");
        if (frame.data) {
            kt_put_span(out, kt_span_trim(frame));
            kt_put_char(out, '\n');
        }
    }
    if (out->size == start)
        put_addresses(event, out);
    out->failed |= text.failed;
    kt_buffer_free(&text);
}

/* An IPI's reason is the address of a string, which the event's text gives in parentheses. */
static void put_reason(const kt_event *event, struct kt_buffer *out)
{
    struct kt_buffer text = {0};
    event->type->source->dialect->put_text(event, &text);
    struct kt_span rest = kt_span_after(kt_buffer_since(&text, 0), "(");
    kt_put_span(out, rest.data ? kt_span_cut(&rest, ')') : kt_span_of("IPI"));
    out->failed |= text.failed;
    kt_buffer_free(&text);
}

void kt_fact_put_irq_name(const kt_event *event, struct kt_buffer *out)
{
    static const char *const softirqs[] = {"HI",       "TIMER",   "NET_TX", "NET_RX",  "BLOCK",
                                           "IRQ_POLL", "TASKLET", "SCHED",  "HRTIMER", "RCU"};
    const struct kt_fact *fact = &event->type->fact;
    const kt_field *text = fact->fields[KT_TEXT];
    uint64_t number = fact->fields[KT_NUMBER] ? kt_event_role(event, KT_NUMBER) : 0;
    if (fact->label)
        kt_put_text(out, fact->label);
    else if (text && text->kind == KT_STRING)
        kt_put_span(out, kt_event_string(event, text));
    else if (fact->irq == KT_IRQ_IPI)
        put_reason(event, out);
    else if (fact->irq == KT_IRQ_NMI && fact->fields[KT_FUNCTION])
        kt_fact_put_function(event, KT_FUNCTION, out);
    else if (fact->irq == KT_IRQ_NMI)
        kt_put_text(out, "NMI");
    else if (fact->irq == KT_IRQ_SOFT && number < KT_COUNT(softirqs))
        kt_put_text(out, softirqs[number]);
    else
        kt_put_format(out, "%llu", (unsigned long long)number);
}
