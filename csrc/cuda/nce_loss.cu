// The second pass takes the answers a round at a time: one launch writes the round's weights, and
// the next multiplies them with the unit features and the unit answers. Sums that several blocks
// share are kept in separate parts and added in order.

#undef NDEBUG  // an assertion is the only way to refuse a target without waiting for the device
#include <algorithm>
#include <cassert>

#include "cuda/operations.h"
#include "cuda/weights.cuh"

namespace tiles::cuda {
namespace {

// As many as an H100 runs at once. Work is cut into parts that make up for a small batch.
constexpr int64_t kBlocksAtOnce = 3 * 132;
constexpr int kColumns = FloatTile::kColumns;
constexpr int kRowThreads = kThreads / kRows;  // that share a row of a tile in the first pass

// A matrix, and its rows at length kHalfScale.
struct Units {
  const float* values;
  int64_t rows;
  Planes planes;
  float* scales;  // to length 1

  Units() = default;
  Units(Arena& arena, const float* values, int64_t rows, int64_t width)
      : values(values),
        rows(rows),
        planes(arena, rows, ceil_div(width, kCore)),
        scales(arena.take<float>(rows)) {}
};

struct Plan {
  int64_t round, total_parts, pull_parts, bytes;
  Units features, answers;
  NceTotals* totals;  // (batch, total_parts, kRowThreads)
  Weights weights;    // (round, batch)
  float* pulls;       // (pull_parts, batch, width)

