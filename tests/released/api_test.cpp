// Every public declaration of release 0.1.0, by type. If this does not compile, neither does some
// user's program: keep the old declaration, and add an overload or a last member beside it.
// Written by tests/python/released/record_release.py.
#include <gtest/gtest.h>

#include <concepts>
#include <cstddef>
#include <initializer_list>
#include <type_traits>

#include "plait/plait.h"

#pragma GCC diagnostic ignored "-Winvalid-offsetof"

// A struct's member keeps its type and its place, on which initialisation by position relies.
#define PLAIT_SAME_MEMBER(Struct, member)                                              \
  static_assert(std::is_same_v<decltype(Struct::member), decltype(Members::member)> && \
                offsetof(Struct, member) == offsetof(Members, member))

// For calls that rely on default arguments, or whose result has a type that is not public.
#define PLAIT_COMPILES(...) static_assert(std::is_void_v<decltype(void(__VA_ARGS__))>)

namespace plait::released {

template <class T>
T a();

}  // namespace plait::released

namespace plait {
namespace {

using released::a;

// A call compiles only if each name has an overload of exactly this type.
template <class Signature>
constexpr bool functions(std::initializer_list<Signature*>) {
  return true;
}

template <class Class, class Signature>
constexpr bool methods(std::initializer_list<Signature Class::*>) {
  return true;
}

// Templates, and friends that only a call can find.
static_assert(dtype_of<bool>() == DType::Bool && dtype_of<uint16_t>() == DType::UInt16 &&
              dtype_of<int64_t>() == DType::Int64 && dtype_of<float>() == DType::Float32);
static_assert(methods<Array, float*() const>({&Array::data_as<float>}));
static_assert(methods<Tensor, float() const>({&Tensor::item<float>}));
static_assert(methods<Tensor, std::vector<int>() const>({&Tensor::to_vector<int>}));
static_assert(functions<Tensor(std::span<const float>, const Ints&)>({Tensor::from<float>}));
static_assert(functions<Tensor(const std::vector<int>&, const Ints&)>({Tensor::from<int>}));
static_assert(std::is_convertible_v<bool, Tensor> && std::is_convertible_v<int, Tensor> &&
              std::is_convertible_v<double, Tensor>);
static_assert(std::is_convertible_v<int, Dim> && std::is_convertible_v<size_t, Dim>);
static_assert(std::is_constructible_v<Ints, const int*, const int*>);
static_assert(std::is_same_v<decltype(a<Ints>() == a<Ints>()), bool>);

}  // namespace
}  // namespace plait

