// The batch is taken a strip at a time, and threads share out fixed parts of the answers. Tiles
// are (answers, strip): the answers, by far the larger input, are read in place and never packed.

#include <algorithm>
#include <bit>

#include "cpu/kernels.h"
#include "cpu/operations.h"

namespace tiles::cpu {
namespace {

constexpr int64_t kStrip = 192, kBlock = 104, kMostParts = 32;

// While a strip's logits take no more than this, the second pass reuses them.
constexpr int64_t kKeptFloats = 6 << 20;

class Nce {
 public:
  Nce(const NceLoss& p, const Workers& workers)
      : p_(p),
        workers_(workers),
        lanes_(even_part(p.batch, kStrip)),
        stride_(round_up(p.width, kPanel) | kPanel),
        parts_(
            std::bit_floor(uint64_t(std::clamp<int64_t>(p.count / (2 * kBlock), 1, kMostParts)))),
        keeps_(p.losses && p.d_features && p.count * lanes_ <= kKeptFloats),
        units_(lanes_ * stride_),
        panels_(lanes_ * p.width),
        logits_((keeps_ ? p.count : workers.threads * kBlock) * lanes_),
        pulls_(p.d_features ? parts_ * p.width * lanes_ : 0),
        pushes_(p.d_answers ? workers.threads * kBlock * stride_ : 0),
        answer_scales_(p.count) {}

  void run() {
    for (top_ = 0; top_ < p_.batch; top_ += lanes_) {
      rows_ = std::min(lanes_, p_.batch - top_);
      pack();
      if (p_.losses) first_pass();
      if (p_.d_features) second_pass();
    }
    if (!p_.loss) return;
    double sum = 0, labelled = 0;
    for (int64_t row = 0; row < p_.batch; ++row) add_row(p_, row, sum, labelled);
    finish_batch(p_, sum, labelled);
  }

 private:
  // A run of answers, with the place for its tile.
  struct Block {
    int64_t part, first;
    int slot;
    Tile<float> tile;
  };

  int64_t part_start(int64_t part) const { return part * p_.count / parts_; }
  const float* answer(int64_t a) const { return p_.answers + a * p_.width; }

  template <class Visit>
  void for_each_block(Visit visit) const {
    parallel_for(
        workers_, parts_, double(p_.count) * lanes_ * p_.width, [&](int64_t part, int slot) {
          const int64_t end = part_start(part + 1);
          for (int64_t first = part_start(part); first < end; first += kBlock) {
            float* data = &logits_[(keeps_ ? first : slot * kBlock) * lanes_];
            visit(Block{part, first, slot, {data, std::min(kBlock, end - first), rows_, lanes_}});
          }
        });
  }

  // Calls visit(answer in the block, row in the strip, score) for each target that is not zero.
  template <class Visit>
  void for_each_target(const Block& block, Visit visit) const {
    const int64_t count = block.tile.rows;
    for (int64_t b = 0; b < rows_; ++b) {
      if (p_.indices) {
        const int64_t index = p_.indices[top_ + b];
        if (index >= block.first && index < block.first + count) visit(index - block.first, b, 1.f);
        continue;
      }
      const float* scores = p_.scores + (top_ + b) * p_.count + block.first;
      uint32_t any = 0;  // scores are mostly zero, and this loop vectorises
      for (int64_t a = 0; a < count; ++a) any |= bits_as<uint32_t>(scores[a]);
      for (int64_t a = 0; any && a < count; ++a) {
        if (scores[a] != 0) visit(a, b, scores[a]);
      }
    }
  }

  void pack() {
    parallel_for(
        workers_, ceil_div(rows_, kPanel), 48. * rows_ * p_.width, [&](int64_t panel, int) {
          const int64_t first = panel * kPanel, count = std::min<int64_t>(kPanel, rows_ - first);
          for (int64_t b = first; b < first + count; ++b) {
            const float* from = p_.features + (top_ + b) * p_.width;
            const float scale = feature_scales_[b] =
                inverse_norm(kernels().squared_norm(from, p_.width));
            float* to = &units_[b * stride_];
            for (int64_t k = 0; k < p_.width; ++k) to[k] = from[k] * scale;
            std::fill(to + p_.width, to + stride_, 0.f);
          }
          kernels().pack_panel({&units_[first * stride_], count, p_.width, stride_},
                               &panels_[first * p_.width]);
        });
  }

