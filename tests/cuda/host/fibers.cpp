// Compiled without sanitizers, which would take each switch of stacks for a fault.

#include "fibers.h"

#include <ucontext.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>

Index threadIdx, blockIdx;

namespace fibers {

bool reversed = false;

namespace {

enum State { kReady, kAtWarp, kAtBlock, kDone };

struct Fiber {
  void* place[5];
  State state;
  bool started;
  unsigned meetings;
  alignas(64) char stack[1 << 17];
};

Fiber all[kThreads];
void* scheduler[5];
const std::function<void()>* body;

// The builtin jumps save no signal mask, and so are a hundred times cheaper than swapcontext.
[[gnu::noinline]] void jump(void** place) { __builtin_longjmp(place, 1); }

[[gnu::noinline]] void pause(State state) {
  all[threadIdx.x].state = state;
  if (!__builtin_setjmp(all[threadIdx.x].place)) jump(scheduler);
}

void serve() {
  for (;; pause(kDone)) (*body)();
}

[[gnu::noinline]] void resume(unsigned thread) {
  Fiber& fiber = all[threadIdx.x = thread];
  if (__builtin_setjmp(scheduler)) return;
  if (fiber.started) jump(fiber.place);
  fiber.started = true;
  ucontext_t context;
  getcontext(&context);
  context.uc_stack = {.ss_sp = fiber.stack, .ss_flags = 0, .ss_size = sizeof fiber.stack};
  makecontext(&context, serve, 0);
  setcontext(&context);
}

unsigned in_turn(unsigned i, unsigned count) { return reversed ? count - 1 - i : i; }

State agreed_state(unsigned first, unsigned count) {
  const auto agrees = [&](const Fiber& fiber) { return fiber.state == all[first].state; };
  if (!std::all_of(all + first, all + first + count, agrees)) {
    std::fputs("threads disagree about a barrier\n", stderr);
    std::abort();
  }
  return all[first].state;
}

void run_warp(unsigned first) {
  do {
    for (unsigned lane = 0; lane < kWarp; ++lane) resume(first + in_turn(lane, kWarp));
  } while (agreed_state(first, kWarp) == kAtWarp);
}

}  // namespace

void run(unsigned blocks, unsigned threads, const std::function<void()>& kernel) {
  if (blocks == 0 || threads % kWarp || threads > std::size(all)) std::abort();
  body = &kernel;
  for (unsigned block = 0; block < blocks; ++block) {
    blockIdx.x = in_turn(block, blocks);
    do {
      for (unsigned w = 0; w < threads / kWarp; ++w) run_warp(in_turn(w, threads / kWarp) * kWarp);
    } while (agreed_state(0, threads) == kAtBlock);
  }
}

void wait_for_block() { pause(kAtBlock); }

void wait_for_warp() {
  ++all[threadIdx.x].meetings;
  pause(kAtWarp);
}

unsigned warp_meetings() { return all[threadIdx.x].meetings; }

}  // namespace fibers
