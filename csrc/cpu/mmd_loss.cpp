// The upper triangle of the pooled kernel matrix is taken a strip of rows at a time: first its
// weights, tile by tile, then their products with the rows on either side. A column of
// ones after z makes those products give the row sums of W as well.

#include <algorithm>
#include <numeric>

#include "cpu/kernels.h"
#include "cpu/operations.h"

namespace tiles::cpu {
namespace {

constexpr int64_t kMostSide = 96, kColumns = 96;

// Storage for one item of the batch at a time.
class Pool {
 public:
  Pool(const MmdLoss& p, const Workers& workers)
      : p_(p),
        workers_(workers),
        size_(p.n + p.m),
        padded_(round_up(size_, kPanel)),
        side_(even_part(size_, kMostSide)),
        stride_(round_up(p.width + 1, kPanel)),
        rows_(size_ * stride_),
        panels_(padded_ * p.width),
        strip_(std::min(side_, size_) * (padded_ + kPanel)),
        pulls_(p.gradient ? size_ * stride_ : 0),
        half_norms_(padded_),
        centre_(p.width),
        ratios_(p.kernels) {
    for (const bool in_x : {false, true}) {
      weights_[in_x].resize(padded_);
      for (int64_t j = 0; j < size_; ++j) weights_[in_x][j] = pair_weight(p, in_x, j < p.n);
    }
  }

  void run(int64_t item) {
    item_ = item;
    pack();
    double loss = 0;
    for (int64_t top = 0; top < size_; top += side_) {
      const Tile<float> strip{strip_.get(), std::min(side_, size_ - top), size_ - top,
                              padded_ + kPanel};
      loss += weigh(top, strip);
      if (p_.gradient) pull(top, strip);
    }
    p_.loss[item] = float(loss / p_.kernels + diagonal_loss(p_));
    if (p_.gradient) write_gradient();
  }

 private:
  void pack() {
    const int64_t width = p_.width;
    const float least = least_bandwidth(p_, item_), unit = unit_ = 1 / least;
    for (int s = 0; s < p_.kernels; ++s) ratios_[s] = bandwidth_ratio(p_, item_, s, least);
    const float* chosen[kCentreRows];
    for (int r = 0; r < kCentreRows; ++r) chosen[r] = pooled_row(p_, item_, centre_row(r, size_));
    float* __restrict centre = centre_.data();
    for (int64_t k = 0; k < width; ++k) centre[k] = centre_of(chosen, k);

    parallel_for(workers_, padded_ / kPanel, 48. * size_ * width, [&](int64_t panel, int) {
      const int64_t top = panel * kPanel, count = std::min<int64_t>(kPanel, size_ - top);
      for (int64_t i = top; i < top + count; ++i) {
        const float* from = pooled_row(p_, item_, i);
        float* to = &rows_[i * stride_];
        for (int64_t k = 0; k < width; ++k) to[k] = (from[k] - centre[k]) * unit;
        std::fill(to + width, to + stride_, 1.f);
      }
      kernels().pack_panel({&rows_[top * stride_], count, width, stride_}, &panels_[top * width]);
      // Norms come from the same product as the dots, so equal rows are at distance exactly zero.
      alignas(64) float gram[kPanel * kPanel];
      multiply(top, top, {gram, count, kPanel, kPanel});
      for (int64_t i = 0; i < count; ++i) half_norms_[top + i] = gram[i * kPanel + i] / 2;
    });
    any_far_ = std::ranges::any_of(half_norms_, [](float norm) { return norm > kFarHalfNorm; });
  }

  void multiply(int64_t top, int64_t left, Tile<float> out) const {
    kernels().dot(by_rows(&rows_[top * stride_], stride_),
                  by_panels(&panels_[left * p_.width], p_.width), p_.width, out, false);
  }

