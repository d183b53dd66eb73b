/* Distinguishes the part from other objects and from noise: a cascade of boosted trees, each of 15 nodes in level
 * order. */
#ifndef VACL_CORE_BOOSTED_TREES_C
#define VACL_CORE_BOOSTED_TREES_C

#include <stddef.h>
#include <stdint.h>

typedef struct {
    uint8_t features[15];   /* of each node: an index into the features */
    int8_t scores[16];      /* of each leaf: log-odds of the part, Q4 */
    int16_t thresholds[15]; /* of each node: a smaller feature selects the first child */
    int16_t accept_score;   /* the frame is accepted if the sum up to this tree is at least this */
} vacl_boosted_tree;

static inline int32_t select_child(const vacl_boosted_tree *tree, const int32_t *features, int32_t node)
{
    return 2 * node + 1 + (features[tree->features[node]] >= tree->thresholds[node]);
}

/* Continues the sum in *total, on the features that start `offset` bytes into `work`.
 * Most frames of the part are accepted by an early tree. A rejected frame runs all tree_count trees. */
static int is_accepted(const vacl_boosted_tree *tree, int32_t tree_count, const void *work, size_t offset,
                       int32_t *total)
{
    const int32_t *const features = (const int32_t *)(const void *)((const char *)work + offset);
    const vacl_boosted_tree *const end = tree + tree_count;
    int32_t score = *total;
    for (; tree < end; tree++) {
        int32_t node = select_child(tree, features, 0);
        node = select_child(tree, features, node);
        node = select_child(tree, features, node);
        node = select_child(tree, features, node);
        score += tree->scores[node - 15];
        if (score >= tree->accept_score) {
            return 1;
        }
    }
    *total = score;
    return 0;
}

#endif
