/* The hidden local folder in which a pack writes. It holds "new", which becomes the dataset, and
 * is locked while its process lives, so that another pack can tell when it was left behind. */
#ifndef MD_STORAGE_FILE_TEMP_DIR_H
#define MD_STORAGE_FILE_TEMP_DIR_H

#include "storage/publish.h"

#include <limits.h>

typedef struct md_temp_dir {
    char path[PATH_MAX]; /* empty until it is made */
    int folder, fresh;   /* descriptors of it and of "new", or -1 */
    int lock;
} md_temp_dir;

/* These return false with errno set. `dest` is an absolute path, with no link at its end. */

/* Makes one beside `dest`, or inside it. Remove it after a failure too. */
bool md_temp_dir_make(md_temp_dir *temp, const char *dest, bool is_inside);

/* Moves it from inside `dest` to beside it, which cannot be done out of a mount point. */
bool md_temp_dir_move_out(md_temp_dir *temp, const char *dest);

/* Flushes "new" to the disk, and takes MD_INCOMPLETE_MARKER out of it. */
bool md_temp_dir_seal(const md_temp_dir *temp);

/* Closes it, and with `removes`, deletes all that it holds. */
void md_temp_dir_close(md_temp_dir *temp, bool removes);

/* Deletes the temporary folders of `dest` whose processes have died. */
void md_temp_dir_sweep(const char *dest);

#endif