  // Fills the strip with w, and returns its share of the loss.
  double weigh(int64_t top, const Tile<float>& strip) const {
    std::vector<double> losses(ceil_div(strip.columns, side_));
    const double work = double(strip.rows) * strip.columns * (p_.width + 24 * p_.kernels);
    parallel_for(workers_, losses.size(), work, [&](int64_t t, int) {
      const int64_t left = top + t * side_, columns = std::min(side_, size_ - left);
      multiply(top, left, {strip.data + t * side_, strip.rows, columns, strip.stride});
      double loss = 0;
      for (int64_t i = top; i < top + strip.rows; ++i) {
        float* row = strip.data + (i - top) * strip.stride + t * side_;
        const float own = half_norms_[i], *others = &half_norms_[left];
        if (any_far_) {
          for (int64_t j = 0; j < columns; ++j) {
            row[j] = half_distance(p_, item_, i, left + j, unit_, own + others[j], row[j]);
          }
        } else {
          for (int64_t j = 0; j < columns; ++j) row[j] = own + others[j] - row[j];
        }
        if (t == 0) row[i - top] = INFINITY;  // no row is paired with itself
        loss += kernels().gaussian_row(row, &weights_[i < p_.n][left], columns, ratios_.data(),
                                       p_.kernels);
      }
      losses[t] = t == 0 ? loss : 2 * loss;
    });
    return std::accumulate(losses.begin(), losses.end(), 0.);
  }

  // Adds W Z to the strip's own rows, and W' Z to the rows below it.
  void pull(int64_t top, const Tile<float>& strip) const {
    const int64_t below = strip.columns - strip.rows, parts = ceil_div(stride_, kColumns);
    const double work = 2. * strip.rows * strip.columns * stride_;
    parallel_for(workers_, below ? 2 * parts : parts, work, [&](int64_t task, int) {
      const int64_t first = task / (below ? 2 : 1) * kColumns,
                    columns = std::min(kColumns, stride_ - first);
      const auto z = by_columns(&rows_[top * stride_ + first], stride_);
      float* out = &pulls_[top * stride_ + first];
      if (below && task % 2) {
        kernels().dot(by_columns(strip.data + side_, strip.stride), z, strip.rows,
                      {out + side_ * stride_, below, columns, stride_}, top > 0);
      } else {
        kernels().dot(by_rows(strip.data, strip.stride), z, strip.columns,
                      {out, strip.rows, columns, stride_}, top > 0);
      }
    });
  }

  void write_gradient() const {
    const int64_t width = p_.width;
    const float factor = 2 * unit_ / p_.kernels;
    parallel_for(workers_, padded_ / kPanel, 16. * size_ * width, [&](int64_t panel, int) {
      for (int64_t i = panel * kPanel; i < std::min(size_, (panel + 1) * kPanel); ++i) {
        const float *pulled = &pulls_[i * stride_], *z = &rows_[i * stride_], total = pulled[width];
        float* out = p_.gradient + (item_ * size_ + i) * width;
        for (int64_t k = 0; k < width; ++k) out[k] = (pulled[k] - total * z[k]) * factor;
      }
    });
  }

  const MmdLoss& p_;
  const Workers workers_;
  const int64_t size_, padded_;
  const int64_t side_;  // of the tiles; a strip's first is the one on the diagonal
  const int64_t stride_;
  const Buffer<float> rows_, panels_, strip_, pulls_;
  std::vector<float> half_norms_, centre_, ratios_, weights_[2];
  int64_t item_ = 0;
  float unit_ = 1;
  bool any_far_ = false;
};

}  // namespace

void mmd_loss(const MmdLoss& p, const Workers& workers) {
  // Threads share out the items when there are enough of them, and each item's tiles otherwise.
  const bool by_item = p.batch >= 2 * workers.threads;
  const Workers alone;
  std::vector<std::optional<Pool>> pools(workers.threads);
  const double work = double(p.batch) * (p.n + p.m) * (p.n + p.m + 64) * (p.width + 24);
  parallel_for(by_item ? workers : alone, p.batch, work, [&](int64_t item, int slot) {
    if (!pools[slot]) pools[slot].emplace(p, by_item ? alone : workers);
    pools[slot]->run(item);
  });
}

}  // namespace tiles::cpu
