// Launches, workspaces and reductions.
#pragma once

#include <cmath>
#include <stdexcept>
#include <string>
#include <type_traits>

#include "cuda/hardware.cuh"
#include "formulas.h"

namespace tiles::cuda {

constexpr int kWarp = 32, kWarps = 4, kThreads = kWarp * kWarps;

inline void check(cudaError_t status) {
  if (status != cudaSuccess)
    throw std::runtime_error(std::string("CUDA: ") + cudaGetErrorString(status));
}

template <class Kernel, class... Arguments>
void launch_with(int shared_bytes, Kernel kernel, int64_t blocks, uintptr_t stream,
                 Arguments... arguments) {
  if (blocks > INT32_MAX) throw std::length_error("the input is too large for one CUDA launch");
  enqueue(kernel, unsigned(blocks), kThreads, shared_bytes, reinterpret_cast<cudaStream_t>(stream),
          arguments...);
  check(cudaGetLastError());
}

template <class Kernel, class... Arguments>
void launch(Kernel kernel, int64_t blocks, uintptr_t stream, Arguments... arguments) {
  launch_with(0, kernel, blocks, stream, arguments...);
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

template <class T>
__device__ __forceinline__ T from_lane_xor(T value, int mask) {
  return __shfl_xor_sync(0xffffffff, value, mask);
}

// Over each run of `Lanes` lanes.
template <int Lanes = kWarp, class T>
__device__ __forceinline__ T warp_sum(T value) {
  for (int mask = Lanes / 2; mask > 0; mask /= 2) value += from_lane_xor(value, mask);
  return value;
}

template <int Lanes = kWarp>
__device__ __forceinline__ float warp_max(float value) {
  for (int mask = Lanes / 2; mask > 0; mask /= 2) value = fmaxf(value, from_lane_xor(value, mask));
  return value;
}

template <class T>
__device__ __forceinline__ T block_sum(T value) {
  __shared__ T sums[kWarps];
  value = warp_sum(value);
  __syncthreads();
  if (lane() == 0) sums[warp()] = value;
  __syncthreads();
  return warp_sum<kWarps>(sums[lane() % kWarps]);
}

}  // namespace tiles::cuda
