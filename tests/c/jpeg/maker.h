/* Seeded random JPEG files, written by libjpeg. */
#ifndef MD_TESTS_JPEG_MAKER_H
#define MD_TESTS_JPEG_MAKER_H

#include "../check.h"
#include "base/numbers.h"
#include "base/random.h"
#include "image/jpeg/frame.h"

#include <jpeglib.h>

typedef enum tables {
    TABLES_STANDARD,
    TABLES_OPTIMISED,
    TABLES_RANDOM, /* a pair for each component */
    TABLES_SHARED, /* one random pair for all */
    TABLES_KINDS,
} tables;

typedef enum scans {
    SCANS_ONE,
    SCANS_USUAL, /* libjpeg's progression */
    SCANS_RANDOM,
} scans;

typedef struct recipe {
    int width, height;
    bool is_grey;
    int across, down; /* luma's sampling factors */
    int quality;      /* the lowest give steps of over 8 bits */
    int restart_interval;
    tables tables;
    int noise; /* its largest amplitude; 0 for a flat image */
    scans scans;
} recipe;

typedef struct jpeg_file {
    uint8_t *data; /* from malloc */
    size_t size;
} jpeg_file;

static inline int draw(md_random *random, int low, int high) {
    return low + (int)md_random_below(random, (uint64_t)(high - low) + 1);
}

static inline recipe draw_recipe(md_random *random, int longest_side) {
    int sampling = draw(random, 0, 2);
    recipe made = {.across = 1 + (sampling > 0), .down = 1 + (sampling > 1)};
    made.width = draw(random, 5, longest_side);
    made.height = draw(random, 1, longest_side);
    made.is_grey = draw(random, 0, 4) == 0;
    made.quality = draw(random, 0, 3) ? draw(random, 1, 100) : 100;
    made.restart_interval = draw(random, 0, 1) ? 0 : draw(random, 1, 1 << draw(random, 0, 9));
    made.tables = (tables)draw(random, 0, TABLES_KINDS - 1);
    made.noise = (1 << draw(random, 0, 9)) - 1;
    made.scans = draw(random, 0, 2) ? SCANS_ONE : (scans)draw(random, SCANS_USUAL, SCANS_RANDOM);
    made.restart_interval *= made.scans == SCANS_ONE;
    return made;
}

static inline md_span draw_span(md_random *random, int size) {
    int start = draw(random, 0, 3) ? draw(random, 0, size - 1) : 0;
    return (md_span){start, draw(random, 0, 3) ? draw(random, 1, size - start) : size - start};
}

/* For a fuzzer, which chooses the bytes. */
static inline md_span span_from(const uint8_t bytes[2], int size) {
    int start = bytes[0] * size / MD_LEVELS;
    return (md_span){start, size - start - bytes[1] * (size - start) / MD_LEVELS};
}

/* Gives the symbols of a standard table random codes, of any length, and in any order. */
static inline void scramble(JHUFF_TBL *table, md_random *random) {
    int count = 0;
    for (int length = 1; length <= MD_LONGEST_CODE; length++)
        count += table->bits[length];
    for (int i = count - 1; i > 0; i--) {
        int other = draw(random, 0, i);
        uint8_t symbol = table->huffval[i];
        table->huffval[i] = table->huffval[other];
        table->huffval[other] = symbol;
    }
    memset(table->bits, 0, sizeof table->bits);
    int room = (1 << MD_LONGEST_CODE) - 1, longest = draw(random, 1, MD_LONGEST_CODE);
    for (int left = count - 1; left >= 0; left--) {
        int length = draw(random, 1, longest);
        while (room - (1 << (MD_LONGEST_CODE - length)) < left)
            length++;
        room -= 1 << (MD_LONGEST_CODE - length);
        table->bits[length]++;
    }
}

static inline void choose_tables(j_compress_ptr info, tables kind, md_random *random) {
    info->optimize_coding = kind == TABLES_OPTIMISED;
    if (kind < TABLES_RANDOM)
        return;
    info->dc_huff_tbl_ptrs[2] = jpeg_alloc_huff_table((j_common_ptr)info);
    info->ac_huff_tbl_ptrs[2] = jpeg_alloc_huff_table((j_common_ptr)info);
    *info->dc_huff_tbl_ptrs[2] = *info->dc_huff_tbl_ptrs[1];
    *info->ac_huff_tbl_ptrs[2] = *info->ac_huff_tbl_ptrs[1];
    for (int c = 0; c < info->num_components; c++) {
        scramble(info->dc_huff_tbl_ptrs[c], random);
        scramble(info->ac_huff_tbl_ptrs[c], random);
        info->comp_info[c].dc_tbl_no = info->comp_info[c].ac_tbl_no = kind == TABLES_RANDOM ? c : 0;
    }
}

/* Sends what is missing of a random coefficient, and of those after it, or for DC of the later
 * components, that are as far on. An unsent one is missing -1 bits. */
