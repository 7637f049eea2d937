/* Switches and wake-ups are read at once, since every pass needs the names in them. */
#include "formats/text/fields.h"
#include "formats/text/infer/pairs.h"
#include "formats/text/parse/walk_memory.h"

#define NAME_SIZE 16

KT_HOT_INLINE bool parse_small(struct kt_span *rest, int32_t *value)
{
    uint64_t digits = kt_load64(rest->data, false) ^ KT_ASCII_ZEROS;
    uint64_t others = ((digits + 0x7676767676767676) | digits) & 0x8080808080808080;
    size_t count = others ? (size_t)__builtin_ctzll(others) / 8 : 0;
    count = KT_MIN(count, rest->size);
    if (!count)
        return false;
    *value = (int32_t)kt_eight_digits_value(digits << (64 - 8 * count));
    kt_advance(rest, count);
    return true;
}

/* A name with no space in it, and the numbers after it. */
KT_HOT_INLINE bool parse_task(struct kt_span *rest, const char *pid_key, const char *priority_key,
                              struct kt_stored_task *task)
{
    kt_bytes16 name = kt_load_bytes16(rest->data);
    size_t size = (size_t)__builtin_ctzll(kt_bits_of(name == ' ') | 1 << NAME_SIZE);
    name &= kt_bytes_before(size, 0);
    memcpy(task->name, &name, sizeof(name));
    *rest = kt_span_from(*rest, size);
    return kt_consume(rest, pid_key) && parse_small(rest, &task->pid) && kt_consume(rest, priority_key) &&
           parse_small(rest, &task->priority);
}

static bool parse_state(struct kt_span *rest, int64_t *state)
{
    bool is_negative;
    if (rest->size > 1 && rest->data[1] == ' ' && (rest->data[0] == 'R' || rest->data[0] == 'S')) {
        *state = rest->data[0] == 'S';
        kt_advance(rest, 1);
        return true;
    }
    return kt_read_integer(kt_consume_token(rest), KT_READ_WORDS, (uint64_t *)state, &is_negative);
}

static bool read_plain_switch(struct kt_span rest, struct kt_stored_tasks *stored)
{
    if (!kt_consume(&rest, "prev_comm=") ||
        !parse_task(&rest, " prev_pid=", " prev_prio=", &stored->tasks[0]) ||
        !kt_consume(&rest, " prev_state=") || !parse_state(&rest, &stored->state))
        return false;
    kt_consume(&rest, " ==>");
    return kt_consume(&rest, " next_comm=") &&
           parse_task(&rest, " next_pid=", " next_prio=", &stored->tasks[1]) && !rest.size;
}

static bool read_plain_wake(struct kt_span rest, struct kt_stored_tasks *stored)
{
    return kt_consume(&rest, "comm=") && parse_task(&rest, " pid=", " prio=", &stored->tasks[0]) &&
           (!kt_consume(&rest, " success=") || parse_small(&rest, &stored->success)) &&
           kt_consume(&rest, " target_cpu=") && parse_small(&rest, &stored->target_cpu) && !rest.size;
}

static int64_t integer_or(struct kt_span text, enum kt_reading reading, int64_t otherwise)
{
    uint64_t value;
    bool is_negative;
    return text.size && kt_read_integer(text, reading, &value, &is_negative) ? (int64_t)value : otherwise;
}

static void store_task(const struct kt_span *values, struct kt_stored_task *task)
{
    if (values[0].size)
        memcpy(task->name, values[0].data, KT_MIN(values[0].size, sizeof(task->name)));
    task->pid = (int32_t)integer_or(values[1], KT_READ_NUMBER, -1);
    task->priority = (int32_t)integer_or(values[2], KT_READ_NUMBER, 0);
}

/* The templates of these events have their first holes in the order of these keys. */
static void read_any(const struct kt_text_kind *kind, struct kt_span text, struct kt_stored_tasks *stored)
{
    static const char *const switch_keys[] = {"prev_comm=", "prev_pid=", "prev_prio=", "prev_state=",
                                              "next_comm=", "next_pid=", "next_prio=", NULL};
    static const char *const wake_keys[] = {"comm=", "pid=", "prio=", NULL};
    const char *const *keys = kind->stored == KT_STORES_SWITCH ? switch_keys : wake_keys;
    struct kt_match match;
    kt_templates_match(&kind->templates, text, &match);
    for (size_t i = 0; match.which < 0 && keys[i]; i++)
        match.holes[i] = kt_pairs_find(match.rest, kt_span_of(keys[i]));
    store_task(match.holes, &stored->tasks[0]);
    if (kind->stored == KT_STORES_SWITCH) {
        stored->state = integer_or(match.holes[3], KT_READ_WORDS, 0);
        store_task(match.holes + 4, &stored->tasks[1]);
        return;
    }
    struct kt_span cpu = kt_pairs_find(text, kt_span_of("target_cpu="));
    stored->target_cpu =
        (int32_t)integer_or(cpu.data ? cpu : kt_pairs_find(text, kt_span_of("CPU:")), KT_READ_NUMBER, -1);
    stored->success = (int32_t)integer_or(kt_pairs_find(text, kt_span_of("success=")), KT_READ_NUMBER, 1);
}

void kt_text_store_tasks(const struct kt_text_kind *kind, struct kt_span text, char *at)
{
    struct kt_stored_tasks stored = {.success = 1};
    /* trace-cmd -R puts a space before each field. */
    kt_consume(&text, " ");
    if (!(kind->stored == KT_STORES_SWITCH ? read_plain_switch(text, &stored)
                                           : read_plain_wake(text, &stored))) {
        stored = (struct kt_stored_tasks){0};
        read_any(kind, text, &stored);
    }
    memcpy(at, &stored, sizeof(stored));
}
