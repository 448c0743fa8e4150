// Datasets made ready for kernel sums.
//
// Rows near the pooled centre are rounded to a 16-bit grid, where squared distances are exact
// integers and the product runs at twice float32's rate. Rows too far out for the grid keep their
// values, and meet all others through float64 differences. The result is the exact MMD of slightly
// moved data, so the only question is how far the data may move.
//
// Rounding is random and unbiased, with independent errors from row to row, duplicates included.
// For a step of h bandwidths, d columns and at least n rows a dataset, the squared MMD then has
//   - a relative bias of about d h^2 / 6, kept under 1e-5;
//   - noise of deviation at most MMD h sqrt(2 / n), kept under 4e-6 MMD;
//   - noise of deviation about 0.7 h / n even where there is no gap, kept near 2e-7.
// The promised error is 1e-6 + 1e-4 MMD^2, which is at least 2e-5 MMD.
#pragma once

#include <optional>
#include <vector>

#include "cpu/matrix.h"
#include "cpu/threads.h"
#include "mmd_sums.h"

namespace tiles::cpu {

// The grid that all datasets of one table share.
struct Frame {
  Frame(const std::vector<Matrix>& datasets, const std::vector<double>& bandwidths);

  double scale;  // a power of two, applied to every value so that squares stay in range
  double step;
  std::vector<double> centre;
  std::vector<uint32_t> column_keys;
  std::vector<float> rates;
};

class Points {
 public:
  // `order` lists the rows in the order wanted; when empty they stay as they are.
  Points(const Matrix& matrix, std::vector<int64_t> order, const Frame& frame,
         const Workers& workers);

  int64_t rows() const { return matrix_.rows; }
  int64_t width() const { return matrix_.width; }
  Grid grid() const { return {words_.get(), norms_.data(), masks_.data(), rows(), depth_}; }
  // The positions of the rows that are not on the grid, ascending.
  const std::vector<int64_t>& far() const { return far_; }
  // The first row of the matrix that holds a NaN or an infinity.
  std::optional<int64_t> first_bad_row() const;
  // Scaled coordinates of the point at a position, after any rounding.
  void read(const Frame& frame, int64_t position, int64_t first, int64_t count, double* out) const;

 private:
  int64_t source_row(int64_t position) const {
    return order_.empty() ? position : order_[position];
  }
  void round_row(const Frame& frame, int64_t position);

  Matrix matrix_;
  std::vector<int64_t> order_;
  int64_t depth_;
  Buffer<uint32_t> words_;
  std::vector<uint32_t> norms_, masks_;
  std::vector<int64_t> far_;
};

}  // namespace tiles::cpu
