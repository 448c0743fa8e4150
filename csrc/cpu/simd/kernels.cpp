// Compiled once for each instruction set, with TILES_ISA as its name.

#include "cpu/simd/mmd.h"
#include "cpu/simd/nce.h"
#include "cpu/simd/product.h"

namespace tiles::cpu {

extern const Kernels TILES_ISA = {
    .name = TILES_ISA_NAME,
    .dot = product<Dot>,
    .grid_dot = product<GridDot>,
    .squared_distance = product<SquaredDistance>,
    .pack_panel = pack_panel,
    .round_to_grid = round_to_grid,
    .kernel_sums = kernel_sums,
    .gaussian_row = gaussian_row,
    .squared_norm = squared_norm,
    .logits = logits,
    .softmax = softmax,
    .project = project,
};

}  // namespace tiles::cpu
