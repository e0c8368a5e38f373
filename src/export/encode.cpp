// From a trace to the schema's tables.
#include <algorithm>
#include <map>
#include <set>

#include "compile/rewriter.h"
#include "core/strides.h"
#include "core/variable_state.h"
#include "export/names.h"
#include "export/program.h"
#include "format_generated.h"
#include "ir/rules/rules.h"
#include "ir/walk.h"
#include "plait/system.h"
#include "runtime/evaluate.h"
#include "trace/held_arrays.h"
#include "trace/run_time_size.h"
#include "trace/traced_function.h"

namespace plait::stored {
namespace {

template <class T>
T& append(std::vector<std::unique_ptr<T>>& list) {
  return *list.emplace_back(std::make_unique<T>());
}

std::vector<int64_t> listed(const Ints& values) { return {values.begin(), values.end()}; }

/// A file may be published, and the folders of the machine that made it are nobody's business.
std::string without_folders(const std::string& location) {
  return location.substr(location.rfind('/') + 1);
}

std::string name_at(const std::vector<std::string>& names, size_t i, std::string_view stem) {
  return i < names.size() ? names[i] : fmt::format("{}_{}", stem, i);
}

[[noreturn]] void refuse(const ir::Node& node, std::string_view what) {
  const auto& origin = node.attributes.origin;
  fail<NotImplementedError>("export: {} {}",
                            origin && !origin->location.empty() ? origin->location : "the function",
                            what);
}

void check_storable(const ir::Node& node) {
  const ir::Attributes& with = node.attributes;
  if (with.callee && (with.callee->name == kHold || with.callee->name == kCheckSize)) {
    refuse(node, fmt::format("{} a size that depends on a tensor's elements, which a file cannot "
                             "do. Reduce the tensor, or pad it to a fixed size.",
                             with.callee->name == kHold ? "returns" : "makes an assumption about"));
  }
  if (ir::reaches_host(node)) {
    refuse(node,
           "prints, raises, writes a summary, reads a dataset or has another effect, which "
           "a file cannot hold. Do that outside the exported function.");
  }
  if (form_of(node.primitive) == nullptr || with.epilogue != Epilogue{} ||
      (with.callee && !can_remake(with.callee->name))) {
    refuse(node, fmt::format("uses {}, which a file cannot hold.", describe(node)));
  }
}

class Encoder {
 public:
  Encoded run(const TracedFunction& traced, const Description& description) && {
    const ir::Graph& graph = traced.graph();
    program_.producer = fmt::format("plait {}", version());
    program_.nesting = description.nesting;
    add_arguments(traced, description);
    const size_t first_variable = traced.parameters().size();
    for (const Variable& variable : traced.variables()) {
      const uint32_t array = add_array(variable.state()->load());
      schema::VariableT& entry = append(program_.variables);
      entry.name = unused_name(variable.name());
      entry.trainable = variable.trainable();
      entry.array = array;
    }
    for (size_t i = 0; i < graph.outputs.size() - graph.updates.size(); ++i) {
      program_.result_names.push_back(name_at(description.options.result_names, i, "output"));
    }
    for (const auto& update : graph.updates)
      program_.updates.push_back(update.input - first_variable);
    add_graph(graph);
    if (graph.inputs.size() != first_variable + traced.variables().size()) {
      fail<NotImplementedError>("export: the function needs numbers that Python computes.");
    }
    for (const Guard& guard : traced.guards()) {
      schema::GuardT& entry = append(program_.guards);
      entry.size = add_size(guard.condition.expression);
      entry.relation = word_for(guard.condition.relation);
      entry.location = without_folders(guard.location);
    }
    flatbuffers::FlatBufferBuilder builder;
    builder.Finish(schema::Program::Pack(builder, &program_));
    const Bytes bytes = std::as_bytes(std::span(builder.GetBufferPointer(), builder.GetSize()));
    return {{bytes.begin(), bytes.end()}, std::move(arrays_)};
  }

 private:
  /// The nodes of one graph, and the number that each of its values has in the file.
  struct Numbering {
    schema::GraphT graph;
    std::vector<uint32_t> numbers;
    uint32_t next = 0;
    /// From a scan's name to its position.
    std::map<uint32_t, int> scans;
  };

  /// Users match the variables of two files by name, and layers may share one.
  std::string unused_name(const std::string& wanted) {
    std::string name = wanted;
    while (!wanted.empty() && !names_.insert(name).second) {
      name = fmt::format("{}:{}", wanted, ++repeats_[wanted]);
    }
    return name;
  }

