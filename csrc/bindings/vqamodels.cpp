#include "bindings/engine.h"

PYBIND11_MODULE(_native, module) {
  using namespace tiles;
  bind_engine(module);
  module.attr("NO_TARGET") = kNoTarget;
  // Arrays that `at` does not name are null.
  const auto describe = [](std::map<std::string, uintptr_t> at, int64_t batch, int64_t count,
                           int64_t width, float temperature, bool mean) {
    return NceLoss{.features = pointer<float>(at["features"]),
                   .answers = pointer<float>(at["answers"]),
                   .indices = pointer<int64_t>(at["indices"]),
                   .scores = pointer<float>(at["scores"]),
                   .upstream = pointer<float>(at["upstream"]),
                   .losses = pointer<float>(at["losses"]),
                   .rows = pointer<NceRow>(at["rows"]),
                   .loss = pointer<float>(at["loss"]),
                   .divisor = pointer<float>(at["divisor"]),
                   .d_features = pointer<float>(at["d_features"]),
                   .d_answers = pointer<float>(at["d_answers"]),
                   .batch = batch,
                   .count = count,
                   .width = width,
                   .temperature = temperature,
                   .mean = mean};
  };
  bind_loss<NceLoss>(module, "NceLoss", cpu::nce_loss).def(py::init(describe));
}
