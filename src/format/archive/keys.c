/* A name with several dots is KEY.MIDDLE.EXTENSION, and its stem is KEY.MIDDLE. The middle belongs
 * to the field where other members show that KEY is a sample, and otherwise to the key:
 *
 * - KEY has a member with no middle, as with a.png and a.mask.png. But see has_dotted_key.
 * - KEY has a middle that most keys have, as with a.input.png and b.input.png. But such middles are
 *   parts of names if there are very many, or as many numbers among them as there are keys. */
#include "format/archive/keys.h"

#include "base/names.h"
#include "base/random.h"

#include <ctype.h>
#include <stdlib.h>

enum {
    /* More middles than this that most keys have are parts of names, as in cat.1.jpg. */
    MAX_COMMON_MIDDLES = 16,
};

typedef struct key_facts {
    uint64_t kinds; /* a hash of the extensions of its members that have no middle, or 0 */
    bool is_sample;
} key_facts;

typedef struct stem_facts {
    int64_t key, middle;
    uint64_t kinds;
} stem_facts;

typedef struct naming {
    md_names keys, stems, middles, fields;
    key_facts *of_key;
    stem_facts *of_stem;
    size_t *keys_with; /* each middle */
} naming;

size_t md_key_size(const char *name) {
    const char *base = md_path_base(name), *dot = strchr(base, '.');
    size_t top = strcspn(name, "/");
    bool is_meta = top >= 4 && strncmp(name, "__", 2) == 0 && strncmp(name + top - 2, "__", 2) == 0;
    return dot && dot != base && !is_meta ? (size_t)(dot - name) : 0;
}

static size_t stem_size(const char *name) {
    return (size_t)(strrchr(name, '.') - name);
}

static md_status note_member(naming *all, const char *name, size_t key_size, md_error *error) {
    const char *extension = md_path_is_image(name) ? "" : md_path_extension(name);
    uint64_t kind = md_key_hash(1, extension, strlen(extension)) | 1;
    size_t size = stem_size(name), known = all->stems.texts.count;
    int64_t key, number;
    MD_TRY(md_names_add(&all->keys, name, key_size, &key, error));
    if (size == key_size) {
        all->of_key[key].kinds += kind;
        return MD_OK;
    }
    MD_TRY(md_names_add(&all->stems, name, size, &number, error));
    stem_facts *stem = &all->of_stem[number];
    stem->key = key;
    stem->kinds += kind;
    MD_TRY(md_names_add(&all->middles, name + key_size + 1, size - key_size - 1, &stem->middle,
                        error));
    all->keys_with[stem->middle] += all->stems.texts.count > known;
    return MD_OK;
}

static bool is_common(const naming *all, int64_t middle) {
    return 2 * all->keys_with[middle] > all->keys.texts.count;
}

/* Those with a member that has no middle, or has a common one that does not merely count. */
static void find_samples(naming *all) {
    size_t common = 0, numbered = 0, keys = all->keys.texts.count;
    for (size_t i = 0; i < all->middles.texts.count; i++) {
        common += is_common(all, (int64_t)i);
        numbered += is_common(all, (int64_t)i) && isdigit((uint8_t)all->middles.texts.items[i][0]);
    }
    bool are_fields = common <= MAX_COMMON_MIDDLES && numbered < keys;
    for (size_t i = 0; i < all->stems.texts.count; i++) {
        key_facts *key = &all->of_key[all->of_stem[i].key];
        key->is_sample |= key->kinds || (are_fields && is_common(all, all->of_stem[i].middle));
    }
}

/* A rare stem with just the members that its key has, as a.1.png and a.1.txt beside a.png and
 * a.txt, is a sample too. */
static bool has_dotted_key(const naming *all, const char *name, size_t key_size) {
    if (stem_size(name) == key_size)
        return false;
    const stem_facts *stem = &all->of_stem[md_names_find(&all->stems, name, stem_size(name))];
    const key_facts *key = &all->of_key[stem->key];
    return !key->is_sample || (stem->kinds == key->kinds && !is_common(all, stem->middle));
}

/* It ends before the longest field that other samples have, or else at the last dot. */
static size_t dotted_key_size(const naming *all, const char *name, size_t key_size) {
    const char *dot = name + key_size;
    do
        dot = strchr(dot + 1, '.');
    while (strchr(dot + 1, '.') && md_names_find(&all->fields, dot, strlen(dot)) < 0);
    return (size_t)(dot - name);
}

static md_status judge(naming *all, const md_members *members, uint16_t *sizes, md_error *error) {
    const md_member *list = members->all.items;
    for (size_t i = 0; i < members->all.count; i++) {
        if (sizes[i])
            MD_TRY(note_member(all, list[i].name, sizes[i], error));
    }
    find_samples(all);
    for (size_t i = 0; i < members->all.count; i++) {
        const char *field = list[i].name + sizes[i];
        if (sizes[i] && !has_dotted_key(all, list[i].name, sizes[i]))
            MD_TRY(md_names_add(&all->fields, field, strlen(field), NULL, error));
    }
    for (size_t i = 0; i < members->all.count; i++) {
        if (sizes[i] && has_dotted_key(all, list[i].name, sizes[i]))
            sizes[i] = (uint16_t)dotted_key_size(all, list[i].name, sizes[i]);
    }
    return MD_OK;
}

md_status md_key_sizes(const md_members *members, uint16_t *sizes, md_error *error) {
    size_t count = members->all.count;
    bool has_middles = false;
    for (size_t i = 0; i < count; i++) {
        const md_member *member = &members->all.items[i];
        sizes[i] =
            member->extent.kind == MD_EXTENT_FOLDER ? 0 : (uint16_t)md_key_size(member->name);
        has_middles |= sizes[i] && stem_size(member->name) > sizes[i];
    }
    if (!has_middles || members->is_ours)
        return MD_OK;
    naming all = {.of_key = calloc(count, sizeof *all.of_key),
                  .of_stem = calloc(count, sizeof *all.of_stem),
                  .keys_with = calloc(count, sizeof *all.keys_with)};
    md_status status = all.of_key && all.of_stem && all.keys_with
                           ? judge(&all, members, sizes, error)
                           : md_fail_memory(error);
    free(all.of_key);
    free(all.of_stem);
    free(all.keys_with);
    md_names_free(&all.keys);
    md_names_free(&all.stems);
    md_names_free(&all.middles);
    md_names_free(&all.fields);
    return status;
}
