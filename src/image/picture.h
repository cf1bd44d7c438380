/* Pixels in memory, and the scratch memory that holds them. One thread at a time. */
#ifndef MD_IMAGE_PICTURE_H
#define MD_IMAGE_PICTURE_H

#include "base/buffer.h"
#include "base/error.h"
#include "base/numbers.h"

#include <string.h>

enum {
    MD_X,
    MD_Y,
    MD_AXES
};

enum {
    MD_CHANNELS = 3,
    MD_LEVELS = 256,     /* of a byte */
    MD_PIXEL_VALUES = 4, /* red, green, blue, and one that means nothing */
    MD_ROW_ALIGNMENT = 64,
};

/* A run of pixels along one axis. */
typedef struct md_span {
    int start, size;
} md_span;

/* With `margin` more on each side, as far as that lies from 0 to `limit`. */
static inline md_span md_span_widen(md_span span, int margin, int limit) {
    int start = MD_MAX(span.start - margin, 0);
    return (md_span){start, MD_MIN(span.start + span.size + margin, limit) - start};
}

/* The shortest that holds both. */
static inline md_span md_span_cover(md_span a, md_span b) {
    int start = MD_MIN(a.start, b.start);
    return (md_span){start, MD_MAX(a.start + a.size, b.start + b.size) - start};
}

/* `part`, counted from the start of `whole`. */
static inline md_span md_span_within(md_span part, md_span whole) {
    return (md_span){part.start - whole.start, part.size};
}

/* A view of pixels. MD_ROW_ALIGNMENT bytes past the end of any row may be read. */
typedef struct md_picture {
    uint8_t *data;    /* the top row's lowest address */
    ptrdiff_t stride; /* in bytes; negative after a vertical flip */
    int width, height;
    bool is_float; /* values are floats, not bytes */
    bool mirrored; /* rows run from right to left */
} md_picture;

typedef union md_pixel {
    uint8_t bytes[MD_PIXEL_VALUES];
    float floats[MD_PIXEL_VALUES];
} md_pixel;

static inline size_t md_pixel_size(const md_picture *picture) {
    return MD_PIXEL_VALUES * (picture->is_float ? sizeof(float) : 1);
}

static inline uint8_t *md_picture_row(const md_picture *picture, int y) {
    return picture->data + y * picture->stride;
}

/* Where in its row the pixel that is `x` from the left lies. */
static inline int md_picture_column(const md_picture *picture, int x) {
    return picture->mirrored ? picture->width - 1 - x : x;
}

/* Narrows a view that is not mirrored to `size` columns from `start`. */
static inline void md_picture_keep_columns(md_picture *picture, int start, int size) {
    picture->data += start * md_pixel_size(picture);
    picture->width = size;
}

/* Narrows any view to a region of it. */
static inline void md_picture_keep(md_picture *picture, md_span columns, md_span rows) {
    int first = picture->mirrored ? picture->width - columns.start - columns.size : columns.start;
    md_picture_keep_columns(picture, first, columns.size);
    picture->data = md_picture_row(picture, rows.start);
    picture->height = rows.size;
}

/* Values in any layout. The steps are in elements. */
typedef struct md_canvas {
    void *data; /* the top left pixel */
    md_type type;
    int channels;
    ptrdiff_t row_step, pixel_step, channel_step;
} md_canvas;

/* Refuses a size past MD_MAX_SIDE or MD_LIMIT_PIXELS. */
md_status md_picture_check_size(int64_t width, int64_t height, md_error *error);

/* Refuses an array that is not Pillow's pixels, as the public header describes them. */
md_status md_picture_check_pixels(const md_array *pixels, md_error *error);

/* A view of such an array. */
static inline md_picture md_picture_of(const md_array *pixels) {
    return (md_picture){pixels->data, pixels->shape[1] * MD_PIXEL_VALUES,
                        .width = (int)pixels->shape[1], .height = (int)pixels->shape[0]};
}

/* A zeroed one is empty. */
typedef struct md_scratch {
    md_buffer *pictures[2]; /* used in turn: each stage reads one and writes the other */
    int turn;
    md_buffer *tables;       /* a stage's weights or indices */
    md_buffer *early_tables; /* those of a stage that the decoder makes */
    md_buffer *input;        /* a decoder's copy of the file */
} md_scratch;

/* Makes `*buffer` hold at least `size` bytes. Its contents are lost. */
md_status md_scratch_reserve(md_buffer **buffer, size_t size, md_error *error);

/* Gives uninitialised pixels, which last until the next call but one. Each row starts on a multiple
 * of MD_ROW_ALIGNMENT, and may be written up to the next. */
md_status md_scratch_picture(md_scratch *scratch, int width, int height, bool is_float,
                             md_picture *picture, md_error *error);

/* The same, with `region` of packed pixels: `width` to a row, of `pixel_size` bytes each. Inlined,
 * so that that size can be a constant. */
static inline md_status md_scratch_copy(md_scratch *scratch, const uint8_t *pixels, size_t width,
                                        size_t pixel_size, bool is_float,
                                        const md_span region[MD_AXES], md_picture *picture,
                                        md_error *error) {
    md_span columns = region[MD_X], rows = region[MD_Y];
    MD_TRY(md_scratch_picture(scratch, columns.size, rows.size, is_float, picture, error));
    size_t step = md_pixel_size(picture);
    for (int y = 0; y < rows.size; y++) {
        const uint8_t *from = pixels + ((rows.start + y) * width + columns.start) * pixel_size;
        uint8_t *to = memset(md_picture_row(picture, y), 0, (size_t)picture->stride);
        for (int x = 0; x < columns.size; x++)
            memcpy(to + x * step, from + x * pixel_size, pixel_size);
    }
    return MD_OK;
}

/* Frees each buffer of more than `size` bytes. */
void md_scratch_trim(md_scratch *scratch, size_t size);

#endif
