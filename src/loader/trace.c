#include "loader/trace.h"

#include "base/clock.h"

#include <stdlib.h>

bool md_trace_open(md_trace *trace) {
    if (!trace->events)
        trace->events = malloc(MD_MOST_EVENTS * sizeof *trace->events);
    return trace->events != NULL;
}

void md_trace_close(md_trace *trace) {
    free(trace->events);
    *trace = (md_trace){0};
}

void md_trace_add(md_trace *trace, md_event event) {
    if (!trace->events)
        return;
    if (trace->count == MD_MOST_EVENTS)
        trace->lost++;
    else
        trace->events[(trace->first + trace->count++) % MD_MOST_EVENTS] = event;
}

size_t md_trace_take(md_trace *trace, md_event *events, size_t capacity) {
    size_t taken = 0;
    for (; taken < capacity && trace->count > 0; trace->count--) {
        events[taken++] = trace->events[trace->first];
        trace->first = (trace->first + 1) % MD_MOST_EVENTS;
    }
    if (trace->count == 0)
        trace->first = 0; /* so that a trace that is taken often touches few pages */
    if (taken < capacity && trace->lost > 0) {
        events[taken++] =
            (md_event){.kind = MD_EVENT_LOST, .start = md_clock_now(), .count = trace->lost};
        trace->lost = 0;
    }
    return taken;
}
