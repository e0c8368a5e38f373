// From the schema's tables to a Program. Nothing in them is trusted.
#include <algorithm>

#include "export/names.h"
#include "export/program.h"
#include "format_generated.h"
#include "ir/rules/rules.h"
#include "trace/trace.h"

namespace plait::stored {
namespace {

template <class T>
size_t count_of(const flatbuffers::Vector<T>* list) {
  return list == nullptr ? 0 : list->size();
}

size_t checked_index(int64_t index, size_t count, std::string_view what) {
  if (index < 0 || std::cmp_greater_equal(index, count)) fail("there is no {} {}.", what, index);
  return index;
}

class Decoder {
 public:
  Decoder(const schema::Program& from, size_t bytes)
      : from_(from),
        unspent_(bytes),
        unspent_weight_(kMostWeight * 64 + 16 * static_cast<int64_t>(bytes)),
        is_held_(count_of(from.graphs())) {}

  Program run(const ArraySource& next_array) && {
    each(from_.symbols(), [&](const schema::Symbol* entry) {
      symbols_.push_back(make_symbol(printable(text(entry->name()))));
    });
    each(from_.sizes(), [&](const schema::Size* entry) { sizes_.push_back(read_size(*entry)); });
    each(from_.guards(), [&](const schema::Guard* entry) {
      program_.guards.push_back({{size_at(entry->size()), relation_named(text(entry->relation()))},
                                 printable(text(entry->location()))});
    });
    each(from_.arrays(),
         [&](const schema::Array* entry) { arrays_.push_back(read_array(*entry, next_array)); });
    each(from_.variables(), [&](const schema::Variable* entry) {
      program_.variables.emplace_back(Tensor(take_array(entry->array())), entry->trainable(),
                                      std::string(text(entry->name())));
    });
    each(from_.arguments(), [&](const schema::Argument* entry) { add_argument(*entry); });
    each(from_.result_names(), [&](const flatbuffers::String* name) {
      program_.results.push_back({std::string(text(name))});
    });
    each(from_.updates(), [&](uint32_t index) {
      program_.updates.push_back(checked_index(index, program_.variables.size(), "variable"));
    });
    program_.nesting = text(from_.nesting());
    program_.graph = read_graph(std::ssize(is_held_) - 1, 0);
    if (program_.graph.outputs.size() != program_.results.size() + program_.updates.size()) {
      fail("the graph's outputs are not its results and updates.");
    }
    return std::move(program_);
  }

 private:
  /// Tables may point to one list many times. Reading no more bytes than there are bounds the time
  /// and the memory that a small file can cost.
  void spend(size_t bytes) {
    if (bytes > unspent_) fail("its tables overlap.");
    unspent_ -= bytes;
  }

  template <class T, class Visit>
  void each(const flatbuffers::Vector<T>* list, const Visit& visit) {
    spend(count_of(list) * sizeof(T));
    // FlatBuffers's verifier checks the alignment of a list's length, and not of its elements.
    if (list != nullptr && reinterpret_cast<uintptr_t>(list->Data()) % sizeof(T) != 0 &&
        list->size() > 0) {
      fail("a list is not aligned.");
    }
    for (size_t i = 0; i < count_of(list); ++i) visit(list->Get(i));
  }

  std::string_view text(const flatbuffers::String* string) {
    if (string == nullptr) return "";
    spend(string->size());
    return {string->c_str(), string->size()};
  }

  Ints ints(const flatbuffers::Vector<int64_t>* list) {
    Ints values;
    each(list, [&](int64_t value) { values.push_back(value); });
    return values;
  }

  /// Each use of a size writes its formula out again.
  const Dim& size_at(uint32_t index) {
    const Dim& size = sizes_[checked_index(index, sizes_.size(), "size")];
    unspent_weight_ -= weight_of(size);
    if (unspent_weight_ < 0) fail("its sizes have too long formulas.");
    return size;
  }

  Shape shape(const flatbuffers::Vector<uint32_t>* list) {
    if (count_of(list) > kMaxRank) fail("a shape has {} axes.", count_of(list));
    Shape sizes;
    each(list, [&](uint32_t index) { sizes.push_back(size_at(index)); });
    return sizes;
  }