namespace plait {
namespace {

struct ReleasedInts : Ints {
  static_assert(std::is_same_v<Ints::value_type, int64_t>);
  static_assert(std::is_constructible_v<Ints>);
  static_assert(std::is_convertible_v<std::initializer_list<int64_t>, Ints>);
  static_assert(functions<Ints(int, int64_t)>({Ints::filled}));
  static_assert(functions<Ints(int, int)>({Ints::range}));
  static_assert(methods<Ints, int() const>({&Ints::size}));
  static_assert(methods<Ints, bool() const>({&Ints::empty}));
  static_assert(methods<Ints, int64_t&(int64_t)>({(&Ints::operator[])}));
  static_assert(methods<Ints, int64_t(int64_t) const>({(&Ints::operator[])}));
  static_assert(methods<Ints, int64_t&()>({&Ints::back}));
  static_assert(methods<Ints, int64_t() const>({&Ints::back}));
  static_assert(methods<Ints, int64_t*()>({&Ints::begin, &Ints::end}));
  static_assert(methods<Ints, const int64_t*() const>({&Ints::begin, &Ints::end}));
  static_assert(methods<Ints, bool(int64_t) const>({&Ints::contains}));
  static_assert(methods<Ints, void(int64_t)>({&Ints::push_back}));
  static_assert(methods<Ints, void()>({&Ints::pop_back}));
  static_assert(std::copyable<Ints>);
};
struct ReleasedLayout : Layout {
  static_assert(functions<Layout(DType, const Ints&)>({Layout::contiguous}));
  static_assert(methods<Layout, int() const>({&Layout::rank}));
  static_assert(methods<Layout, int64_t() const>({&Layout::count, &Layout::bytes}));
  static_assert(methods<Layout, bool() const>({&Layout::is_contiguous}));
  struct Members {
    DType dtype;
    Ints sizes;
    Ints strides;
  };
  PLAIT_SAME_MEMBER(Layout, dtype);
  PLAIT_SAME_MEMBER(Layout, sizes);
  PLAIT_SAME_MEMBER(Layout, strides);
  static_assert(std::is_aggregate_v<Layout> && std::copyable<Layout>);
};
struct ReleasedArray : Array {
  static_assert(std::is_constructible_v<Array>);
  static_assert(functions<Array(DType, const Ints&)>({Array::empty}));
  static_assert(functions<Array(const Ints&, std::vector<std::string>)>({Array::from_strings}));
  static_assert(
      functions<Array(const void*, const Layout&, std::shared_ptr<const void>)>({Array::borrow}));
  static_assert(methods<Array, bool() const>({&Array::has_value, &Array::is_borrowed,
                                              &Array::is_exclusive}));
  static_assert(methods<Array, const Layout&() const>({&Array::layout}));
  static_assert(methods<Array, DType() const>({&Array::dtype}));
  static_assert(methods<Array, const Ints&() const>({&Array::sizes}));
  static_assert(methods<Array, Device() const>({&Array::device}));
  static_assert(methods<Array, std::byte*() const>({&Array::data}));
  static_assert(methods<Array, Array(const Layout&, int64_t) const>({&Array::view}));
  static_assert(methods<Array, void(const Array&) const>({&Array::retain}));
  PLAIT_COMPILES(a<Array>().view(a<Layout>()));
  static_assert(std::copyable<Array>);
};
struct ReleasedDim : Dim {
  static_assert(std::is_constructible_v<Dim>);
  static_assert(methods<Dim, bool() const>({&Dim::is_constant}));
  static_assert(methods<Dim, std::optional<int64_t>() const>({&Dim::constant}));
  PLAIT_COMPILES(a<Dim>().polynomial());
  static_assert(std::copyable<Dim>);
};
struct ReleasedCondition : Condition {
  static_assert(int(Condition::Relation::Zero) == 0 && int(Condition::Relation::NonZero) == 1 &&
                int(Condition::Relation::NonNegative) == 2);
  struct Members {
    Dim expression;
    Condition::Relation relation;
  };
  PLAIT_SAME_MEMBER(Condition, expression);
  PLAIT_SAME_MEMBER(Condition, relation);
  static_assert(std::is_aggregate_v<Condition> && std::copyable<Condition>);
};
struct ReleasedTensor : Tensor {
  static_assert(std::is_constructible_v<Tensor>);
  static_assert(std::is_constructible_v<Tensor, Array>);
  static_assert(methods<Tensor, bool() const>({&Tensor::has_value, &Tensor::is_concrete}));
  static_assert(methods<Tensor, DType() const>({&Tensor::dtype}));
  static_assert(methods<Tensor, const Shape&() const>({&Tensor::shape}));
  static_assert(methods<Tensor, int() const>({&Tensor::rank}));
  static_assert(methods<Tensor, const Array&() const>({&Tensor::array}));
  PLAIT_COMPILES(a<Tensor>().data());
  static_assert(std::copyable<Tensor>);
};
struct ReleasedVariable : Variable {
  static_assert(std::is_constructible_v<Variable, const Tensor&, bool, std::string>);
  static_assert(std::is_constructible_v<Variable, const Tensor&>);
  static_assert(methods<Variable, DType() const>({&Variable::dtype}));
  static_assert(methods<Variable, Shape() const>({&Variable::shape}));
  static_assert(methods<Variable, const std::string&() const>({&Variable::name}));
  static_assert(methods<Variable, bool() const>({&Variable::trainable}));
  static_assert(methods<Variable, void(bool) const>({&Variable::set_trainable}));
  static_assert(methods<Variable, Tensor() const>({&Variable::value,
                                                   (&Variable::operator Tensor)}));
  static_assert(methods<Variable, void(const Tensor&) const>(
      {&Variable::assign, &Variable::assign_add, &Variable::assign_sub}));
  PLAIT_COMPILES(a<Variable>().state());
  static_assert(std::copyable<Variable>);
};
struct ReleasedGradientTape : GradientTape {
  static_assert(std::is_same_v<GradientTape::Source, std::variant<Tensor, Variable>>);
  static_assert(std::is_constructible_v<GradientTape, bool>);
  static_assert(std::is_constructible_v<GradientTape>);
  static_assert(methods<GradientTape, void()>({&GradientTape::start, &GradientTape::stop}));
  static_assert(methods<GradientTape, void(const GradientTape::Source&)>({&GradientTape::watch}));
  static_assert(
      methods<GradientTape, std::vector<Variable>() const>({&GradientTape::watched_variables}));
  static_assert(methods<GradientTape, Tensors(const Tensors&, const std::vector<Source>&,
                                              const Tensors&) const>({&GradientTape::gradient}));
  PLAIT_COMPILES(a<GradientTape>().gradient(a<Tensors>(), a<std::vector<Source>>()));
};
struct ReleasedCompileOptions : CompileOptions {
  struct Members {
    bool simplify;
    bool restrict_updates;
    bool tile;
    bool fuse_epilogues;
    bool pack_weights;
    bool plan_memory;
    int64_t tile_rows;
    bool fuse_chains;
  };
  PLAIT_SAME_MEMBER(CompileOptions, simplify);
  PLAIT_SAME_MEMBER(CompileOptions, restrict_updates);
  PLAIT_SAME_MEMBER(CompileOptions, tile);
  PLAIT_SAME_MEMBER(CompileOptions, fuse_epilogues);
  PLAIT_SAME_MEMBER(CompileOptions, pack_weights);
  PLAIT_SAME_MEMBER(CompileOptions, plan_memory);
  PLAIT_SAME_MEMBER(CompileOptions, tile_rows);
  PLAIT_SAME_MEMBER(CompileOptions, fuse_chains);
  static_assert(std::is_aggregate_v<CompileOptions> && std::copyable<CompileOptions>);
};
struct ReleasedScanResult : ScanResult {
  struct Members {
    Tensors state;
    Tensors rows;
  };
  PLAIT_SAME_MEMBER(ScanResult, state);
  PLAIT_SAME_MEMBER(ScanResult, rows);
  static_assert(std::is_aggregate_v<ScanResult> && std::copyable<ScanResult>);
};
struct ReleasedError : Error {
  static_assert(std::is_convertible_v<Error*, std::runtime_error*> &&
                std::is_constructible_v<Error, std::string> && std::copyable<Error>);
};
struct ReleasedValueError : ValueError {
  static_assert(std::is_convertible_v<ValueError*, Error*> &&
                std::is_constructible_v<ValueError, std::string> && std::copyable<ValueError>);
};
struct ReleasedTypeError : TypeError {
  static_assert(std::is_convertible_v<TypeError*, Error*> &&
                std::is_constructible_v<TypeError, std::string> && std::copyable<TypeError>);
};
struct ReleasedIndexError : IndexError {
  static_assert(std::is_convertible_v<IndexError*, Error*> &&
                std::is_constructible_v<IndexError, std::string> && std::copyable<IndexError>);
};
struct ReleasedMemoryError : MemoryError {
  static_assert(std::is_convertible_v<MemoryError*, Error*> &&
                std::is_constructible_v<MemoryError, std::string> && std::copyable<MemoryError>);
};
struct ReleasedOverflowError : OverflowError {
  static_assert(std::is_convertible_v<OverflowError*, ValueError*> &&
                std::is_constructible_v<OverflowError, std::string> &&
                std::copyable<OverflowError>);
};
struct ReleasedZeroDivisionError : ZeroDivisionError {
  static_assert(std::is_convertible_v<ZeroDivisionError*, ValueError*> &&
                std::is_constructible_v<ZeroDivisionError, std::string> &&
                std::copyable<ZeroDivisionError>);
};
struct ReleasedFloatingPointError : FloatingPointError {
  static_assert(std::is_convertible_v<FloatingPointError*, Error*> &&
                std::is_constructible_v<FloatingPointError, std::string> &&
                std::copyable<FloatingPointError>);
};
struct ReleasedNotImplementedError : NotImplementedError {
  static_assert(std::is_convertible_v<NotImplementedError*, Error*> &&
                std::is_constructible_v<NotImplementedError, std::string> &&
                std::copyable<NotImplementedError>);
};
struct ReleasedInternalError : InternalError {
  static_assert(std::is_convertible_v<InternalError*, Error*> &&
                std::is_constructible_v<InternalError, std::string> &&
                std::copyable<InternalError>);
};
struct ReleasedTensorSpec : TensorSpec {
  struct Members {
    std::vector<std::optional<int64_t>> shape;
    DType dtype;
  };
  PLAIT_SAME_MEMBER(TensorSpec, shape);
  PLAIT_SAME_MEMBER(TensorSpec, dtype);
  static_assert(std::is_aggregate_v<TensorSpec> && std::copyable<TensorSpec>);
};
struct ReleasedFunctionOptions : FunctionOptions {
  struct Members {
    std::string name;
    std::optional<std::vector<TensorSpec>> input_signature;
    bool jit_compile;
    bool share_leading_axis;
    std::vector<Ints> symbolic_axes;
    CompileOptions compile;
  };
  PLAIT_SAME_MEMBER(FunctionOptions, name);
  PLAIT_SAME_MEMBER(FunctionOptions, input_signature);
  PLAIT_SAME_MEMBER(FunctionOptions, jit_compile);
  PLAIT_SAME_MEMBER(FunctionOptions, share_leading_axis);
  PLAIT_SAME_MEMBER(FunctionOptions, symbolic_axes);
  PLAIT_SAME_MEMBER(FunctionOptions, compile);
  static_assert(std::is_aggregate_v<FunctionOptions> && std::copyable<FunctionOptions>);
};
struct ReleasedFunction : Function {
  static_assert(std::is_same_v<Function::Body, std::function<Tensors(const Tensors&)>>);
  static_assert(std::is_constructible_v<Function, Function::Body, FunctionOptions>);
  static_assert(std::is_constructible_v<Function, Function::Body>);
  static_assert(methods<Function, Tensors(const Tensors&) const>({(&Function::operator())}));
  static_assert(methods<Function, int64_t() const>({&Function::trace_count}));
  static_assert(methods<Function, std::string() const>({&Function::graph_text}));
  static_assert(std::copyable<Function>);
};
struct ReleasedNumericsCheck : NumericsCheck {
  static_assert(std::is_constructible_v<NumericsCheck>);
};
struct ReleasedExportOptions : ExportOptions {
  static_assert(methods<ExportOptions, int64_t(size_t) const>({&ExportOptions::example_size}));
  struct Members {
    std::vector<std::string> argument_names;
    std::vector<std::string> result_names;
    std::vector<int64_t> example_sizes;
  };
  PLAIT_SAME_MEMBER(ExportOptions, argument_names);
  PLAIT_SAME_MEMBER(ExportOptions, result_names);
  PLAIT_SAME_MEMBER(ExportOptions, example_sizes);
  static_assert(std::is_aggregate_v<ExportOptions> && std::copyable<ExportOptions>);
};
struct ReleasedLoadedFunction : LoadedFunction {
  struct ReleasedPort : LoadedFunction::Port {
    struct Members {
      std::string name;
      TensorSpec spec;
    };
    PLAIT_SAME_MEMBER(LoadedFunction::Port, name);
    PLAIT_SAME_MEMBER(LoadedFunction::Port, spec);
    static_assert(std::is_aggregate_v<LoadedFunction::Port> && std::copyable<LoadedFunction::Port>);
  };
  static_assert(
      methods<LoadedFunction, Tensors(const Tensors&) const>({(&LoadedFunction::operator())}));
  static_assert(methods<LoadedFunction, const std::vector<Port>&() const>(
      {&LoadedFunction::arguments, &LoadedFunction::results}));
  static_assert(
      methods<LoadedFunction, const std::vector<Variable>&() const>({&LoadedFunction::variables}));
  PLAIT_COMPILES(a<LoadedFunction>().program());
  static_assert(std::copyable<LoadedFunction>);
};
struct ReleasedWindowOptions : WindowOptions {
  struct Members {
    Ints strides;
    Padding padding;
    Ints dilations;
    bool channels_first;
  };
  PLAIT_SAME_MEMBER(WindowOptions, strides);
  PLAIT_SAME_MEMBER(WindowOptions, padding);
  PLAIT_SAME_MEMBER(WindowOptions, dilations);
  PLAIT_SAME_MEMBER(WindowOptions, channels_first);
  static_assert(std::is_aggregate_v<WindowOptions> && std::copyable<WindowOptions>);
};
struct ReleasedAxes : Axes {
  static_assert(std::is_constructible_v<Axes>);
  static_assert(std::is_convertible_v<int, Axes>);
  static_assert(std::is_convertible_v<std::initializer_list<int64_t>, Axes>);
  static_assert(std::is_convertible_v<const Ints&, Axes>);
  static_assert(methods<Axes, const std::optional<Ints>&() const>({&Axes::list}));
  static_assert(std::copyable<Axes>);
};
struct ReleasedSlice : Slice {
  struct Members {
    std::optional<Dim> start;
    std::optional<Dim> stop;
    int64_t step;
  };
  PLAIT_SAME_MEMBER(Slice, start);
  PLAIT_SAME_MEMBER(Slice, stop);
  PLAIT_SAME_MEMBER(Slice, step);
  static_assert(std::is_aggregate_v<Slice> && std::copyable<Slice>);
};
struct ReleasedNewAxis : NewAxis {
  static_assert(std::is_aggregate_v<NewAxis> && std::copyable<NewAxis>);
};
struct ReleasedEllipsis : Ellipsis {
  static_assert(std::is_aggregate_v<Ellipsis> && std::copyable<Ellipsis>);
};
struct ReleasedAttentionOptions : AttentionOptions {
  struct Members {
    std::optional<Tensor> bias;
    std::optional<Tensor> mask;
    std::optional<Tensor> scale;
    bool is_causal;
    std::optional<Tensor> soft_cap;
  };
  PLAIT_SAME_MEMBER(AttentionOptions, bias);
  PLAIT_SAME_MEMBER(AttentionOptions, mask);
  PLAIT_SAME_MEMBER(AttentionOptions, scale);
  PLAIT_SAME_MEMBER(AttentionOptions, is_causal);
  PLAIT_SAME_MEMBER(AttentionOptions, soft_cap);
  static_assert(std::is_aggregate_v<AttentionOptions> && std::copyable<AttentionOptions>);
};
struct ReleasedBlockOptions : BlockOptions {
  struct Members {
    Ints dilations;
    Ints padding;
    Ints strides;
  };
  PLAIT_SAME_MEMBER(BlockOptions, dilations);
  PLAIT_SAME_MEMBER(BlockOptions, padding);
  PLAIT_SAME_MEMBER(BlockOptions, strides);
  static_assert(std::is_aggregate_v<BlockOptions> && std::copyable<BlockOptions>);
};
struct ReleasedMoments : Moments {
  struct Members {
    Tensor mean;
    Tensor variance;
  };
  PLAIT_SAME_MEMBER(Moments, mean);
  PLAIT_SAME_MEMBER(Moments, variance);
  static_assert(std::is_aggregate_v<Moments> && std::copyable<Moments>);
};
struct ReleasedUnique : Unique {
  struct Members {
    Tensor values;
    Tensor indices;
    Tensor inverse;
    Tensor counts;
  };
  PLAIT_SAME_MEMBER(Unique, values);
  PLAIT_SAME_MEMBER(Unique, indices);
  PLAIT_SAME_MEMBER(Unique, inverse);
  PLAIT_SAME_MEMBER(Unique, counts);
  static_assert(std::is_aggregate_v<Unique> && std::copyable<Unique>);
};
struct ReleasedStats : Stats {
  struct Members {
    int64_t traces;
    int64_t compiles;
    int64_t live_bytes;
    int64_t peak_bytes;
  };
  PLAIT_SAME_MEMBER(Stats, traces);
  PLAIT_SAME_MEMBER(Stats, compiles);
  PLAIT_SAME_MEMBER(Stats, live_bytes);
  PLAIT_SAME_MEMBER(Stats, peak_bytes);
  static_assert(std::is_aggregate_v<Stats> && std::copyable<Stats>);
};
static_assert(int(DType::Bool) == 0 && int(DType::Int8) == 1 && int(DType::Int16) == 2 &&
              int(DType::Int32) == 3 && int(DType::Int64) == 4 && int(DType::UInt8) == 5 &&
              int(DType::UInt16) == 6 && int(DType::UInt32) == 7 && int(DType::UInt64) == 8 &&
              int(DType::Float16) == 9 && int(DType::BFloat16) == 10 && int(DType::Float32) == 11 &&
              int(DType::Float64) == 12 && int(DType::String) == 13);
static_assert(std::is_same_v<decltype(kDTypeCount), const int>);
static_assert(kDTypeCount >= 14);
static_assert(std::is_same_v<decltype(kMaxRank), const int>);
static_assert(kMaxRank >= 12);
static_assert(int(Device::Cpu) == 0);
static_assert(int(Truth::False) == 0 && int(Truth::True) == 1 && int(Truth::Unknown) == 2);
static_assert(std::is_same_v<Shape, std::vector<Dim>>);
static_assert(std::is_same_v<Tensors, std::vector<Tensor>>);
static_assert(std::is_same_v<ScalarFunction, std::function<Tensor(const Tensors&)>>);
static_assert(std::is_same_v<Branch, std::function<Tensors()>>);
static_assert(std::is_same_v<ScanBody, std::function<ScanResult(const Tensors&, const Tensors&)>>);
static_assert(int(Padding::Valid) == 0 && int(Padding::Same) == 1);
static_assert(std::is_same_v<decltype(keep_dims), const bool>);
static_assert(keep_dims);
static_assert(std::is_same_v<Subscript, std::variant<Dim, Slice, NewAxis, Ellipsis, Tensor>>);
static_assert(int(Update::Replace) == 0 && int(Update::Add) == 1 && int(Update::Multiply) == 2 &&
              int(Update::Min) == 3 && int(Update::Max) == 4);
static_assert(int(Between::Linear) == 0 && int(Between::Lower) == 1 && int(Between::Higher) == 2 &&
              int(Between::Midpoint) == 3 && int(Between::Nearest) == 4);
static_assert(int(PadMode::Constant) == 0 && int(PadMode::Edge) == 1 &&
              int(PadMode::Reflect) == 2 && int(PadMode::Symmetric) == 3 &&
              int(PadMode::Wrap) == 4);
static_assert(std::is_same_v<TensorFunction, std::function<Tensors(const Tensors&)>>);
static_assert(std::is_same_v<Combine, std::function<Tensors(const Tensors&, const Tensors&)>>);
static_assert(functions<bool(DType)>({is_signed_integer, is_unsigned_integer, is_integer, is_float,
                                      is_half}));
static_assert(functions<int64_t(DType)>({size_of}));
static_assert(functions<std::string_view(DType)>({name_of}));
static_assert(functions<DType(std::string_view)>({dtype_from_name}));
static_assert(functions<DType(DType, DType)>({promote_types}));
static_assert(functions<int64_t(const Ints&)>({product}));
static_assert(functions<std::string(const Ints&)>({to_string}));
static_assert(functions<Dim(const Dim&, const Dim&)>({(operator+), (operator-), (operator*),
                                                      floor_div, ceil_div, mod, min, max}));
static_assert(functions<Dim(const Dim&)>({(operator-), resolve}));
static_assert(functions<std::optional<Dim>(const Dim&, const Dim&)>({divide_exactly}));
static_assert(functions<bool(const Dim&, const Dim&)>({identical}));
static_assert(functions<Condition(const Dim&, const Dim&)>(
    {(operator==), (operator!=), (operator<), (operator<=), (operator>), (operator>=)}));
static_assert(functions<Condition(const Condition&)>({(operator!)}));
static_assert(functions<Truth(const Condition&)>({prove}));
static_assert(functions<bool(const Condition&)>({proven, decide}));
static_assert(functions<int64_t(const Dim&)>({specialize}));
static_assert(functions<Dim(const Shape&)>({product}));
static_assert(functions<bool(const Shape&, const Shape&)>({identical}));
static_assert(functions<Shape(const Ints&)>({to_shape}));
static_assert(functions<std::string(const Dim&)>({to_string}));
static_assert(functions<std::string(const Shape&)>({to_string}));
static_assert(functions<std::string(const Condition&)>({to_string}));
static_assert(
    functions<std::pair<Tensor, Tensors>(const ScalarFunction&, const Tensors&)>({value_and_grad}));
static_assert(functions<Tensors(const ScalarFunction&, const Tensors&)>({grad}));
static_assert(functions<Tensor(const Tensor&)>({stop_gradient, fabs, deg2rad, rad2deg, angle,
                                                signbit, isposinf, isneginf}));
static_assert(functions<Tensor(const Tensor&)>({zeros_like, ones_like, negative, abs, sign, invert,
                                                floor, ceil}));
static_assert(functions<Tensor(const Tensor&)>({rint, square, relu, sqrt, rsqrt, exp, expm1, log}));
static_assert(functions<Tensor(const Tensor&)>({log1p, sin, cos, tan, arcsin, arccos, sinh, cosh}));
static_assert(functions<Tensor(const Tensor&)>({tanh, arcsinh, arccosh, arctanh, sigmoid, erf,
                                                erfinv, (operator-)}));
static_assert(functions<Tensor(const Tensor&)>({(operator~), trunc, reciprocal, log2, log10, exp2,
                                                arctan, isnan}));
static_assert(functions<Tensor(const Tensor&)>({isinf, isfinite, logical_not, relu6, selu, silu,
                                                softplus, sparse_plus}));
static_assert(functions<Tensor(const Tensor&)>({softsign, log_sigmoid, sparse_sigmoid, hard_sigmoid,
                                                hard_silu, hard_tanh, tanh_shrink, cov}));
static_assert(functions<Tensor(const Tensor&)>({corrcoef, ravel, cbrt, sinc, erfc, lgamma, i0}));
static_assert(functions<Tensors(const Tensor&, const Branch&, const Branch&)>({cond}));
static_assert(
    functions<Tensors(const std::function<Tensor(const Tensors&)>&,
                      const std::function<Tensors(const Tensors&)>&, Tensors)>({while_loop}));
static_assert(functions<Tensors(const Tensor&, const Tensor&,
                                const std::function<Tensors(const Tensor&, const Tensors&)>&,
                                Tensors)>({fori_loop}));
static_assert(functions<ScanResult(const ScanBody&, Tensors, const Tensors&, std::optional<Dim>,
                                   bool)>({scan}));
static_assert(
    functions<Tensors(const Tensor&, const std::function<Tensors(const Dim&)>&)>({with_size}));
static_assert(
    functions<void(std::function<void(std::span<const Array>)>, const Tensors&)>({run_effect}));
static_assert(
    functions<void(const Function::Body&, const std::string&, const std::vector<TensorSpec>&,
                   const ExportOptions&)>({export_function}));
static_assert(functions<LoadedFunction(const std::string&)>({load}));
static_assert(
    functions<Tensor(const Tensor&, const Tensor&, const WindowOptions&)>({conv, depthwise_conv}));
static_assert(functions<Tensor(const Tensor&, const Tensor&, const WindowOptions&,
                               const std::optional<Ints>&)>({conv_transpose}));
static_assert(functions<Tensor(const Tensor&, const Ints&, const WindowOptions&)>(
    {max_pool, average_pool, extract_patches}));
static_assert(functions<Tensor(const Tensor&, const Shape&, const Ints&, const WindowOptions&)>(
    {sum_patches}));
static_assert(functions<Tensor(const Tensor&, const Tensor&)>(
    {hypot, heaviside, float_power, logaddexp2, divide_no_nan, copysign, nextafter, ldexp}));
static_assert(functions<Tensor(const Tensor&, const Tensor&)>({fmax, fmin, fmod, gcd, lcm, divide,
                                                               arctan2, add}));
static_assert(functions<Tensor(const Tensor&, const Tensor&)>(
    {subtract, multiply, floor_divide, remainder, power, minimum, maximum, bitwise_and}));
static_assert(functions<Tensor(const Tensor&, const Tensor&)>(
    {bitwise_or, bitwise_xor, left_shift, right_shift, equal, not_equal, less, less_equal}));
static_assert(functions<Tensor(const Tensor&, const Tensor&)>({greater, greater_equal, (operator+),
                                                               (operator-), (operator*),
                                                               (operator/), (operator&),
                                                               (operator|)}));
static_assert(functions<Tensor(const Tensor&, const Tensor&)>({(operator==), (operator!=),
                                                               (operator<), (operator<=),
                                                               (operator>), (operator>=), matmul,
                                                               dot}));
static_assert(functions<Tensor(const Tensor&, const Tensor&)>(
    {outer, logaddexp, logical_and, logical_or, logical_xor, leaky_relu, elu, celu}));
static_assert(functions<Tensor(const Tensor&, const Tensor&)>(
    {squareplus, soft_shrink, hard_shrink, digitize, isin, histogram_at, inner, vdot}));
static_assert(functions<Tensor(const Tensor&, const Tensor&)>({kron, cdist, gammainc}));
static_assert(functions<Tensor(const Tensor&, const Tensor&, double, double, bool)>({allclose,
                                                                                     isclose}));
static_assert(functions<Tensor(const Tensor&, DType)>({view, astype}));
static_assert(functions<Tensor(const Tensors&)>({hstack, vstack, dstack, column_stack}));
static_assert(functions<Tensors(const Tensor&, int64_t, int)>({array_split, split}));
static_assert(functions<Tensor(const Tensor&, int64_t, const Ints&)>({rot90}));
static_assert(functions<Tensor(const Tensors&, const Tensors&, const Tensor&)>({select}));
static_assert(functions<Tensors(const Tensors&, bool)>({meshgrid}));
static_assert(functions<Tensors(const Tensor&, const Shape&)>({unravel_index}));
static_assert(functions<Tensor(const Dim&, const Dim&, const Dim&, DType)>({tri, arange, eye}));
static_assert(functions<Tensor(const Tensor&, const Dim&, bool)>({vander}));
static_assert(functions<Tensor(const Tensor&, const Tensor&, const Dim&, bool, const Tensor&,
                               DType)>({logspace}));
static_assert(functions<Tensor(const Tensor&, const Tensor&, const Dim&, bool, DType)>({geomspace,
                                                                                        linspace}));
static_assert(functions<Tensor(const Dim&)>({from_size}));
static_assert(functions<Tensor(const Shape&, const Tensor&, DType)>({full}));
static_assert(functions<Tensor(const Shape&, DType)>({zeros, ones}));
static_assert(functions<Tensor(const Dim&, DType)>({arange, bartlett, blackman, hamming, hanning}));
static_assert(functions<Tensor(double, double, double, DType)>({arange_real}));
static_assert(functions<DType(std::span<const Tensor>)>({result_type}));
static_assert(functions<Tensor(const Tensor&, const Tensor&, const Tensor&)>({where, clip,
                                                                              threshold}));
static_assert(functions<Tensor(const Tensor&, const Tensor&, int)>({take, take_along_axis}));
static_assert(functions<Tensors(const Tensor&)>({nonzero}));
static_assert(functions<Tensor(const Tensor&, const std::vector<Subscript>&)>({subscript}));
static_assert(functions<Tensor(const Tensor&, const Tensors&, const Shape&)>({dynamic_slice}));
static_assert(
    functions<Tensor(const Tensor&, const Tensor&, const Tensors&)>({dynamic_update_slice}));
static_assert(
    functions<Tensor(const Tensor&, const Tensor&, const Tensor&, Update)>({scatter_update}));
static_assert(functions<Tensor(const Tensor&, const Tensor&, const Dim&)>(
    {segment_sum, segment_prod, segment_min, segment_max, bincount}));
static_assert(
    functions<Tensor(const Tensor&, const Tensor&, const Ints&, const Ints&)>({tensordot}));
static_assert(functions<Tensor(std::string_view, const Tensors&)>({einsum}));
static_assert(functions<Tensor(const Tensor&, int64_t, int, int)>({diagonal, trace}));
static_assert(functions<Tensor(const Tensor&, int64_t)>({diag}));
static_assert(functions<Tensor(const Tensor&, const Dim&)>({tril, triu}));
static_assert(functions<Tensor(const Tensor&, int)>({round, nancumsum, nancumprod, glu, sparsemax,
                                                     argsort, cumsum, cumprod}));
static_assert(functions<Tensor(const Tensor&, int)>({sort}));
static_assert(functions<Tensor(const Tensor&, double, std::optional<double>,
                               std::optional<double>)>({nan_to_num}));
static_assert(functions<Tensor(const Tensor&, const Axes&, bool)>(
    {nansum, nanprod, nanmean, nanvar, nanstd, nanmin, nanmax, logsumexp}));
static_assert(functions<Tensor(const Tensor&, const Axes&, bool)>({median, nanmedian, ptp, sum,
                                                                   prod, mean, min, max}));
static_assert(functions<Tensor(const Tensor&, const Axes&, bool)>({any, all, count_nonzero}));
static_assert(functions<Tensor(const Tensor&, int, bool)>({nanargmin, nanargmax, argmin, argmax}));
static_assert(functions<Tensor(const Tensor&, bool)>({gelu}));
static_assert(functions<Tensor(const Tensor&, const Axes&)>({softmax, log_softmax, transpose,
                                                             squeeze, expand_dims, flip}));
static_assert(functions<Tensor(const Tensor&, const Tensor&, const Tensor&,
                               const AttentionOptions&)>({dot_product_attention}));
static_assert(functions<Tensor(const Tensor&, const Shape&, bool)>({adaptive_average_pool,
                                                                    adaptive_max_pool}));
static_assert(functions<Tensor(const Tensor&, const Ints&, const BlockOptions&)>({unfold}));
static_assert(
    functions<Tensor(const Tensor&, const Shape&, const Ints&, const BlockOptions&)>({fold}));
static_assert(functions<Tensor(const Tensor&, int64_t, bool)>({depth_to_space, space_to_depth}));
static_assert(functions<Tensor(const Tensor&, const Tensor&, const Tensor&, const Tensor&,
                               int64_t)>({ctc_loss}));
static_assert(functions<std::pair<Tensor, Tensor>(const Tensor&, const Tensor&, bool, int64_t)>(
    {ctc_greedy_decode}));
static_assert(functions<std::pair<Tensor, Tensor>(const Tensor&, const Tensor&, int64_t, int64_t,
                                                  int64_t)>({ctc_beam_decode}));
static_assert(functions<Tensor(const Tensor&, const Dim&, int, DType)>({one_hot}));
static_assert(functions<Tensor(const Tensor&, const Tensor&, bool, double)>({binary_crossentropy}));
static_assert(functions<Tensor(const Tensor&, const Tensor&, bool, int, double)>(
    {categorical_crossentropy, sparse_categorical_crossentropy}));
static_assert(functions<Moments(const Tensor&, const Axes&, bool)>({moments}));
static_assert(
    functions<Tensor(const Tensor&, const Tensor&, const Tensor&, int, const std::optional<Tensor>&,
                     const std::optional<Tensor>&, const Tensor&)>({batch_normalization}));
static_assert(
    functions<Tensor(const Tensor&, const std::optional<Tensor>&, const std::optional<Tensor>&,
                     const Axes&, const Tensor&)>({layer_normalization}));
static_assert(functions<Tensor(const Tensor&, const std::optional<Tensor>&, const Axes&,
                               const Tensor&)>({rms_normalization}));
static_assert(functions<Tensor(const Tensor&, const Axes&, double)>({l2_normalize}));
static_assert(functions<Tensor(const Tensor&, const Tensor&, const Axes&, Between, bool)>(
    {quantile, nanquantile}));
static_assert(functions<Tensor(const Tensor&, const Dim&, int)>({argpartition, repeat, roll}));
static_assert(functions<Tensor(const Tensor&, const Tensor&, bool)>({searchsorted}));
static_assert(functions<std::pair<Tensor, Tensor>(const Tensor&, const Dim&, const Tensor&,
                                                  const Tensor&)>({histogram}));
static_assert(
    functions<Unique(const Tensor&, int, const std::optional<Dim>&, const Tensor&)>({unique}));
static_assert(functions<Tensor(const Tensor&, const Tensor&, int, int, int)>({cross}));
static_assert(functions<Tensor(const Tensor&, const Tensor&, const Tensor&, int)>({trapezoid}));
static_assert(functions<Tensor(const Tensor&, const Shape&)>({tile, broadcast_to}));
static_assert(functions<Tensor(const Tensor&, const std::vector<int64_t>&, int)>({repeat}));
static_assert(functions<Tensor(const Tensor&, const std::vector<std::pair<Dim, Dim>>&, PadMode,
                               const Tensor&)>({pad}));
static_assert(functions<Tensor(const Tensor&, Shape)>({reshape}));
static_assert(functions<Tensor(const Tensor&, int, int)>({swapaxes, diff}));
static_assert(functions<Tensor(const Tensor&, const Ints&, const Ints&)>({moveaxis}));
static_assert(functions<Tensor(const Tensor&, int, const Dim&, const Dim&, int64_t)>({slice}));
static_assert(functions<Tensor(const Tensors&, int)>({concatenate, stack}));
static_assert(functions<Tensors(const Tensor&, int)>({unstack}));
static_assert(functions<Tensors(const Tensor&, const Shape&, int)>({split_at}));
static_assert(functions<Tensor(const Dim&, const Tensor&, DType)>({kaiser}));
static_assert(functions<Tensor(const Tensor&, const Tensor&, std::string_view)>({correlate}));
static_assert(functions<Tensor(const Tensor&, const Dim&, const Dim&)>({extract_sequences}));
static_assert(functions<Tensor(const Tensor&, const Axes&, bool, int64_t)>({var, stddev}));
static_assert(functions<Tensor(const Tensor&, const Tensor&, const Axes&, bool)>({average}));
static_assert(functions<std::pair<Tensor, Tensor>(const Tensor&, const Dim&)>({top_k}));
static_assert(functions<Stats()>({stats}));
static_assert(functions<void()>({reset_peak}));
static_assert(functions<int()>({thread_count}));
static_assert(functions<std::string_view()>({simd_target, version}));
static_assert(functions<Tensors(const Tensors&, const Tensors&, TensorFunction)>({with_gradient}));
static_assert(functions<Tensors(const std::function<Tensors()>&)>({remat}));
static_assert(functions<std::pair<Tensors, Tensors>(const TensorFunction&, const Tensors&,
                                                    const Tensors&)>({jvp}));
static_assert(functions<Tensors(const Combine&, Tensors, bool, int)>({associative_scan}));
PLAIT_COMPILES(scan(a<ScanBody>(), a<Tensors>(), a<Tensors>()));
PLAIT_COMPILES(export_function(a<Function::Body>(), a<std::string>(),
                               a<std::vector<TensorSpec>>()));
PLAIT_COMPILES(conv(a<Tensor>(), a<Tensor>()));
PLAIT_COMPILES(depthwise_conv(a<Tensor>(), a<Tensor>()));
PLAIT_COMPILES(conv_transpose(a<Tensor>(), a<Tensor>()));
PLAIT_COMPILES(extract_patches(a<Tensor>(), a<Ints>()));
PLAIT_COMPILES(sum_patches(a<Tensor>(), a<Shape>(), a<Ints>()));
PLAIT_COMPILES(allclose(a<Tensor>(), a<Tensor>()));
PLAIT_COMPILES(array_split(a<Tensor>(), a<int64_t>()));
PLAIT_COMPILES(rot90(a<Tensor>()));
PLAIT_COMPILES(select(a<Tensors>(), a<Tensors>()));
PLAIT_COMPILES(meshgrid(a<Tensors>()));
PLAIT_COMPILES(tri(a<Dim>(), a<Dim>()));
PLAIT_COMPILES(vander(a<Tensor>(), a<Dim>()));
PLAIT_COMPILES(logspace(a<Tensor>(), a<Tensor>(), a<Dim>()));
PLAIT_COMPILES(geomspace(a<Tensor>(), a<Tensor>(), a<Dim>()));
PLAIT_COMPILES(zeros(a<Shape>()));
PLAIT_COMPILES(ones(a<Shape>()));
PLAIT_COMPILES(arange(a<Dim>()));
PLAIT_COMPILES(arange(a<Dim>(), a<Dim>(), a<Dim>()));
PLAIT_COMPILES(arange_real(a<double>(), a<double>(), a<double>()));
PLAIT_COMPILES(linspace(a<Tensor>(), a<Tensor>(), a<Dim>()));
PLAIT_COMPILES(eye(a<Dim>(), a<Dim>()));
PLAIT_COMPILES(scatter_update(a<Tensor>(), a<Tensor>(), a<Tensor>()));
PLAIT_COMPILES(diagonal(a<Tensor>()));
PLAIT_COMPILES(trace(a<Tensor>()));
PLAIT_COMPILES(diag(a<Tensor>()));
PLAIT_COMPILES(tril(a<Tensor>()));
PLAIT_COMPILES(triu(a<Tensor>()));
PLAIT_COMPILES(round(a<Tensor>()));
PLAIT_COMPILES(isclose(a<Tensor>(), a<Tensor>()));
PLAIT_COMPILES(nan_to_num(a<Tensor>()));
PLAIT_COMPILES(nansum(a<Tensor>()));
PLAIT_COMPILES(nanprod(a<Tensor>()));
PLAIT_COMPILES(nanmean(a<Tensor>()));
PLAIT_COMPILES(nanvar(a<Tensor>()));
PLAIT_COMPILES(nanstd(a<Tensor>()));
PLAIT_COMPILES(nanmin(a<Tensor>()));
PLAIT_COMPILES(nanmax(a<Tensor>()));
PLAIT_COMPILES(nanargmin(a<Tensor>(), a<int>()));
PLAIT_COMPILES(nanargmax(a<Tensor>(), a<int>()));
PLAIT_COMPILES(leaky_relu(a<Tensor>()));
PLAIT_COMPILES(elu(a<Tensor>()));
PLAIT_COMPILES(celu(a<Tensor>()));
PLAIT_COMPILES(gelu(a<Tensor>()));
PLAIT_COMPILES(glu(a<Tensor>()));
PLAIT_COMPILES(squareplus(a<Tensor>()));
PLAIT_COMPILES(soft_shrink(a<Tensor>()));
PLAIT_COMPILES(hard_shrink(a<Tensor>()));
PLAIT_COMPILES(softmax(a<Tensor>()));
PLAIT_COMPILES(log_softmax(a<Tensor>()));
PLAIT_COMPILES(logsumexp(a<Tensor>()));
PLAIT_COMPILES(sparsemax(a<Tensor>()));
PLAIT_COMPILES(dot_product_attention(a<Tensor>(), a<Tensor>(), a<Tensor>()));
PLAIT_COMPILES(adaptive_average_pool(a<Tensor>(), a<Shape>()));
PLAIT_COMPILES(adaptive_max_pool(a<Tensor>(), a<Shape>()));
PLAIT_COMPILES(unfold(a<Tensor>(), a<Ints>()));
PLAIT_COMPILES(fold(a<Tensor>(), a<Shape>(), a<Ints>()));
PLAIT_COMPILES(depth_to_space(a<Tensor>(), a<int64_t>()));
PLAIT_COMPILES(space_to_depth(a<Tensor>(), a<int64_t>()));
PLAIT_COMPILES(ctc_loss(a<Tensor>(), a<Tensor>(), a<Tensor>(), a<Tensor>()));
PLAIT_COMPILES(ctc_greedy_decode(a<Tensor>(), a<Tensor>()));
PLAIT_COMPILES(ctc_beam_decode(a<Tensor>(), a<Tensor>()));
PLAIT_COMPILES(one_hot(a<Tensor>(), a<Dim>()));
PLAIT_COMPILES(binary_crossentropy(a<Tensor>(), a<Tensor>()));
PLAIT_COMPILES(categorical_crossentropy(a<Tensor>(), a<Tensor>()));
PLAIT_COMPILES(sparse_categorical_crossentropy(a<Tensor>(), a<Tensor>()));
PLAIT_COMPILES(moments(a<Tensor>()));
PLAIT_COMPILES(batch_normalization(a<Tensor>(), a<Tensor>(), a<Tensor>(), a<int>()));
PLAIT_COMPILES(layer_normalization(a<Tensor>()));
PLAIT_COMPILES(rms_normalization(a<Tensor>()));
PLAIT_COMPILES(l2_normalize(a<Tensor>()));
PLAIT_COMPILES(quantile(a<Tensor>(), a<Tensor>()));
PLAIT_COMPILES(nanquantile(a<Tensor>(), a<Tensor>()));
PLAIT_COMPILES(median(a<Tensor>()));
PLAIT_COMPILES(nanmedian(a<Tensor>()));
PLAIT_COMPILES(ptp(a<Tensor>()));
PLAIT_COMPILES(argpartition(a<Tensor>(), a<Dim>()));
PLAIT_COMPILES(searchsorted(a<Tensor>(), a<Tensor>()));
PLAIT_COMPILES(histogram(a<Tensor>(), a<Dim>()));
PLAIT_COMPILES(unique(a<Tensor>(), a<int>()));
PLAIT_COMPILES(cross(a<Tensor>(), a<Tensor>()));
PLAIT_COMPILES(trapezoid(a<Tensor>()));
PLAIT_COMPILES(sum(a<Tensor>()));
PLAIT_COMPILES(prod(a<Tensor>()));
PLAIT_COMPILES(mean(a<Tensor>()));
PLAIT_COMPILES(min(a<Tensor>()));
PLAIT_COMPILES(max(a<Tensor>()));
PLAIT_COMPILES(any(a<Tensor>()));
PLAIT_COMPILES(all(a<Tensor>()));
PLAIT_COMPILES(argmin(a<Tensor>(), a<int>()));
PLAIT_COMPILES(argmax(a<Tensor>(), a<int>()));
PLAIT_COMPILES(argsort(a<Tensor>()));
PLAIT_COMPILES(pad(a<Tensor>(), a<std::vector<std::pair<Dim, Dim>>>()));
PLAIT_COMPILES(transpose(a<Tensor>()));
PLAIT_COMPILES(squeeze(a<Tensor>()));
PLAIT_COMPILES(flip(a<Tensor>()));
PLAIT_COMPILES(slice(a<Tensor>(), a<int>(), a<Dim>(), a<Dim>()));
PLAIT_COMPILES(concatenate(a<Tensors>()));
PLAIT_COMPILES(stack(a<Tensors>()));
PLAIT_COMPILES(unstack(a<Tensor>()));
PLAIT_COMPILES(split(a<Tensor>(), a<int64_t>()));
PLAIT_COMPILES(split_at(a<Tensor>(), a<Shape>()));
PLAIT_COMPILES(bartlett(a<Dim>()));
PLAIT_COMPILES(blackman(a<Dim>()));
PLAIT_COMPILES(hamming(a<Dim>()));
PLAIT_COMPILES(hanning(a<Dim>()));
PLAIT_COMPILES(kaiser(a<Dim>(), a<Tensor>()));
PLAIT_COMPILES(correlate(a<Tensor>(), a<Tensor>()));
PLAIT_COMPILES(var(a<Tensor>()));
PLAIT_COMPILES(stddev(a<Tensor>()));
PLAIT_COMPILES(average(a<Tensor>(), a<Tensor>()));
PLAIT_COMPILES(count_nonzero(a<Tensor>()));
PLAIT_COMPILES(diff(a<Tensor>()));
PLAIT_COMPILES(sort(a<Tensor>()));
PLAIT_COMPILES(associative_scan(a<Combine>(), a<Tensors>()));

}  // namespace
}  // namespace plait

