/* What our export puts into Chrome's JSON so that it is not misread when it comes back as an input. */
#ifndef KT_MODEL_CHROME_WORDS_H
#define KT_MODEL_CHROME_WORDS_H

/* The category of a slice that the timeline measured, such as a task's sleep. No program marked it. */
#define KT_CHROME_MEASURED "kestrace"
/* The argument of a slice whose end was not recorded, and whose duration is therefore only a bound. */
#define KT_CHROME_NO_END "(end)"

#endif