  Dim read_size(const schema::Size& entry) {
    const std::string_view op = text(entry.op());
    if (op == "constant") return entry.value();
    if (op == "symbol") return symbols_[checked_index(entry.value(), symbols_.size(), "symbol")];
    const Dim& a = size_at(entry.left());
    const Dim& b = size_at(entry.right());
    const int64_t weight =
        op == "multiply" ? weight_of(a) * weight_of(b) : weight_of(a) + weight_of(b);
    if (weight > kMostWeight) fail("a size has too long a formula.");
    unspent_weight_ -= weight;
    return op == "add" ? a + b : op == "multiply" ? a * b : detail::apply(atom_named(op), a, b);
  }

  Array read_array(const schema::Array& entry, const ArraySource& next_array) {
    const DType dtype = dtype_named(text(entry.dtype()));
    const Ints sizes = ints(entry.shape());
    if (dtype == DType::String) {
      if (std::cmp_not_equal(Layout::contiguous(dtype, sizes).count(), count_of(entry.strings()))) {
        fail("{} strings do not fill the shape {}.", count_of(entry.strings()), sizes);
      }
      std::vector<std::string> strings;
      each(entry.strings(),
           [&](const flatbuffers::String* one) { strings.emplace_back(text(one)); });
      return Array::from_strings(sizes, std::move(strings));
    }
    Array array = next_array(dtype, sizes);
    if (dtype == DType::Bool && std::any_of(array.data(), array.data() + array.layout().count(),
                                            [](std::byte value) { return value > std::byte{1}; })) {
      fail("a bool is neither 0 nor 1.");
    }
    return array;
  }

  /// Each array has one user, so that no variable shares its memory.
  Array take_array(int64_t index) {
    Array array = std::exchange(arrays_[checked_index(index, arrays_.size(), "array")], {});
    if (!array.has_value()) fail("array {} is used twice.", index);
    return array;
  }

  void add_argument(const schema::Argument& entry) {
    TensorSpec spec{{}, dtype_named(text(entry.dtype()))};
    for (const int64_t size : ints(entry.shape())) {
      if (size < -1) fail("an argument has the size {}.", size);
      spec.shape.push_back(size < 0 ? std::nullopt : std::optional(size));
      if (size >= 0) continue;
      const size_t symbol =
          checked_index(std::ssize(program_.free_sizes), symbols_.size(), "symbol");
      const int64_t example = from_.symbols()->Get(symbol)->example();
      if (example < 0) fail("a symbol has the value {}.", example);
      program_.free_sizes.emplace_back(symbols_[symbol], example);
    }
    program_.arguments.push_back({std::string(text(entry.name())), std::move(spec)});
  }

  Graph read_graph(int64_t index, int depth) {
    if (depth > kMostDepth) fail("its branches and loops nest over {} deep.", kMostDepth);
    if (is_held_[checked_index(index, is_held_.size(), "graph")])
      fail("graph {} is used twice.", index);
    is_held_[index] = true;
    const schema::Graph& entry = *from_.graphs()->Get(index);
    Graph graph{entry.input_count()};
    size_t values = graph.input_count;
    const auto read_values = [&](const flatbuffers::Vector<uint32_t>* list) {
      if (values > INT32_MAX) fail("a graph has {} values.", values);
      std::vector<ir::Value> used;
      each(list, [&](uint32_t value) { used.push_back(checked_index(value, values, "value")); });
      return used;
    };
    each(entry.nodes(), [&](const schema::Node* table) {
      Node node = read_node(*table, read_values(table->inputs()), depth);
      if (node.extends != -1) checked_index(node.extends, graph.nodes.size(), "earlier node");
      values += node.output_count;
      graph.nodes.push_back(std::move(node));
    });
    graph.outputs = read_values(entry.outputs());
    return graph;
  }

