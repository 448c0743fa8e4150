// What both extension modules expose. Python has checked types, shapes, devices and strides.
#pragma once

#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "cpu/kernels.h"
#include "cpu/operations.h"
#include "cuda/operations.h"

namespace tiles {

namespace py = pybind11;
using namespace py::literals;

// Raises KeyboardInterrupt, or whatever else a pending signal's handler raises.
inline void check_signals() {
  py::gil_scoped_acquire gil;
  if (PyErr_CheckSignals() != 0) throw py::error_already_set();
}

template <class T>
T* pointer(uintptr_t address) {
  return reinterpret_cast<T*>(address);
}

// Gives a loss's struct the methods that run it on either device.
template <class Loss>
py::class_<Loss> bind_loss(py::module_& module, const char* name,
                           void (*on_cpu)(const Loss&, const cpu::Workers&)) {
  const py::call_guard<py::gil_scoped_release> unlocked;
  return py::class_<Loss>(module, name, py::module_local())
      .def(
          "run_cpu",
          [on_cpu](const Loss& p, int threads) { on_cpu(p, {threads, true, check_signals}); },
          unlocked)
      .def("workspace_bytes", [](const Loss& p) { return cuda::workspace_bytes(p); })
      .def(
          "run_cuda",
          [](const Loss& p, uintptr_t workspace, uintptr_t stream) {
            cuda::run(p, pointer<char>(workspace), stream);
          },
          unlocked);
}

inline void bind_engine(py::module_& module) {
  module.def("instruction_sets", [] {
    std::vector<std::string> names;
    for (auto set = cpu::supported_kernels(); *set; ++set) names.emplace_back((*set)->name);
    return names;
  });
  module.def("use_instruction_set", [](const std::string& name) {
    for (auto set = cpu::supported_kernels(); *set; ++set) {
      if (name == (*set)->name) return cpu::choose_kernels(**set);
    }
    throw py::value_error("this processor has no instruction set named " + name);
  });
  module.def("cuda_built", cuda::built);
  module.def("cuda_usable", cuda::usable);
}

}  // namespace tiles