  void add_arguments(const TracedFunction& traced, const Description& description) {
    for (size_t i = 0; i < traced.parameters().size(); ++i) {
      const ir::Type& type = traced.parameters().at(i).type;
      schema::ArgumentT& entry = append(program_.arguments);
      entry.name = name_at(description.options.argument_names, i, "input");
      entry.dtype = name_of(type.dtype);
      for (int axis = 0; axis < type.rank(); ++axis) {
        const Dim& size = type.shape[axis];
        entry.shape.push_back(size.constant().value_or(-1));
        if (size.is_constant()) continue;
        add_size(size);
        program_.symbols.back()->example =
            description.options.example_size(program_.symbols.size() - 1);
        if (traced.graph().type(traced.graph().inputs[i]).shape[axis].is_constant()) {
          fail_on_fixed(traced, entry.name, axis);
        }
      }
    }
  }

  [[noreturn]] static void fail_on_fixed(const TracedFunction& traced, const std::string& argument,
                                         int axis) {
    std::string reasons;
    for (const auto& [condition, location] : traced.guards()) {
      if (condition.relation != Condition::Relation::Zero) continue;
      reasons += fmt::format(" {} needs {}.", location.empty() ? "It" : location, condition);
    }
    fail(
        "export: axis {} of {} is free, but the trace would serve only one size of it.{} Give the "
        "size in input_signature, or do without its value.",
        axis, argument, reasons);
  }

  uint32_t add_entry(std::string_view op, int64_t value, uint32_t left = 0, uint32_t right = 0) {
    const auto [known, is_new] =
        sizes_.emplace(std::tuple(op, value, left, right), program_.sizes.size());
    if (is_new) {
      schema::SizeT& entry = append(program_.sizes);
      entry.op = op;
      entry.value = value;
      entry.left = left;
      entry.right = right;
    }
    return known->second;
  }

  uint32_t add_atom(const detail::Atom& atom) {
    if (atom.kind != detail::Atom::Kind::Symbol) {
      const uint32_t left = add_size(atom.left);
      return add_entry(word_for(atom.kind), 0, left, add_size(atom.right));
    }
    const auto [known, is_new] = symbols_.emplace(atom.id, program_.symbols.size());
    if (is_new) append(program_.symbols).name = atom.name;
    return add_entry("symbol", known->second);
  }

  uint32_t add_size(const Dim& size) {
    std::optional<uint32_t> sum;
    for (const detail::Term& term : detail::terms_of(size)) {
      uint32_t value = add_entry("constant", term.coefficient);
      for (size_t i = 0; i < term.factors.size(); ++i) {
        const uint32_t factor = add_atom(*term.factors[i]);
        value = i == 0 && term.coefficient == 1 ? factor : add_entry("multiply", 0, value, factor);
      }
      sum = sum ? add_entry("add", 0, *sum, value) : value;
    }
    return sum.value_or(0);
  }

  std::vector<uint32_t> add_sizes(const Shape& shape) {
    std::vector<uint32_t> entries;
    for (const Dim& size : shape) entries.push_back(add_size(size));
    return entries;
  }

  uint32_t add_array(const Array& given) {
    const Array array = runtime::contiguous(given);
    schema::ArrayT& entry = append(program_.arrays);
    entry.dtype = name_of(array.dtype());
    entry.shape = listed(array.sizes());
    if (array.dtype() == DType::String) {
      for (int64_t i = 0; i < array.layout().count(); ++i) {
        entry.strings.push_back(*array.data_as<const std::string*>()[i]);
        // The builder asserts where it should throw. The rest is left for the graph.
        text_bytes_ += std::ssize(entry.strings.back()) + 12;
        if (text_bytes_ > 1 << 30) fail<NotImplementedError>("export: the strings exceed 1 GiB.");
      }
    } else {
      arrays_.push_back(array);
    }
    return program_.arrays.size() - 1;
  }

