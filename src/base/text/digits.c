#include "base/text/digits.h"

/* clang-format off */
#define LAST(n) (n), (n) | 1 << 24, (n) | 2 << 24, (n) | 3 << 24, (n) | 4 << 24, \
    (n) | 5 << 24, (n) | 6 << 24, (n) | 7 << 24, (n) | 8 << 24, (n) | 9 << 24
#define THIRD(n) LAST(n), LAST((n) | 1 << 16), LAST((n) | 2 << 16), LAST((n) | 3 << 16), LAST((n) | 4 << 16), \
    LAST((n) | 5 << 16), LAST((n) | 6 << 16), LAST((n) | 7 << 16), LAST((n) | 8 << 16), LAST((n) | 9 << 16)
#define SECOND(n) THIRD(n), THIRD((n) | 1 << 8), THIRD((n) | 2 << 8), THIRD((n) | 3 << 8), THIRD((n) | 4 << 8), \
    THIRD((n) | 5 << 8), THIRD((n) | 6 << 8), THIRD((n) | 7 << 8), THIRD((n) | 8 << 8), THIRD((n) | 9 << 8)
/* clang-format on */

const uint32_t kt_four_digits[10000] = {SECOND(0), SECOND(1), SECOND(2), SECOND(3), SECOND(4),
                                        SECOND(5), SECOND(6), SECOND(7), SECOND(8), SECOND(9)};
