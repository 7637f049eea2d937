/* One `%` conversion, printed as the kernel's vsnprintf prints it. */
#ifndef KT_FTRACE_PRINTFMT_CONVERSION_H
#define KT_FTRACE_PRINTFMT_CONVERSION_H

#include "base/text/digits.h"
#include "formats/ftrace/ftrace.h"

/* Stands in the text for whatever the trace cannot tell. */
#define KT_UNKNOWN_TEXT "?"

enum kt_operand_state {
    KT_OPERAND_UNKNOWN,
    KT_OPERAND_NUMBER,   /* an integer, or an address in the kernel's memory */
    KT_OPERAND_MEMORY,   /* a pointer to bytes that we have */
    KT_OPERAND_SEQUENCE, /* a position in what trace_seq_printf() writes */
};

struct kt_print_operand {
    enum kt_operand_state state;
    uint64_t bits;
    struct kt_span memory; /* from the pointer to the end of its object */
};

static inline struct kt_print_operand kt_number(uint64_t bits)
{
    return (struct kt_print_operand){.state = KT_OPERAND_NUMBER, .bits = bits};
}

/* Unknown if the span has no data. */
static inline struct kt_print_operand kt_memory(struct kt_span memory)
{
    return (struct kt_print_operand){memory.data ? KT_OPERAND_MEMORY : KT_OPERAND_UNKNOWN, 1, memory};
}

struct kt_print_conversion {
    char letter;
    uint8_t size; /* of the integer that it takes */
    bool left, plus, space, alternate, zero;
    bool width_is_argument, precision_is_argument;
    int32_t width, precision; /* -1 if not given */
    struct kt_span suffix;    /* the letters after %p */
};

/* Takes what follows a '%' off `rest`. False for a conversion that the kernel does not have. */
bool kt_conversion_parse(struct kt_span *rest, unsigned long_size, struct kt_print_conversion *conversion);
void kt_conversion_set_width(struct kt_print_conversion *conversion, int32_t width);
void kt_conversion_put(struct kt_ftrace *ftrace, const struct kt_print_conversion *conversion,
                       struct kt_print_operand value, struct kt_buffer *out);

static inline bool kt_conversion_is_integer(const struct kt_print_conversion *conversion)
{
    return conversion->letter && strchr("diuxXo", conversion->letter);
}

static inline bool kt_conversion_is_signed(const struct kt_print_conversion *conversion)
{
    return conversion->letter == 'd' || conversion->letter == 'i';
}

/* Whether it prints the address itself, rather than what lies there or what it is called. */
static inline bool kt_conversion_is_address(const struct kt_print_conversion *conversion)
{
    return conversion->letter == 'p' &&
           (!conversion->suffix.size || strchr("Kx", conversion->suffix.data[0]));
}

static inline bool kt_conversion_is_hex(const struct kt_print_conversion *conversion)
{
    return conversion->letter == 'x' || kt_conversion_is_address(conversion);
}

/* For a number that is at most padded with zeros, to how many digits; 0 if the conversion asks for more. */
static inline unsigned kt_conversion_plain_digits(const struct kt_print_conversion *conversion)
{
    bool is_hex = kt_conversion_is_hex(conversion);
    if (!(is_hex || kt_conversion_is_signed(conversion) || conversion->letter == 'u') || conversion->plus ||
        conversion->space || conversion->alternate || conversion->precision >= 0)
        return 0;
    if (conversion->width < 0)
        return conversion->letter == 'p' ? 2U * conversion->size : 1;
    bool fits = conversion->width <= (is_hex ? 16 : 8);
    return conversion->zero && !conversion->left && fits ? (unsigned)KT_MAX(conversion->width, 1) : 0;
}

#endif
