#include "base/stop.h"

#include "base/numbers.h"

#include <stdatomic.h>

static _Thread_local const md_stop *current;
static _Atomic(md_interrupt_fn *) interrupt_check;

void md_interrupt_check_set(md_interrupt_fn *check) {
    interrupt_check = check;
}

const md_stop *md_stop_get(void) {
    return current;
}

void md_stop_set(const md_stop *stop) {
    current = stop;
}

static bool is_interrupted(void) {
    static _Thread_local int64_t next_check;
    md_interrupt_fn *check = interrupt_check;
    if (!check || md_clock_now() < next_check)
        return false;
    if (check())
        return true;
    next_check = md_clock_now() + MD_STOP_INTERVAL;
    return false;
}

md_status md_stop_check(md_error *error) {
    const md_stop *stop = current;
    while (stop && !stop->is_due(stop->context))
        stop = stop->outer;
    return stop || is_interrupted() ? md_fail(error, MD_ERROR_CANCELLED, "cancelled") : MD_OK;
}

bool md_call_is_cancelled(void) {
    return md_stop_check(&(md_error){0}) != MD_OK;
}

md_status md_stop_sleep_until(int64_t deadline, md_error *error) {
    for (int64_t left; (left = deadline - md_clock_now()) > 0;) {
        MD_TRY(md_stop_check(error));
        nanosleep(&(struct timespec){.tv_nsec = MD_MIN(left, MD_STOP_INTERVAL)}, NULL);
    }
    return MD_OK;
}
