// Prints the float32 GFLOP/s that a number of threads reach on fused multiply-adds alone, with the
// CPU's widest vectors. No matrix product can be faster.
#include <algorithm>
#include <array>
#include <chrono>
#include <cstdint>
#include <iostream>
#include <string>
#include <thread>
#include <vector>

namespace {

// Many short trials, so that on a shared machine some have the cores to themselves.
constexpr int64_t kRounds = 3'000'000;
constexpr int kTrials = 400;

using Floats4 [[gnu::vector_size(16)]] = float;
using Floats8 [[gnu::vector_size(32)]] = float;
using Floats16 [[gnu::vector_size(64)]] = float;

/// Gives the operations done. The chains are independent, and enough to hide each one's latency.
template <class Vector, int kChains>
[[gnu::always_inline]] inline double multiply_add() {
  // Volatile, so that the compiler can neither compute the result nor discard it.
  volatile float opaque = 0.5F;
  const Vector half = Vector{} + opaque;
  std::array<Vector, kChains> chains;
  for (Vector& chain : chains) chain = Vector{} + opaque;
  for (int64_t round = 0; round < kRounds; ++round) {
#pragma GCC unroll 24
    for (int i = 0; i < kChains; ++i) chains[i] = chains[i] * half + half;
  }
  Vector total{};
  for (const Vector& chain : chains) total += chain;
  constexpr int kLanes = sizeof(Vector) / sizeof(float);
  for (int lane = 0; lane < kLanes; ++lane) opaque = total[lane];
  return 2.0 * kRounds * kChains * kLanes;
}

#if defined(__x86_64__)
[[gnu::target("avx512f")]] double with_avx512() { return multiply_add<Floats16, 24>(); }
[[gnu::target("avx2,fma")]] double with_avx2() { return multiply_add<Floats8, 12>(); }

double with_widest_vectors(bool only_avx2) {
  if (!only_avx2 && __builtin_cpu_supports("avx512f")) return with_avx512();
  return __builtin_cpu_supports("avx2") ? with_avx2() : multiply_add<Floats4, 12>();
}
#else
double with_widest_vectors(bool /*only_avx2*/) { return multiply_add<Floats4, 24>(); }
#endif

double gigaflops(int thread_count, bool only_avx2) {
  std::vector<double> operations(thread_count);
  const auto start = std::chrono::steady_clock::now();
  {
    std::vector<std::jthread> threads;
    threads.reserve(thread_count);
    for (double& done : operations)
      threads.emplace_back([=, &done] { done = with_widest_vectors(only_avx2); });
  }
  const std::chrono::duration<double, std::nano> taken = std::chrono::steady_clock::now() - start;
  return operations[0] * thread_count / taken.count();
}

}  // namespace

int main(int argc, char** argv) {
  const bool only_avx2 = argc == 3 && std::string(argv[2]) == "avx2";
  const int thread_count = argc == 2 || only_avx2 ? std::stoi(argv[1]) : 0;
  if (thread_count < 1) {
    std::cerr << "usage: fma_peak THREADS [avx2]\n";
    return 2;
  }
  double best = 0;
  for (int trial = 0; trial < kTrials; ++trial)
    best = std::max(best, gigaflops(thread_count, only_avx2));
  std::cout << best << '\n';
}
