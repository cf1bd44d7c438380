/* Debian compiles its static libraries for executables, where `stderr` lies at a fixed distance
 * from the code. A shared object cannot offer that, so the linker gives them this copy instead. */
#include <stdio.h>

extern FILE *real_stderr __asm__("__real_stderr");
__attribute__((visibility("hidden"))) FILE *near_stderr __asm__("__wrap_stderr");

__attribute__((constructor)) static void copy_stderr(void) {
    near_stderr = real_stderr;
}
