// Binds the choice of a device, and what a device tells of itself.
#include <nanobind/stl/string.h>

#include "bindings.h"
#include "core/host.h"
#include "gil.h"
#include "runtime/backend.h"
#include "trace/tensor_data.h"
#include "trace/trace.h"

namespace plait::python {
namespace {

/// A context manager that can be entered any number of times, from any thread.
struct OnDevice {
  Device device;
};

thread_local std::vector<std::unique_ptr<DeviceScope>> open_scopes;

std::vector<std::string> names_of(const std::vector<Device>& all) {
  std::vector<std::string> names(all.size());
  std::ranges::transform(all, names.begin(), [](Device device) { return to_string(device); });
  return names;
}

void bind_scope(nb::module_& module) {
  nb::class_<OnDevice>(
      module, "device",
      "Under it, this thread's ops run on the device, and new tensors and variables\n"
      "are made there. Operands that lie elsewhere are copied.")
      .def(
          "__init__",
          [](OnDevice* self, Raw<std::string> name) {
            new (self) OnDevice{Parameter<Device>::convert("device", name.value)};
          },
          "name"_a)
      .def("__enter__",
           [](const OnDevice& self) {
             open_scopes.push_back(std::make_unique<DeviceScope>(self.device));
           })
      .def(
          "__exit__",
          [](const OnDevice& /*self*/, const nb::args& /*error*/) {
            if (open_scopes.empty()) fail("this context is not open on this thread.");
            open_scopes.pop_back();
          },
          nb::sig("def __exit__(self, *error: object) -> None"));
}

void bind_facts(nb::module_& module) {
  nb::class_<DeviceInfo>(module, "DeviceInfo", "What a device is.")
      .def_ro("name", &DeviceInfo::name)
      .def_ro("is_simulated", &DeviceInfo::is_simulated)
      .def_ro("compute_capability", &DeviceInfo::compute_capability)
      .def_ro("driver_version", &DeviceInfo::driver_version)
      .def_ro("nvrtc_version", &DeviceInfo::nvrtc_version);
  nb::class_<DeviceStats>(module, "DeviceStats", "A device's counters at one moment.")
      .def_ro("live_bytes", &DeviceStats::live_bytes)
      .def_ro("peak_bytes", &DeviceStats::peak_bytes)
      .def_ro("total_bytes", &DeviceStats::total_bytes)
      .def_ro("driver_bytes", &DeviceStats::driver_bytes)
      .def_ro("kernels_compiled", &DeviceStats::kernels_compiled)
      .def_ro("kernels_cached", &DeviceStats::kernels_cached)
      .def_ro("launches", &DeviceStats::launches)
      .def_ro("bytes_to_device", &DeviceStats::bytes_to_device)
      .def_ro("bytes_to_host", &DeviceStats::bytes_to_host)
      .def("__repr__", [](const DeviceStats& now) {
        return fmt::format(
            "DeviceStats(live_bytes={}, peak_bytes={}, total_bytes={}, driver_bytes={}, "
            "kernels_compiled={}, kernels_cached={}, launches={}, bytes_to_device={}, "
            "bytes_to_host={})",
            now.live_bytes, now.peak_bytes, now.total_bytes, now.driver_bytes, now.kernels_compiled,
            now.kernels_cached, now.launches, now.bytes_to_device, now.bytes_to_host);
      });
  def(
      module, "device_info",
      [](std::optional<Device> device) { return device_info(device ? *device : default_device()); },
      "device"_a = nb::none(), "The name and the versions of a device, or of the default one.");
  def(
      module, "device_stats",
      [](std::optional<Device> device) {
        const WithoutGil release;
        return device_stats(device ? *device : default_device());
      },
      "device"_a = nb::none(), "Waits for a device, or the default one, and gives its counters.");
}

/// As an argument of a call is, but sent now.
Tensor send(Raw<nb::handle> value, Device device) {
  const Tensor x = to_arguments(nb::list(nb::make_tuple(value.value)))[0];
  const WithoutGil release;
  return to_device(x, device);
}

}  // namespace

void bind_device(nb::module_& module) {
  for (const nb::handle folder : nb::module_::import_("sys").attr("path")) {
    const nb::object path = nb::module_::import_("os").attr("fsencode")(nb::str(folder));
    host().package_folders.emplace_back(nb::borrow<nb::bytes>(path).c_str());
  }
  bind_scope(module);
  bind_facts(module);
  module.def(
      "devices", [] { return names_of(devices()); },
      "'cpu', then 'cuda:0' and so on for each GPU that the driver has.");
  module.def(
      "default_device", [] { return to_string(default_device()); },
      "That of the innermost `plait.device`, else what PLAIT_DEVICE names, else 'cpu'.");
  module.def("unscoped_device", [] { return to_string(runtime::unscoped_device()); });
  module.def("gpus_in_use", [] { return names_of(runtime::gpus_in_use()); });
  module.def("is_device_scoped", [] { return scoped_device().has_value(); });
  module.def("synchronize", synchronize, nb::call_guard<WithoutGil>(),
             "Waits for the work that is queued on every GPU in use.");
  module.def("tf32_enabled", tf32_enabled, "Whether float32 products on a GPU may use TF32.");
  def(module, "set_tf32_enabled", set_tf32_enabled, "enabled"_a,
      "With False, float32 products on a GPU keep all their digits, and are slower.");
  def(module, "send", send, "value"_a, "device"_a,
      "An array or a tensor on a GPU, with the type that it has as an argument of a call.");
}

}  // namespace plait::python
