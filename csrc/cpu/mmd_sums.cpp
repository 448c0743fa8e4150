#include <algorithm>

#include "cpu/distances.h"
#include "cpu/operations.h"

namespace tiles::cpu {
namespace {

// At most 255, so that a tile's row and column sums fit a word.
constexpr int64_t kSide = 192;

// One side of a tile: a run of grid positions, in which far rows are masked, or a run of far rows.
struct Block {
  const Points* points;
  int64_t start, count;
  bool on_grid;

  int64_t position(int64_t i) const { return on_grid ? start + i : points->far()[start + i]; }
};

std::vector<Block> blocks_of(const Points& points, int64_t rows) {
  std::vector<Block> blocks;
  const uint32_t* masks = points.grid().masks;
  for (int64_t start = 0; start < rows; start += kSide) {
    const int64_t count = std::min(kSide, rows - start);
    if (std::any_of(masks + start, masks + start + count, [](uint32_t mask) { return mask; })) {
      blocks.push_back({&points, start, count, true});
    }
  }
  const int64_t far = std::ranges::lower_bound(points.far(), rows) - points.far().begin();
  for (int64_t start = 0; start < far; start += kSide) {
    blocks.push_back({&points, start, std::min(kSide, far - start), false});
  }
  return blocks;
}

// A block's masks, bins and sums within one tile.
struct Edge {
  alignas(64) uint32_t masks[kSide] = {};
  alignas(64) uint32_t sums[kSide];
  int32_t bins[kSide];

  Edge(const Block& block, const Side& side) {
    if (block.on_grid) {
      std::copy_n(block.points->grid().masks + block.start, block.count, masks);
    } else {
      std::fill_n(masks, block.count, ~0u);
    }
    for (int64_t i = 0; side.bins && i < block.count; ++i) bins[i] = side.bins[block.position(i)];
  }
};

struct Scratch {
  Buffer<uint32_t> dots{kSide * kSide}, values;
  Buffer<double> distances;
  Buffer<float> halves;

  Scratch(const MmdSums& p, bool any_far)
      : values(p.bin_sums ? kSide * kSide : 0),
        distances(any_far ? kSide * kSide : 0),
        halves(any_far ? kSide * kSide : 0) {}
};

void add(uint64_t& total, uint64_t sum) { __atomic_fetch_add(&total, sum, __ATOMIC_RELAXED); }

void add_bins(const MmdSums& p, const Tile<uint32_t>& values, const Edge& rows, const Edge& columns,
              bool mirrored) {
  for (int64_t i = 0; i < values.rows;) {
    const int32_t row_bin = rows.bins[i];
    uint32_t run[kSide] = {};
    for (; i < values.rows && rows.bins[i] == row_bin; ++i) {
      for (int64_t j = 0; j < values.columns; ++j) run[j] += values.data[i * kSide + j];
    }
    for (int64_t j = 0; j < values.columns;) {
      const int32_t column_bin = columns.bins[j];
      uint64_t sum = 0;
      for (; j < values.columns && columns.bins[j] == column_bin; ++j) sum += run[j];
      add(p.bin_sums[row_bin * p.y.bin_count + column_bin], sum);
      if (mirrored) add(p.bin_sums[column_bin * p.y.bin_count + row_bin], sum);
    }
  }
}

void multiply(const Block& a, const Block& b, const Scratch& scratch, SumsTile& tile) {
  const Grid x = a.points->grid(), y = b.points->grid();
  kernels().grid_dot(by_panels(x.words + a.start * x.depth, x.depth),
                     by_panels(y.words + b.start * y.depth, y.depth), x.depth,
                     {scratch.dots.get(), a.count, b.count, kSide}, false);
  tile.dots = scratch.dots.get();
  tile.row_norms = x.norms + a.start;
  tile.column_norms = y.norms + b.start;
}

void subtract(const Frame& frame, const Block& a, const Block& b, const Scratch& scratch,
              SumsTile& tile) {
  const auto reader = [&](const Block& block) {
    return [&](int64_t item, int64_t first, int64_t count, double* out) {
      block.points->read(frame, block.position(item), first, count, out);
    };
  };
  const double* distances = scratch.distances.get();
  float* halves = scratch.halves.get();
  distance_tile(reader(a), reader(b), a.points->width(),
                {scratch.distances.get(), a.count, b.count, kSide});
  const double to_steps = 0.5 / (frame.step * frame.step);
  const int64_t columns = round_up(b.count, kPanel);
  for (int64_t at = 0; at < a.count * kSide; at += kSide) {
    for (int64_t j = at; j < at + columns; ++j) halves[j] = float(distances[j] * to_steps);
  }
  tile.halves = halves;
}

void sum_tile(const Frame& frame, const MmdSums& p, const Block& a, const Block& b, bool diagonal,
              const Scratch& scratch) {
  Edge rows(a, p.x), columns(b, p.y);
  SumsTile tile{};
  tile.values = {p.bin_sums ? scratch.values.get() : nullptr, a.count, b.count, kSide};
  tile.row_masks = rows.masks;
  tile.column_masks = columns.masks;
  tile.row_sums = rows.sums;
  tile.column_sums = columns.sums;
  a.on_grid&& b.on_grid ? multiply(a, b, scratch, tile) : subtract(frame, a, b, scratch, tile);

  for (int s = 0; s < p.bandwidths; ++s) {
    kernels().kernel_sums(tile, p.rates[s]);
    uint64_t *x_sums = p.x.sums + s * p.x.rows, *y_sums = p.y.sums + s * p.y.rows;
    for (int64_t i = 0; i < a.count; ++i) add(x_sums[a.position(i)], rows.sums[i]);
    for (int64_t j = 0; !diagonal && j < b.count; ++j) add(y_sums[b.position(j)], columns.sums[j]);
    if (p.bin_sums) add_bins(p, tile.values, rows, columns, p.symmetric && !diagonal);
  }
}

}  // namespace

void mmd_sums(const Frame& frame, const Points& x, const Points& y, const MmdSums& p, bool far_only,
              const Workers& workers) {
  const std::vector<Block> rows = blocks_of(x, p.x.rows), columns = blocks_of(y, p.y.rows);
  const bool any_far = !x.far().empty() || !y.far().empty();
  if (far_only && !any_far) return;
  std::vector<std::optional<Scratch>> scratches(workers.threads);
  const double work = double(p.x.rows) * p.y.rows * (x.grid().depth + 24 * p.bandwidths);
  parallel_for(workers, rows.size() * columns.size(), work, [&](int64_t task, int slot) {
    // Along the diagonals, so that tiles running at once add to different sums.
    const int64_t i = task % rows.size(), j = (task / rows.size() + i) % columns.size();
    if ((p.symmetric && j < i) || (far_only && rows[i].on_grid && columns[j].on_grid)) return;
    if (!scratches[slot]) scratches[slot].emplace(p, any_far);
    sum_tile(frame, p, rows[i], columns[j], p.symmetric && i == j, *scratches[slot]);
  });
}

}  // namespace tiles::cpu