  uint32_t add_graph(const ir::Graph& whole) {
    const ir::Graph graph = compile::without_dead_nodes(whole);
    Numbering to{.numbers = std::vector<uint32_t>(graph.values.size())};
    to.graph.input_count = graph.inputs.size();
    for (const ir::Value input : graph.inputs) to.numbers[input] = to.next++;
    for (const ir::Node& node : graph.nodes) {
      if (node.attributes.callee && node.attributes.callee->name == "custom_gradient") {
        // It only copies, and a file holds no gradient rules.
        for (size_t i = 0; i < node.outputs.size(); ++i) {
          to.numbers[node.outputs[i]] = to.numbers[node.inputs[i]];
        }
      } else if (node.primitive == ir::Primitive::Constant) {
        add_constant(node, to);
      } else {
        add_node(node, to);
      }
    }
    for (const ir::Value output : graph.outputs) to.graph.outputs.push_back(to.numbers[output]);
    append(program_.graphs) = std::move(to.graph);
    return program_.graphs.size() - 1;
  }

  /// An element that a zero stride repeats is stored once, and broadcast.
  void add_constant(const ir::Node& node, Numbering& to) {
    const Array& array = *node.attributes.constant;
    const Layout distinct = without_repeats(array.layout());
    ir::Node stored = node;
    stored.attributes = {.constant = std::make_shared<const Array>(array.view(distinct))};
    add_node(stored, to);
    if (distinct.sizes == array.sizes()) return;
    add_node(
        {ir::Primitive::Broadcast, node.outputs, node.outputs, {.shape = to_shape(array.sizes())}},
        to);
  }

  void add_node(const ir::Node& node, Numbering& to) {
    check_storable(node);
    const Form& form = *form_of(node.primitive);
    const ir::Attributes& with = node.attributes;
    schema::NodeT& entry = append(to.graph.nodes);
    entry.primitive = form.name;
    for (const ir::Value input : node.inputs) entry.inputs.push_back(to.numbers[input]);
    for (const ir::Value output : node.outputs) to.numbers[output] = to.next++;
    entry.output_count = node.outputs.size();
    for (const auto& nested : with.graphs) entry.graphs.push_back(add_graph(*nested));
    add_attributes(form, with, entry);
    if (form.has(Form::kLoop)) {
      entry.loop = std::make_unique<schema::LoopT>();
      entry.loop->state = with.loop.state;
      entry.loop->sequences = with.loop.sequences;
      entry.loop->reverse = with.loop.reverse;
      const auto shorter = to.scans.find(with.loop.extends);
      if (shorter != to.scans.end() && to.graph.nodes[shorter->second]->inputs == entry.inputs) {
        entry.loop->extends = shorter->second;
      }
      if (with.loop.name != 0) to.scans[with.loop.name] = std::ssize(to.graph.nodes) - 1;
    }
  }

  void add_attributes(const Form& form, const ir::Attributes& with, schema::NodeT& entry) {
    if (form.has(Form::kOpcode)) entry.opcode = word_for(with.opcode);
    entry.is_exact = with.is_exact;
    if (form.has(Form::kCombiner)) entry.combiner = word_for(with.combiner);
    if (form.has(Form::kDType)) entry.dtype = name_of(with.dtype);
    if (form.has(Form::kAxes)) entry.axes = listed(with.axes);
    if (form.has(Form::kShape)) entry.shape = add_sizes(with.shape);
    if (form.has(Form::kStarts)) entry.starts = add_sizes(with.starts);
    if (form.has(Form::kSteps)) entry.steps = listed(with.steps);
    if (form.has(Form::kConstant)) entry.array = add_array(*with.constant);
    if (form.has(Form::kWindow)) {
      entry.window = std::make_unique<schema::WindowT>();
      entry.window->sizes = listed(with.window->sizes);
      entry.window->strides = listed(with.window->strides);
      entry.window->dilations = listed(with.window->dilations);
    }
    if (form.has(Form::kCallee)) {
      entry.callee = std::make_unique<schema::CalleeT>();
      entry.callee->name = with.callee->name;
      entry.callee->settings = with.callee->settings;
      if (with.callee->data.has_value()) entry.callee->data = add_array(with.callee->data);
    }
    if (with.origin) {
      entry.location = without_folders(with.origin->location);
      entry.layer = with.origin->layer;
    }
  }

  schema::ProgramT program_;
  std::vector<Array> arrays_;
  int64_t text_bytes_ = 0;
  std::set<std::string> names_;
  std::map<std::string, int> repeats_;
  std::map<SymbolId, int64_t> symbols_;
  std::map<std::tuple<std::string_view, int64_t, uint32_t, uint32_t>, uint32_t> sizes_;
};

}  // namespace

Encoded encode(const TracedFunction& traced, const Description& description) {
  return Encoder().run(traced, description);
}

}  // namespace plait::stored
