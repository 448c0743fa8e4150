#include "cuda/operations.h"
#include "cuda/runtime.cuh"

namespace tiles::cuda {

bool built() { return true; }

bool usable() {
  int device = 0, major = 0;
  const bool found =
      cudaGetDevice(&device) == cudaSuccess &&
      cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, device) == cudaSuccess;
  cudaGetLastError();  // a missing driver is not an error to report at the next launch
  return found && major >= 8;
}

}  // namespace tiles::cuda
