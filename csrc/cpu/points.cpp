#include "cpu/points.h"

#include <algorithm>
#include <cmath>

#include "cpu/kernels.h"

namespace tiles::cpu {
namespace {

// In steps. Two points within it are less than 2^16 apart, so their squared distance fits a word.
constexpr double kRadius = 32700;
constexpr int64_t kChunk = 256;  // columns read at a time

// The finaliser of splitmix64.
uint32_t scramble(uint64_t z) {
  z = (z + 1) * 0x9e3779b97f4a7c15;
  z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
  z = (z ^ z >> 27) * 0x94d049bb133111eb;
  return uint32_t(z >> 32);
}

// In bandwidths; points.h derives the first three limits.
double grid_step(int64_t rows, int64_t width) {
  return std::min({std::sqrt(6e-5 / width), 4e-6 * std::sqrt(rows / 2.), 3e-7 * rows, 2.5e-4});
}

void read_pooled(const std::vector<Matrix>& datasets, int64_t row, int64_t first, int64_t count,
                 double scale, double* out) {
  for (const Matrix& dataset : datasets) {
    if (row < dataset.rows) return dataset.read(row, first, count, scale, out);
    row -= dataset.rows;
  }
}

}  // namespace

Frame::Frame(const std::vector<Matrix>& datasets, const std::vector<double>& bandwidths) {
  const int64_t width = datasets[0].width;
  int64_t pooled = 0, fewest = datasets[0].rows;
  for (const Matrix& dataset : datasets) {
    pooled += dataset.rows;
    fewest = std::min(fewest, dataset.rows);
  }
  const double least = *std::min_element(bandwidths.begin(), bandwidths.end());
  scale = least < 1e-100 ? 0x1p600 : least > 1e100 ? 0x1p-600 : 1;
  step = least * scale * grid_step(fewest, width);
  for (const double bandwidth : bandwidths) {
    rates.push_back(float(kLog2E * std::pow(step / (bandwidth * scale), 2)));
  }

  centre.resize(round_up(width, kPanel));
  column_keys.resize(centre.size());
  double rows[kCentreRows][kChunk];
  for (int64_t first = 0; first < width; first += kChunk) {
    const int64_t count = std::min(kChunk, width - first);
    for (int r = 0; r < kCentreRows; ++r) {
      read_pooled(datasets, centre_row(r, pooled), first, count, scale, rows[r]);
    }
    for (int64_t k = 0; k < count; ++k) {
      // With the centre on a multiple of the step, rounding does not depend on the datasets' order.
      const double middle = centre_of(rows, k), steps = middle / step;
      centre[first + k] = std::abs(steps) < 0x1p52 ? double(int64_t(steps)) * step : middle;
      column_keys[first + k] = scramble(~(first + k) - 1) | 1;
    }
  }
}

Points::Points(const Matrix& matrix, std::vector<int64_t> order, const Frame& frame,
               const Workers& workers)
    : matrix_(matrix),
      order_(std::move(order)),
      depth_(ceil_div(matrix.width, 2)),
      words_(round_up(rows(), kPanel) * depth_),
      norms_(round_up(rows(), kPanel)),
      masks_(norms_.size()) {
  parallel_for(workers, ceil_div(rows(), kPanel), 40. * rows() * matrix.width,
               [&](int64_t panel, int) {
                 std::fill_n(&words_[panel * kPanel * depth_], kPanel * depth_, 0);
                 for (int64_t i = panel * kPanel; i < std::min(rows(), (panel + 1) * kPanel); ++i) {
                   round_row(frame, i);
                 }
               });
  for (int64_t i = 0; i < rows(); ++i) {
    if (!masks_[i]) far_.push_back(i);
  }
}

void Points::round_row(const Frame& frame, int64_t position) {
  const int64_t row = source_row(position);
  uint32_t* to = &words_[panel_offset(position, depth_)];
  double values[kChunk], squared_norm = 0;
  int16_t rounded[kChunk];
  uint32_t norm = 0;
  for (int64_t first = 0; first < matrix_.width; first += kChunk) {
    const int64_t count = std::min(kChunk, matrix_.width - first), padded = round_up(count, kPanel);
    matrix_.read(row, first, count, frame.scale, values);
    std::fill(values + count, values + padded, 0.);
    squared_norm +=
        kernels().round_to_grid(values, &frame.centre[first], 1 / frame.step, scramble(row),
                                &frame.column_keys[first], padded, rounded);
    for (int64_t k = 0; k < padded; ++k) norm += uint32_t(rounded[k] * rounded[k]);
    for (int64_t k = 0; k < count; k += 2, to += kPanel)
      __builtin_memcpy(to, rounded + k, sizeof *to);
  }
  // Rounding moves each coordinate by less than a step. A NaN fails the comparison.
  if (std::sqrt(squared_norm) + std::sqrt(matrix_.width) < kRadius) {
    norms_[position] = norm;
    masks_[position] = ~0u;
  }
}

std::optional<int64_t> Points::first_bad_row() const {
  std::optional<int64_t> bad;
  std::vector<double> values(far_.empty() ? 0 : matrix_.width);
  for (const int64_t position : far_) {
    const int64_t row = source_row(position);
    if (bad && *bad < row) continue;
    matrix_.read(row, 0, matrix_.width, 1, values.data());
    if (!std::all_of(values.begin(), values.end(), [](double v) { return std::isfinite(v); })) {
      bad = row;
    }
  }
  return bad;
}

void Points::read(const Frame& frame, int64_t position, int64_t first, int64_t count,
                  double* out) const {
  if (!masks_[position]) return matrix_.read(source_row(position), first, count, frame.scale, out);
  const uint32_t* words = &words_[panel_offset(position, depth_)];
  for (int64_t k = first; k < first + count; ++k) {
    *out++ = frame.centre[k] + int16_t(words[k / 2 * kPanel] >> k % 2 * 16) * frame.step;
  }
}

}  // namespace tiles::cpu
