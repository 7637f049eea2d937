#include "formats/ftrace/printfmt/conversion.h"

#include "formats/ftrace/printfmt/pointer.h"

/* A width may come from a record, so padding has a bound. */
#define PADDING_LIMIT 1024
#define LOWEST_VALID_ADDRESS 4096

static bool take(struct kt_span *rest, char c)
{
    bool found = rest->size && rest->data[0] == c;
    *rest = kt_span_from(*rest, found);
    return found;
}

static int32_t parse_count(struct kt_span *rest, int32_t otherwise)
{
    uint64_t count;
    return kt_span_parse_digits(rest, 10, &count) ? (int32_t)KT_MIN(count, INT32_MAX) : otherwise;
}

static void parse_flags(struct kt_span *rest, struct kt_print_conversion *conversion)
{
    for (size_t before = 0; before != rest->size;) {
        before = rest->size;
        conversion->left |= take(rest, '-');
        conversion->plus |= take(rest, '+');
        conversion->space |= take(rest, ' ');
        conversion->alternate |= take(rest, '#');
        conversion->zero |= take(rest, '0');
    }
}

static unsigned parse_size(struct kt_span *rest, unsigned long_size)
{
    if (take(rest, 'h'))
        return take(rest, 'h') ? 1 : 2;
    if (take(rest, 'l'))
        return take(rest, 'l') ? 8 : long_size;
    if (take(rest, 'z') || take(rest, 'Z') || take(rest, 't'))
        return long_size;
    return take(rest, 'L') ? 8 : 4;
}

bool kt_conversion_parse(struct kt_span *rest, unsigned long_size, struct kt_print_conversion *conversion)
{
    *conversion = (struct kt_print_conversion){.precision = -1};
    parse_flags(rest, conversion);
    conversion->width_is_argument = take(rest, '*');
    conversion->width = parse_count(rest, -1);
    if (take(rest, '.')) {
        conversion->precision_is_argument = take(rest, '*');
        conversion->precision = parse_count(rest, -1);
    }
    conversion->size = (uint8_t)parse_size(rest, long_size);
    if (!rest->size || !rest->data[0] || !strchr("diuxXocsp%", rest->data[0]))
        return false;
    conversion->letter = rest->data[0];
    *rest = kt_span_from(*rest, 1);
    if (conversion->letter == 'p' || conversion->letter == 's')
        conversion->size = (uint8_t)long_size;
    conversion->suffix.data = rest->data;
    while (conversion->letter == 'p' && rest->size && kt_is_alnum(rest->data[0])) {
        conversion->suffix.size++;
        *rest = kt_span_from(*rest, 1);
    }
    return true;
}

void kt_conversion_set_width(struct kt_print_conversion *conversion, int32_t width)
{
    conversion->left |= width < 0;
    conversion->width = width == INT32_MIN ? INT32_MAX : abs(width);
}

static size_t write_digits(char *digits, uint64_t value, char letter)
{
    char *end = digits;
    if (letter == 'o') {
        for (int shift = (63 - __builtin_clzll(value | 1)) / 3 * 3; shift >= 0; shift -= 3)
            *end++ = (char)('0' + (value >> shift & 7));
    } else {
        end = (letter | 0x20) == 'x' ? kt_write_hex(digits, value, 1) : kt_write_unsigned(digits, value);
    }
    for (char *at = digits; letter == 'X' && at < end; at++)
        *at = (char)(*at >= 'a' ? *at - 'a' + 'A' : *at);
    return (size_t)(end - digits);
}

/* Unlike C's: %#x of 0 has its prefix, a precision does not turn off zero padding, and 0 always has a digit.
 */
