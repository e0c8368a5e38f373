#include "driver/settings.h"

#include <charconv>
#include <cstdlib>

#include "driver/error.h"

namespace simulator {
namespace {

constexpr size_t kKiB = 1 << 10;
constexpr size_t kMiB = 1 << 20;
constexpr size_t kGiB = 1 << 30;

constexpr Card kCards[] = {
    {"t4", "T4", 75, 40, 1024, 64 * kKiB, 64 * kKiB, 4 * kMiB, 16 * kGiB},
    {"a100", "A100", 80, 108, 2048, 163 * kKiB, 164 * kKiB, 40 * kMiB, 40 * kGiB},
    {"sm86", "sm_86", 86, 82, 1536, 99 * kKiB, 100 * kKiB, 6 * kMiB, 24 * kGiB},
    {"h100", "H100", 90, 132, 2048, 227 * kKiB, 228 * kKiB, 50 * kMiB, 80 * kGiB},
};

std::string_view text_setting(const char* name, std::string_view fallback) {
  const char* value = std::getenv(name);
  return value && *value ? value : fallback;
}

size_t number_setting(const char* name, size_t fallback) {
  const std::string_view text = text_setting(name, "");
  if (text.empty()) return fallback;
  size_t value = 0;
  const std::from_chars_result result = std::from_chars(text.begin(), text.end(), value);
  if (result.ec != std::errc() || result.ptr != text.end()) {
    refuse(CUDA_ERROR_INVALID_VALUE, "{} is \"{}\", and must be a whole number", name, text);
  }
  return value;
}

}  // namespace

Settings Settings::from_environment() {
  const std::string_view key = text_setting("PLAIT_SIMULATOR_CARD", "h100");
  for (const Card& card : kCards) {
    if (card.key != key) continue;
    return {card, static_cast<int>(number_setting("PLAIT_SIMULATOR_DEVICES", 1)),
            number_setting("PLAIT_SIMULATOR_MEMORY", card.memory_bytes)};
  }
  refuse(CUDA_ERROR_INVALID_VALUE,
         "PLAIT_SIMULATOR_CARD is \"{}\", and must be t4, a100, sm86 or h100", key);
}

int driver_version() {
  return static_cast<int>(number_setting("PLAIT_SIMULATOR_DRIVER_VERSION", 13000));
}

}  // namespace simulator
