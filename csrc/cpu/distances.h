// Squared distances from float64 differences: slower than a product, but nothing cancels.
#pragma once

#include <vector>

#include "cpu/kernels.h"
#include "cpu/matrix.h"
#include "cpu/threads.h"

namespace tiles::cpu {

// Writes `count` coordinates of a tile's item, from column `first`.
using ItemReader = std::function<void(int64_t item, int64_t first, int64_t count, double* out)>;

// The padding columns of the result are written too.
void distance_tile(const ItemReader& rows, const ItemReader& columns, int64_t width,
                   Tile<double> out);

struct RowOf {
  const Matrix* matrix;
  int64_t row;
};

// Every pair i < j of `rows` times `scale`, in the order of scipy's pdist.
void pairwise_distances(const std::vector<RowOf>& rows, double scale, const Workers& workers,
                        double* out);

}  // namespace tiles::cpu
