// Launches, workspaces and warp reductions.
#pragma once

#include <stdexcept>
#include <string>

#include "cuda/hardware.cuh"
#include "formulas.h"

namespace tiles::cuda {

constexpr int kWarp = 32, kWarps = 4, kThreads = kWarp * kWarps;

inline void check(cudaError_t status) {
  if (status != cudaSuccess)
    throw std::runtime_error(std::string("CUDA: ") + cudaGetErrorString(status));
}

template <class Kernel, class... Arguments>
void launch(Kernel kernel, int64_t blocks, uintptr_t stream, Arguments... arguments) {
  if (blocks > INT32_MAX) throw std::length_error("the input is too large for one CUDA launch");
  enqueue(kernel, unsigned(blocks), kThreads, reinterpret_cast<cudaStream_t>(stream), arguments...);
  check(cudaGetLastError());
}

// Cuts arrays out of one allocation. Over a null pointer it only adds up their sizes.
class Arena {
 public:
  explicit Arena(char* base) : base_(reinterpret_cast<uintptr_t>(base)) {}

  template <class T>
  T* take(int64_t count) {
    T* array = reinterpret_cast<T*>(base_ + bytes_);
    bytes_ += round_up(count * sizeof(T), 256);
    return array;
  }
  int64_t bytes() const { return bytes_; }

 private:
  uintptr_t base_;
  int64_t bytes_ = 0;
};

__device__ __forceinline__ int lane() { return threadIdx.x % kWarp; }
__device__ __forceinline__ int warp() { return threadIdx.x / kWarp; }

// For kernels that give each row a warp, launched with ceil_div(rows, kWarps) blocks.
__device__ __forceinline__ int64_t warp_row() { return int64_t(blockIdx.x) * kWarps + warp(); }

template <class T>
__device__ __forceinline__ T from_lane_xor(T value, int mask) {
  return __shfl_xor_sync(0xffffffff, value, mask);
}

template <class T>
__device__ __forceinline__ T warp_sum(T value) {
  for (int mask = kWarp / 2; mask > 0; mask /= 2) value += from_lane_xor(value, mask);
  return value;
}

}  // namespace tiles::cuda
