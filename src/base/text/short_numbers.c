#include "base/text/short_numbers.h"

/* clang-format off */
#define ONE(n) ((n) < 10 ? 0x01000030 | (n) : (n) < 100 ? 0x02003030 | (n) / 10 | (n) % 10 << 8 \
    : 0x03303030 | (n) / 100 | (n) / 10 % 10 << 8 | (n) % 10 << 16)
#define TEN(n) ONE(n), ONE((n) + 1), ONE((n) + 2), ONE((n) + 3), ONE((n) + 4), \
    ONE((n) + 5), ONE((n) + 6), ONE((n) + 7), ONE((n) + 8), ONE((n) + 9)
#define HUNDRED(n) TEN(n), TEN((n) + 10), TEN((n) + 20), TEN((n) + 30), TEN((n) + 40), \
    TEN((n) + 50), TEN((n) + 60), TEN((n) + 70), TEN((n) + 80), TEN((n) + 90)
/* clang-format on */

const uint32_t kt_short_numbers[KT_SHORT_NUMBERS] = {HUNDRED(0),   HUNDRED(100), HUNDRED(200), HUNDRED(300),
                                                     HUNDRED(400), HUNDRED(500), HUNDRED(600), HUNDRED(700),
                                                     HUNDRED(800), HUNDRED(900)};
