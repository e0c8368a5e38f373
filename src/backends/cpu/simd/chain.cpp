// The vector loop of a formula: all its steps on one block of a row, then on the next.
#include "backends/cpu/simd/loops.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/chain.cpp"
#include <hwy/foreach_target.h>

#include "backends/cpu/simd/math-inl.h"
#include "backends/cpu/simd/opcodes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace plait::cpu::HWY_NAMESPACE {
namespace {

using Floats = Vector<float>;

constexpr int64_t kWidth = kLanes<float>;

HWY_INLINE Floats all(float value) { return hn::Set(Tag<float>(), value); }

template <int vectors>
class Machine {
 public:
  HWY_INLINE Machine(float* const* at, int64_t column) : at_(at), column_(column) {
    PLAIT_UNROLL
    for (Floats& value : held_) value = all(0);
  }

  HWY_INLINE void run(const ChainStep& step) {
    using enum Opcode;
    if (step.loads) combine(step.first, [](Floats /*held*/, Floats x) HWY_ATTR { return x; });
    switch (step.opcode) {
      case Negative: unary<Negative>(); break;
      case Abs: unary<Abs>(); break;
      case Sign: unary<Sign>(); break;
      case Round: unary<Round>(); break;
      case RoundBFloat16: unary<RoundBFloat16>(); break;
      case RoundFloat16: unary<RoundFloat16>(); break;
      case Sqrt: unary<Sqrt>(); break;
      case Rsqrt: unary<Rsqrt>(); break;
      case Relu: unary<Relu>(); break;
      case Invert: invert(); break;
      case Exp: in_place<Exp>(step); break;
      case Sigmoid: in_place<Sigmoid>(step); break;

      case Add: symmetric<Add>(step); break;
      case And:
      case Multiply: symmetric<Multiply>(step); break;
      case Equal: symmetric<Equal>(step); break;
      case NotEqual: symmetric<NotEqual>(step); break;
      case Subtract: binary<Subtract>(step); break;
      case Divide: binary<Divide>(step); break;
      case Minimum: binary<Minimum>(step); break;
      case Or:
      case Maximum: binary<Maximum>(step); break;
      case Gate: binary<Gate>(step); break;
      case Less: binary<Less>(step); break;
      case LessEqual: binary<LessEqual>(step); break;
      case Select: select(step); break;
      default: call(step.function);
    }
    if (step.stores) store(address(step.result));
  }

 private:
  HWY_INLINE float* address(ChainStep::Operand operand) const {
    return at_[operand.place] + (column_ & operand.moves);
  }

  HWY_INLINE void store(float* to) const {
    PLAIT_UNROLL
    for (int i = 0; i < vectors; ++i) hn::StoreU(held_[i], Tag<float>(), to + i * kWidth);
  }

  template <class Function>
  HWY_INLINE void combine(ChainStep::Operand operand, const Function& function) {
    const float* from = address(operand);
    if (operand.repeats) {
      const Floats repeated = all(*from);
      PLAIT_UNROLL
      for (Floats& value : held_) value = function(value, repeated);
    } else {
      PLAIT_UNROLL
      for (int i = 0; i < vectors; ++i) {
        held_[i] = function(held_[i], hn::LoadU(Tag<float>(), from + i * kWidth));
      }
    }
  }

  template <Opcode op>
  HWY_INLINE void unary() {
    PLAIT_UNROLL
    for (Floats& value : held_) value = compute<op>(value);
  }

  HWY_INLINE void invert() {
    PLAIT_UNROLL
    for (Floats& value : held_) value = hn::Sub(all(1), value);
  }

  /// For a long function that needs so few registers that a call would double its time.
  template <Opcode op>
  HWY_INLINE void in_place(const ChainStep& step) {
    if constexpr (vectors % abreast::kCount == 0) {
      PLAIT_UNROLL
      for (int i = 0; i < vectors; i += abreast::kCount) {
        const abreast::Floats y =
            abreast::compute<op>({{held_[i], held_[i + 1], held_[i + 2], held_[i + 3]}});
        PLAIT_UNROLL
        for (int j = 0; j < abreast::kCount; ++j) held_[i + j] = y.each[j];
      }
    } else {
      call(step.function);
    }
  }

