/* What the names of files and of archive members say. Paths are separated by slashes. */
#ifndef MD_FORMAT_PATHS_H
#define MD_FORMAT_PATHS_H

#include "base/arena.h"
#include "storage/publish.h"

enum {
    MD_MAX_PATH = 4096 /* bytes in a path, with its terminator */
};

/* The part after the last slash. */
const char *md_path_base(const char *path);

/* The part after the base name's last dot, or "". */
const char *md_path_extension(const char *path);

bool md_paths_share_folder(const char *first, const char *second);

/* The size of a folder's url without the slashes that end it. */
size_t md_path_trimmed_size(const char *url);

/* These take any letter case. The first is for the extensions that ImageFolder takes. */
bool md_extension_suits_torchvision(const char *extension);
bool md_extension_is_image(const char *extension);
bool md_path_is_image(const char *path);
bool md_path_is_metadata(const char *path); /* as Hugging Face's image folders have it */
bool md_path_may_be_table(const char *path);

/* Whether it is, or lies under, what systems and tools leave behind in a tree of images. */
bool md_path_is_ignored(const char *path, bool is_folder);

/* Drops empty and "." parts, and applies "..", in place. False if that leads above the top. */
bool md_path_normalise(char *path);

/* The error for a folder that holds MD_INCOMPLETE_MARKER. */
md_status md_fail_incomplete(const char *folder, md_error *error);

#endif
