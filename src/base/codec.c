#include "base/codec.h"

#include "base/snappy.h"

#include <libdeflate.h>
#define ZLIB_CONST
#include <zlib.h>
#if MD_HAVE_BROTLI
#include <brotli/decode.h>
#endif
#if MD_HAVE_LZ4
#include <lz4.h>
#include <lz4frame.h>
#endif
#if MD_HAVE_ZSTD
#include <zstd.h>
#include <zstd_errors.h>
#endif

/* Unless `whole` is set, it fills `output` and does not mind what follows. Damage is an
 * MD_ERROR_FORMAT. */
typedef md_status expand_fn(md_cursor input, uint8_t *output, size_t size, bool whole);

static md_status expand_none(md_cursor input, uint8_t *output, size_t size, bool whole) {
    if (whole ? input.left != size : input.left < size)
        return MD_ERROR_FORMAT;
    memcpy(output, input.at, size);
    return MD_OK;
}

typedef enum libdeflate_result inflate_fn(struct libdeflate_decompressor *state, const void *input,
                                          size_t input_size, void *output, size_t size,
                                          size_t *used, size_t *made);

/* If it `is_series`, streams follow each other to the end of the input. */
static md_status expand_with(inflate_fn *inflate_one, bool is_series, md_cursor input,
                             uint8_t *output, size_t size) {
    struct libdeflate_decompressor *state = libdeflate_alloc_decompressor();
    if (!state)
        return MD_ERROR_MEMORY;
    size_t done = 0;
    bool is_sound;
    do {
        size_t used = 0, made = 0;
        is_sound = inflate_one(state, input.at, input.left, output + done, size - done, &used,
                               &made) == LIBDEFLATE_SUCCESS;
        md_cursor_take(&input, used);
        done += made;
    } while (is_series && is_sound && input.left);
    libdeflate_free_decompressor(state);
    return is_sound && done == size ? MD_OK : MD_ERROR_FORMAT;
}

static md_status expand_deflate(md_cursor input, uint8_t *output, size_t size, bool whole) {
    (void)whole;
    return expand_with(libdeflate_deflate_decompress_ex, false, input, output, size);
}

static md_status expand_zlib(md_cursor input, uint8_t *output, size_t size, bool whole) {
    (void)whole;
    return expand_with(libdeflate_zlib_decompress_ex, false, input, output, size);
}

/* libdeflate is twice as fast as zlib, but cannot stop early. */
static md_status start_gzip(md_cursor input, uint8_t *output, size_t size) {
    const int gzip_or_zlib_header = 32;
    z_stream stream = {.next_in = input.at, .avail_in = (uInt)input.left, .avail_out = (uInt)size};
    stream.next_out = output;
    if (inflateInit2(&stream, MAX_WBITS + gzip_or_zlib_header) != Z_OK)
        return MD_ERROR_MEMORY;
    while (inflate(&stream, Z_FINISH) == Z_STREAM_END && stream.avail_in)
        inflateReset(&stream);
    inflateEnd(&stream);
    return stream.avail_out ? MD_ERROR_FORMAT : MD_OK;
}

/* A page may hold several gzip members, and some writers give it zlib's header. */
static md_status expand_gzip(md_cursor input, uint8_t *output, size_t size, bool whole) {
    const uint8_t gzip_start = 0x1f;
    if (!whole)
        return start_gzip(input, output, size);
    bool is_gzip = input.left && input.at[0] == gzip_start;
    return expand_with(is_gzip ? libdeflate_gzip_decompress_ex : libdeflate_zlib_decompress_ex,
                       true, input, output, size);
}

#if MD_HAVE_ZSTD
static md_status expand_zstd(md_cursor input, uint8_t *output, size_t size, bool whole) {
    if (whole) {
        size_t result = ZSTD_decompress(output, size, input.at, input.left);
        if (ZSTD_getErrorCode(result) == ZSTD_error_memory_allocation)
            return MD_ERROR_MEMORY;
        return result == size ? MD_OK : MD_ERROR_FORMAT;
    }
    ZSTD_DStream *stream = ZSTD_createDStream();
    if (!stream)
        return MD_ERROR_MEMORY;
    ZSTD_inBuffer source = {.src = input.at, .size = input.left};
    ZSTD_outBuffer target = {.dst = output, .size = size};
    size_t result = ZSTD_decompressStream(stream, &target, &source);
    ZSTD_freeDStream(stream);
    return !ZSTD_isError(result) && target.pos == size ? MD_OK : MD_ERROR_FORMAT;
}
#else
#define expand_zstd NULL
#endif

#if MD_HAVE_BROTLI
static md_status expand_brotli(md_cursor input, uint8_t *output, size_t size, bool whole) {
    BrotliDecoderState *state = BrotliDecoderCreateInstance(NULL, NULL, NULL);
    if (!state)
        return MD_ERROR_MEMORY;
    BrotliDecoderResult result =
        BrotliDecoderDecompressStream(state, &input.left, &input.at, &size, &output, NULL);
    BrotliDecoderDestroyInstance(state);
    return !size && (!whole || result == BROTLI_DECODER_RESULT_SUCCESS) ? MD_OK : MD_ERROR_FORMAT;
}
#else
#define expand_brotli NULL
#endif

