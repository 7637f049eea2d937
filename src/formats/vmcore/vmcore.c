#include "formats/vmcore/vmcore.h"

/* With no probe, it is given no input yet. */
const struct kt_format kt_vmcore_format = {.name = "vmcore"};
