#include <pybind11/numpy.h>

#include "bindings/engine.h"
#include "cpu/distances.h"

namespace tiles {
namespace {

template <class T>
using Array = py::array_t<T, py::array::c_style | py::array::forcecast>;

std::vector<cpu::Matrix> matrices_of(const std::vector<py::array>& arrays) {
  std::vector<cpu::Matrix> matrices;
  for (const py::array& a : arrays) {
    matrices.push_back({static_cast<const char*>(a.data()), a.shape(0), a.shape(1), a.strides(0),
                        a.strides(1), a.dtype().kind(), int(a.itemsize())});
  }
  return matrices;
}

Array<uint64_t> zeros(int64_t rows, int64_t columns) {
  Array<uint64_t> array({rows, columns});
  std::fill_n(array.mutable_data(), array.size(), 0);
  return array;
}

Array<double> pairwise_distances(const std::vector<py::array>& arrays, double scale, int threads) {
  const std::vector<cpu::Matrix> matrices = matrices_of(arrays);
  std::vector<cpu::RowOf> rows;
  for (const cpu::Matrix& matrix : matrices) {
    for (int64_t row = 0; row < matrix.rows; ++row) rows.push_back({&matrix, row});
  }
  Array<double> out(rows.size() * (rows.size() - 1) / 2);
  double* data = out.mutable_data();
  {
    py::gil_scoped_release unlocked;
    cpu::pairwise_distances(rows, scale, {threads, false, check_signals}, data);
  }
  return out;
}

// Several datasets on one grid.
class Pool {
 public:
  Pool(std::vector<py::array> arrays, const std::vector<std::optional<Array<int64_t>>>& orders,
       const std::vector<double>& bandwidths, int threads)
      : arrays_(std::move(arrays)),
        matrices_(matrices_of(arrays_)),
        frame_(matrices_, bandwidths),
        workers_{threads, false, check_signals} {
    for (size_t i = 0; i < matrices_.size(); ++i) {
      std::vector<int64_t> order;
      if (orders[i]) order.assign(orders[i]->data(), orders[i]->data() + orders[i]->size());
      py::gil_scoped_release unlocked;
      points_.emplace_back(matrices_[i], std::move(order), frame_, workers_);
    }
  }

  std::optional<int64_t> first_bad_row(size_t i) const { return points_.at(i).first_bad_row(); }

  py::tuple sums(size_t i, size_t j, const std::optional<Array<int32_t>>& x_bins,
                 const std::optional<Array<int32_t>>& y_bins, bool on_gpu) {
    const cpu::Points &x = points_.at(i), &y = points_.at(j);
    const int bandwidths = int(frame_.rates.size());
    MmdSums p{side_of(x, x_bins),  side_of(y, y_bins), i == j,
              frame_.rates.data(), bandwidths,         nullptr};
    Array<uint64_t> x_sums = zeros(bandwidths, p.x.rows);
    Array<uint64_t> y_sums = p.symmetric ? x_sums : zeros(bandwidths, p.y.rows);
    Array<uint64_t> bin_sums = zeros(p.x.bin_count, p.y.bin_count);
    p.x.sums = x_sums.mutable_data();
    p.y.sums = y_sums.mutable_data();
    if (x_bins) p.bin_sums = bin_sums.mutable_data();
    {
      py::gil_scoped_release unlocked;
      const bool grid_done =
          on_gpu && cuda::mmd_sums(x.grid(), y.grid(), p, on_device_, check_signals);
      cpu::mmd_sums(frame_, x, y, p, grid_done, workers_);
    }
    return py::make_tuple(x_sums, y_sums, bin_sums);
  }

 private:
  static Side side_of(const cpu::Points& points, const std::optional<Array<int32_t>>& bins) {
    if (!bins) return {points.rows(), nullptr, nullptr, 0};
    return {bins->size(), nullptr, bins->data(), bins->at(bins->size() - 1) + 1};
  }

  const std::vector<py::array> arrays_;  // keeps the rows alive
  const std::vector<cpu::Matrix> matrices_;
  const cpu::Frame frame_;
  const cpu::Workers workers_;
  std::vector<cpu::Points> points_;
  cuda::DeviceGrids on_device_;
};

}  // namespace
}  // namespace tiles

PYBIND11_MODULE(_native, module) {
  using namespace tiles;
  bind_engine(module);
  module.attr("ONE") = int64_t(kOne);
  module.attr("MOST_CONSTANTS") = kMostConstants;
  module.def("forked", cpu::forked);
  module.def("pairwise_distances", pairwise_distances);
  py::class_<Pool>(module, "Pool")
      .def(py::init<std::vector<py::array>, const std::vector<std::optional<Array<int64_t>>>&,
                    const std::vector<double>&, int>())
      .def("first_bad_row", &Pool::first_bad_row)
      .def("sums", &Pool::sums);
  const auto describe = [](std::array<uintptr_t, 5> at, int64_t batch, int64_t n, int64_t m,
                           int64_t width, int kernels, bool biased,
                           const std::vector<float>& constants) {
    MmdLoss p{.x = pointer<float>(at[0]),
              .y = pointer<float>(at[1]),
              .bandwidths = pointer<float>(at[2]),
              .loss = pointer<float>(at[3]),
              .gradient = pointer<float>(at[4]),
              .batch = batch,
              .n = n,
              .m = m,
              .width = width,
              .kernels = kernels,
              .biased = biased,
              .constants = {}};
    std::copy_n(constants.begin(), lesser<size_t>(constants.size(), kMostConstants), p.constants);
    return p;
  };
  bind_loss<MmdLoss>(module, "MmdLoss", cpu::mmd_loss).def(py::init(describe));
}
