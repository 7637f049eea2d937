/* Lists in an event's text: a system call's arguments, and the frames of a stack, which are a line each. */
#include "base/text/vector.h"
#include "formats/text/fields.h"

/* A value keeps the places of so many of its items, evenly spread, so that none is far to find. */
#define MARK_COUNT 8

static char separator_of(const kt_field *field)
{
    return ((const struct kt_text_field *)field->format_data)->reading == KT_READ_HEX_LIST ? ',' : '\n';
}

static size_t stride_of(size_t count)
{
    return (count + MARK_COUNT - 1) / MARK_COUNT;
}

KT_HOT_INLINE struct kt_span cut_item(struct kt_span *rest, char separator)
{
    struct kt_span item = {rest->data, kt_find_either(false, *rest, separator, separator)};
    *rest = kt_span_from(*rest, item.size + 1);
    return item;
}

/* Four marks to a word, the first lowest. */
KT_HOT_INLINE size_t mark_items(struct kt_span text, char separator, size_t stride, uint64_t *low,
                                uint64_t *high)
{
    size_t count = 0;
    *low = *high = 0;
    for (struct kt_span rest = text; rest.size; cut_item(&rest, separator), count++) {
        size_t mark = count / stride;
        uint64_t place = (uint64_t)(uint16_t)(rest.data - text.data) << mark % 4 * 16;
        if (count % stride == 0 && mark < MARK_COUNT)
            *(mark < 4 ? low : high) |= place;
    }
    return count;
}

kt_value kt_text_array(const kt_field *field, struct kt_span text)
{
    uint64_t low, high;
    text = kt_span_trim(text);
    size_t count = mark_items(text, separator_of(field), 1, &low, &high);
    if (count > MARK_COUNT)
        mark_items(text, separator_of(field), stride_of(count), &low, &high);
    return (kt_value){.kind = KT_ARRAY,
                      .data = text.data,
                      .size = text.size,
                      .count = count,
                      .field = field,
                      .reserved = {low, high}};
}

/* perf's frame is "address function+0x12 (binary)". Only the address is always there. */
struct perf_frame {
    uint64_t address;
    struct kt_span function, binary;
};

static bool parse_perf_frame(struct kt_span text, struct perf_frame *frame)
{
    text = kt_span_trim(text);
    frame->binary = (struct kt_span){text.data, 0};
    frame->function = text;
    if (!kt_span_parse_digits(&text, 16, &frame->address) || (text.size && !kt_consume(&text, " ")))
        return false;
    /* A path may have parentheses of its own, as in "(/tmp/a (deleted))". */
    for (size_t at = kt_span_ends(text, ")") ? text.size : 0, depth = 0; at--;) {
        depth += (size_t)(text.data[at] == ')') - (text.data[at] == '(');
        if (depth)
            continue;
        if (!at || text.data[at - 1] == ' ') {
            frame->binary = (struct kt_span){text.data + at + 1, text.size - at - 2};
            text.size = at - !!at;
        }
        break;
    }
    const char *plus = text.size ? memrchr(text.data, '+', text.size) : NULL;
    if (plus && kt_span_starts(kt_span_between(plus, text.data + text.size), "+0x"))
        text.size = (size_t)(plus - text.data);
    frame->function = text.size ? text : frame->function;
    return true;
}

struct kt_span kt_text_item(const kt_value *array, size_t index)
{
    enum kt_reading reading = ((const struct kt_text_field *)array->field->format_data)->reading;
    char separator = separator_of(array->field);
    size_t stride = stride_of(array->count), mark = array->size > UINT16_MAX ? 0
                                                    : stride == 1            ? index
                                                                             : index / stride;
    struct kt_span rest = kt_span_from((struct kt_span){array->data, array->size},
                                       (uint16_t)(array->reserved[mark / 4] >> mark % 4 * 16));
    for (size_t left = index - mark * stride; left; left--)
        cut_item(&rest, separator);
    struct kt_span item = cut_item(&rest, separator);
    struct perf_frame frame;
    kt_consume(&item, " ");
    if (reading == KT_READ_HEX_LIST)
        return item;
    if (reading == KT_READ_PERF_FRAMES)
        return parse_perf_frame(item, &frame) ? frame.function : kt_span_trim(item);
    /* "=> function", or from trace-cmd "=> function (address)". A user's is an address in <>. */
    item = kt_span_trim(item);
    return kt_consume(&item, "=> ") || kt_consume(&item, "> ") ? kt_span_trim(kt_span_cut(&item, '(')) : item;
}

static bool is_in_kernel(struct kt_span line)
{
    struct perf_frame frame;
    uint64_t address;
    kt_consume_spaces(&line);
    struct kt_span digits = line;
    if (kt_span_parse_digits(&digits, 16, &address) && address >> 32)
        return address >> 63 || kt_span_ends(line, "kallsyms])");
    /* On a machine of 32 bits, the address does not tell. */
    return parse_perf_frame(line, &frame) &&
           (kt_span_starts(frame.binary, "[kernel") || kt_span_after(frame.binary, "vmlinux").data ||
            kt_span_ends(frame.binary, ".ko") || kt_span_after(frame.binary, ".ko.").data);
}

struct kt_span kt_perf_stack(struct kt_span text, bool is_sample, bool of_kernel)
{
    struct kt_span frames = text, first = kt_span_cut(&frames, '\n');
    /* With no call chain, a sample has its one frame after its name. */
    if (is_sample && !frames.size) {
        struct kt_span own = kt_span_after(first, ": ");
        frames = own.data ? own : frames;
    }
    struct kt_span user = frames;
    for (struct kt_span rest = frames; rest.size && is_in_kernel(cut_item(&rest, '\n'));)
        user = rest;
    return of_kernel ? kt_span_between(frames.data, user.data) : user;
}
