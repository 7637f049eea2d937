/* ftrace's records as a System Trace Macrocell or Intel's Trace Hub sent them: STPv2, bare or in CoreSight
 * frames. */
#ifndef KT_STM_STM_H
#define KT_STM_STM_H

#include "model/source.h"

extern const struct kt_format kt_stm_format;

#endif
