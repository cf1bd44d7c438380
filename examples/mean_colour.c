/* Prints the mean colour of a dataset's images, with no Python: mean_colour SOURCE [FIELD] */
#include <minimal_dataset.h>

#include <stdio.h>
#include <stdlib.h>

enum {
    SIDE = 64,
    PIXELS = SIDE * SIDE,
    SECOND = 1000000000
};

static md_error error;

static void check(md_status status) {
    if (status == MD_OK)
        return;
    fprintf(stderr, "%s\n", error.message);
    _Exit(1);
}

/* Each handle keeps alive those that it was made from, so only the last is needed. */
static md_pass *start(const char *source, const char *field) {
    md_table *table;
    check(md_table_open(&source, 1, NULL, &table, &error));
    int64_t length = md_table_length(table);
    md_dataset *dataset;
    md_output image = {.kind = MD_OUTPUT_IMAGE, .field = field};
    check(md_dataset_new(table, &image, 1, length, &dataset, &error));
    md_view *view;
    check(md_view_new(&(md_view_options){.parts = &dataset, .part_count = 1}, &view, &error));
    md_loader *loader;
    check(md_loader_new(view, &loader, &error));
    md_order *order;
    check(md_order_new(&(md_order_options){.length = length}, &order, &error));
    md_transform *transform;
    md_step resize = {.kind = MD_STEP_RESIZE, .height = SIDE, .width = SIDE};
    check(md_transform_new(&resize, 1, false, &transform, &error));

    md_pass *pass;
    md_pass_options options = {
        .order = order, .batch_size = 128, .transforms = &transform, .workers = 4};
    check(md_pass_start(loader, &options, &pass, &error));
    md_transform_release(transform);
    md_order_release(order);
    md_loader_release(loader);
    md_view_release(view);
    md_dataset_release(dataset);
    md_table_release(table);
    return pass;
}

int main(int count, char **arguments) {
    if (count < 2) {
        fprintf(stderr, "usage: mean_colour SOURCE [FIELD]\n");
        return 2;
    }
    md_pass *pass = start(arguments[1], count > 2 ? arguments[2] : "image");
    double sums[3] = {0}, images = 0;
    while (md_pass_remaining(pass) > 0) {
        md_batch *batch = md_pass_next(pass, SECOND);
        if (!batch)
            continue;
        check(md_batch_check(batch, &error));
        const md_array *stack = md_batch_column(batch, 0); /* uint8, NCHW */
        for (size_t i = 0; i < stack->size; i++)
            sums[i / PIXELS % 3] += ((const uint8_t *)stack->data)[i];
        images += (double)md_batch_length(batch);
        md_batch_free(batch);
    }
    md_pass_free(pass);
    printf("%.0f images: red %.2f, green %.2f, blue %.2f\n", images, sums[0] / images / PIXELS,
           sums[1] / images / PIXELS, sums[2] / images / PIXELS);
    return 0;
}
