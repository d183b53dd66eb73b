"""A small convolutional network that classifies the aspect from a 32 x 32 crop. It runs in float, on the host."""

import numpy as np
import torch
from torch import nn

from vacl_codegen.ir.aspect_map import NO_ASPECT
from vacl_codegen.passes.aspects.labels import list_correct_labels
from vacl_codegen.workers import map_concurrently

CROP_SIZE, SPAN_DIAMETERS = 32, 1.05
STEP_COUNT, BATCH_SIZE, LEARNING_RATE = 4000, 128, 0.01


def extract_crops(frames, analysis):
    """Returns (n, 1, 32, 32) crops of fixed metric size about the centroid. Foreground is near 1, background is 0."""
    sensor, diameter = analysis.context.sensor, analysis.part.diameter
    subsampled = frames[:, ::2, ::2]
    row_counts, column_counts = (np.count_nonzero(subsampled, axis=axis) for axis in (2, 1))
    pixel_counts = np.maximum(row_counts.sum(axis=1), 1)
    depths = np.maximum(subsampled.sum(axis=(1, 2)) / pixel_counts, 1) * sensor.depth_unit_mm
    offsets = np.outer(SPAN_DIAMETERS * diameter / depths, (np.arange(CROP_SIZE) + 0.5) / CROP_SIZE - 0.5)

    def compute_sample_indices(counts, focal_length, size):
        centroids = 2 * counts @ np.arange(counts.shape[1]) / pixel_counts
        indices = np.rint(centroids[:, None] + focal_length * offsets).astype(int)
        return indices.clip(0, size - 1), (indices >= 0) & (indices < size)

    v, has_row = compute_sample_indices(row_counts, sensor.fy, sensor.height)
    u, has_column = compute_sample_indices(column_counts, sensor.fx, sensor.width)
    samples = frames[np.arange(len(frames))[:, None, None], v[:, :, None], u[:, None]]
    heights = 1 + 3 * (depths[:, None, None] - samples * sensor.depth_unit_mm) / diameter
    return (heights * ((samples > 0) & has_row[:, :, None] & has_column[:, None])).astype(np.float16)[:, None]


def build_network(aspect_count):
    """Batch normalisation folds into the weights before it, so it adds no instructions at inference."""
    layers = []
    for input_channels, output_channels in ((1, 8), (8, 16), (16, 32)):
        layers += [
            nn.Conv2d(input_channels, output_channels, 3, padding=1),
            nn.MaxPool2d(2),
            nn.BatchNorm2d(output_channels),
            nn.ReLU(),
        ]
    dense = nn.Linear(32 * (CROP_SIZE // 8) ** 2, 64), nn.BatchNorm1d(64), nn.ReLU(), nn.Linear(64, aspect_count)
    return nn.Sequential(*layers, nn.Flatten(), *dense).to(memory_format=torch.channels_last)


def train_network(analysis):
    """Trains on the views of vacl's tree. As for the tree, every aspect within the angular tolerance is correct."""
    views = analysis.features.views
    images = torch.from_numpy(
        np.concatenate(map_concurrently(lambda chunk: extract_crops(chunk.render(), analysis), views.split_chunks()))
    )
    correct_labels = torch.from_numpy(
        list_correct_labels(analysis.aspects, views.poses.compute_view_directions(analysis.part))
    ).long()
    torch.manual_seed(0)
    model = build_network(len(analysis.aspects.aspects))
    optimizer = torch.optim.AdamW(model.parameters(), weight_decay=0.02, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, LEARNING_RATE, total_steps=STEP_COUNT, pct_start=0.15)
    order = torch.cat([torch.randperm(len(views)) for _ in range(STEP_COUNT * BATCH_SIZE // len(views) + 1)])
    for batch in order[: STEP_COUNT * BATCH_SIZE].split(BATCH_SIZE):
        log_probabilities, batch_labels = model(images[batch].float()).log_softmax(1), correct_labels[batch]
        loss = (
            -log_probabilities.gather(1, batch_labels.clamp(min=0))
            .masked_fill(batch_labels == NO_ASPECT, -torch.inf)
            .logsumexp(1)
            .mean()
        )
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()
    return model.eval()


def predict_aspects(model, frames, analysis):
    with torch.no_grad():
        return model(torch.from_numpy(extract_crops(frames, analysis)).float()).argmax(1).numpy()
