/* Switches and wake-ups are read at once, since every pass needs the names in them. */
#include "base/text/vector.h"
#include "formats/text/fields.h"
#include "formats/text/infer/pairs.h"

#define NAME_SIZE 16

KT_HOT_INLINE bool parse_small(struct kt_span *rest, int32_t *value)
{
    size_t count = kt_read_short_number(rest->data, (uint32_t *)value);
    if (!count || count > rest->size)
        return false;
    kt_advance(rest, count);
    return true;
}

/* The name has slack after it. */
KT_HOT_INLINE void store_name(struct kt_span name, struct kt_stored_task *task)
{
    const kt_bytes16 places = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    kt_bytes16 bytes = kt_load_bytes16(name.data) & (places < (signed char)KT_MIN(name.size, NAME_SIZE));
    memcpy(task->name, &bytes, sizeof(bytes));
}

/* A name with no equals sign in it, and the numbers after it. */
KT_HOT_INLINE bool parse_task(struct kt_span *rest, const char *pid_key, const char *priority_key,
                              struct kt_stored_task *task)
{
    size_t size = kt_first_bit(kt_find32(false, rest->data, '=')) + 1 - strlen(pid_key);
    store_name((struct kt_span){rest->data, size}, task);
    *rest = kt_span_from(*rest, size);
    return kt_consume(rest, pid_key) && parse_small(rest, &task->pid) && kt_consume(rest, priority_key) &&
           parse_small(rest, &task->priority);
}

KT_HOT_INLINE bool parse_last_number(struct kt_span *rest, int32_t *value)
{
    size_t size = rest->size;
    while (rest->size && kt_is_digit(rest->data[rest->size - 1]))
        rest->size--;
    return size > rest->size &&
           kt_read_short_number(rest->data + rest->size, (uint32_t *)value) == size - rest->size;
}

/* trace-cmd's and perf's "name:pid [priority]", from its end, since a name may hold anything. */
KT_HOT_INLINE bool parse_short_task(struct kt_span text, struct kt_stored_task *task)
{
    if (!kt_consume_suffix(&text, "]") || !parse_last_number(&text, &task->priority) ||
        !kt_consume_suffix(&text, " [") || !parse_last_number(&text, &task->pid) ||
        !kt_consume_suffix(&text, ":"))
        return false;
    store_name(text, task);
    return true;
}

KT_HOT_INLINE bool parse_state(struct kt_span *rest, int64_t *state)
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

static bool read_short_switch(struct kt_span text, struct kt_stored_tasks *stored)
{
    struct kt_span next = kt_span_from(text, kt_find_either(false, text, '=', '=')),
                   previous = kt_span_between(text.data, next.data);
    if (!kt_consume(&next, "==> ") || previous.size < 3)
        return false;
    struct kt_span state = kt_span_from(previous, previous.size - 2);
    previous.size -= 2;
    return kt_consume_suffix(&previous, " ") && parse_state(&state, &stored->state) && state.size == 1 &&
           parse_short_task(previous, &stored->tasks[0]) && parse_short_task(next, &stored->tasks[1]);
}

static bool read_plain_wake(struct kt_span rest, struct kt_stored_tasks *stored)
{
    return kt_consume(&rest, "comm=") && parse_task(&rest, " pid=", " prio=", &stored->tasks[0]) &&
           (!kt_consume(&rest, " success=") || parse_small(&rest, &stored->success)) &&
           kt_consume(&rest, " target_cpu=") && parse_small(&rest, &stored->target_cpu) && !rest.size;
}

static bool read_short_wake(struct kt_span text, struct kt_stored_tasks *stored)
{
    if (!parse_last_number(&text, &stored->target_cpu) || !kt_consume_suffix(&text, " CPU:"))
        return false;
    kt_consume_suffix(&text, " success=1");
    return parse_short_task(text, &stored->tasks[0]);
}

/* By the template that fits, or else by its key. `key` is the field's name and an equals sign. */
static struct kt_span find_value(const struct kt_text_kind *kind, const struct kt_match *match,
                                 const char *key)
{
    char name[16];
    *(char *)mempcpy(name, key, strlen(key) - 1) = '\0';
    int hole = match->which >= 0 ? kt_template_hole(kind->templates.items[match->which], name) : KT_NO_HOLE;
    return hole != KT_NO_HOLE ? match->holes[hole] : kt_pairs_find(match->rest, kt_span_of(key));
}

static bool read_integer(struct kt_span text, enum kt_reading reading, int64_t *value)
{
    return text.data && kt_read_integer(text, reading, (uint64_t *)value, &(bool){0});
}

static bool read_task(const struct kt_text_kind *kind, const struct kt_match *match, const char *const *keys,
                      struct kt_stored_task *task)
{
    struct kt_span name = find_value(kind, match, keys[0]);
    int64_t pid, priority;
    if (!name.data || !read_integer(find_value(kind, match, keys[1]), KT_READ_NUMBER, &pid) ||
        !read_integer(find_value(kind, match, keys[2]), KT_READ_NUMBER, &priority))
        return false;
    store_name(name, task);
    task->pid = (int32_t)pid;
    task->priority = (int32_t)priority;
    return true;
}

static bool read_any(const struct kt_text_kind *kind, struct kt_span text, struct kt_stored_tasks *stored)
{
    struct kt_match match;
    int64_t cpu, success;
    kt_templates_match(&kind->templates, text, &match);
    /* Where a newline was lost, the next event follows. */
    if (kt_looks_like_event(match.rest))
        return false;
    if (kind->stored == KT_STORES_SWITCH)
        return read_task(kind, &match, (const char *[]){"prev_comm=", "prev_pid=", "prev_prio="},
                         &stored->tasks[0]) &&
               read_integer(find_value(kind, &match, "prev_state="), KT_READ_WORDS, &stored->state) &&
               read_task(kind, &match, (const char *[]){"next_comm=", "next_pid=", "next_prio="},
                         &stored->tasks[1]);
    struct kt_span cpu_text = find_value(kind, &match, "target_cpu=");
    bool has_cpu = read_integer(cpu_text, KT_READ_NUMBER, &cpu);
    stored->target_cpu = has_cpu ? (int32_t)cpu : -1;
    stored->success =
        read_integer(find_value(kind, &match, "success="), KT_READ_NUMBER, &success) ? (int32_t)success : 1;
    return (has_cpu || !cpu_text.data) &&
           read_task(kind, &match, (const char *[]){"comm=", "pid=", "prio="}, &stored->tasks[0]);
}

bool kt_text_store_tasks(const struct kt_text_kind *kind, struct kt_span text, char *at)
{
    struct kt_stored_tasks stored = {.success = 1};
    /* trace-cmd -R puts a space before each field. */
    if (KT_UNLIKELY(kt_span_starts(text, " ")))
        kt_consume_spaces(&text);
    bool is_whole = (kind->stored == KT_STORES_SWITCH
                         ? read_plain_switch(text, &stored) || read_short_switch(text, &stored)
                         : read_plain_wake(text, &stored) || read_short_wake(text, &stored)) ||
                    read_any(kind, text, &stored);
    memcpy(at, &stored, sizeof(stored));
    return is_whole;
}
