// The pooled kernel matrix is taken a round of columns at a time, for all items of the batch at
// once: one launch writes the round's weights, and the next multiplies them with the rows.

#include "cuda/operations.h"
#include "cuda/weights.cuh"

namespace tiles::cuda {
namespace {

struct alignas(8) Row {
  float half_norm;
  float scale;  // from its planes to z
};

struct Plan {
  int64_t size, padded, round, tiles, bytes;
  Planes z;         // (batch * padded, width)
  Row* rows;        // (batch, padded)
  Weights weights;  // (batch * round, size)
  double* losses;   // (batch, tiles, kWarps): each round adds to its blocks' places

  Plan(const MmdLoss& p, char* workspace)
      : size(p.n + p.m),
        padded(round_up(size, kCore)),
        round(owners_in_round(size, p.batch * size)),
        tiles(FloatTile::count(size, round)) {
    Arena arena(workspace);
    z = Planes(arena, p.batch * padded, ceil_div(p.width, kCore));
    rows = arena.take<Row>(p.batch * padded);
    weights = Weights(arena, p.gradient ? p.batch * round : 0, size);
    losses = arena.take<double>(p.batch * tiles * kWarps);
    bytes = arena.bytes();
  }
};

struct CentreRows {
  const float* rows[kCentreRows];