namespace plait::columns {
namespace {

struct ReleasedVocabulary : columns::Vocabulary {
  static_assert(std::is_constructible_v<columns::Vocabulary, const std::string&, const Tensor&>);
  static_assert(methods<columns::Vocabulary, int64_t() const>({&columns::Vocabulary::size}));
  static_assert(methods<columns::Vocabulary, const Array&() const>({&columns::Vocabulary::words}));
  static_assert(
      methods<columns::Vocabulary, int64_t(std::string_view) const>({&columns::Vocabulary::find}));
  static_assert(methods<columns::Vocabulary, Tensor(const Tensor&, int64_t, int64_t, bool) const>(
      {&columns::Vocabulary::ids}));
  PLAIT_COMPILES(a<columns::Vocabulary>().ids(a<Tensor>()));
  static_assert(std::copyable<columns::Vocabulary>);
};
static_assert(std::is_same_v<decltype(columns::kAbsent), const int64_t>);
static_assert(columns::kAbsent == INT64_MIN);
static_assert(std::is_same_v<decltype(columns::kDefaultHashKey), const uint64_t>);
static_assert(columns::kDefaultHashKey == 0xDECAFCAFFE);
static_assert(int(columns::Pooling::Sum) == 0 && int(columns::Pooling::Mean) == 1 &&
              int(columns::Pooling::SqrtN) == 2);
static_assert(
    functions<Tensor(const std::string&, const Tensor&, int64_t, bool)>({columns::hash_ids}));
static_assert(functions<Tensor(const std::string&, const Tensor&, int64_t, std::optional<int64_t>)>(
    {columns::identity_ids}));
static_assert(functions<Tensor(const std::string&, const Tensor&, std::vector<float>)>(
    {columns::bucket_ids}));
static_assert(functions<Tensor(const std::string&, const Tensors&, const Tensors&, int64_t,
                               uint64_t)>({columns::crossed_ids}));
static_assert(functions<Tensor(const Tensor&, int64_t, DType)>({columns::count_ids}));
static_assert(functions<Tensor(const Tensor&, const Tensor&, columns::Pooling,
                               std::optional<double>)>({columns::embed_ids}));
PLAIT_COMPILES(columns::hash_ids(a<std::string>(), a<Tensor>(), a<int64_t>()));
PLAIT_COMPILES(columns::identity_ids(a<std::string>(), a<Tensor>(), a<int64_t>()));
PLAIT_COMPILES(columns::crossed_ids(a<std::string>(), a<Tensors>(), a<Tensors>(), a<int64_t>()));
PLAIT_COMPILES(columns::count_ids(a<Tensor>(), a<int64_t>()));
PLAIT_COMPILES(columns::embed_ids(a<Tensor>(), a<Tensor>(), a<columns::Pooling>()));

}  // namespace
}  // namespace plait::columns

