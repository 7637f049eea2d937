/*
 * The plain numbers in an event's text, read with no loop, whose end would be mispredicted. The loads reach
 * up to 16 bytes back from a number's end, where a payload has its head.
 */
#ifndef KT_TEXT_NUMBERS_H
#define KT_TEXT_NUMBERS_H

#include "base/text/vector.h"
#include "formats/text/infer/template.h"

/* The values of the last `size` bytes before `end`, which is 1 to 8, with zeros before them. */
KT_HOT_INLINE uint64_t kt_load_last_digits(const char *end, size_t size)
{
    return (kt_load64(end - 8, false) ^ KT_ASCII_ZEROS) & UINT64_MAX << (64 - 8 * size);
}

/* Both take 1 to 16 digits. */
KT_HOT_INLINE bool kt_read_decimal(struct kt_span text, uint64_t *value)
{
    const char *end = text.data + text.size;
    uint64_t low = kt_load_last_digits(end, KT_MIN(text.size, 8)), wrong = kt_non_digits(low);
    *value = kt_eight_digits_value(low);
    if (text.size > 8) {
        uint64_t high = kt_load_last_digits(end - 8, text.size - 8);
        *value += (uint64_t)kt_eight_digits_value(high) * 100000000;
        wrong |= kt_non_digits(high);
    }
    return !wrong;
}

KT_HOT_INLINE bool kt_read_hex(struct kt_span text, uint64_t *value)
{
    typedef uint8_t bytes16 __attribute__((vector_size(16)));
    typedef uint16_t pairs8 __attribute__((vector_size(16)));
    typedef uint8_t bytes8 __attribute__((vector_size(8)));
    static const uint64_t masks[4] = {0, 0, UINT64_MAX, UINT64_MAX};
    kt_bytes16 own = kt_load_bytes16((const char *)masks + text.size);
    kt_bytes16 bytes = kt_load_bytes16(text.data + text.size - 16) & own;
    kt_bytes16 digits = (bytes16)bytes - '0' <= 9, letters = (bytes16)bytes - 'a' <= 5;
    pairs8 pairs = (pairs8)((bytes & 15) + (letters & 9));
    bytes8 packed = __builtin_convertvector(
        (KT_HOST_BIG_ENDIAN ? pairs >> 4 | pairs : pairs << 4 | pairs >> 8) & 0xff, bytes8);
    *value = kt_load64(&packed, true);
    return !kt_bits_of(own & ~(digits | letters));
}

KT_HOT_INLINE bool kt_read_plain_number(enum kt_reading reading, struct kt_span digits, uint64_t *bits)
{
    bool is_number = reading == KT_READ_NUMBER || reading == KT_READ_ARGUMENT;
    bool is_hex = (is_number || reading == KT_READ_HEX) && (kt_consume(&digits, "0x") || !is_number);
    return digits.size - 1 < 16 &&
           (is_hex ? kt_read_hex(digits, bits) : is_number && kt_read_decimal(digits, bits));
}

#endif
