// The second pass takes the answers a round at a time: one launch writes the round's weights, and
// two multiply them with the unit features and the unit answers. Sums that several blocks share
// are kept in separate parts and added in order, never with atomics.

#include "cuda/operations.h"
#include "cuda/product.cuh"

namespace tiles::cuda {
namespace {

// Work is cut into parts until there are about this many blocks: two for each of an H100's SMs.
constexpr int64_t kEnoughBlocks = 264;
constexpr int kRowThreads = kThreads / kTile;  // that share a row of a tile in the first pass

struct Plan {
  int64_t round, total_parts, pull_parts, bytes;
  float *feature_scales, *answer_scales;
  NceTotals* totals;  // (batch, total_parts, kRowThreads)
  float* weights;     // (batch, round)
  float* pulls;       // (pull_parts, batch, width)

  Plan(const NceLoss& p, char* workspace)
      : round(lines_in_round(p.count, p.batch)),
        total_parts(
            lesser(ceil_div(p.count, kTile), ceil_div(kEnoughBlocks, ceil_div(p.batch, kTile)))),
        pull_parts(
            lesser(ceil_div(round, kTile), ceil_div(kEnoughBlocks, tiles_over(p.batch, p.width)))) {
    Arena arena(workspace);
    feature_scales = arena.take<float>(p.batch);
    answer_scales = arena.take<float>(p.count);
    totals = arena.take<NceTotals>(p.losses ? p.batch * total_parts * kRowThreads : 0);
    weights = arena.take<float>(p.d_features ? p.batch * round : 0);
    pulls = arena.take<float>(p.d_features ? pull_parts * p.batch * p.width : 0);
    bytes = arena.bytes();
  }
};

// A matrix whose rows are read at unit length.
struct Units {
  const float *rows, *scales;
  int64_t width;

  __device__ float operator()(int64_t row, int64_t k) const {
    return rows[row * width + k] * scales[row];
  }