namespace plait::data {
namespace {

struct ReleasedEndOfData : data::EndOfData {
  static_assert(std::is_constructible_v<data::EndOfData>);
  static_assert(std::is_convertible_v<data::EndOfData*, Error*> && std::copyable<data::EndOfData>);
};
struct ReleasedIterator : data::Iterator {
  static_assert(methods<data::Iterator, Tensor() const>({&data::Iterator::has_next}));
  static_assert(methods<data::Iterator, Tensors() const>({&data::Iterator::next}));
  PLAIT_COMPILES(a<data::Iterator>().reader());
  static_assert(std::copyable<data::Iterator>);
};
struct ReleasedDataset : data::Dataset {
  struct ReleasedPadding : data::Dataset::Padding {
    struct Members {
      std::optional<std::vector<std::optional<int64_t>>> shape;
      std::optional<Tensor> value;
    };
    PLAIT_SAME_MEMBER(data::Dataset::Padding, shape);
    PLAIT_SAME_MEMBER(data::Dataset::Padding, value);
    static_assert(std::is_aggregate_v<data::Dataset::Padding> &&
                  std::copyable<data::Dataset::Padding>);
  };
  static_assert(std::is_same_v<data::Dataset::Generator, std::function<std::optional<Tensors>()>>);
  static_assert(std::is_same_v<data::Dataset::RandomBody,
                               std::function<Tensors(const Tensor&, const Tensors&)>>);
  static_assert(std::is_same_v<data::Dataset::Reducer,
                               std::function<Tensors(const Tensors&, const Tensors&)>>);
  static_assert(functions<data::Dataset(const Tensors&)>({data::Dataset::from_tensors,
                                                          data::Dataset::from_tensor_slices}));
  static_assert(functions<data::Dataset(std::function<Generator()>, const std::vector<TensorSpec>&,
                                        int64_t)>({data::Dataset::from_generator}));
  static_assert(functions<data::Dataset(const Tensor&, const Tensor&, const Tensor&)>(
      {data::Dataset::range}));
  static_assert(functions<data::Dataset(const std::vector<Dataset>&)>({data::Dataset::zip}));
  static_assert(
      methods<data::Dataset, data::Dataset(Function::Body, int64_t) const>({&data::Dataset::map}));
  static_assert(methods<data::Dataset, data::Dataset(uint64_t, data::Dataset::RandomBody, int64_t)
                                           const>({&data::Dataset::map}));
  static_assert(methods<data::Dataset, data::Dataset(std::function<Tensor(const Tensors&)>) const>(
      {&data::Dataset::filter}));
  static_assert(methods<data::Dataset, data::Dataset(const Tensor&, const std::optional<Tensor>&,
                                                     bool) const>({&data::Dataset::shuffle}));
  static_assert(methods<data::Dataset, data::Dataset(const Tensor&) const>(
      {&data::Dataset::repeat, &data::Dataset::take, &data::Dataset::skip,
       &data::Dataset::enumerate}));
  static_assert(methods<data::Dataset, data::Dataset(const Tensor&, const Tensor&) const>(
      {&data::Dataset::shard}));
  static_assert(
      methods<data::Dataset, data::Dataset(const Tensor&, bool) const>({&data::Dataset::batch}));
  static_assert(methods<data::Dataset, data::Dataset(const Tensor&, std::vector<Padding>, bool)
                                           const>({&data::Dataset::padded_batch}));
  static_assert(methods<data::Dataset, data::Dataset(int64_t) const>({&data::Dataset::unbatch,
                                                                      &data::Dataset::prefetch}));
  static_assert(methods<data::Dataset, data::Dataset() const>({&data::Dataset::cache}));
  static_assert(
      methods<data::Dataset, std::vector<TensorSpec>() const>({&data::Dataset::element_spec}));
  static_assert(methods<data::Dataset, int64_t() const>({&data::Dataset::cardinality}));
  static_assert(methods<data::Dataset, const std::string&() const>({&data::Dataset::warning}));
  static_assert(methods<data::Dataset, data::Iterator() const>({&data::Dataset::iterate}));
  static_assert(methods<data::Dataset, Tensors(Tensors, const data::Dataset::Reducer&) const>(
      {&data::Dataset::reduce}));
  PLAIT_COMPILES(data::Dataset::from_generator(a<std::function<Generator()>>(),
                                               a<std::vector<TensorSpec>>()));
  PLAIT_COMPILES(data::Dataset::range(a<Tensor>(), a<Tensor>()));
  PLAIT_COMPILES(a<data::Dataset>().map(a<Function::Body>()));
  PLAIT_COMPILES(a<data::Dataset>().map(a<uint64_t>(), a<data::Dataset::RandomBody>()));
  PLAIT_COMPILES(a<data::Dataset>().shuffle(a<Tensor>()));
  PLAIT_COMPILES(a<data::Dataset>().repeat());
  PLAIT_COMPILES(a<data::Dataset>().enumerate());
  PLAIT_COMPILES(a<data::Dataset>().batch(a<Tensor>()));
  PLAIT_COMPILES(a<data::Dataset>().padded_batch(a<Tensor>()));
  PLAIT_COMPILES(a<data::Dataset>().unbatch());
  PLAIT_COMPILES(a<data::Dataset>().prefetch());
  PLAIT_COMPILES(a<data::Dataset>().stage());
  static_assert(std::copyable<data::Dataset>);
};
static_assert(std::is_same_v<decltype(data::kAutotune), const int64_t>);
static_assert(data::kAutotune == -1);
static_assert(std::is_same_v<decltype(data::kInfinite), const int64_t>);
static_assert(data::kInfinite == -1);
static_assert(std::is_same_v<decltype(data::kUnknown), const int64_t>);
static_assert(data::kUnknown == -2);

}  // namespace
}  // namespace plait::data

