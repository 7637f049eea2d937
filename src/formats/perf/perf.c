#include "formats/perf/perf.h"

/* With no probe, it is given no input yet. */
const struct kt_format kt_perf_format = {.name = "perf"};