  Plan(const NceLoss& p, char* workspace)
      : round(owners_in_round(p.count, p.batch)),
        total_parts(std::clamp<int64_t>(4 * kBlocksAtOnce / FloatTile::count(p.batch, 1), 1,
                                        ceil_div(p.count, kColumns))),
        pull_parts(std::clamp<int64_t>(kBlocksAtOnce / FloatTile::count(p.width, p.batch), 1,
                                       ceil_div(round, 2 * kColumns))) {
    Arena arena(workspace);
    features = Units(arena, p.features, p.batch, p.width);
    answers = Units(arena, p.answers, p.count, p.width);
    totals = arena.take<NceTotals>(p.losses ? p.batch * total_parts * kRowThreads : 0);
    weights = Weights(arena, p.d_features ? round : 0, p.batch);
    pulls = arena.take<float>(p.d_features ? pull_parts * p.batch * p.width : 0);
    bytes = arena.bytes();
  }
};

__global__ void pack(NceLoss p, Plan plan) {
  const int64_t answer = int64_t(blockIdx.x) * kCore - round_up(p.batch, kCore);
  const Units units = answer < 0 ? plan.features : plan.answers;
  const int64_t row = (answer < 0 ? int64_t(blockIdx.x) * kCore : answer) + row_in_core();
  const int64_t width = row < units.rows ? p.width : 0;
  const float* from = units.values + row * width;
  double norm = 0;
#pragma unroll 8
  for (int64_t k = row_lane(); k < width; k += kRowLanes) norm += double(from[k]) * from[k];
  const float scale = inverse_norm(warp_sum<kRowLanes>(norm));
  pack_row(units.planes, row, width,
           [&](int64_t k) { return __ldg(from + k) * scale * kHalfScale; });
  if (width && row_lane() == 0) units.scales[row] = scale;
}

__device__ __forceinline__ void cosines(const FloatTile& tile, const NceLoss& p, const Plan& plan) {
  tile.multiply(plan.features.planes.from<false>(tile.top),
                plan.answers.planes.from<false>(tile.left), p.width,
                [](int, int64_t) { return 1 / (kHalfScale * kHalfScale); });
}

// Rounded alike in both passes, so that the peak cancels exactly.
__device__ __forceinline__ float logit(float cosine, float scale) {
  return __fmul_rn(cosine, scale);
}

// The column of the tile that a row's index names, or -1.
__device__ __forceinline__ int target_column(const FloatTile& tile, const NceLoss& p, int64_t row) {
  const int64_t index = p.indices ? p.indices[row] : -1;
  return index >= tile.left && index < tile.left + tile.columns ? int(index - tile.left) : -1;
}

TILES_PRODUCT_KERNEL first_pass(NceLoss p, Plan plan) {
  FloatTile tile(blockIdx.x, p.batch, 1);
  const int i = threadIdx.x % kRows, share = threadIdx.x / kRows;
  const int64_t row = tile.top + i;
  const float scale = logit_scale(p);
  NceTotals* totals = plan.totals + (row * plan.total_parts + tile.layer) * kRowThreads + share;
  if (i < tile.rows) *totals = {};
  for (int64_t left = tile.layer * kColumns; left < p.count; left += plan.total_parts * kColumns) {
    tile.move_to(left, p.count);
    cosines(tile, p, plan);
    constexpr int kShare = kColumns / kRowThreads;
    const int first = share * kShare, count = lesser(tile.columns - first, kShare);
    if (i >= tile.rows || count <= 0) continue;
    const NceTotals before = *totals;
    NceTotals own;
    float logits[kShare], sum = 0;
#pragma unroll
    for (int r = 0; r < kShare; ++r) {
      logits[r] = r < count ? logit(tile(i, first + r), scale) : -INFINITY;
      own.peak = fmaxf(own.peak, logits[r]);
    }
#pragma unroll
    for (int r = 0; r < kShare; ++r) sum += power_of_two<uint32_t>(logits[r] - own.peak);
    own.sum = sum;

    const auto add_target = [&](int j, float score) {
      own.mass += score;
      own.reward += double(score) * logit(tile(i, j), scale);
    };
    if (const int j = target_column(tile, p, row); j >= first && j < first + count)
      add_target(j, 1);
    if (p.scores) {
#pragma unroll 8
      for (int j = first; j < first + count; ++j) {
        const float score = __ldg(p.scores + row * p.count + left + j);
        if (score != 0) add_target(j, score > 0 ? score : NAN);
      }
    }
    *totals = merged(before, own);
  }
}

__global__ void finish_rows(NceLoss p, Plan plan) {
  const int64_t row = int64_t(blockIdx.x) * kWarps + warp(), count = plan.total_parts * kRowThreads;
  if (row >= p.batch) return;
  NceTotals t;
#pragma unroll 4
  for (int64_t part = lane(); part < count; part += kWarp)
    t = merged(t, plan.totals[row * count + part]);
  for (int mask = kWarp / 2; mask > 0; mask /= 2) {
    t = merged(t, {from_lane_xor(t.peak, mask), from_lane_xor(t.sum, mask),
                   from_lane_xor(t.mass, mask), from_lane_xor(t.reward, mask)});
  }
  if (lane() != 0) return;
  // An index that names no answer has left no mass, and a bad score has made it NaN.
  const bool valid = p.indices ? t.mass != 0 || p.indices[row] == kNoTarget : t.mass == t.mass;
  assert(valid && "nce_loss: a target is an index out of range, or a negative or NaN score");
  finish_row(p, row, t);
}

__global__ void reduce_rows(NceLoss p) {
  double sum = 0, labelled = 0;
  for (int64_t row = threadIdx.x; row < p.batch; row += kThreads) add_row(p, row, sum, labelled);
  sum = block_sum(sum), labelled = block_sum(labelled);
  if (threadIdx.x == 0) finish_batch(p, sum, labelled);
}

TILES_PRODUCT_KERNEL weigh(NceLoss p, Plan plan, int64_t first, int64_t count) {
  struct alignas(16) Row {
    float peak, share, weight;
    int target;
  };
  __shared__ Row rows[kRows];
  FloatTile tile(blockIdx.x, p.batch, count);
  const int64_t owner = tile.left;
  tile.move_to(first + owner, first + count);
  if (threadIdx.x < kRows) {
    const int64_t row = tile.top + threadIdx.x;
    rows[threadIdx.x] = row < p.batch ? Row{p.rows[row].peak, p.rows[row].share, row_weight(p, row),
                                            target_column(tile, p, row)}
                                      : Row{};
  }
  cosines(tile, p, plan);

  const int j = threadIdx.x, height = j < tile.columns ? tile.rows : 0;
  const float scale = logit_scale(p);
  plan.weights.fill(tile, owner, [&](int top, float (&weights)[kRun], float& along) {
#pragma unroll
    for (int r = 0; r < kRun; ++r) weights[r] = rows[top + r].target == j;
    if (p.scores) {
      const float* score = p.scores + (tile.top + top) * p.count + tile.left + j;
#pragma unroll
      for (int r = 0; r < kRun; ++r, score += p.count) weights[r] = top + r < height ? *score : 0;
    }
#pragma unroll
    for (int r = 0; r < kRun; ++r) {
      const Row row = rows[top + r];
      const float cosine = tile(top + r, j);
      const float probability = power_of_two<uint32_t>(logit(cosine, scale) - row.peak) * row.share;
      weights[r] = top + r < height ? (probability - weights[r]) * row.weight : 0;
      along += weights[r] * cosine;
    }
  });
}

// The first blocks add a part of the round to the gradient at the unit features. Any others write
// the answers' gradient, which is that at the unit answers less its part along them.
TILES_PRODUCT_KERNEL apply_weights(NceLoss p, Plan plan, int64_t first, int64_t count) {
  const unsigned pulling = unsigned(plan.pull_parts * FloatTile::count(p.width, p.batch));
  if (blockIdx.x < pulling) {
    const FloatTile tile(blockIdx.x, p.width, p.batch);
    const int64_t part = round_up(ceil_div(count, plan.pull_parts), kRun),
                  start = tile.layer * part;
    float* pulls =
        plan.pulls + (tile.layer * p.batch + tile.left) * p.width + tile.top + threadIdx.x % kRows;
    plan.weights.to_others(tile, start, lesser(part, count - start),
                           plan.answers.planes.from<true>(first + start, tile.top),
                           [&](int b, float sum) {
                             float* pull = pulls + b * p.width;
                             if (first == 0) {
                               *pull = sum / kHalfScale;
                             } else {
                               atomicAdd(pull, sum / kHalfScale);  // alone here, and need not wait
                             }
                           });
  } else {
    const FloatTile tile(blockIdx.x - pulling, p.width, count);
    const int64_t k = tile.top + threadIdx.x % kRows;
    plan.weights.to_owners(tile, tile.left, plan.features.planes.from<true>(0, tile.top),
                           [&](int j, float sum, float along) {
                             const int64_t a = first + tile.left + j, cell = a * p.width + k;
                             const float scale = __ldg(plan.answers.scales + a);
                             const float unit = __ldg(p.answers + cell) * scale;
                             p.d_answers[cell] = (sum / kHalfScale - along * unit) * scale;
                           });
  }
}

__global__ void finish_features(NceLoss p, Plan plan) {
  const int64_t row = blockIdx.x;
  const float *from = p.features + row * p.width, scale = plan.features.scales[row];
  float *out = p.d_features + row * p.width, along = 0;
  for (int64_t k = threadIdx.x; k < p.width; k += kThreads) {
    float sum = 0;
#pragma unroll 8
    for (int64_t part = 0; part < plan.pull_parts; ++part) {
      sum += plan.pulls[(part * p.batch + row) * p.width + k];
    }
    out[k] = sum;
    along += sum * (from[k] * scale);
  }
  along = block_sum(along);
  for (int64_t k = threadIdx.x; k < p.width; k += kThreads) {
    out[k] = (out[k] - along * (from[k] * scale)) * scale;
  }
}

}  // namespace

int64_t workspace_bytes(const NceLoss& p) { return Plan(p, nullptr).bytes; }

void run(const NceLoss& p, char* workspace, uintptr_t stream) {
  const Plan plan(p, workspace);
  launch(pack, ceil_div(p.batch, kCore) + ceil_div(p.count, kCore), stream, p, plan);
  if (p.losses) {
    FloatTile::launch(first_pass, plan.total_parts * FloatTile::count(p.batch, 1), stream, p, plan);
    launch(finish_rows, ceil_div(p.batch, kWarps), stream, p, plan);
    if (p.loss) launch(reduce_rows, 1, stream, p);
  }
  if (!p.d_features) return;
  for (int64_t first = 0; first < p.count; first += plan.round) {
    const int64_t count = lesser(plan.round, p.count - first);
    const int64_t blocks = plan.pull_parts * FloatTile::count(p.width, p.batch) +
                           (p.d_answers ? FloatTile::count(p.width, count) : 0);
    FloatTile::launch(weigh, FloatTile::count(p.batch, count), stream, p, plan, first, count);
    FloatTile::launch(apply_weights, blocks, stream, p, plan, first, count);
  }
  launch(finish_features, p.batch, stream, p, plan);
}

}  // namespace tiles::cuda