namespace plait::distributed {
namespace {

struct ReleasedShare : distributed::Share {
  struct Members {
    Dim start;
    Dim count;
  };
  PLAIT_SAME_MEMBER(distributed::Share, start);
  PLAIT_SAME_MEMBER(distributed::Share, count);
  static_assert(std::is_aggregate_v<distributed::Share> && std::copyable<distributed::Share>);
};
struct ReleasedStats : distributed::Stats {
  struct Members {
    int64_t messages;
    int64_t bytes;
    double waiting_seconds;
    double transfer_seconds;
  };
  PLAIT_SAME_MEMBER(distributed::Stats, messages);
  PLAIT_SAME_MEMBER(distributed::Stats, bytes);
  PLAIT_SAME_MEMBER(distributed::Stats, waiting_seconds);
  PLAIT_SAME_MEMBER(distributed::Stats, transfer_seconds);
  static_assert(std::is_aggregate_v<distributed::Stats> && std::copyable<distributed::Stats>);
};
static_assert(int(distributed::Reduction::Sum) == 0 && int(distributed::Reduction::Mean) == 1 &&
              int(distributed::Reduction::Min) == 2 && int(distributed::Reduction::Max) == 3);
static_assert(functions<void()>({distributed::init, distributed::barrier}));
static_assert(functions<int()>({distributed::rank, distributed::size}));
static_assert(
    functions<Tensors(const Tensors&, distributed::Reduction)>({distributed::all_reduce}));
static_assert(functions<Tensors(const Tensors&, const Tensor&)>({distributed::weighted_mean}));
static_assert(functions<Tensors(const Tensors&, int)>({distributed::broadcast}));
static_assert(functions<distributed::Share(const Dim&)>({distributed::share_of}));
static_assert(functions<Tensor(const Tensor&)>({distributed::shard}));
static_assert(functions<distributed::Stats()>({distributed::stats}));
PLAIT_COMPILES(distributed::all_reduce(a<Tensors>()));
PLAIT_COMPILES(distributed::broadcast(a<Tensors>()));

}  // namespace
}  // namespace plait::distributed

