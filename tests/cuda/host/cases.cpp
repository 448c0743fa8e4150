// Runs one CUDA operation on the host, on random input, and prints its worst relative error
// against a float64 reference. Arguments: the operation, then its sizes and switches.

#include <algorithm>
#include <cstdio>
#include <numeric>
#include <random>
#include <string>
#include <vector>

#include "cuda/hardware.cuh"
#include "cuda/operations.h"
#include "fibers.h"

using namespace tiles;
using std::vector;

namespace {

std::mt19937 generator(0);

vector<float> normal(int64_t count) {
  vector<float> values(count);
  for (float& value : values) value = std::normal_distribution<float>()(generator);
  return values;
}

vector<float> unwritten(int64_t count) { return vector<float>(count, NAN); }

template <class T>
double error(const vector<T>& found, const vector<double>& wanted, double floor = 1e-30) {
  double worst = 0, largest = floor;
  for (size_t i = 0; i < found.size(); ++i) {
    worst =
        std::isnan(double(found[i])) ? INFINITY : std::max(worst, std::abs(found[i] - wanted[i]));
    largest = std::max(largest, std::abs(wanted[i]));
  }
  return worst / largest;
}

template <class Loss>
void run(const Loss& p) {
  vector<char> workspace(cuda::workspace_bytes(p), '\xff');  // NaN until written
  cuda::run(p, workspace.data(), 0);
}

double mmd_loss(int batch, int n, int m, int width, bool biased, int offset) {
  vector<float> x = normal(batch * n * width), y = normal(batch * m * width), bandwidths;
  for (float& value : y) value = 1.5f * value + offset;
  for (int i = 0; i < 2 * batch; ++i) bandwidths.push_back(std::sqrt(width) * (1 + 0.4 * i));
  const int size = n + m;
  vector<float> loss = unwritten(batch), gradient = unwritten(batch * size * width);
  run(MmdLoss{x.data(),
              y.data(),
              bandwidths.data(),
              loss.data(),
              gradient.data(),
              batch,
              n,
              m,
              width,
              2,
              biased,
              {}});

  vector<double> wanted_loss(batch), wanted_gradient(gradient.size());
  for (int b = 0; b < batch; ++b) {
    const auto row = [&](int i) {
      return i < n ? &x[(b * n + i) * width] : &y[(b * m + i - n) * width];
    };
    for (int pair = 0; pair < size * size; ++pair) {
      const int i = pair / size, j = pair % size, own = i < n ? n : m;
      if (i == j && !biased) continue;
      const double sign = (i < n) != (j < n) ? -1. / n / m : 1. / own / (own - !biased);
      double squared = 0, slope = 0;
      for (int k = 0; k < width; ++k) squared += std::pow(double(row(i)[k]) - row(j)[k], 2);
      for (const double bandwidth : {bandwidths[2 * b], bandwidths[2 * b + 1]}) {
        const double term = sign * std::exp(-squared / (2 * bandwidth * bandwidth)) / 2;
        wanted_loss[b] += term;
        slope += 2 * term / (bandwidth * bandwidth);
      }
      for (int k = 0; k < width; ++k) {
        wanted_gradient[(b * size + i) * width + k] += slope * (double(row(j)[k]) - row(i)[k]);
      }
    }
  }
  return std::max(error(loss, wanted_loss, 0.1), error(gradient, wanted_gradient));
}

// Forward alone, then backward from its rows with uneven upstream weights.
double nce_loss(int batch, int count, int width, bool soft, int sharpness) {
  vector<float> features = normal(batch * width), answers = normal(count * width);
  vector<float> upstream = normal(batch), scores(batch * count);
  std::fill_n(answers.begin(), width, 0.f);
  vector<int64_t> indices(batch, -100);
  for (int b = 1; b < batch; ++b) {
    scores[b * count + (indices[b] = b == 1 ? count - 1 : generator() % count)] = 1;
    if (soft) scores[b * count + generator() % count] += 0.3f;
  }
  vector<float> losses = unwritten(batch), d_features = unwritten(features.size()),
                d_answers = unwritten(answers.size());
  vector<NceRow> rows(batch);
  float mean = NAN, divisor = NAN;
  NceLoss p{features.data(),
            answers.data(),
            soft ? nullptr : indices.data(),
            soft ? scores.data() : nullptr,
            nullptr,
            losses.data(),
            rows.data(),
            &mean,
            &divisor,
            nullptr,
            nullptr,
            batch,
            count,
            width,
            1.f / sharpness,
            true};
  run(p);
  p.losses = nullptr, p.upstream = upstream.data();
  p.d_features = d_features.data(), p.d_answers = d_answers.data();
  run(p);

  const auto dot = [&](const float* a, const float* b) {
    return std::inner_product(a, a + width, b, 0., std::plus<double>(), std::multiplies<double>());
  };
  const auto norm = [&](const float* a) { return dot(a, a) ? std::sqrt(dot(a, a)) : 1; };
  vector<double> wanted(batch), to_features(features.size()), to_answers(answers.size());
  for (int b = 0; b < batch; ++b) {
    const float* f = &features[b * width];
    const auto cosine = [&](const float* v) { return dot(f, v) / norm(f) / norm(v); };
    double sum = 0, mass = 0;
    for (int a = 0; a < count; ++a)
      sum += std::exp(cosine(&answers[a * width]) * sharpness), mass += scores[b * count + a];
    for (int a = 0; a < count; ++a) {
      const float* v = &answers[a * width];
      const double c = cosine(v), score = scores[b * count + a], f_norm = norm(f), v_norm = norm(v);
      const double slope = (mass * std::exp(c * sharpness) / sum - score) * sharpness * upstream[b];
      wanted[b] += score * (std::log(sum) - c * sharpness);
      for (int k = 0; k < width; ++k) {
        to_features[b * width + k] += slope * (v[k] / v_norm - c * f[k] / f_norm) / f_norm;
        to_answers[a * width + k] += slope * (f[k] / f_norm - c * v[k] / v_norm) / v_norm;
      }
    }
  }
  const double wanted_mean = std::accumulate(wanted.begin(), wanted.end(), 0.) / (batch - 1);
  return std::max({error(losses, wanted), error(vector{mean, divisor}, {wanted_mean, batch - 1.}),
                   error(d_features, to_features), error(d_answers, to_answers)});
}

// Random grid points of the largest norm allowed, with every eleventh masked, in bins of five.
struct Points {
  vector<int16_t> values;
  vector<uint32_t> words, norms, masks;
  vector<int32_t> bins;
  vector<uint64_t> sums;

