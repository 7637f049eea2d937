#include "base/text/amounts.h"

#include <inttypes.h>
#include <strings.h>

#define MINUTE (60 * (uint64_t)KT_NS_PER_SECOND)

static const char *unit_of(const char *text)
{
    return text + strspn(text, "0123456789.");
}

/* What is finer than a whole byte or nanosecond is cut off. */
static bool scale(const char *text, uint64_t unit, uint64_t *amount)
{
    struct kt_span rest = {text, (size_t)(unit_of(text) - text)};
    struct kt_span whole = kt_span_cut(&rest, '.');
    uint64_t fraction = 0;
    *amount = 0;
    if (whole.size ? !kt_span_parse_digits(&whole, 10, amount) : !rest.size)
        return false;
    for (size_t at = rest.size; at-- > 0;) {
        if (!kt_is_digit(rest.data[at]))
            return false;
        fraction = (fraction + unit * (uint64_t)(rest.data[at] - '0')) / 10;
    }
    return !__builtin_mul_overflow(*amount, unit, amount) &&
           !__builtin_add_overflow(*amount, fraction, amount) && *amount <= INT64_MAX;
}

bool kt_parse_size(const char *text, uint64_t *bytes)
{
    static const char prefixes[] = "kmgt";
    const char *unit = unit_of(text), *prefix = *unit ? strchr(prefixes, *unit | 0x20) : NULL;
    const char *rest = unit + !!prefix;
    if (strcmp(unit, "m") == 0 ||
        (*rest && strcasecmp(rest, "B") != 0 && (!prefix || strcasecmp(rest, "iB") != 0)))
        return false;
    return scale(text, prefix ? (uint64_t)1 << 10 * (prefix - prefixes + 1) : 1, bytes);
}

bool kt_parse_duration(const char *text, int64_t *nanoseconds)
{
    static const struct {
        const char *name;
        uint64_t size;
    } units[] = {
        {"ns", 1},     {"us", 1000},    {"ms", 1000000},    {"s", KT_NS_PER_SECOND}, {"", KT_NS_PER_SECOND},
        {"m", MINUTE}, {"min", MINUTE}, {"h", 60 * MINUTE}, {"d", 1440 * MINUTE}};
    uint64_t amount;
    for (size_t i = 0; i < KT_COUNT(units); i++) {
        if (strcmp(unit_of(text), units[i].name) == 0 && scale(text, units[i].size, &amount)) {
            *nanoseconds = (int64_t)amount;
            return true;
        }
    }
    return false;
}

kt_error *kt_parse_count(const char *option, const char *text, uint64_t lowest, uint64_t highest,
                         uint64_t *count)
{
    struct kt_span rest = kt_span_of(text);
    bool is_hex = kt_span_starts(rest, "0x");
    if ((is_hex ? kt_span_parse_c_number(&rest, count) : kt_span_parse_digits(&rest, 10, count)) &&
        !rest.size && *count >= lowest && *count <= highest)
        return NULL;
    if (highest >= INT64_MAX)
        return kt_fail(KT_BAD_USAGE, "%s takes a whole number, not '%s'", option, text);
    return kt_fail(KT_BAD_USAGE, "%s takes a number from %" PRIu64 " to %" PRIu64 ", not '%s'", option,
                   lowest, highest, text);
}
