#include "image/jpeg/dispatch.h"

#include "base/numbers.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include <jpeglib.h>

enum {
    /* libjpeg upsamples narrower chroma by repeating it. */
    NARROWEST_SUBSAMPLED = 5,
};

static pthread_once_t chosen = PTHREAD_ONCE_INIT;
static md_jpeg_dispatch in_use;
static md_error bad_setting;

static void choose(void) {
    const char *setting = getenv("MD_JPEG");
    if (md_cpu_flags_get(&in_use.cpu, &bad_setting) != MD_OK)
        return;
    if (!setting || !*setting)
        in_use.tries_own = in_use.cpu & (MD_CPU_NEON | MD_CPU_AVX2 | MD_CPU_AVX512);
    else if (strcmp(setting, "own") == 0)
        in_use.tries_own = true;
    else if (strcmp(setting, "libjpeg") != 0)
        md_error_set(&bad_setting, MD_ERROR_ARGUMENT,
                     "MD_JPEG is \"%.64s\"; set it to libjpeg or own, or unset it", setting);
}

md_status md_jpeg_dispatch_get(const md_jpeg_dispatch **dispatch, md_error *error) {
    pthread_once(&chosen, choose);
    if (bad_setting.status == MD_OK)
        *dispatch = &in_use;
    else
        *error = bad_setting;
    return bad_setting.status;
}

static bool is_plain(const struct jpeg_decompress_struct *info) {
    bool is_grey = info->num_components == 1 && info->jpeg_color_space == JCS_GRAYSCALE;
    bool is_ycc = info->num_components == MD_CHANNELS && info->jpeg_color_space == JCS_YCbCr;
    /* A lossless scan, which libjpeg-turbo 3 reads, has other values of these. */
    bool is_one_scan = info->Ss == 0 && info->Se == DCTSIZE2 - 1 && info->Ah == 0 &&
                       info->Al == 0 && info->comps_in_scan == info->num_components;
    return (is_grey || is_ycc) && info->data_precision == 8 && !info->arith_code &&
           (info->progressive_mode ? !info->restart_interval : is_one_scan);
}

/* A lone component has one block in each MCU, whatever its factors (A.2.2). */
static bool describe_sampling(const struct jpeg_decompress_struct *info, md_frame *frame) {
    frame->luma_blocks[MD_X] = frame->luma_blocks[MD_Y] = 1;
    if (info->num_components == 1)
        return true;
    for (int c = 1; c < info->num_components; c++)
        if (info->comp_info[c].h_samp_factor != 1 || info->comp_info[c].v_samp_factor != 1)
            return false;
    int across = frame->luma_blocks[MD_X] = info->comp_info[0].h_samp_factor;
    int down = frame->luma_blocks[MD_Y] = info->comp_info[0].v_samp_factor;
    return across <= 2 && down <= across &&
           (across == 1 || info->image_width >= NARROWEST_SUBSAMPLED);
}

static bool describe_codes(JHUFF_TBL *const tables[NUM_HUFF_TBLS], int number, md_code_list *list) {
    if (number < 0 || number >= NUM_HUFF_TBLS || !tables[number])
        return false;
    *list = (md_code_list){tables[number]->bits + 1, tables[number]->huffval};
    return true;
}

static bool describe_component(const struct jpeg_decompress_struct *info, int index,
                               md_component *component) {
    const jpeg_component_info *given = &info->comp_info[index];
    if (given->quant_tbl_no < 0 || given->quant_tbl_no >= NUM_QUANT_TBLS ||
        !info->quant_tbl_ptrs[given->quant_tbl_no])
        return false;
    component->id = given->component_id;
    component->steps = info->quant_tbl_ptrs[given->quant_tbl_no]->quantval;
    return info->progressive_mode ||
           (info->cur_comp_info[index] == given &&
            describe_codes(info->dc_huff_tbl_ptrs, given->dc_tbl_no, &component->dc) &&
            describe_codes(info->ac_huff_tbl_ptrs, given->ac_tbl_no, &component->ac));
}

/* Its scans find their components by id. The first scan's header is read again with the others. */
static bool describe_progression(const struct jpeg_decompress_struct *info, md_frame *frame) {
    size_t header_size = 8 + 2 * (size_t)info->comps_in_scan; /* B.2.3 */
    frame->scan = md_cursor_over(frame->scan.at - header_size, frame->scan.left + header_size);
    for (int slot = 0; slot < MD_CODE_SLOTS; slot++) {
        describe_codes(info->dc_huff_tbl_ptrs, slot, &frame->codes[0][slot]);
        describe_codes(info->ac_huff_tbl_ptrs, slot, &frame->codes[1][slot]);
    }
    const md_component *all = frame->components;
    return frame->component_count == 1 ||
           (all[0].id != all[1].id && all[1].id != all[2].id && all[2].id != all[0].id);
}

bool md_jpeg_describe(const struct jpeg_decompress_struct *info, md_frame *frame) {
    *frame = (md_frame){
        .size = {(int)info->image_width, (int)info->image_height},
        .component_count = info->num_components,
        .restart_interval = (int)info->restart_interval,
        .is_progressive = info->progressive_mode,
        .scan = md_cursor_over(info->src->next_input_byte, info->src->bytes_in_buffer),
    };
    if (!is_plain(info) || !describe_sampling(info, frame))
        return false;
    for (int c = 0; c < info->num_components; c++)
        if (!describe_component(info, c, &frame->components[c]))
            return false;
    return !frame->is_progressive || describe_progression(info, frame);
}

/* It decodes whole rows of its own MCUs, and for the last two rows of one it may need the next. */
int md_jpeg_rows_read(const struct jpeg_decompress_struct *info, md_span rows) {
    int mcu_height = info->max_v_samp_factor * DCTSIZE;
    int end = rows.start + rows.size + (info->max_v_samp_factor > 1 ? 2 : 0);
    return (int)MD_MIN(md_divide_up(end, mcu_height) * mcu_height, info->image_height);
}
