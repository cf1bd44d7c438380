/* In place of libFuzzer: gives a target each file in a folder. */
#include "../c/check.h"
#include "libfuzzer.h"

#include <glob.h>

static void replay(const char *path) {
    FILE *file = fopen(path, "rb");
    CHECK(file && fseek(file, 0, SEEK_END) == 0);
    size_t size = (size_t)ftell(file);
    uint8_t *data = malloc(size ? size : 1);
    CHECK(data && fseek(file, 0, SEEK_SET) == 0 && fread(data, 1, size, file) == size);
    fclose(file);
    fprintf(stderr, "%s\n", path);
    LLVMFuzzerTestOneInput(data, size);
    free(data);
}

int main(int count, char **arguments) {
    char pattern[4200];
    CHECK(count == 2 && arguments[1][0] == '/'); /* a target may change the working directory */
    snprintf(pattern, sizeof pattern, "%s/*", arguments[1]);
    glob_t found;
    CHECK(glob(pattern, 0, NULL, &found) == 0);
    for (size_t i = 0; i < found.gl_pathc; i++)
        replay(found.gl_pathv[i]);
    globfree(&found);
    return 0;
}
