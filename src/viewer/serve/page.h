/*
 * One explanation as a page that needs no server: the viewer's own code, and the answers that its routes
 * would give about that window of time. Nothing from outside the window is drawn or kept.
 */
#ifndef KT_VIEWER_SERVE_PAGE_H
#define KT_VIEWER_SERVE_PAGE_H

#include "analysis/analysis.h"

#define KT_PAGE_LIMIT (2 * KT_MIB)

/* From the answer of `explain` to this request, or that of `triage`, whose first finding it explains. */
kt_error *kt_write_page(const struct kt_analysis_request *request, struct kt_answer *answer,
                        const char *path);

/* The page before and after its data, in the source that the build generates. */
extern const unsigned char kt_page_head[], kt_page_tail[];

#endif