namespace plait::fft {
namespace {

struct ReleasedFrames : fft::Frames {
  struct Members {
    Dim stride;
    Dim length;
    Tensor window;
    bool center;
  };
  PLAIT_SAME_MEMBER(fft::Frames, stride);
  PLAIT_SAME_MEMBER(fft::Frames, length);
  PLAIT_SAME_MEMBER(fft::Frames, window);
  PLAIT_SAME_MEMBER(fft::Frames, center);
  static_assert(std::is_aggregate_v<fft::Frames> && std::copyable<fft::Frames>);
};
static_assert(std::is_same_v<fft::Complex, std::pair<Tensor, Tensor>>);
static_assert(functions<fft::Complex(const fft::Complex&)>({fft::fft, fft::ifft, fft::fft2,
                                                            fft::ifft2}));
static_assert(functions<fft::Complex(const Tensor&, const std::optional<Dim>&)>({fft::rfft}));
static_assert(functions<Tensor(const fft::Complex&, const std::optional<Dim>&)>({fft::irfft}));
static_assert(functions<fft::Complex(const Tensor&, const fft::Frames&)>({fft::stft}));
static_assert(functions<Tensor(const fft::Complex&, const fft::Frames&, const std::optional<Dim>&)>(
    {fft::istft}));
PLAIT_COMPILES(fft::rfft(a<Tensor>()));
PLAIT_COMPILES(fft::irfft(a<fft::Complex>()));
PLAIT_COMPILES(fft::istft(a<fft::Complex>(), a<fft::Frames>()));

}  // namespace
}  // namespace plait::fft