static inline jpeg_scan_info draw_scan(int missing[MD_CHANNELS][DCTSIZE2], int components, int c,
                                       int k, md_random *random) {
    int before = missing[c][k];
    jpeg_scan_info scan = {.Ss = k, .Se = k, .Ah = MD_MAX(before, 0)};
    scan.Al = before < 0 ? draw(random, 0, draw(random, 0, 4)) : before - 1;
    int last = k == 0 ? 0 : draw(random, 0, 3) ? DCTSIZE2 - 1 : draw(random, k, DCTSIZE2 - 1);
    while (scan.Se < last && missing[c][scan.Se + 1] == before)
        scan.Se++;
    for (int other = c; other < components; other++) {
        if (other > c && (k > 0 || missing[other][0] != before || draw(random, 0, 2) == 0))
            continue;
        scan.component_index[scan.comps_in_scan++] = other;
        for (int i = scan.Ss; i <= scan.Se; i++)
            missing[other][i] = scan.Al;
    }
    return scan;
}

static inline void choose_scans(j_compress_ptr info, scans kind, md_random *random) {
    static jpeg_scan_info script[MD_CHANNELS * DCTSIZE2 * 5];
    if (kind == SCANS_USUAL)
        jpeg_simple_progression(info);
    if (kind != SCANS_RANDOM)
        return;
    int missing[MD_CHANNELS][DCTSIZE2], components = info->num_components;
    memset(missing, -1, sizeof missing);
    info->scan_info = script;
    for (int at = 0, settled = 0; settled < components * DCTSIZE2; at++, settled++) {
        int c = at / DCTSIZE2 % components, k = at % DCTSIZE2;
        if (missing[c][k] != 0) {
            script[info->num_scans] = draw_scan(missing, components, c, k, random);
            at += script[info->num_scans++].Se - k;
            settled = -1;
        }
    }
}

/* It cautions against coarse steps, which are meant. */
static inline void keep_quiet(j_common_ptr info) {
    (void)info;
}

static inline void begin_file(j_compress_ptr info, const recipe *by, md_random *random,
                              jpeg_file *file) {
    info->err->output_message = keep_quiet;
    jpeg_create_compress(info);
    *file = (jpeg_file){0};
    jpeg_mem_dest(info, &file->data, &file->size);
    info->image_width = (JDIMENSION)by->width;
    info->image_height = (JDIMENSION)by->height;
    info->input_components = by->is_grey ? 1 : MD_CHANNELS;
    info->in_color_space = by->is_grey ? JCS_GRAYSCALE : JCS_RGB;
    jpeg_set_defaults(info);
    jpeg_set_quality(info, by->quality, FALSE);
    info->comp_info[0].h_samp_factor = by->across;
    info->comp_info[0].v_samp_factor = by->down;
    info->restart_interval = (unsigned)by->restart_interval;
    choose_tables(info, by->tables, random);
    choose_scans(info, by->scans, random);
}

/* Gradients and noise, in bands of which some are flat, so that blocks vary widely in length. */
static inline jpeg_file make_jpeg(const recipe *by, md_random *random) {
    struct jpeg_error_mgr errors;
    struct jpeg_compress_struct info = {.err = jpeg_std_error(&errors)};
    jpeg_file file;
    begin_file(&info, by, random, &file);
    jpeg_start_compress(&info, TRUE);
    int count = by->width * info.input_components, noise = by->noise, slope = 0;
    uint8_t *row = malloc((size_t)count);
    CHECK(row);
    uint32_t state = (uint32_t)md_random_bits(random);
    for (int y = 0; y < by->height; y++) {
        if (by->noise && draw(random, 0, 50) == 0) {
            noise = draw(random, 0, 2) ? draw(random, 0, by->noise) : 0;
            slope = draw(random, 0, 2);
        }
        for (int i = 0; i < count; i++) {
            state = state * 1664525 + 1013904223;
            int level = slope * (y + i * (1 + i % info.input_components)) % 256;
            level += (int)((state >> 16) * (uint32_t)(2 * noise + 1) >> 16) - noise;
            row[i] = (uint8_t)MD_CLAMP(level, 0, UINT8_MAX);
        }
        jpeg_write_scanlines(&info, &row, 1);
    }
    free(row);
    jpeg_finish_compress(&info);
    jpeg_destroy_compress(&info);
    return file;
}

/* A grey image of one row of blocks, from quantised coefficients that no pixels need give. */
static inline jpeg_file make_jpeg_of_blocks(JBLOCK *blocks, int count, int step, scans kind) {
    struct jpeg_error_mgr errors;
    struct jpeg_compress_struct info = {.err = jpeg_std_error(&errors)};
    recipe by = {.width = count * DCTSIZE, .height = DCTSIZE, .is_grey = true, .quality = 100};
    by.across = by.down = 1;
    by.scans = kind;
    jpeg_file file;
    begin_file(&info, &by, NULL, &file);
    for (int i = 0; i < DCTSIZE2; i++)
        info.quant_tbl_ptrs[0]->quantval[i] = (UINT16)step;
    j_common_ptr common = (j_common_ptr)&info;
    jvirt_barray_ptr array =
        info.mem->request_virt_barray(common, JPOOL_IMAGE, TRUE, (JDIMENSION)count, 1, 1);
#if JPEG_LIB_VERSION >= 70
    jpeg_calc_jpeg_dimensions(&info);
#endif
    jpeg_write_coefficients(&info, &array);
    memcpy(*info.mem->access_virt_barray(common, array, 0, 1, TRUE), blocks,
           count * sizeof *blocks);
    jpeg_finish_compress(&info);
    jpeg_destroy_compress(&info);
    return file;
}

#endif
