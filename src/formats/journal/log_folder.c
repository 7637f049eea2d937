#include "formats/journal/log_folder.h"

#include "base/io/file.h"
#include "formats/journal/frame.h"

#include <inttypes.h>
#include <time.h>

#define NUMBER_DIGITS 8
#define DATE_SIZE (sizeof("20260131T235959Z") - 1)
#define LAYOUT_DIGITS 8

bool kt_segment_name_parse(const char *path, struct kt_segment_name *name)
{
    struct kt_span rest = kt_span_of(kt_base_name(path));
    struct kt_span number = kt_span_cut(&rest, '-'), date = kt_span_cut(&rest, '-');
    if (number.size < NUMBER_DIGITS || !kt_span_parse_digits(&number, 10, &name->number) || number.size ||
        date.size != DATE_SIZE || strspn(rest.data, "0123456789abcdef") != LAYOUT_DIGITS)
        return false;
    name->layout = (struct kt_span){rest.data, LAYOUT_DIGITS};
    rest = kt_span_from(rest, LAYOUT_DIGITS);
    name->stem = (struct kt_span){path, (size_t)(rest.data - path)};
    name->is_sealed = kt_span_is(rest, KT_SEALED_SUFFIX);
    return name->is_sealed || kt_span_is(rest, KT_OPEN_SUFFIX);
}

void kt_put_segment_stem(struct kt_buffer *out, uint64_t number, uint32_t layout)
{
    char date[DATE_SIZE + 1] = "";
    struct tm parts;
    time_t now = time(NULL);
    if (!gmtime_r(&now, &parts) || !strftime(date, sizeof(date), "%Y%m%dT%H%M%SZ", &parts))
        memset(date, '0', DATE_SIZE);
    kt_put_format(out, "%0*" PRIu64 "-%.*s-%0*x", NUMBER_DIGITS, number, (int)DATE_SIZE, date, LAYOUT_DIGITS,
                  layout);
}

void kt_put_log_place(struct kt_buffer *out, const struct kt_log_place *place)
{
    kt_put_format(out, "boot=%" PRId64 " wall=%" PRId64 " offset=%" PRId64 " end=%" PRId64 " follows=%d",
                  place->boot, place->wall, place->offset, place->end, place->follows);
}

struct kt_log_place kt_log_place_parse(struct kt_span text)
{
    return (struct kt_log_place){.boot = kt_setting_number(text, ' ', "boot"),
                                 .wall = kt_setting_number(text, ' ', "wall"),
                                 .offset = kt_setting_number(text, ' ', "offset"),
                                 .end = kt_setting_number(text, ' ', "end"),
                                 .follows = kt_setting_number(text, ' ', "follows")};
}
