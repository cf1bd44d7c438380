/* Events that wait to be taken, in bounded memory. One thread at a time. A zeroed trace is off. */
#ifndef MD_LOADER_TRACE_H
#define MD_LOADER_TRACE_H

#include "minimal_dataset.h"

typedef struct md_trace {
    md_event *events; /* a ring */
    size_t first, count;
    int64_t lost;
} md_trace;

/* Turns it on, with room for MD_MOST_EVENTS. False if there is no memory. */
bool md_trace_open(md_trace *trace);
void md_trace_close(md_trace *trace);

/* Does nothing while it is off. An event for which there is no room is counted. */
void md_trace_add(md_trace *trace, md_event event);

/* As md_metrics_take_events. */
size_t md_trace_take(md_trace *trace, md_event *events, size_t capacity);

#endif
