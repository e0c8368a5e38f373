#include "trace/origin.h"

#include <vector>

#include "core/host.h"
#include "runtime/record/recorder.h"
#include "trace/numerics.h"
#include "trace/trace.h"

namespace plait {
namespace {

struct State {
  /// The path of each open layer, the innermost last.
  std::vector<std::string> layers = {""};
  std::shared_ptr<const ir::Origin> inherited;
  int open_gradients = 0;
  /// Ops come in runs from one line.
  std::shared_ptr<const ir::Origin> last;
};

thread_local State state;

}  // namespace

std::shared_ptr<const ir::Origin> current_origin(bool with_location) {
  if (state.inherited) return state.inherited;
  std::string location = with_location ? host().user_location() : "";
  const std::string& layer = state.layers.back();
  if (location.empty() && layer.empty()) return nullptr;
  if (!state.last || state.last->location != location || state.last->layer != layer) {
    state.last = std::make_shared<const ir::Origin>(ir::Origin{std::move(location), layer});
  }
  return state.last;
}

bool wants_origins() {
  return context().trace != nullptr || runtime::Recorder::is_on() || is_checking_numerics();
}

void enter_layer(const std::string& name) {
  std::string path = state.layers.back().empty() ? name : state.layers.back() + "/" + name;
  state.layers.push_back(std::move(path));
}

void leave_layer() {
  if (state.layers.size() > 1) state.layers.pop_back();
}

GradientOrigin::GradientOrigin(const std::shared_ptr<const ir::Origin>& forward)
    : outer_(state.inherited) {
  if (forward) state.inherited = forward;
  ++state.open_gradients;
}

GradientOrigin::~GradientOrigin() {
  state.inherited = std::move(outer_);
  --state.open_gradients;
}

bool GradientOrigin::is_open() { return state.open_gradients > 0; }

}  // namespace plait
