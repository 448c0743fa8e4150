#include <stdexcept>

#include "cuda/operations.h"

namespace tiles::cuda {
namespace {
[[noreturn]] void refuse() { throw std::runtime_error("this build has no CUDA kernels"); }
}  // namespace

bool built() { return false; }
bool usable() { return false; }
bool mmd_sums(const Grid&, const Grid&, const MmdSums&, DeviceGrids&,
              const std::function<void()>&) {
  refuse();
}
int64_t workspace_bytes(const MmdLoss&) { refuse(); }
void run(const MmdLoss&, char*, uintptr_t) { refuse(); }
int64_t workspace_bytes(const NceLoss&) { refuse(); }
void run(const NceLoss&, char*, uintptr_t) { refuse(); }

}  // namespace tiles::cuda
