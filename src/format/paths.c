#include "format/paths.h"

#include "base/numbers.h"

#include <string.h>
#include <strings.h>

const char *md_path_base(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

const char *md_path_extension(const char *path) {
    const char *dot = strrchr(path, '.');
    return dot && !strchr(dot, '/') ? dot + 1 : "";
}

bool md_paths_share_folder(const char *first, const char *second) {
    size_t size = (size_t)(md_path_base(first) - first);
    return strncmp(first, second, size) == 0 && md_path_base(second) == second + size;
}

size_t md_path_trimmed_size(const char *url) {
    size_t size = strlen(url);
    while (size > 0 && url[size - 1] == '/')
        size--;
    return size;
}

static bool is_among(const char *extension, const char *const *known, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if ((extension[0] | ' ') == known[i][0] && strcasecmp(extension, known[i]) == 0)
            return true;
    }
    return false;
}

bool md_extension_suits_torchvision(const char *extension) {
    static const char *const known[] = {"jpg", "jpeg", "png", "webp", "bmp",
                                        "ppm", "pgm",  "tif", "tiff"};
    return is_among(extension, known, MD_COUNT_OF(known));
}

bool md_extension_is_image(const char *extension) {
    /* Any addition renumbers the samples of a tree with such a file. */
    static const char *const more[] = {"gif", "avif", "jfif", "jpe",  "pbm",  "pnm",
                                       "jp2", "j2k",  "jxl",  "heic", "heif", "qoi"};
    return md_extension_suits_torchvision(extension) ||
           is_among(extension, more, MD_COUNT_OF(more));
}

bool md_path_is_metadata(const char *path) {
    static const char *const known[] = {"metadata.csv", "metadata.jsonl", "metadata.parquet"};
    return is_among(md_path_base(path), known, MD_COUNT_OF(known));
}

bool md_path_may_be_table(const char *path) {
    static const char *const known[] = {"csv",  "tsv",     "txt",  "jsonl",
                                        "json", "parquet", "xlsx", "mat"};
    const char *name = md_path_base(path);
    return is_among(md_path_extension(name), known, MD_COUNT_OF(known)) && name[0] != '.' &&
           !strcasestr(name, "readme") && !strcasestr(name, "licen");
}

bool md_path_is_image(const char *path) {
    return md_extension_is_image(md_path_extension(path));
}

static bool is_ignored_folder(const char *name, size_t size) {
    static const char *const known[] = {"__MACOSX", "__pycache__", "@eaDir", "lost+found",
                                        "$RECYCLE.BIN"};
    for (size_t i = 0; i < MD_COUNT_OF(known); i++) {
        if (size == strlen(known[i]) && memcmp(name, known[i], size) == 0)
            return true;
    }
    return name[0] == '.';
}

bool md_path_is_ignored(const char *path, bool is_folder) {
    for (const char *slash; (slash = strchr(path, '/')); path = slash + 1) {
        if (is_ignored_folder(path, (size_t)(slash - path)))
            return true;
    }
    if (is_folder)
        return is_ignored_folder(path, strlen(path));
    return strncmp(path, "._", 2) == 0 || strcmp(path, ".DS_Store") == 0 ||
           strcmp(path, "Thumbs.db") == 0;
}

bool md_path_normalise(char *path) {
    size_t used = 0;
    bool stays_inside = true;
    for (const char *part = path; *part;) {
        size_t size = strcspn(part, "/");
        const char *next = part + size + (part[size] == '/');
        if (size == 2 && part[0] == '.' && part[1] == '.') {
            stays_inside = stays_inside && used > 0;
            while (used > 0 && path[--used] != '/')
                continue;
        } else if (size > 1 || (size == 1 && part[0] != '.')) {
            if (used > 0)
                path[used++] = '/';
            memmove(path + used, part, size);
            used += size;
        }
        part = next;
    }
    path[used] = '\0';
    return stays_inside;
}

md_status md_fail_incomplete(const char *folder, md_error *error) {
    return md_fail(error, MD_ERROR_FORMAT,
                   "%s: it holds " MD_INCOMPLETE_MARKER ", so the pack that wrote it has not "
                   "finished; wait for it, or pack again with overwrite=True",
                   folder);
}