  Node read_node(const schema::Node& entry, std::vector<ir::Value> inputs, int depth) {
    const Form& form = form_named(text(entry.primitive()));
    if (std::ssize(inputs) < form.least_inputs || std::ssize(inputs) > form.most_inputs ||
        entry.output_count() == 0 || std::cmp_not_equal(count_of(entry.graphs()), form.graphs)) {
      fail("{} cannot have {} inputs, {} outputs and {} graphs.", form.name, inputs.size(),
           entry.output_count(), count_of(entry.graphs()));
    }
    Node node{form.primitive, std::move(inputs), entry.output_count(),
              read_attributes(form, entry)};
    each(entry.graphs(),
         [&](uint32_t index) { node.graphs.push_back(read_graph(index, depth + 1)); });
    if (form.has(Form::kLoop)) {
      const schema::Loop& loop = required(entry.loop(), form, "loop");
      if (uint64_t{loop.state()} + loop.sequences() > node.inputs.size()) {
        fail("{} has more state and sequences than inputs.", form.name);
      }
      node.attributes.loop = {static_cast<int>(loop.state()), static_cast<int>(loop.sequences()),
                              loop.reverse()};
      node.extends = loop.extends();
    }
    if (form.has(Form::kCallee)) {
      const schema::Callee& callee = required(entry.callee(), form, "callee");
      node.callee = callee_maker(text(callee.name()), text(callee.settings()),
                                 callee.data() == -1 ? Array() : take_array(callee.data()));
    }
    return node;
  }

  ir::Attributes read_attributes(const Form& form, const schema::Node& entry) {
    ir::Attributes with;
    if (form.has(Form::kOpcode)) with.opcode = opcode_named(text(entry.opcode()));
    with.is_exact = entry.is_exact();
    if (form.has(Form::kCombiner)) with.combiner = combiner_named(text(entry.combiner()));
    if (form.has(Form::kDType)) with.dtype = dtype_named(text(entry.dtype()));
    if (form.has(Form::kAxes)) with.axes = ints(entry.axes());
    if (form.has(Form::kShape)) with.shape = shape(entry.shape());
    if (form.has(Form::kStarts)) with.starts = shape(entry.starts());
    if (form.has(Form::kSteps)) with.steps = ints(entry.steps());
    if (form.has(Form::kConstant))
      with.constant = std::make_shared<const Array>(take_array(entry.array()));
    if (form.has(Form::kWindow)) {
      const schema::Window& window = required(entry.window(), form, "window");
      with.window = std::make_shared<const Window>(
          Window{ints(window.sizes()), ints(window.strides()), ints(window.dilations())});
    }
    with.origin = std::make_shared<const ir::Origin>(
        ir::Origin{printable(text(entry.location())), printable(text(entry.layer()))});
    return with;
  }

  template <class Table>
  static const Table& required(const Table* table, const Form& form, std::string_view what) {
    if (table == nullptr) fail("{} has no {}.", form.name, what);
    return *table;
  }

  const schema::Program& from_;
  size_t unspent_;
  int64_t unspent_weight_;
  std::vector<bool> is_held_;
  Shape symbols_;
  Shape sizes_;
  std::vector<Array> arrays_;
  Program program_;
};

}  // namespace

int64_t weight_of(const Dim& size) {
  if (size.is_constant()) return 1;
  int64_t weight = 0;
  for (const detail::Term& term : size.polynomial()->terms) {
    ++weight;
    for (const auto& atom : term.factors)
      weight += weight_of(atom->left) + weight_of(atom->right) - 1;
  }
  return weight;
}

Program decode(Bytes bytes, const ArraySource& next_array) {
  const auto* data = reinterpret_cast<const uint8_t*>(bytes.data());
  // A table takes at least eight bytes, with the offset that points to it.
  constexpr flatbuffers::uoffset_t kSchemaDepth = 8;
  flatbuffers::Verifier verifier(data, bytes.size(), kSchemaDepth, bytes.size() / 8);
  if (!schema::VerifyProgramBuffer(verifier)) fail("its program does not follow the schema.");
  const ContextScope at_once(nullptr);
  return Decoder(*schema::GetProgram(data), bytes.size()).run(next_array);
}

}  // namespace plait::stored
