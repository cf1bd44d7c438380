/* The hidden local folder in which a pack writes. It holds "new", which becomes the dataset, and
 * is locked while its process lives, so that another pack can tell when it was left behind. */
#ifndef MD_STORAGE_WORKROOM_H
#define MD_STORAGE_WORKROOM_H

#include "storage/publish.h"

#include <limits.h>

typedef struct md_workroom {
    char path[PATH_MAX]; /* empty until it is made */
    int folder, fresh;   /* descriptors of it and of "new", or -1 */
    int lock;
} md_workroom;

/* These return false with errno set. `dest` is an absolute path, with no link at its end. */

/* Makes one beside `dest`, or inside it. Remove it after a failure too. */
bool md_workroom_make(md_workroom *room, const char *dest, bool is_inside);

/* Moves it from inside `dest` to beside it, which cannot be done out of a mount point. */
bool md_workroom_move_out(md_workroom *room, const char *dest);

/* Flushes "new" to the disk, and takes MD_INCOMPLETE_MARKER out of it. */
bool md_workroom_seal(const md_workroom *room);

/* Closes it, and with `removes`, deletes all that it holds. */
void md_workroom_close(md_workroom *room, bool removes);

/* Deletes the workrooms of `dest` whose processes have died. */
void md_workroom_sweep(const char *dest);

/* Calls `visit` with each name in a folder, until it returns false. It may remove that name. */
bool md_each_name(int folder, bool (*visit)(void *context, const char *name), void *context);

#endif