namespace plait::image {
namespace {

struct ReleasedResizeOptions : image::ResizeOptions {
  struct Members {
    image::Interpolation interpolation;
    bool antialias;
    image::Fit fit;
    Tensor padding;
    bool channels_first;
  };
  PLAIT_SAME_MEMBER(image::ResizeOptions, interpolation);
  PLAIT_SAME_MEMBER(image::ResizeOptions, antialias);
  PLAIT_SAME_MEMBER(image::ResizeOptions, fit);
  PLAIT_SAME_MEMBER(image::ResizeOptions, padding);
  PLAIT_SAME_MEMBER(image::ResizeOptions, channels_first);
  static_assert(std::is_aggregate_v<image::ResizeOptions> && std::copyable<image::ResizeOptions>);
};
struct ReleasedSampling : image::Sampling {
  struct Members {
    image::Interpolation interpolation;
    image::Fill fill;
    Tensor constant;
  };
  PLAIT_SAME_MEMBER(image::Sampling, interpolation);
  PLAIT_SAME_MEMBER(image::Sampling, fill);
  PLAIT_SAME_MEMBER(image::Sampling, constant);
  static_assert(std::is_aggregate_v<image::Sampling> && std::copyable<image::Sampling>);
};
static_assert(int(image::Interpolation::Nearest) == 0 && int(image::Interpolation::Linear) == 1 &&
              int(image::Interpolation::Cubic) == 2 && int(image::Interpolation::Lanczos3) == 3 &&
              int(image::Interpolation::Lanczos5) == 4);
static_assert(int(image::Fit::Stretch) == 0 && int(image::Fit::Crop) == 1 &&
              int(image::Fit::Pad) == 2);
static_assert(int(image::Fill::Constant) == 0 && int(image::Fill::Nearest) == 1 &&
              int(image::Fill::Wrap) == 2 && int(image::Fill::Mirror) == 3 &&
              int(image::Fill::Reflect) == 4);
static_assert(functions<Tensor(const Tensor&, bool)>({image::rgb_to_grayscale, image::rgb_to_hsv,
                                                      image::hsv_to_rgb, image::sobel_edges}));
static_assert(
    functions<Tensor(const Tensor&, const Ints&, const Tensor&, bool)>({image::gaussian_blur}));
static_assert(functions<Tensor(const Tensor&, const Tensor&, const Tensor&)>({image::psnr}));
static_assert(functions<Tensor(const Tensor&, const Dim&, const Dim&, const image::ResizeOptions&)>(
    {image::resize}));
static_assert(
    functions<Tensor(const Tensor&, const Shape&, const Tensor&, const Tensor&, const Ints&,
                     image::Interpolation, bool)>({image::scale_and_translate}));
static_assert(functions<Tensor(const Tensor&, const Tensor&, const image::Sampling&)>(
    {image::map_coordinates}));
static_assert(functions<Tensor(const Tensor&, const Tensor&, const image::Sampling&, bool)>(
    {image::affine_transform}));
static_assert(functions<Tensor(const Tensor&, const Tensor&)>({image::homography}));
static_assert(functions<Tensor(const Tensor&, const Tensor&, const Tensor&, const image::Sampling&,
                               bool)>({image::perspective_transform}));
static_assert(functions<Tensor(const Tensor&, const Tensor&, const Tensor&, double,
                               const image::Sampling&, bool)>({image::elastic_transform}));
PLAIT_COMPILES(image::rgb_to_grayscale(a<Tensor>()));
PLAIT_COMPILES(image::rgb_to_hsv(a<Tensor>()));
PLAIT_COMPILES(image::hsv_to_rgb(a<Tensor>()));
PLAIT_COMPILES(image::gaussian_blur(a<Tensor>(), a<Ints>(), a<Tensor>()));
PLAIT_COMPILES(image::sobel_edges(a<Tensor>()));
PLAIT_COMPILES(image::resize(a<Tensor>(), a<Dim>(), a<Dim>()));
PLAIT_COMPILES(image::scale_and_translate(a<Tensor>(), a<Shape>(), a<Tensor>(), a<Tensor>(),
                                          a<Ints>()));
PLAIT_COMPILES(image::map_coordinates(a<Tensor>(), a<Tensor>()));
PLAIT_COMPILES(image::affine_transform(a<Tensor>(), a<Tensor>()));
PLAIT_COMPILES(image::perspective_transform(a<Tensor>(), a<Tensor>(), a<Tensor>()));
PLAIT_COMPILES(image::elastic_transform(a<Tensor>(), a<Tensor>(), a<Tensor>(), a<double>()));

}  // namespace
}  // namespace plait::image

namespace plait::linalg {
namespace {

static_assert(functions<Tensor(const Tensor&, bool)>({linalg::cholesky, linalg::cholesky_inverse}));
static_assert(functions<std::pair<Tensor, Tensor>(const Tensor&)>({linalg::lu_factor, linalg::eigh,
                                                                   linalg::eig, linalg::slogdet}));
static_assert(functions<std::pair<Tensor, Tensor>(const Tensor&, bool)>({linalg::qr}));
static_assert(functions<std::tuple<Tensor, Tensor, Tensor>(const Tensor&, bool)>({linalg::svd}));
static_assert(functions<Tensor(const Tensor&)>({linalg::svdvals, linalg::inv, linalg::det}));
static_assert(functions<Tensor(const Tensor&, const Tensor&)>({linalg::solve, linalg::pinv,
                                                               linalg::matrix_rank}));
static_assert(functions<Tensor(const Tensor&, const Tensor&, bool)>({linalg::solve_triangular}));
static_assert(functions<Tensor(const Tensor&, const Tensor&, const Tensor&)>({linalg::lstsq}));
static_assert(functions<Tensor(const Tensor&, int64_t)>({linalg::matrix_power}));
static_assert(functions<Tensor(const Tensor&, double, const Axes&, bool)>({linalg::vector_norm,
                                                                           linalg::matrix_norm}));
static_assert(functions<Tensor(const Tensor&, const Axes&, bool)>({linalg::nuclear_norm}));
PLAIT_COMPILES(linalg::cholesky(a<Tensor>()));
PLAIT_COMPILES(linalg::cholesky_inverse(a<Tensor>()));
PLAIT_COMPILES(linalg::qr(a<Tensor>()));
PLAIT_COMPILES(linalg::svd(a<Tensor>()));
PLAIT_COMPILES(linalg::solve_triangular(a<Tensor>(), a<Tensor>()));
PLAIT_COMPILES(linalg::pinv(a<Tensor>()));
PLAIT_COMPILES(linalg::lstsq(a<Tensor>(), a<Tensor>()));
PLAIT_COMPILES(linalg::matrix_rank(a<Tensor>()));
PLAIT_COMPILES(linalg::vector_norm(a<Tensor>()));
PLAIT_COMPILES(linalg::matrix_norm(a<Tensor>(), a<double>()));
PLAIT_COMPILES(linalg::nuclear_norm(a<Tensor>()));

}  // namespace
}  // namespace plait::linalg

