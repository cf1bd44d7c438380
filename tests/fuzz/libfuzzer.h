/* libFuzzer's interface. Its own function is weak, because replay.c runs targets without it. */
#ifndef MD_TESTS_FUZZ_LIBFUZZER_H
#define MD_TESTS_FUZZ_LIBFUZZER_H

#include <stddef.h>
#include <stdint.h>

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t room) __attribute__((weak));
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#endif