  Points(int rows, int depth) : words(round_up(rows, kPanel) * depth), norms(rows), sums(2 * rows) {
    for (int i = 0; i < rows; ++i) {
      const vector<float> row = normal(2 * depth);
      const double scale =
          32600 / std::sqrt(std::inner_product(row.begin(), row.end(), row.begin(), 0.));
      for (int k = 0; k < 2 * depth; ++k) {
        const int16_t value = values.emplace_back(row[k] * scale);
        words[(i / kPanel * depth + k / 2) * kPanel + i % kPanel] |= uint32_t(uint16_t(value))
                                                                     << k % 2 * 16;
        norms[i] += value * value;
      }
      masks.push_back(i % 11 == 10 ? 0 : ~0u);
      bins.push_back(i / 5);
    }
  }
  Grid grid(int depth) const {
    return {words.data(), norms.data(), masks.data(), int64_t(bins.size()), depth};
  }
  Side side() { return {int64_t(bins.size()), sums.data(), bins.data(), bins.back() + 1}; }
};

// With m = 0, x against itself.
double mmd_sums(int n, int m, int depth) {
  Points x(n, depth), other(m, depth), &y = m ? other : x;
  const float rates[] = {1e-9f, 4e-9f};
  const int64_t across = y.side().bin_count, columns = y.side().rows;
  vector<uint64_t> bins(x.side().bin_count * across);
  // With too little room it adds nothing. With just enough, it first drops a grid that it has kept.
  cuda::DeviceGrids kept;
  const auto add = [&](Points& a, Points& b, uint64_t* bin_sums) {
    return cuda::mmd_sums(a.grid(depth), b.grid(depth),
                          {a.side(), b.side(), &a == &b, rates, 2, bin_sums}, kept, [] {});
  };
  allocations_left = 1;
  if (add(x, y, bins.data())) return INFINITY;
  allocations_left += m ? 2 : 1;
  Points earlier(3, depth);
  if (!add(earlier, earlier, nullptr) || !add(x, y, bins.data())) return INFINITY;

  vector<double> x_sums(x.sums.size()), y_sums(y.sums.size()), bin_sums(bins.size());
  for (int pair = 0; pair < n * columns; ++pair) {
    const int i = pair / columns, j = pair % columns;
    double squared = 0;
    for (int k = 0; k < 2 * depth; ++k)
      squared += std::pow(x.values[2 * i * depth + k] - y.values[2 * j * depth + k], 2);
    for (int s = 0; s < 2 && x.masks[i] && y.masks[j]; ++s) {
      const double value = kOne * std::exp2(-rates[s] * squared / 2);
      x_sums[s * n + i] += value, y_sums[s * columns + j] += value;
      bin_sums[i / 5 * across + j / 5] += value;
    }
  }
  return std::max({error(x.sums, x_sums), error(y.sums, y_sums), error(bins, bin_sums)});
}

}  // namespace

int main(int, char** arguments) {
  const std::string name = arguments[1];
  const auto at = [&](int i) { return std::stoi(arguments[i + 2]); };
  for (const bool reversed : {false, true}) {
    fibers::reversed = reversed;
    generator.seed(0);
    std::printf("%.17g\n", name == "mmd_loss"   ? mmd_loss(at(0), at(1), at(2), at(3), at(4), at(5))
                           : name == "nce_loss" ? nce_loss(at(0), at(1), at(2), at(3), at(4))
                                                : mmd_sums(at(0), at(1), at(2)));
  }
}