  __device__ CentreRows(const MmdLoss& p, int64_t item) {
#pragma unroll
    for (int r = 0; r < kCentreRows; ++r) rows[r] = pooled_row(p, item, centre_row(r, p.n + p.m));
  }
};

__global__ void pack(MmdLoss p, Plan plan) {
  const int64_t row = int64_t(blockIdx.x) * kCore + row_in_core();
  const int64_t item = row / plan.padded, i = row % plan.padded;
  const int64_t width = i < plan.size ? p.width : 0;
  const float unit = 1 / least_bandwidth(p, item), *from = pooled_row(p, item, i);
  const CentreRows centre(p, item);
  const auto z = [&](int64_t k) { return (from[k] - centre_of(centre.rows, k)) * unit; };
  float norm = 0, largest = 0;
#pragma unroll 4
  for (int64_t k = row_lane(); k < width; k += kRowLanes) {
    const float value = z(k);
    norm += value * value;
    largest = fmaxf(largest, fabsf(value));
  }
  norm = warp_sum<kRowLanes>(norm);
  const Scaling scaling(warp_max<kRowLanes>(largest));
  pack_row(plan.z, row, width, [&](int64_t k) { return z(k) * scaling.up; });
  if (row_lane() == 0) plan.rows[row] = {norm / 2, scaling.down};
}

// The loss counts the pairs above the diagonal twice, so without a gradient the rest are skipped.
TILES_PRODUCT_KERNEL weigh(MmdLoss p, Plan plan, int64_t first) {
  FloatTile tile(blockIdx.x, plan.size, plan.round);
  const int64_t item = tile.layer, base = item * plan.padded, owner = item * plan.round + tile.left;
  tile.move_to(first + tile.left, plan.size);
  double loss = 0;
  if (tile.columns > 0 && (p.gradient || tile.top < tile.left + tile.columns)) {
    __shared__ Row rows[kRows];
    if (threadIdx.x < kRows) {
      rows[threadIdx.x] =
          int(threadIdx.x) < tile.rows ? plan.rows[base + tile.top + threadIdx.x] : Row{};
    }
    tile.multiply(plan.z.from<false>(base + tile.top), plan.z.from<false>(base + tile.left),
                  p.width, [](int, int64_t) { return 1.f; });

    const int column = threadIdx.x, height = column < tile.columns ? tile.rows : 0;
    const int64_t j = tile.left + column;
    const auto in_tile = [&](int64_t i) {
      return int(greater<int64_t>(lesser<int64_t>(i - tile.top, kRows), -1));
    };
    const int diagonal = in_tile(j), end_of_x = in_tile(p.n);
    const Row own = height ? plan.rows[base + j] : Row{};
    const float least = least_bandwidth(p, item);
    const float from_x = float(pair_weight(p, true, j < p.n)),
                from_y = float(pair_weight(p, false, j < p.n));
    plan.weights.fill(tile, owner, [&](int top, float (&slopes)[kRun], float& share) {
#pragma unroll 4
      for (int i = top; i < top + kRun; ++i) {
        const float dot = tile(i, column) * rows[i].scale * own.scale;
        tile(i, column) = i >= height || i == diagonal
                              ? INFINITY
                              : half_distance(p, item, tile.top + i, j, 1 / least,
                                              rows[i].half_norm + own.half_norm, dot);
      }
      float values[kRun], sum = 0;
#pragma unroll
      for (int r = 0; r < kRun; ++r) values[r] = slopes[r] = 0;
#pragma unroll 1
      for (int s = 0; s < p.kernels; ++s) {
        const float ratio = bandwidth_ratio(p, item, s, least);
#pragma unroll
        for (int r = 0; r < kRun; ++r) {
          add_gaussian<uint32_t>(tile(top + r, column), ratio, values[r], slopes[r]);
        }
      }
#pragma unroll
      for (int r = 0; r < kRun; ++r) {
        const float weight = top + r < end_of_x ? from_x : from_y;
        sum += top + r < diagonal ? values[r] * weight : 0;
        share += slopes[r] *= weight;
        slopes[r] *= rows[top + r].scale;
      }
      loss += 2 * sum;
    });
  }
  loss = warp_sum(loss);
  double* total = plan.losses + int64_t(blockIdx.x) * kWarps + warp();
  if (lane() == 0) *total = first == 0 ? loss : *total + loss;
}

TILES_PRODUCT_KERNEL pull(MmdLoss p, Plan plan, int64_t first, int64_t count) {
  const FloatTile tile(blockIdx.x, p.width, count);
  const int64_t item = tile.layer, k = lesser(tile.top + threadIdx.x % kRows, p.width - 1);
  const float unit = 1 / least_bandwidth(p, item), factor = 2 * unit / p.kernels;
  const float centre = centre_of(CentreRows(p, item).rows, k);
  plan.weights.to_owners(
      tile, item * plan.round + tile.left, plan.z.from<true>(item * plan.padded, tile.top),
      [&](int column, float sum, float multiple) {
        const int64_t j = first + tile.left + column;
        const float z = (__ldg(pooled_row(p, item, j) + k) - centre) * unit;
        p.gradient[(item * plan.size + j) * p.width + k] = (sum - multiple * z) * factor;
      });
}

__global__ void total_losses(MmdLoss p, Plan plan) {
  const int64_t item = blockIdx.x, count = plan.tiles * kWarps;
  double loss = 0;
#pragma unroll 8
  for (int64_t t = threadIdx.x; t < count; t += kThreads) loss += plan.losses[item * count + t];
  loss = block_sum(loss);
  if (threadIdx.x == 0) p.loss[item] = float(loss / p.kernels + diagonal_loss(p));
}

}  // namespace

int64_t workspace_bytes(const MmdLoss& p) { return Plan(p, nullptr).bytes; }

void run(const MmdLoss& p, char* workspace, uintptr_t stream) {
  const Plan plan(p, workspace);
  launch(pack, p.batch * plan.padded / kCore, stream, p, plan);
  for (int64_t first = 0; first < plan.size; first += plan.round) {
    FloatTile::launch(weigh, p.batch * plan.tiles, stream, p, plan, first);
    if (!p.gradient) continue;
    const int64_t count = lesser(plan.round, plan.size - first);
    FloatTile::launch(pull, p.batch * FloatTile::count(p.width, count), stream, p, plan, first,
                      count);
  }
  launch(total_losses, p.batch, stream, p, plan);
}

}  // namespace tiles::cuda
