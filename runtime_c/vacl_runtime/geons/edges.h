/* Selects the input's implementation of sample decoding, edge detection and relief. */
#ifndef VACL_GEONS_EDGES_H
#define VACL_GEONS_EDGES_H

#include "generated/vacl_config.h"

#if VACL_IS_GREY
#include "geons/grey_edges.c" /* IWYU pragma: export */
#else
#include "generated/vacl_samples.h" /* IWYU pragma: export */
#include "geons/depth_edges.c"      /* IWYU pragma: export */
#endif

#endif
