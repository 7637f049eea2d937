#include "model/clock.h"

#include "base/text/digits.h"

char *kt_write_time(char *at, int64_t time, bool ticks)
{
    uint64_t size = kt_magnitude(time);
    *at = '-';
    at = kt_write_unsigned(at + (time < 0), ticks ? size : size / KT_NS_PER_SECOND);
    if (!ticks) {
        *at++ = '.';
        *at++ = (char)('0' + size % KT_NS_PER_SECOND / 100000000);
        at = kt_write_fixed(at, (uint32_t)(size % 100000000), 8);
    }
    return at;
}

void kt_put_time(struct kt_buffer *out, int64_t time, bool ticks)
{
    char *at = kt_buffer_reserve(out, KT_TIME_MAX);
    if (at)
        kt_buffer_commit(out, kt_write_time(at, time, ticks));
}

static uint64_t unit_size(struct kt_span unit, bool ticks)
{
    if (ticks)
        return unit.size == 0;
    if (unit.size == 0 || kt_span_is(unit, "s"))
        return KT_NS_PER_SECOND;
    return kt_span_is(unit, "ms") ? 1000000 : kt_span_is(unit, "us") ? 1000 : kt_span_is(unit, "ns");
}

static bool parse_magnitude(struct kt_span rest, bool ticks, uint64_t *size)
{
    struct kt_span fraction = {rest.data, 0};
    *size = 0;
    if (!kt_span_starts(rest, ".") && !kt_span_parse_digits(&rest, 10, size))
        return false;
    if (kt_span_starts(rest, ".")) {
        fraction = (struct kt_span){rest.data + 1, strspn(rest.data + 1, "0123456789")};
        rest = kt_span_from(rest, 1 + fraction.size);
        if (!fraction.size)
            return false;
    }
    uint64_t unit = unit_size(rest, ticks);
    if (!unit || __builtin_mul_overflow(*size, unit, size) || *size > INT64_MAX)
        return false;
    for (size_t i = 0; i < fraction.size; i++) {
        unit /= 10;
        if (!unit && fraction.data[i] != '0')
            return false;
        *size += unit * (uint64_t)(fraction.data[i] - '0');
    }
    return *size <= INT64_MAX;
}

kt_error *kt_parse_time(const char *text, bool ticks, int64_t *time)
{
    struct kt_span rest = kt_span_trim(kt_span_of(text));
    bool negative = kt_span_starts(rest, "-");
    uint64_t size;
    if (!parse_magnitude(kt_span_from(rest, negative || kt_span_starts(rest, "+")), ticks, &size))
        return kt_fail(KT_BAD_USAGE, "'%s' is not a time: %s", text,
                       ticks ? "this trace's clock counts ticks, so give a whole number"
                             : "give seconds with at most nine decimals (15.689103), or add ms, us or ns");
    *time = negative ? -(int64_t)size : (int64_t)size;
    return NULL;
}
