// CUDA's threads as fibers on one host thread. Each warp runs as far ahead as it can, so a missing
// barrier gives a wrong result, and threads that disagree about a barrier stop the program.
#pragma once

#include <functional>

struct Index {
  unsigned x;
};
extern Index threadIdx, blockIdx;

namespace fibers {

constexpr int kWarp = 32, kThreads = 128;

// Whether blocks, warps and lanes take their turns last to first.
extern bool reversed;

void run(unsigned blocks, unsigned threads, const std::function<void()>& kernel);
void wait_for_block();
void wait_for_warp();

// How often this thread has waited for its warp.
unsigned warp_meetings();

}  // namespace fibers
