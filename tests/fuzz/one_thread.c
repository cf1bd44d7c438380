/* Linked into each target in place of md_thread_start. Scans then run on the calling thread, which
 * is faster, and makes coverage repeatable. */
#include "base/thread.h"

__typeof__(md_thread_start) refuse_thread __asm__("__wrap_md_thread_start");

md_status refuse_thread(pthread_t *thread, const char *name, void *(*run)(void *), void *argument,
                        md_error *error) {
    (void)thread, (void)run, (void)argument;
    return md_fail(error, MD_ERROR_MEMORY, "no thread for %s", name);
}
