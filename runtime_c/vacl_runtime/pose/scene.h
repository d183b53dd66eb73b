/* Selects the scene's implementation of segmentation and of the stable pose constraints. */
#ifndef VACL_POSE_SCENE_H
#define VACL_POSE_SCENE_H

#include "generated/vacl_config.h"

#if VACL_HAS_TABLE
#include "pose/table_scene.c"   /* IWYU pragma: export */
#include "scene/segmentation.c" /* IWYU pragma: export */
#else
#include "pose/free_scene.c" /* IWYU pragma: export */
#endif

#endif