static void put_integer(const struct kt_print_conversion *conversion, uint64_t bits, struct kt_buffer *out)
{
    bool is_signed = kt_conversion_is_signed(conversion);
    uint64_t value = kt_narrow(bits, conversion->size, is_signed);
    const char *prefix = "";
    if (is_signed && (int64_t)value < 0) {
        prefix = "-";
        value = -value;
    } else if (is_signed) {
        prefix = conversion->plus ? "+" : conversion->space ? " " : "";
    } else if (conversion->alternate && conversion->letter != 'u') {
        prefix = conversion->letter == 'x' ? "0x" : conversion->letter == 'X' ? "0X" : value ? "0" : "";
    }
    char digits[KT_NUMBER_MAX + 16];
    ptrdiff_t count = (ptrdiff_t)write_digits(digits, value, conversion->letter);
    ptrdiff_t zeros = KT_MAX(KT_MIN(conversion->precision, PADDING_LIMIT) - count, 0);
    ptrdiff_t padding = KT_MIN(conversion->width, PADDING_LIMIT) - count - zeros - (ptrdiff_t)strlen(prefix);
    if (!conversion->left && !conversion->zero)
        kt_put_repeated(out, ' ', padding);
    kt_put_text(out, prefix);
    kt_put_repeated(out, '0', zeros + (!conversion->left && conversion->zero ? KT_MAX(padding, 0) : 0));
    kt_put(out, digits, (size_t)count);
    if (conversion->left)
        kt_put_repeated(out, ' ', padding);
}

static void put_address(struct kt_print_conversion conversion, uint64_t address, struct kt_buffer *out)
{
    conversion.letter = 'x';
    if (conversion.width < 0) {
        conversion.width = 2 * conversion.size;
        conversion.zero = true;
    }
    put_integer(&conversion, address, out);
}

/* Cuts and pads the text written since `start`. */
static void fit_text(int32_t width, int32_t precision, bool left, size_t start, struct kt_buffer *out)
{
    if (precision >= 0 && out->size - start > (size_t)precision)
        out->size = start + (size_t)precision;
    size_t size = out->size - start;
    kt_put_repeated(out, ' ', KT_MIN(width, PADDING_LIMIT) - (ptrdiff_t)size);
    size_t padding = out->size - start - size;
    if (padding && !left) {
        memmove(out->data + start + padding, out->data + start, size);
        memset(out->data + start, ' ', padding);
    }
}

static bool put_string(struct kt_ftrace *ftrace, struct kt_print_operand value, struct kt_buffer *out)
{
    if (value.state == KT_OPERAND_MEMORY) {
        kt_put(out, value.memory.data, strnlen(value.memory.data, value.memory.size));
        return true;
    }
    if (value.state != KT_OPERAND_NUMBER)
        return false;
    uint64_t address = kt_narrow(value.bits, ftrace->long_size, false);
    const char *text = address >= LOWEST_VALID_ADDRESS ? kt_ftrace_string_at(ftrace, address)
                       : address                       ? "(efault)"
                                                       : "(null)";
    /* The address still tells one string from another. */
    kt_put_text(out, text ? text : KT_UNKNOWN_TEXT "@");
    if (!text)
        kt_put_hex(out, address, 1);
    return true;
}

void kt_conversion_put(struct kt_ftrace *ftrace, const struct kt_print_conversion *conversion,
                       struct kt_print_operand value, struct kt_buffer *out)
{
    bool is_number = value.state == KT_OPERAND_NUMBER, known = false;
    int32_t width = conversion->width;
    size_t start = out->size;
    unsigned digits = is_number ? kt_conversion_plain_digits(conversion) : 0;
    char *at = digits ? kt_buffer_reserve(out, KT_NUMBER_MAX) : NULL;
    if (at) {
        bool is_signed = kt_conversion_is_signed(conversion);
        uint64_t number = kt_narrow(value.bits, conversion->size, is_signed);
        kt_buffer_commit(out, kt_conversion_is_hex(conversion)
                                  ? kt_write_hex(at, number, digits)
                                  : kt_write_padded(at, number, is_signed, digits));
        return;
    }
    if (conversion->letter == 's') {
        known = put_string(ftrace, value, out);
    } else if (conversion->letter == 'c') {
        known = is_number;
        kt_put_char(out, (char)value.bits);
    } else if (conversion->letter == 'p' && !kt_conversion_is_address(conversion)) {
        known = kt_put_pointer(ftrace, conversion->suffix, &width, value, out);
    } else if (is_number) {
        if (conversion->letter == 'p')
            put_address(*conversion, value.bits, out);
        else
            put_integer(conversion, value.bits, out);
        return;
    }
    if (!known) {
        out->size = start;
        kt_put_text(out, KT_UNKNOWN_TEXT);
    }
    fit_text(width, known && conversion->letter != 'c' ? conversion->precision : -1, conversion->left, start,
             out);
}