  template <class Operand>
  __device__ Operand from(int64_t row, int64_t k) const {
    return {rows + row * width + k, width, scales + row};
  }
};

__host__ __device__ Units features_of(const NceLoss& p, const Plan& plan) {
  return {p.features, plan.feature_scales, p.width};
}
__host__ __device__ Units answers_of(const NceLoss& p, const Plan& plan) {
  return {p.answers, plan.answer_scales, p.width};
}

__device__ float target(const NceLoss& p, int64_t row, int64_t answer) {
  return p.indices ? float(p.indices[row] == answer) : p.scores[row * p.count + answer];
}

__device__ __forceinline__ void cosines(SharedTile<float>& tile, const NceLoss& p, const Plan& plan,
                                        int64_t top, int64_t left) {
  multiply<Float32Math>(tile, in_tile(top, p.batch), in_tile(left, p.count), p.width,
                        features_of(p, plan).from<ByRows>(top, 0),
                        answers_of(p, plan).from<ByRows>(left, 0));
}

__global__ void measure_rows(NceLoss p, Plan plan) {
  const int64_t row = warp_row(), answer = row - p.batch;
  if (answer >= p.count) return;
  const float* from = answer < 0 ? p.features + row * p.width : p.answers + answer * p.width;
  double norm = 0;
  for (int64_t k = lane(); k < p.width; k += kWarp) norm += double(from[k]) * from[k];
  norm = warp_sum(norm);
  if (lane() == 0)
    (answer < 0 ? plan.feature_scales[row] : plan.answer_scales[answer]) = inverse_norm(norm);
}

__global__ void __launch_bounds__(kThreads) first_pass(NceLoss p, Plan plan) {
  __shared__ SharedTile<float> tile;
  const Place at(p.batch, 1);
  const int i = threadIdx.x % kTile, share = threadIdx.x / kTile;
  const float scale = logit_scale(p);
  NceTotals totals;
  for (int64_t left = at.layer * kTile; left < p.count; left += plan.total_parts * kTile) {
    cosines(tile, p, plan, at.top, left);
    const int columns = i < at.rows ? in_tile(left, p.count) : 0;
    NceTotals own;
    for (int j = share; j < columns; j += kRowThreads)
      own.peak = greater(own.peak, tile(i, j) *= scale);
    float sum = 0;
    for (int j = share; j < columns; j += kRowThreads) {
      sum += power_of_two<uint32_t>(tile(i, j) - own.peak);
      if (const float score = target(p, at.top + i, left + j)) {
        own.mass += score;
        own.reward += double(score) * tile(i, j);
      }
    }
    own.sum = sum;
    totals = merged(totals, own);
  }
  if (i < at.rows)
    plan.totals[((at.top + i) * plan.total_parts + at.layer) * kRowThreads + share] = totals;
}

__global__ void finish_rows(NceLoss p, Plan plan) {
  const int64_t row = warp_row(), count = plan.total_parts * kRowThreads;
  if (row >= p.batch) return;
  NceTotals t;
  for (int64_t part = lane(); part < count; part += kWarp)
    t = merged(t, plan.totals[row * count + part]);
  for (int mask = kWarp / 2; mask > 0; mask /= 2) {
    t = merged(t, {from_lane_xor(t.peak, mask), from_lane_xor(t.sum, mask),
                   from_lane_xor(t.mass, mask), from_lane_xor(t.reward, mask)});
  }
  if (lane() == 0) finish_row(p, row, t);
}

__global__ void __launch_bounds__(kThreads)
    weigh(NceLoss p, Plan plan, int64_t first, int64_t count) {
  __shared__ SharedTile<float> tile;
  const Place at(p.batch, count);
  cosines(tile, p, plan, at.top, first + at.left);
  const float scale = logit_scale(p);
  for_each_cell(at.rows, at.columns, [&](int i, int j) {
    const int64_t row = at.top + i;
    // Rounded as in the first pass, so that the peak cancels exactly.
    const float z = __fmul_rn(tile(i, j), scale);
    const float probability = power_of_two<uint32_t>(z - p.rows[row].peak) * p.rows[row].share;
    plan.weights[row * plan.round + at.left + j] =
        (probability - target(p, row, first + at.left + j)) * row_weight(p, row);
  });
}

__global__ void __launch_bounds__(kThreads)
    push_answers(NceLoss p, Plan plan, int64_t first, int64_t count) {
  __shared__ SharedTile<float> tile;
  const Place at(count, p.width);
  multiply<Float32Math>(tile, at.rows, at.columns, p.batch,
                        ByColumns{plan.weights + at.top, plan.round},
                        features_of(p, plan).from<ByColumns>(0, at.left));
  for_each_cell(at.rows, at.columns, [&](int a, int k) {
    p.d_answers[(first + at.top + a) * p.width + at.left + k] = tile(a, k);
  });
}

__global__ void __launch_bounds__(kThreads)
    pull_features(NceLoss p, Plan plan, int64_t first, int64_t count) {
  __shared__ SharedTile<float> tile;
  const Place at(p.batch, p.width);
  const int64_t part = round_up(ceil_div(count, plan.pull_parts), kStage), start = at.layer * part;
  multiply<Float32Math>(tile, at.rows, at.columns, lesser(part, count - start),
                        ByRows{plan.weights + at.top * plan.round + start, plan.round},
                        answers_of(p, plan).from<ByColumns>(first + start, at.left));
  for_each_cell(at.rows, at.columns, [&](int b, int k) {
    float& pull = plan.pulls[(at.layer * p.batch + at.top + b) * p.width + at.left + k];
    pull = first == 0 ? tile(b, k) : pull + tile(b, k);
  });
}

// From the gradient at the unit rows, in `count` parts, to the gradient at the rows themselves.
__global__ void project(Units units, int64_t rows, const float* parts, int64_t count, float* out) {
  const int64_t row = warp_row(), width = units.width;
  if (row >= rows) return;
  float along = 0;
  for (int64_t k = lane(); k < width; k += kWarp) {
    float sum = 0;
    for (int64_t part = 0; part < count; ++part) sum += parts[(part * rows + row) * width + k];
    out[row * width + k] = sum;
    along += sum * units(row, k);
  }
  along = warp_sum(along);
  for (int64_t k = lane(); k < width; k += kWarp) {
    out[row * width + k] = (out[row * width + k] - along * units(row, k)) * units.scales[row];
  }
}

}  // namespace

int64_t workspace_bytes(const NceLoss& p) { return Plan(p, nullptr).bytes; }

void run(const NceLoss& p, char* workspace, uintptr_t stream) {
  const Plan plan(p, workspace);
  launch(measure_rows, ceil_div(p.batch + p.count, kWarps), stream, p, plan);
  if (p.losses) {
    launch(first_pass, plan.total_parts * tiles_over(p.batch, 1), stream, p, plan);
    launch(finish_rows, ceil_div(p.batch, kWarps), stream, p, plan);
  }
  if (!p.d_features) return;
  for (int64_t first = 0; first < p.count; first += plan.round) {
    const int64_t count = lesser(plan.round, p.count - first);
    launch(weigh, tiles_over(p.batch, count), stream, p, plan, first, count);
    launch(pull_features, plan.pull_parts * tiles_over(p.batch, p.width), stream, p, plan, first,
           count);
    if (p.d_answers)
      launch(push_answers, tiles_over(count, p.width), stream, p, plan, first, count);
  }
  launch(project, ceil_div(p.batch, kWarps), stream, features_of(p, plan), p.batch, plan.pulls,
         plan.pull_parts, p.d_features);
  if (p.d_answers) {
    launch(project, ceil_div(p.count, kWarps), stream, answers_of(p, plan), p.count, p.d_answers, 1,
           p.d_answers);
  }
}

}  // namespace tiles::cuda
