#include "cpu/distances.h"

#include <algorithm>

namespace tiles::cpu {

void distance_tile(const ItemReader& rows, const ItemReader& columns, int64_t width,
                   Tile<double> out) {
  constexpr int64_t kDepth = 72;  // columns converted at a time, so that any width fits in cache
  const int64_t padded = round_up(out.columns, kPanel), most = std::min(kDepth, width);
  const Buffer<double> left(out.rows * most), right(padded * most);
  double item[kDepth];
  for (int64_t first = 0; first < width; first += kDepth) {
    const int64_t depth = std::min(kDepth, width - first);
    for (int64_t i = 0; i < out.rows; ++i) rows(i, first, depth, &left[i * depth]);
    for (int64_t j = 0; j < padded; ++j) {
      j < out.columns ? columns(j, first, depth, item) : std::fill(item, item + depth, 0.);
      double* to = &right[panel_offset(j, depth)];
      for (int64_t k = 0; k < depth; ++k) to[k * kPanel] = item[k];
    }
    kernels().squared_distance(by_rows(left.get(), depth), by_panels(right.get(), depth), depth,
                               out, first > 0);
  }
}

void pairwise_distances(const std::vector<RowOf>& rows, double scale, const Workers& workers,
                        double* out) {
  const int64_t n = rows.size(), width = rows[0].matrix->width;
  // Small tiles waste less on the diagonal, and large ones convert each row less often.
  const int64_t side = n > 384 ? 144 : 48, blocks = ceil_div(n, side);
  const auto reader = [&](int64_t start) {
    return [&, start](int64_t item, int64_t first, int64_t count, double* to) {
      rows[start + item].matrix->read(rows[start + item].row, first, count, scale, to);
    };
  };
  parallel_for(workers, blocks * blocks, 2. * n * n * (width + 16), [&](int64_t task, int) {
    const int64_t top = task / blocks * side, left = task % blocks * side;
    if (left < top) return;
    const Buffer<double> values(side * side);
    const Tile<double> tile{values.get(), std::min(side, n - top), std::min(side, n - left), side};
    distance_tile(reader(top), reader(left), width, tile);
    for (int64_t i = top; i < top + tile.rows; ++i) {
      for (int64_t j = std::max(left, i + 1); j < left + tile.columns; ++j) {
        out[i * (2 * n - i - 3) / 2 + j - 1] = values[(i - top) * side + j - left];
      }
    }
  });
}

}  // namespace tiles::cpu