#if MD_HAVE_LZ4
static md_status expand_lz4_frame(md_cursor input, uint8_t *output, size_t size, bool whole) {
    LZ4F_dctx *context;
    if (LZ4F_isError(LZ4F_createDecompressionContext(&context, LZ4F_VERSION)))
        return MD_ERROR_MEMORY;
    size_t made = size,
           wanted = LZ4F_decompress(context, output, &made, input.at, &input.left, NULL);
    LZ4F_freeDecompressionContext(context);
    return whole && !wanted && made == size ? MD_OK : MD_ERROR_FORMAT;
}

static md_status expand_lz4_raw(md_cursor input, uint8_t *output, size_t size, bool whole) {
    bool done = whole && LZ4_decompress_safe((const char *)input.at, (char *)output,
                                             (int)input.left, (int)size) == (int)size;
    return done ? MD_OK : MD_ERROR_FORMAT;
}

/* Each frame has its size, then one or more blocks that each follow their compressed size. */
static bool expand_hadoop_frames(md_cursor input, uint8_t *output, size_t size) {
    size_t done = 0;
    while (input.left) {
        uint64_t end = done + md_cursor_be(&input, sizeof(uint32_t));
        do {
            md_cursor block = md_cursor_split(&input, md_cursor_be(&input, sizeof(uint32_t)));
            if (input.failed || end > size)
                return false;
            int count = LZ4_decompress_safe((const char *)block.at, (char *)output + done,
                                            (int)block.left, (int)(end - done));
            if (count < 0)
                return false;
            done += (size_t)count;
        } while (done < end);
    }
    return done == size;
}

/* Writers have disagreed on what this codec means. */
static md_status expand_lz4(md_cursor input, uint8_t *output, size_t size, bool whole) {
    if (whole && expand_hadoop_frames(input, output, size))
        return MD_OK;
    return expand_lz4_raw(input, output, size, whole);
}
#else
#define expand_lz4_frame NULL
#define expand_lz4_raw NULL
#define expand_lz4 NULL
#endif

#define NOT_BUILT(name, apt, dnf)                                                                  \
    "compressed with " name ", which this build lacks; install " apt " (apt) or " dnf              \
    " (dnf), then install minimal-dataset again"
#define NOT_READ(name) "compressed with " name "; write the file again with Snappy or zstd"

static const struct {
    const char *name;
    expand_fn *expand;
    uint32_t growth; /* the most output that the format can get from a byte of input */
    const char *refusal;
} codecs[] = {
    [MD_CODEC_NONE] = {"uncompressed", expand_none, 1, NULL},
    [MD_CODEC_SNAPPY] = {"Snappy", md_snappy_expand, 22, NULL},
    [MD_CODEC_GZIP] = {"gzip", expand_gzip, 1032, NULL},
    [MD_CODEC_ZLIB] = {"zlib", expand_zlib, 1032, NULL},
    [MD_CODEC_DEFLATE] = {"Deflate", expand_deflate, 1032, NULL},
    [MD_CODEC_LZO] = {"LZO", NULL, 0, NOT_READ("LZO")},
    [MD_CODEC_BROTLI] = {"Brotli", expand_brotli, 1 << 24,
                         NOT_BUILT("Brotli", "libbrotli-dev", "brotli-devel")},
    [MD_CODEC_LZ4] = {"LZ4", expand_lz4, 255, NOT_BUILT("LZ4", "liblz4-dev", "lz4-devel")},
    [MD_CODEC_ZSTD] = {"zstd", expand_zstd, 32768,
                       NOT_BUILT("zstd", "libzstd-dev", "libzstd-devel")},
    [MD_CODEC_LZ4_RAW] = {"LZ4", expand_lz4_raw, 255, NOT_BUILT("LZ4", "liblz4-dev", "lz4-devel")},
    [MD_CODEC_LZ4_FRAME] = {"LZ4", expand_lz4_frame, 255,
                            NOT_BUILT("LZ4", "liblz4-dev", "lz4-devel")},
};

const char *md_codec_refusal(int codec) {
    if (codec < 0 || codec > MD_CODEC_LZ4_FRAME)
        return NOT_READ("an unknown codec");
    return codecs[codec].expand ? NULL : codecs[codec].refusal;
}

uint64_t md_codec_bound(int codec, uint32_t size) {
    return (uint64_t)size * codecs[codec].growth;
}

md_status md_decompress(int codec, md_cursor input, uint8_t *output, size_t size, md_error *error) {
    /* Writers store nothing either as no bytes or as an empty stream. */
    md_status result = size ? codecs[codec].expand(input, output, size, true) : MD_OK;
    if (result == MD_ERROR_FORMAT)
        return md_fail(error, MD_ERROR_FORMAT, "its %s data is damaged", codecs[codec].name);
    return result == MD_OK ? MD_OK : md_fail_memory(error);
}

bool md_decompress_start(int codec, md_cursor input, uint8_t *output, size_t size) {
    return !size || codecs[codec].expand(input, output, size, false) == MD_OK;
}