namespace plait::nn {
namespace {

struct ReleasedKeys : nn::Keys {
  static_assert(std::is_constructible_v<nn::Keys, uint32_t>);
  static_assert(methods<nn::Keys, Tensor() const>({&nn::Keys::next}));
  static_assert(methods<nn::Keys, const Variable&() const>({&nn::Keys::state}));
  static_assert(std::copyable<nn::Keys>);
};
struct ReleasedLayer : nn::Layer {
  static_assert(std::is_same_v<nn::Layer::Forward, std::function<Tensor(const Tensor&, Mode)>>);
  static_assert(std::is_constructible_v<nn::Layer, nn::Layer::Forward, nn::Variables>);
  static_assert(
      methods<nn::Layer, Tensor(const Tensor&, nn::Mode) const>({(&nn::Layer::operator())}));
  static_assert(methods<nn::Layer, const nn::Variables&() const>({&nn::Layer::variables}));
  static_assert(methods<nn::Layer, nn::Variables() const>({&nn::Layer::trainable_variables}));
  PLAIT_COMPILES(a<nn::Layer>().operator()(a<Tensor>()));
  static_assert(std::copyable<nn::Layer>);
};
struct ReleasedOptimizer : nn::Optimizer {
  static_assert(std::is_same_v<nn::Optimizer::Rule,
                               std::function<void(const Variable&, const std::vector<Variable>&,
                                                  const Tensor&, const Tensor&, const Tensor&)>>);
  static_assert(std::is_constructible_v<nn::Optimizer, std::vector<Variable>, double,
                                        const std::vector<double>&, nn::Optimizer::Rule>);
  static_assert(methods<nn::Optimizer, void(const Tensors&) const>({&nn::Optimizer::apply}));
  static_assert(methods<nn::Optimizer, Tensor(const std::function<Tensor()>&) const>(
      {&nn::Optimizer::minimize}));
  static_assert(methods<nn::Optimizer, const Variable&() const>({&nn::Optimizer::learning_rate}));
  static_assert(methods<nn::Optimizer, std::vector<Variable>() const>({&nn::Optimizer::variables}));
  static_assert(std::copyable<nn::Optimizer>);
};
static_assert(std::is_same_v<nn::Variables, std::vector<Variable>>);
static_assert(int(nn::Mode::Inference) == 0 && int(nn::Mode::Training) == 1);
static_assert(std::is_same_v<nn::Activation, std::function<Tensor(const Tensor&)>>);
static_assert(functions<nn::Layer(const nn::Keys&, int64_t, int64_t, nn::Activation)>({nn::dense}));
static_assert(functions<nn::Layer(const nn::Keys&, const Ints&, int64_t, int64_t, nn::Activation,
                                  const WindowOptions&)>({nn::convolution}));
static_assert(functions<nn::Layer(const nn::Keys&, int64_t, int64_t)>({nn::embedding}));
static_assert(functions<nn::Layer(int64_t, double, double)>({nn::batch_norm}));
static_assert(functions<nn::Layer(int64_t, double)>({nn::layer_norm}));
static_assert(functions<nn::Layer(const nn::Keys&, double)>({nn::dropout}));
static_assert(functions<nn::Layer(nn::Activation)>({nn::stateless}));
static_assert(functions<nn::Layer(std::vector<Layer>)>({nn::sequential}));
static_assert(functions<Tensor(const Tensor&, const Tensor&)>({nn::mean_squared_error,
                                                               nn::mean_absolute_error,
                                                               nn::sigmoid_cross_entropy,
                                                               nn::softmax_cross_entropy}));
static_assert(functions<Tensor(const Tensor&, const Tensor&, double)>({nn::huber_loss}));
static_assert(functions<nn::Optimizer(std::vector<Variable>, double, double)>({nn::sgd}));
static_assert(
    functions<nn::Optimizer(std::vector<Variable>, double, double, double, double)>({nn::adam}));
static_assert(
    functions<nn::Optimizer(std::vector<Variable>, double, double, double)>({nn::adagrad}));
PLAIT_COMPILES(nn::dense(a<nn::Keys>(), a<int64_t>(), a<int64_t>()));
PLAIT_COMPILES(nn::convolution(a<nn::Keys>(), a<Ints>(), a<int64_t>(), a<int64_t>()));
PLAIT_COMPILES(nn::batch_norm(a<int64_t>()));
PLAIT_COMPILES(nn::layer_norm(a<int64_t>()));
PLAIT_COMPILES(nn::huber_loss(a<Tensor>(), a<Tensor>()));
PLAIT_COMPILES(nn::sgd(a<std::vector<Variable>>()));
PLAIT_COMPILES(nn::adam(a<std::vector<Variable>>()));
PLAIT_COMPILES(nn::adagrad(a<std::vector<Variable>>()));

}  // namespace
}  // namespace plait::nn

namespace plait::random {
namespace {

static_assert(functions<Tensor(const Tensor&, const Shape&, const Tensor&, const Tensor&, DType)>(
    {random::uniform, random::normal, random::truncated_normal, random::randint, random::beta,
     random::binomial}));
static_assert(
    functions<Tensor(const Tensor&, const Shape&, const Tensor&, DType)>({random::gamma}));
static_assert(
    functions<Tensor(const Tensor&, const Tensor&, const Dim&, DType)>({random::categorical}));
static_assert(functions<Tensor(const Tensor&, const Tensor&, double, const std::optional<Shape>&)>(
    {random::dropout}));
static_assert(functions<Tensor(const Tensor&, const Tensor&, int)>({random::shuffle}));
PLAIT_COMPILES(random::uniform(a<Tensor>(), a<Shape>()));
PLAIT_COMPILES(random::normal(a<Tensor>(), a<Shape>()));
PLAIT_COMPILES(random::truncated_normal(a<Tensor>(), a<Shape>()));
PLAIT_COMPILES(random::randint(a<Tensor>(), a<Shape>(), a<Tensor>(), a<Tensor>()));
PLAIT_COMPILES(random::gamma(a<Tensor>(), a<Shape>(), a<Tensor>()));
PLAIT_COMPILES(random::beta(a<Tensor>(), a<Shape>(), a<Tensor>(), a<Tensor>()));
PLAIT_COMPILES(random::binomial(a<Tensor>(), a<Shape>(), a<Tensor>(), a<Tensor>()));
PLAIT_COMPILES(random::categorical(a<Tensor>(), a<Tensor>(), a<Dim>()));
PLAIT_COMPILES(random::dropout(a<Tensor>(), a<Tensor>(), a<double>()));
PLAIT_COMPILES(random::shuffle(a<Tensor>(), a<Tensor>()));

}  // namespace
}  // namespace plait::random

namespace plait::text {
namespace {

struct ReleasedTokenizer : text::Tokenizer {
  static_assert(int(text::Tokenizer::Split::None) == 0 &&
                int(text::Tokenizer::Split::Whitespace) == 1 &&
                int(text::Tokenizer::Split::Characters) == 2);
  static_assert(methods<text::Tokenizer, std::string(std::string_view) const>(
      {&text::Tokenizer::standardized}));
  static_assert(methods<text::Tokenizer, text::Tokens(const text::Tokens&) const>(
      {&text::Tokenizer::joined}));
  static_assert(
      methods<text::Tokenizer, text::Tokens(std::string_view) const>({&text::Tokenizer::tokens}));
  struct Members {
    bool lowers;
    bool strips_punctuation;
    text::Tokenizer::Split split;
    std::vector<int64_t> ngrams;
  };
  PLAIT_SAME_MEMBER(text::Tokenizer, lowers);
  PLAIT_SAME_MEMBER(text::Tokenizer, strips_punctuation);
  PLAIT_SAME_MEMBER(text::Tokenizer, split);
  PLAIT_SAME_MEMBER(text::Tokenizer, ngrams);
  static_assert(std::is_aggregate_v<text::Tokenizer> && std::copyable<text::Tokenizer>);
};
struct ReleasedEncoder : text::Encoder {
  static_assert(methods<text::Encoder, Tensor(const Tensor&, int64_t) const>(
      {&text::Encoder::sequences, &text::Encoder::counts}));
  struct Members {
    text::Tokenizer tokenizer;
    std::optional<columns::Vocabulary> vocabulary;
  };
  PLAIT_SAME_MEMBER(text::Encoder, tokenizer);
  PLAIT_SAME_MEMBER(text::Encoder, vocabulary);
  static_assert(std::is_aggregate_v<text::Encoder> && std::copyable<text::Encoder>);
};
static_assert(std::is_same_v<text::Tokens, std::vector<std::string>>);
static_assert(functions<Tensor(const std::string&, const Tensor&, int64_t,
                               std::array<uint64_t, 2>)>({text::salted_hash_ids}));

}  // namespace
}  // namespace plait::text

namespace plait {

TEST(ReleasedApi, MembersKeepTheirInitialValues) {
  EXPECT_EQ(Layout().dtype, DType::Float32);
  EXPECT_EQ(Condition().relation, Condition::Relation::Zero);
  EXPECT_TRUE(CompileOptions().simplify);
  EXPECT_TRUE(CompileOptions().restrict_updates);
  EXPECT_TRUE(CompileOptions().tile);
  EXPECT_TRUE(CompileOptions().fuse_epilogues);
  EXPECT_TRUE(CompileOptions().pack_weights);
  EXPECT_TRUE(CompileOptions().plan_memory);
  EXPECT_EQ(CompileOptions().tile_rows, 0);
  EXPECT_TRUE(CompileOptions().fuse_chains);
  EXPECT_EQ(TensorSpec().dtype, DType::Float32);
  EXPECT_EQ(FunctionOptions().name, "function");
  EXPECT_TRUE(FunctionOptions().jit_compile);
  EXPECT_FALSE(FunctionOptions().share_leading_axis);
  EXPECT_EQ(ExportOptions().example_sizes, std::vector<int64_t>{83});
  EXPECT_EQ(WindowOptions().strides, Ints{1});
  EXPECT_EQ(WindowOptions().padding, Padding::Valid);
  EXPECT_EQ(WindowOptions().dilations, Ints{1});
  EXPECT_FALSE(WindowOptions().channels_first);
  EXPECT_EQ(Slice().step, 1);
  EXPECT_FALSE(AttentionOptions().is_causal);
  EXPECT_EQ(BlockOptions().dilations, Ints{1});
  EXPECT_EQ(BlockOptions().padding, Ints{0});
  EXPECT_EQ(BlockOptions().strides, Ints{1});
  EXPECT_EQ(Stats().traces, 0);
  EXPECT_EQ(Stats().compiles, 0);
  EXPECT_EQ(Stats().live_bytes, 0);
  EXPECT_EQ(Stats().peak_bytes, 0);
  EXPECT_EQ(distributed::Stats().messages, 0);
  EXPECT_EQ(distributed::Stats().bytes, 0);
  EXPECT_EQ(distributed::Stats().waiting_seconds, 0);
  EXPECT_EQ(distributed::Stats().transfer_seconds, 0);
  EXPECT_TRUE(fft::Frames().center);
  EXPECT_EQ(image::ResizeOptions().interpolation, image::Interpolation::Linear);
  EXPECT_FALSE(image::ResizeOptions().antialias);
  EXPECT_EQ(image::ResizeOptions().fit, image::Fit::Stretch);
  EXPECT_EQ(image::ResizeOptions().padding.item<double>(), 0);
  EXPECT_FALSE(image::ResizeOptions().channels_first);
  EXPECT_EQ(image::Sampling().interpolation, image::Interpolation::Linear);
  EXPECT_EQ(image::Sampling().fill, image::Fill::Constant);
  EXPECT_EQ(image::Sampling().constant.item<double>(), 0);
  EXPECT_FALSE(text::Tokenizer().lowers);
  EXPECT_FALSE(text::Tokenizer().strips_punctuation);
  EXPECT_EQ(text::Tokenizer().split, text::Tokenizer::Split::Whitespace);
  EXPECT_EQ(text::Tokenizer().ngrams, std::vector<int64_t>{1});
}

}  // namespace plait
