// Cross-entropy over the cosines of each feature row with every answer (MUTANT, Eq. 2).
//
// Logits are kept in base 2: z = cosine * log2(e) / temperature. A first pass over the answers
// finds each row's normaliser. A second turns tiles of z into weights, and multiplies them with
// the features for the answers' gradient and with the answers for the features' gradient.
#pragma once

#include <cmath>

#include "formulas.h"

namespace tiles {

constexpr int64_t kNoTarget = -100;  // as in torch's cross-entropy

// What the second pass needs to know of a row.
struct NceRow {
  float peak;   // the largest logit
  float share;  // the target's mass over sum 2^(z - peak)
};

struct NceLoss {
  const float* features;   // (batch, width)
  const float* answers;    // (count, width)
  const int64_t* indices;  // (batch,), or null. No value can misdirect a read
  const float* scores;     // (batch, count), or null
  const float* upstream;   // (batch,) weights of the rows' losses in the gradient; null for ones
  float* losses;           // (batch,); null when `rows` holds the result of an earlier first pass
  NceRow* rows;            // (batch,)
  float* loss;             // the sum of the losses over the divisor; null for neither
  float* divisor;          // for a mean, the number of rows with a target; at least 1
  float* d_features;       // like features; null for no second pass
  float* d_answers;        // like answers; null when they are frozen
  int64_t batch, count, width;
  float temperature;
  bool mean;
};

// A row's running totals over some of the answers.
struct NceTotals {
  float peak = -INFINITY;
  double sum = 0;     // of 2^(z - peak)
  double mass = 0;    // of the target
  double reward = 0;  // of target * z
};

TILES_INLINE NceTotals merged(const NceTotals& a, const NceTotals& b) {
  const float peak = greater(a.peak, b.peak);
  const double a_sum = a.sum == 0 ? 0 : a.sum * power_of_two<uint32_t>(a.peak - peak);
  const double b_sum = b.sum == 0 ? 0 : b.sum * power_of_two<uint32_t>(b.peak - peak);
  return {peak, a_sum + b_sum, a.mass + b.mass, a.reward + b.reward};
}

TILES_INLINE void finish_row(const NceLoss& p, int64_t row, const NceTotals& t) {
  p.losses[row] = float((t.mass * t.peak - t.reward) / kLog2E + t.mass * log(t.sum));
  p.rows[row] = {t.peak, float(t.mass / t.sum)};
}

TILES_INLINE void add_row(const NceLoss& p, int64_t row, double& sum, double& labelled) {
  sum += p.losses[row];
  labelled += p.rows[row].share != 0;
}

TILES_INLINE void finish_batch(const NceLoss& p, double sum, double labelled) {
  const double divisor = p.mean ? greater(labelled, 1.) : 1;
  *p.loss = float(sum / divisor);
  *p.divisor = float(divisor);
}

TILES_INLINE float logit_scale(const NceLoss& p) { return float(kLog2E / p.temperature); }

// The derivative of the weighted loss with respect to a cosine, over (probability - target).
TILES_INLINE float row_weight(const NceLoss& p, int64_t row) {
  return (p.upstream ? p.upstream[row] : 1.f) / p.temperature;
}

// A vector too short to have a direction is left as it is, so its gradient stays finite.
TILES_INLINE float inverse_norm(double squared_norm) {
  return squared_norm < 1e-70 ? 1.f : float(1 / sqrt(squared_norm));
}

}  // namespace tiles
