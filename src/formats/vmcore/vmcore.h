#ifndef KT_VMCORE_VMCORE_H
#define KT_VMCORE_VMCORE_H

#include "model/source.h"

extern const struct kt_format kt_vmcore_format;

#endif
