/* What this library stores beside the samples of a MessagePack file or an LMDB.
 *
 * A sample is one MessagePack map in both. An LMDB's keys are the samples' numbers, padded with
 * zeros to MD_RECORD_KEY_DIGITS. All that follows is optional.
 *
 *   __key__      in a sample's map: its name, as text
 *   __classes__  a key of the LMDB, or of the file's first map, which leaves the file a plain
 *                stream of samples: the map {"version": 1, "names": [...]}, which names the values
 *                of the integer field "label" from 0
 *   __len__      in a file's first map: the number of samples in that file. Without it, a file
 *                that was cut between two samples looks whole.
 *   __exif_rotate__  where __classes__ would be: true, if images are to be turned upright */
#ifndef MD_FORMAT_RECORDS_RESERVED_H
#define MD_FORMAT_RECORDS_RESERVED_H

#define MD_RECORD_KEY "__key__"
#define MD_RECORD_LENGTH "__len__"
#define MD_RECORD_EXIF_ROTATE "__exif_rotate__"
#define MD_RECORD_LABEL "label"
#define MD_RECORD_CLASSES "__classes__"
#define MD_RECORD_CLASSES_VERSION_KEY "version"
#define MD_RECORD_CLASSES_NAMES_KEY "names"

enum {
    MD_RECORD_CLASSES_VERSION = 1,
    MD_RECORD_KEY_DIGITS = 12,
};

#endif