  /// Through memory, since a long function needs all the registers.
  HWY_INLINE void call(LongFunction function) {
    HWY_ALIGN float block[vectors * kWidth];
    store(block);
    function(block, block, vectors * kWidth);
    PLAIT_UNROLL
    for (int i = 0; i < vectors; ++i) held_[i] = hn::Load(Tag<float>(), block + i * kWidth);
  }

  template <Opcode op>
  HWY_INLINE void symmetric(const ChainStep& step) {
    combine(step.second, [](Floats held, Floats x) HWY_ATTR { return compute<op>(held, x); });
  }

  template <Opcode op>
  HWY_INLINE void binary(const ChainStep& step) {
    if (!step.swapped) return symmetric<op>(step);
    combine(step.second, [](Floats held, Floats x) HWY_ATTR { return compute<op>(x, held); });
  }

  HWY_INLINE void select(const ChainStep& step) {
    const float* if_true = address(step.second);
    const float* if_false = address(step.third);
    const auto load = [](const float* from, bool repeats, int i) HWY_ATTR {
      return repeats ? all(*from) : hn::LoadU(Tag<float>(), from + i * kWidth);
    };
    PLAIT_UNROLL
    for (int i = 0; i < vectors; ++i) {
      held_[i] = hn::IfThenElse(hn::Gt(held_[i], all(0)), load(if_true, step.second.repeats, i),
                                load(if_false, step.third.repeats, i));
    }
  }

  float* const* at_;
  int64_t column_;
  Floats held_[vectors];
};

/// Runs the whole blocks that fit from `column` to `end`, and gives the column after them.
template <int vectors>
HWY_NOINLINE int64_t run_blocks(std::span<const ChainStep> steps, float* const* at, int64_t column,
                                int64_t end) {
  for (; column + vectors * kWidth <= end; column += vectors * kWidth) {
    Machine<vectors> machine(at, column);
    for (const ChainStep& step : steps) machine.run(step);
  }
  return column;
}

/// Less than a vector, from `column` on.
void run_tail(const ChainArgs& args, int64_t column) {
  using enum ChainPlace::Kind;
  const Tag<float> d;
  const int64_t count = args.columns - column;
  HWY_ALIGN float buffers[Formula::kMostOperands][kWidth];
  float* at[kMostChainPlaces];
  for (size_t i = 0; i < args.at.size(); ++i) {
    const ChainPlace::Kind kind = i < args.places.size() ? args.places[i].kind : Temporary;
    at[i] = kind == Read || kind == Written ? buffers[i] : args.at[i];
    if (kind == Read) hn::Store(load_first(d, args.at[i] + column, count), d, buffers[i]);
  }
  run_blocks<1>(args.steps, at, 0, kWidth);
  for (size_t i = 0; i < args.places.size(); ++i) {
    if (args.places[i].kind != Written) continue;
    store_first(hn::Load(d, buffers[i]), d, args.at[i] + column, count);
  }
}

void run_chain(const ChainArgs& args) {
  float** at = args.at.data();
  const int64_t end = args.columns;
  for (int64_t rows_left = args.rows;;) {
    int64_t column = 0;
    if (end >= kChainVectors * kWidth) column = run_blocks<kChainVectors>(args.steps, at, 0, end);
    if (end - column >= 4 * kWidth) column = run_blocks<4>(args.steps, at, column, end);
    if (end - column >= 2 * kWidth) column = run_blocks<2>(args.steps, at, column, end);
    if (end - column >= kWidth) column = run_blocks<1>(args.steps, at, column, end);
    if (column < end) run_tail(args, column);
    if (--rows_left == 0) return;
    for (size_t i = 0; i < args.places.size(); ++i) at[i] += args.places[i].row_stride;
  }
}

void fill(SimdLoops& table) { table.chain = run_chain; }

}  // namespace
}  // namespace plait::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace plait::cpu {

HWY_EXPORT(fill);
void fill_chain(SimdLoops& table) { HWY_DYNAMIC_DISPATCH(fill)(table); }

}  // namespace plait::cpu
#endif
