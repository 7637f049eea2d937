/* trace_printk() stores its arguments in binary, packed by rules that have changed twice. */
#include "formats/ftrace/own_events.h"

enum packing {
    POINTERS_AS_ADDRESSES, /* before commit 841a915d20c7, in Linux 4.16 */
    POINTERS_AS_TEXT,      /* what a %p form points to is printed at once */
    SHORTS_AS_INTS,        /* from 6.14, and %h and %hh take four bytes */
    PACKING_COUNT,
};

struct unpacking {
    struct kt_ftrace *ftrace;
    enum packing packing;
    struct kt_span words;
    size_t at;
    bool overrun;
};

static struct kt_print_operand parse_number(struct unpacking *state, size_t size)
{
    size_t alignment = KT_MIN(size, 4), at = (state->at + alignment - 1) / alignment * alignment;
    state->at = at + size;
    state->overrun |= state->at > state->words.size;
    return state->overrun ? (struct kt_print_operand){0}
                          : kt_number(kt_load(state->words.data + at, size, state->ftrace->big_endian));
}

static struct kt_print_operand parse_string(struct unpacking *state)
{
    struct kt_span rest = kt_span_from(state->words, state->at);
    state->at += strnlen(rest.data, rest.size) + 1;
    state->overrun |= state->at > state->words.size;
    return state->overrun ? (struct kt_print_operand){0} : kt_memory(rest);
}

static void put_argument(struct unpacking *state, struct kt_print_conversion conversion,
                         struct kt_buffer *out)
{
    if (conversion.width_is_argument)
        kt_conversion_set_width(&conversion, (int32_t)parse_number(state, 4).bits);
    if (conversion.precision_is_argument) {
        int32_t precision = (int32_t)parse_number(state, 4).bits;
        conversion.precision = KT_MAX(precision, 0);
    }
    bool stored_as_text = conversion.suffix.size && !strchr("SsFfxKe", conversion.suffix.data[0]) &&
                          state->packing != POINTERS_AS_ADDRESSES;
    if (stored_as_text)
        conversion = (struct kt_print_conversion){.letter = 's', .width = -1, .precision = -1};
    size_t size = state->packing == SHORTS_AS_INTS ? KT_MAX(conversion.size, 4) : conversion.size;
    struct kt_print_operand value = conversion.letter == 's'
                                        ? parse_string(state)
                                        : parse_number(state, conversion.letter == 'c' ? 1 : size);
    kt_conversion_put(state->ftrace, &conversion, value, out);
}

/* True if the arguments fill the record exactly. */
static bool put_as(const struct kt_helper_call *call, struct kt_span format, enum packing packing,
                   struct kt_buffer *out)
{
    struct unpacking state = {.ftrace = call->ftrace, .packing = packing, .words = call->arguments[1].memory};
    while (format.size) {
        struct kt_print_conversion conversion;
        kt_put_span(out, kt_span_cut(&format, '%'));
        /* The kernel too stops at a conversion that it does not have. */
        if (!format.size || !kt_conversion_parse(&format, call->ftrace->long_size, &conversion))
            break;
        if (conversion.letter == '%')
            kt_put_char(out, '%');
        else
            put_argument(&state, conversion, out);
    }
    return !state.overrun && state.words.size - state.at < 4;
}

/* Only a first guess, for the records that would fit more than one packing. */
static enum packing likely_packing(unsigned release)
{
    if (release && release < KT_VERSION_NUMBER(4, 16, 0))
        return POINTERS_AS_ADDRESSES;
    return release < KT_VERSION_NUMBER(6, 14, 0) ? POINTERS_AS_TEXT : SHORTS_AS_INTS;
}

bool kt_put_bprint(const struct kt_helper_call *call, struct kt_buffer *out)
{
    const char *format = kt_ftrace_string_at(call->ftrace, call->arguments[0].bits);
    if (!format)
        return false;
    enum packing likely = likely_packing(call->ftrace->release);
    size_t start = out->size;
    /* If none fits, the likely one comes round again, and stands. */
    for (unsigned attempt = 0; attempt <= PACKING_COUNT; attempt++) {
        out->size = start;
        if (put_as(call, kt_span_of(format), (likely + attempt) % PACKING_COUNT, out))
            break;
    }
    return true;
}
