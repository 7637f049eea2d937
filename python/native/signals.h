/* Ctrl-C, while the library works without the GIL. */
#ifndef KT_PYTHON_SIGNALS_H
#define KT_PYTHON_SIGNALS_H

#include "common/errors.h"

/* Now and then, runs Python's signal handlers. If one raises, its exception stays set and this fails. */
kt_error *poll_signals(void);
/* For a caller that is not Python: takes that exception, and has it raised once Python runs again. */
void defer_interruption(const kt_error *error);

#endif
