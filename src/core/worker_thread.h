// Starts the threads that help with work which their starter could also do alone.
#pragma once

#include <functional>

namespace plait {

/// Runs `body` on a detached thread that takes no signals. Gives false if the system has no thread,
/// or too little memory, to spare. `set_up` runs there before this returns, while memory is
/// certain: it should touch the thread-local variables with destructors that `body` uses.
bool start_worker(std::function<void()> body, void (*set_up)() = nullptr) noexcept;

}  // namespace plait
