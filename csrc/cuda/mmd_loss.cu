// The pooled kernel matrix is taken a strip of rows at a time, for all items of the batch at once:
// one launch writes the strip's weights, and the next multiplies them with the rows.

#include "cuda/operations.h"
#include "cuda/product.cuh"

namespace tiles::cuda {
namespace {

struct Plan {
  int64_t size, strip, tiles, bytes;
  float* z;           // (batch, size, width)
  float* half_norms;  // (batch, size)
  float* weights;     // (batch, strip, size)
  double* losses;     // (batch, tiles, kWarps): each strip adds to its tiles' places

  Plan(const MmdLoss& p, char* workspace)
      : size(p.n + p.m),
        strip(lines_in_round(size, p.batch * size)),
        tiles(tiles_over(strip, size)) {
    Arena arena(workspace);
    z = arena.take<float>(p.batch * size * p.width);
    half_norms = arena.take<float>(p.batch * size);
    weights = arena.take<float>(p.gradient ? p.batch * strip * size : 0);
    losses = arena.take<double>(p.batch * tiles * kWarps);
    bytes = arena.bytes();
  }
};

__global__ void centre_rows(MmdLoss p, Plan plan) {
  const int64_t row = warp_row(), item = row / plan.size;
  if (item >= p.batch) return;
  const float unit = 1 / least_bandwidth(p, item), *from = pooled_row(p, item, row % plan.size);
  const float* chosen[kCentreRows];
#pragma unroll
  for (int r = 0; r < kCentreRows; ++r) chosen[r] = pooled_row(p, item, centre_row(r, plan.size));
  float norm = 0;
  for (int64_t k = lane(); k < p.width; k += kWarp) {
    const float z = (from[k] - centre_of(chosen, k)) * unit;
    plan.z[row * p.width + k] = z;
    norm += z * z;
  }
  norm = warp_sum(norm);
  if (lane() == 0) plan.half_norms[row] = norm / 2;
}

__global__ void __launch_bounds__(kThreads)
    weigh(MmdLoss p, Plan plan, int64_t first, int64_t rows) {
  __shared__ SharedTile<float> tile;
  const Place at(rows, plan.size);
  const int64_t item = at.layer, top = first + at.top;
  const float* z = plan.z + item * plan.size * p.width;
  multiply<Float32Math>(tile, at.rows, at.columns, p.width, ByRows{z + top * p.width, p.width},
                        ByRows{z + at.left * p.width, p.width});

  const float least = least_bandwidth(p, item), *half_norms = plan.half_norms + item * plan.size;
  const bool column_in_x = at.left + threadIdx.x % kTile < p.n;
  const float from_x = float(pair_weight(p, true, column_in_x)),
              from_y = float(pair_weight(p, false, column_in_x));
  double loss = 0;
  for_each_cell(at.rows, at.columns, [&](int row, int column) {
    const int64_t i = top + row, j = at.left + column;
    float value = 0, slope = 0;
    if (i != j) {
      const float e =
          half_distance(p, item, i, j, 1 / least, half_norms[i] + half_norms[j], tile(row, column));
      for (int s = 0; s < p.kernels; ++s) {
        add_gaussian<uint32_t>(e, bandwidth_ratio(p, item, s, least), value, slope);
      }
    }
    const float weight = i < p.n ? from_x : from_y;
    loss += value * weight;
    if (p.gradient) plan.weights[(item * plan.strip + i - first) * plan.size + j] = slope * weight;
  });
  loss = warp_sum(loss);
  const int64_t place = at.top / kTile * ceil_div(plan.size, kTile) + at.left / kTile;
  double* total = plan.losses + (item * plan.tiles + place) * kWarps + warp();
  if (lane() == 0) *total = first == 0 ? loss : *total + loss;
}

__global__ void __launch_bounds__(kThreads)
    pull(MmdLoss p, Plan plan, int64_t first, int64_t rows) {
  __shared__ SharedTile<float> tile;
  __shared__ float totals[kTile];
  const Place at(rows, p.width);
  const int64_t item = at.layer;
  const float* weights = plan.weights + (item * plan.strip + at.top) * plan.size;
  const float* z = plan.z + item * plan.size * p.width + at.left;
  for (int i = warp(); i < at.rows; i += kWarps) {
    float total = 0;
    for (int64_t j = lane(); j < plan.size; j += kWarp) total += weights[i * plan.size + j];
    total = warp_sum(total);
    if (lane() == 0) totals[i] = total;
  }
  multiply<Float32Math>(tile, at.rows, at.columns, plan.size, ByRows{weights, plan.size},
                        ByColumns{z, p.width});

  const float factor = 2 / least_bandwidth(p, item) / p.kernels;
  float* gradient = p.gradient + item * plan.size * p.width + at.left;
  for_each_cell(at.rows, at.columns, [&](int i, int k) {
    const int64_t cell = (first + at.top + i) * p.width + k;
    gradient[cell] = (tile(i, k) - totals[i] * z[cell]) * factor;
  });
}

__global__ void total_losses(MmdLoss p, Plan plan) {
  const int64_t item = warp_row(), count = plan.tiles * kWarps;
  if (item >= p.batch) return;
  double loss = 0;
  for (int64_t t = lane(); t < count; t += kWarp) loss += plan.losses[item * count + t];
  loss = warp_sum(loss);
  if (lane() == 0) p.loss[item] = float(loss / p.kernels + diagonal_loss(p));
}

}  // namespace

int64_t workspace_bytes(const MmdLoss& p) { return Plan(p, nullptr).bytes; }

void run(const MmdLoss& p, char* workspace, uintptr_t stream) {
  const Plan plan(p, workspace);
  launch(centre_rows, ceil_div(p.batch * plan.size, kWarps), stream, p, plan);
  for (int64_t first = 0; first < plan.size; first += plan.strip) {
    const int64_t rows = lesser(plan.strip, plan.size - first);
    launch(weigh, p.batch * tiles_over(rows, plan.size), stream, p, plan, first, rows);
    if (p.gradient) launch(pull, p.batch * tiles_over(rows, p.width), stream, p, plan, first, rows);
  }
  launch(total_losses, ceil_div(p.batch, kWarps), stream, p, plan);
}

}  // namespace tiles::cuda
