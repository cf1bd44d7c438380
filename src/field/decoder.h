/* What a field decoder provides: the way from a stored value to a slot of a batch. A new one is a
 * new file, and a line in registry.c. */
#ifndef MD_FIELD_DECODER_H
#define MD_FIELD_DECODER_H

#include "field/column.h"
#include "format/rows.h"
#include "image/annotations/scene.h"

enum {
    MD_MOST_DECODERS = 24
};

/* One thread's means of decoding. Zero it first, and end it with md_worker_context_free. */
typedef struct md_worker_context {
    void *scratch[MD_MOST_DECODERS]; /* each decoder's own, which it makes on first use */
    /* For the metrics. Decoders add to them, and whoever reports them zeroes them. */
    int64_t decode_time, transform_time;
    int64_t counters[MD_COUNTER_COUNT];
} md_worker_context;

/* What the decoders of one sample share. */
typedef struct md_sample_context {
    md_worker_context *worker;
    const md_transform *transform; /* or NULL */
    uint64_t key;                  /* for its random choices */
    /* Reads the file that a value names. The caller releases the contents. */
    md_status (*read_file)(const void *files, md_value path, md_buffer **contents, md_error *error);
    const void *files;
    md_scene *scene;                   /* NULL unless some image is annotated */
    const struct md_decoder *prepared; /* the one whose `prepare` was called */
} md_sample_context;

/* A decoder that was opened for one field. It never changes, so any thread may use it. */
typedef struct md_decoder {
    const struct md_decoder_kind *kind;
    size_t number; /* of its kind, and so of its scratch */
    const md_field *field;
    /* Of what it gives before any transform. It is the field's unless `open` changes it, and text,
     * bytes and nested values are never stacked. */
    md_type type;
    void *state; /* for its kind */
    /* As in its md_output. */
    const char *member;
    md_type item_type;
    md_transform *transform;
    uint64_t salt;
    bool is_annotated, per_object;
} md_decoder;

/* All after `decode` may be left out. */
typedef struct md_decoder_kind {
    const char *name;   /* for md_output.kind */
    const char *plural; /* of what it decodes, for messages */
    bool (*suits)(const md_field *field, const md_output *output);

    /* Fills its slot from a value that is present. A bad one is an MD_ERROR_SAMPLE whose message is
     * the cause alone. */
    md_status (*decode)(const md_decoder *decoder, md_sample_context *sample, const md_value *value,
                        md_slot slot, md_error *error);

    /* `arena` lasts as long as the decoder. `close` is called after a failure too. */
    md_status (*open)(md_decoder *decoder, const md_output *output, md_arena *arena,
                      md_error *error);
    void (*close)(md_decoder *decoder);
    void (*free_scratch)(void *scratch);

    /* For the first output that has it, before any is decoded. */
    md_status (*prepare)(const md_decoder *decoder, md_sample_context *sample,
                         const md_value *value, md_error *error);

    /* How many columns it fills as members of a list, or 0 for one on its own. */
    size_t (*count_members)(const md_transform *transform);

    const char *shape_advice; /* for values of different shapes, in place of padding them */
    bool takes_files;         /* see files.h */
    bool reads_header;        /* of an image, and no more of it */
    bool can_be_annotated;    /* it then sets the sample's scene */
    bool is_annotation;       /* it is decoded after the images, and follows that one */
    bool drops_objects;       /* itself, where it is `per_object` */
    bool is_scalar;           /* it gives one number */
    bool is_costly; /* it does far more than a copy, so no other kind can share its columns */
} md_decoder_kind;

/* Its own, or else the pass's. */
static inline const md_transform *md_decoder_transform(const md_decoder *decoder,
                                                       const md_transform *shared) {
    return decoder->transform ? decoder->transform : shared;
}

static inline size_t md_decoder_members(const md_decoder *decoder, const md_transform *transform) {
    bool has_members = decoder->kind->count_members && decoder->type != MD_TYPE_NESTED;
    return has_members ? decoder->kind->count_members(md_decoder_transform(decoder, transform)) : 0;
}

static inline bool md_decoder_is_annotation(const md_decoder *decoder) {
    return decoder->kind->is_annotation || decoder->per_object;
}

static inline void **md_decoder_scratch(const md_decoder *decoder, md_sample_context *sample) {
    return &sample->worker->scratch[decoder->number];
}

#endif
