#include "formats/perfetto/perfetto.h"

/* With no probe, it is given no input yet. */
const struct kt_format kt_perfetto_format = {.name = "perfetto"};
