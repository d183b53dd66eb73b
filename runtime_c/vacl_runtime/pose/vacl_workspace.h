/* The layout of the pose search's state, so that the caller can allocate it. It is not an API: any field
 * may change between versions. Lengths are in voxels of the model's signed distance field (SDF). */
#ifndef VACL_WORKSPACE_H
#define VACL_WORKSPACE_H

#include <stdint.h>

#define VACL_MAX_POINTS 256
#define VACL_MAX_POINT_PAIRS 128
#define VACL_MAX_HYPOTHESES 5
#define VACL_MAX_VISITED 3

/* model = rotation point + translation, for a point that is relative to the cloud's origin */
typedef struct {
    float rotation[9], translation[3];
} vacl_transform;

typedef struct {
    vacl_transform transform;
    float cost;             /* mean residual, which decides acceptance */
    float accumulated_cost; /* summed residuals, which rank hypotheses of one segment */
    float position_variance, rotation_variance;
    float corner_variance; /* of the corners of the model's box, in variances of one point */
    float scale_error;     /* the part of the scale mismatch that noise and edge erosion do not explain */
    float edge_cost;       /* mean capped squared offset of the predicted edges */
    float absent_edges;    /* predicted edges that no surface reaches */
    float detail_lead; /* log-likelihood ratio over the best pose that only small details distinguish from this one */
    float visible_fraction;
    uint32_t reasons; /* VACL_REASON_... */
} vacl_hypothesis;

typedef union {
    int16_t values[2];
    int32_t word;
} vacl_pair;

typedef struct {
    vacl_pair xy;
    int32_t z;
} vacl_cloud_point;

typedef struct {
    int32_t left, top, columns, rows, column_step, row_step;
} vacl_sampling_grid;

typedef struct {
    float origin[3], ray[3];
    int32_t count;
    vacl_sampling_grid grid;
    vacl_cloud_point points[VACL_MAX_POINTS]; /* from the origin, Q7 */
} vacl_point_cloud;

typedef struct {
    union {
        int16_t values[VACL_MAX_POINTS];
        vacl_pair pairs[VACL_MAX_POINT_PAIRS];
    } columns[9];            /* rotation, translation, residual, scale, stretch */
    float system[6][7];      /* the normal equations of the last ICP iteration, solved */
    float information[6][7]; /* those equations before solving */
} vacl_jacobian;

typedef struct {
    int32_t phase, status;
    int32_t work_count; /* points that were refined or projected in this frame */
    int32_t pose_count, clutter_evidence;
    int32_t segment_index, leaf, model_rank, model_index;
    int32_t tracked_model;      /* whose last pose is a hypothesis of the current segment; -1 for none */
    uint32_t searched_segments; /* a bit per segment */
    int32_t cursor;             /* the next hypothesis, or cell, of the current source */
    int32_t has_tried_alternatives, is_segmented;
    float anchor[3]; /* column, row and depth of the image point that is being explained */
    float axes[9];   /* the frame that the source's hypotheses are relative to */
    float best_coarse_cost;
    int32_t hypothesis_count, visited_count;
    vacl_hypothesis hypotheses[VACL_MAX_HYPOTHESES]; /* of the current model and segment, the best first */
    vacl_transform visited[VACL_MAX_VISITED];        /* pseudo-symmetric poses that were verified, kept or not */
    int32_t selected_model;                          /* of the current segment; -1 for none */
    float selected_origin[3];
    vacl_hypothesis selected;
    vacl_point_cloud cloud;
    vacl_jacobian jacobian;
} vacl_search_state;

#endif
