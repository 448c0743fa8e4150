// The operations on a CUDA device of compute capability 8.0 or more. All are deterministic.
// A build without nvcc links no_cuda.cpp instead.
#pragma once

#include <functional>
#include <map>
#include <memory>

#include "mmd_loss.h"
#include "mmd_sums.h"
#include "nce_loss.h"

namespace tiles::cuda {

bool built();

// Whether the kernels can run on the current device. False without a driver.
bool usable();

// The device's copies of grids, by their words. They are kept for later blocks while there is room.
struct DeviceGrid;
using DeviceGrids = std::map<const uint32_t*, std::shared_ptr<const DeviceGrid>>;

// Adds the pairs of two grid points. All pointers are the host's; `poll` throws to stop the work.
// False, with nothing added, if the device has too little free memory.
bool mmd_sums(const Grid& x, const Grid& y, const MmdSums& p, DeviceGrids& kept,
              const std::function<void()>& poll);

// The losses take device pointers and a workspace of the stated bytes, and only enqueue work.
int64_t workspace_bytes(const MmdLoss& p);
void run(const MmdLoss& p, char* workspace, uintptr_t stream);

int64_t workspace_bytes(const NceLoss& p);
void run(const NceLoss& p, char* workspace, uintptr_t stream);

}  // namespace tiles::cuda
