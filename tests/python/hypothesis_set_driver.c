/* Exposes steps of the pose search on the first segment of a frame. It is appended to NAME_locate.c. */

static vacl_features features;
static vacl_search_state state;
static vacl_segmentation segmentation;
static vacl_context context = {
    .features = &features, .roi = &features.part, .state = &state, .segmentation = &segmentation};

/* Converts a pose, given as R and then t, to a transform about the segment's anchor. */
static int load_pose(const vacl_sample *frame, const float *elements, vacl_transform *out)
{
    vacl_pose pose = {.part = 0};
    copy_words(pose.R, elements, sizeof pose.R);
    copy_words(pose.t, elements + 9, sizeof pose.t);
    context.frame = frame;
    begin_search(&context);
    return load_next_segment(&context) && convert_pose_at_anchor(&state, context.model, &pose, out);
}

static int check_stable_pose(const vacl_transform *transform)
{
    return is_stable_pose(context.model, context.roi, transform, &state.cloud);
}

static int32_t find_stable_pose(const vacl_transform *transform)
{
    return find_nearest_stable_pose(context.model, context.roi, transform);
}

static int snap_transform(vacl_transform *transform, float min_cosine, int require_contact)
{
    return snap_to_stable_pose(context.model, context.roi, &state.cloud, min_cosine, require_contact, transform);
}

static int begin_set(void)
{
    return begin_hypotheses(&context);
}

/* This and evaluate_transform return the work count. */
static int32_t add_transform(const vacl_transform *transform)
{
    copy_transform(get_free_slot(&context), transform);
    add_hypothesis(&context);
    return state.work_count;
}

static int32_t evaluate_transform(const vacl_transform *transform)
{
    copy_transform(get_free_slot(&context), transform);
    evaluate_hypothesis(&context, /*is_coarse=*/1);
    return state.work_count;
}