  void compute_logits(const Block& block, float* peaks, float* sums) const {
    kernels().dot(by_rows(answer(block.first), p_.width), by_panels(panels_.get(), p_.width),
                  p_.width, block.tile, false);
    // After the product, which has hidden the wait for these rows behind its arithmetic.
    for (int64_t a = block.first; top_ == 0 && a < block.first + block.tile.rows; ++a) {
      answer_scales_[a] = inverse_norm(kernels().squared_norm(answer(a), p_.width));
    }
    kernels().logits(block.tile, &answer_scales_[block.first], logit_scale(p_), peaks, sums);
  }

  void first_pass() const {
    std::vector<NceTotals> totals(parts_ * lanes_);
    for_each_block([&](const Block& block) {
      float peaks[kStrip], sums[kStrip];
      compute_logits(block, peaks, sums);
      NceTotals* own = &totals[block.part * lanes_];
      for (int64_t b = 0; b < rows_; ++b) own[b] = merged(own[b], {peaks[b], sums[b]});
      for_each_target(block, [&](int64_t a, int64_t b, float score) {
        own[b].mass += score;
        own[b].reward += double(score) * block.tile.data[a * lanes_ + b];
      });
    });
    for (int64_t b = 0; b < rows_; ++b) {
      NceTotals all;
      for (int64_t part = 0; part < parts_; ++part) all = merged(all, totals[part * lanes_ + b]);
      finish_row(p_, top_ + b, all);
    }
  }

  void second_pass() const {
    float peaks[kStrip] = {}, factors[kStrip] = {};
    for (int64_t b = 0; b < rows_; ++b) {
      peaks[b] = p_.rows[top_ + b].peak;
      factors[b] = p_.rows[top_ + b].share * row_weight(p_, top_ + b);
    }
    for_each_block([&](const Block& block) {
      const Tile<float>& tile = block.tile;
      const float* scales = &answer_scales_[block.first];
      if (!keeps_) compute_logits(block, nullptr, nullptr);
      kernels().softmax(tile, scales, peaks, factors);
      for_each_target(block, [&](int64_t a, int64_t b, float score) {
        tile.data[a * lanes_ + b] -= score * row_weight(p_, top_ + b) * scales[a];
      });
      kernels().dot(by_columns(answer(block.first), p_.width), by_columns(tile.data, lanes_),
                    tile.rows, {&pulls_[block.part * p_.width * lanes_], p_.width, rows_, lanes_},
                    block.first > part_start(block.part));
      if (p_.d_answers) write_answer_gradient(block);
    });
    write_feature_gradient();
  }

  void write_answer_gradient(const Block& block) const {
    float* pushes = &pushes_[block.slot * kBlock * stride_];
    kernels().dot(by_rows(block.tile.data, lanes_), by_columns(units_.get(), stride_), rows_,
                  {pushes, block.tile.rows, p_.width, stride_}, false);
    for (int64_t a = block.first; a < block.first + block.tile.rows; ++a, pushes += stride_) {
      kernels().project(pushes, answer(a), answer_scales_[a], p_.width, p_.d_answers + a * p_.width,
                        top_ > 0);
    }
  }

  void write_feature_gradient() const {
    const int64_t width = p_.width;
    parallel_for(
        workers_, ceil_div(rows_, kPanel), 16. * parts_ * rows_ * width, [&](int64_t panel, int) {
          const int64_t first = panel * kPanel, count = std::min<int64_t>(kPanel, rows_ - first);
          float* out = p_.d_features + (top_ + first) * width;
          for (int64_t k = 0; k < width; ++k) {
            float sums[kPanel] = {};
            for (int64_t part = 0; part < parts_; ++part) {
              const float* from = &pulls_[(part * width + k) * lanes_ + first];
              for (int b = 0; b < kPanel; ++b) sums[b] += from[b];
            }
            for (int64_t b = 0; b < count; ++b)
              out[b * width + k] = sums[b] * feature_scales_[first + b];
          }
          for (int64_t b = 0; b < count; ++b, out += width) {
            kernels().project(out, &units_[(first + b) * stride_], 1, width, out, false);
          }
        });
  }

  const NceLoss& p_;
  const Workers& workers_;
  const int64_t lanes_;   // rows in a full strip
  const int64_t stride_;  // an odd number of cache lines, so that rows spread over the cache
  const int64_t parts_;
  const bool keeps_;
  const Buffer<float> units_, panels_, logits_, pulls_, pushes_, answer_scales_;
  float feature_scales_[kStrip];
  int64_t top_ = 0, rows_ = 0;
};

}  // namespace

void nce_loss(const NceLoss& p, const Workers& workers) { Nce(p, workers).run(); }

}  // namespace tiles::cpu
