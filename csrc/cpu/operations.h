// The operations on the CPU. No result depends on the number of threads.
#pragma once

#include "cpu/points.h"
#include "mmd_loss.h"
#include "nce_loss.h"

namespace tiles::cpu {

// With `far_only`, pairs of two grid points are left out, for a GPU to add.
void mmd_sums(const Frame& frame, const Points& x, const Points& y, const MmdSums& p, bool far_only,
              const Workers& workers);

void mmd_loss(const MmdLoss& p, const Workers& workers);

void nce_loss(const NceLoss& p, const Workers& workers);

}  // namespace tiles::cpu
