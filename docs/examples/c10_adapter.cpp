// Answers symshape's metadata vectors with the real c10::TensorImpl. See docs/guide-cpp.md.
//
//   g++ -std=c++20 -I"$TORCH/include" c10_adapter.cpp -o c10_adapter \
//       -L"$TORCH/lib" -lc10 -Wl,-rpath,"$TORCH/lib"
//   symshape conform --without python,expressions,operators --xfail c10_differences.txt -- ./c10_adapter
//
// To test a TensorImpl of your own, make it the base class of Probe.

#include <c10/core/TensorImpl.h>
#include <c10/util/generic_math.h>

#include <iostream>
#include <nlohmann/json.hpp>
#include <set>

using c10::MemoryFormat, c10::SymBool, c10::SymInt, c10::SymNode, c10::TensorImpl, nlohmann::json;
using Policy = TensorImpl::SizesStridesPolicy;
using Ints = std::vector<int64_t>;
using SymInts = std::vector<SymInt>;

// What happened while the current case ran.
struct Log {
  json symbols;
  std::set<std::string> virtuals;
  bool guarded = false, guards_forbidden = false;
} logged;

// A symbolic integer or truth value that knows nothing but its value at the hints.
struct Node : c10::SymNodeImpl {
  std::optional<int64_t> hint;
  bool boolean;
  Node(std::optional<int64_t> hint, bool boolean) : hint(hint), boolean(boolean) {}
  static SymNode make(std::optional<int64_t> hint, bool boolean = false) {
    return c10::make_intrusive<Node>(hint, boolean);
  }
  static std::optional<int64_t> hint_of(const SymNode& node) { return static_cast<Node&>(*node).hint; }
  SymNode combine(const SymNode& other, auto function) {
    bool is_bool = std::is_same_v<decltype(function(0L, 0L)), bool>;
    return hint && hint_of(other) ? make(function(*hint, *hint_of(other)), is_bool) : make({}, is_bool);
  }
  int64_t guard_int(const char*, int64_t) override {
    TORCH_CHECK(hint && !logged.guards_forbidden, "cannot guard");
    logged.guarded = true;
    return *hint;
  }
  bool guard_bool(const char* file, int64_t line) override { return guard_int(file, line); }
  bool guard_or_false(const char* file, int64_t line) override { return hint && guard_bool(file, line); }
  bool guard_or_true(const char* file, int64_t line) override { return !hint || guard_bool(file, line); }
  bool is_int() override { return !boolean; }
  bool is_bool() override { return boolean; }
  bool has_hint() override { return hint.has_value(); }
  SymNode clone() override { return make(hint, boolean); }
  SymNode wrap_int(int64_t value) override { return make(value); }
  SymNode wrap_bool(bool value) override { return make(value, true); }
  SymNode mul(const SymNode& b) override { return combine(b, std::multiplies()); }
  SymNode sym_max(const SymNode& b) override { return combine(b, std::ranges::max); }
  SymNode eq(const SymNode& b) override { return combine(b, std::equal_to()); }
  SymNode ne(const SymNode& b) override { return combine(b, std::not_equal_to()); }
  SymNode lt(const SymNode& b) override { return combine(b, std::less()); }
  SymNode le(const SymNode& b) override { return combine(b, std::less_equal()); }
  SymNode gt(const SymNode& b) override { return combine(b, std::greater()); }
  SymNode ge(const SymNode& b) override { return combine(b, std::greater_equal()); }
  SymNode sym_and(const SymNode& b) override { return combine(b, std::logical_and()); }
  SymNode sym_or(const SymNode& b) override { return combine(b, std::logical_or()); }
  SymNode sym_not() override { return eq(make(0)); }
};

// From JSON. In these vectors a symbolic number is always a bare symbol name.
SymInt to_sym(const json& value) {
  if (value.is_number()) return value.get<int64_t>();
  const json& symbol = logged.symbols.at(value.get<std::string>());
  return SymInt(symbol.contains("hint") ? Node::make(symbol["hint"].get<int64_t>()) : Node::make({}));
}
int64_t to_int(const json& value) { return to_sym(value).guard_int(__FILE__, __LINE__); }
template <class T>
std::vector<T> to_list(const json& values, T convert(const json&)) {
  std::vector<T> list;
  for (const json& value : values) list.push_back(convert(value));
  return list;
}
SymInts to_syms(const json& values) { return to_list(values, to_sym); }
Ints to_ints(const json& values) { return to_list(values, to_int); }
Policy to_policy(const json& name) {
  return name == "sizes" ? Policy::CustomSizes : name == "strides" ? Policy::CustomStrides : Policy::Default;
}
MemoryFormat to_format(const json& name) {
  if (name == "channels_last") return MemoryFormat::ChannelsLast;
  if (name == "channels_last_3d") return MemoryFormat::ChannelsLast3d;
  return name == "preserve_format" ? MemoryFormat::Preserve : MemoryFormat::Contiguous;
}

// To JSON. A symbolic value is given by its value at the hints.
json hint_json(const SymNode& node) { return Node::hint_of(node) ? json(*Node::hint_of(node)) : json(); }
json encode(const SymInt& value) {
  return value.is_symbolic() ? json{{"hint", hint_json(value.toSymNode())}} : json(value.expect_int());
}
json encode(const SymBool& value) {
  if (auto known = value.maybe_as_bool()) return *known;
  json hint = hint_json(value.toSymNodeImpl());
  return hint.is_null() ? hint : json(hint != 0);
}
json encode(c10::SymIntArrayRef values) {
  json list = json::array();
  for (const SymInt& value : values) list.push_back(encode(value));
  return list;
}

// A TensorImpl whose virtuals log their names, then do as the case's `overrides` say or defer to c10.
struct Probe : TensorImpl {
  using TensorImpl::matches_policy;
  json overrides;
  mutable Ints ints;
  mutable SymInts syms;

  explicit Probe(const json& tensor)
      : TensorImpl(c10::DispatchKey::Meta, caffe2::TypeMeta::Make<float>(), c10::Device(c10::kMeta)),
        overrides(tensor.value("overrides", json::object())) {
    if (tensor.value("bit", false)) set_sizes_and_strides(SymInts{SymInt(Node::make(1))}, SymInts{1});
    set_sizes_and_strides(to_syms(tensor["sizes"]), to_syms(tensor["strides"]), to_sym(tensor["offset"]));
    set_custom_sizes_strides(to_policy(tensor.value("custom_policy", "")));
    set_python_custom_sizes_strides(to_policy(tensor.value("python_policy", "")));
  }
  const json* overridden(const std::string& name) const {
    logged.virtuals.insert(name);
    if (!overrides.contains(name)) return nullptr;
    const json& override = overrides[name];
    TORCH_CHECK(!override.contains("raise"), "the override raised");
    if (override.contains("guard")) to_int(override["guard"]);
    return override.contains("return") ? &override["return"] : &override;
  }
#define VIRTUAL(Result, name, parameter, argument, converted) \
  Result name(parameter) const override {                     \
    if (const json* value = overridden(#name)) return converted; \
    return TensorImpl::name(argument);                        \
  }
  VIRTUAL(c10::IntArrayRef, sizes_custom, , , ints = to_ints(*value))
  VIRTUAL(c10::IntArrayRef, strides_custom, , , ints = to_ints(*value))
  VIRTUAL(c10::SymIntArrayRef, sym_sizes_custom, , , syms = to_syms(*value))
  VIRTUAL(c10::SymIntArrayRef, sym_strides_custom, , , syms = to_syms(*value))
  VIRTUAL(int64_t, size_custom, int64_t d, d, to_int(*value))
  VIRTUAL(int64_t, dim_custom, , , to_int(*value))
  VIRTUAL(int64_t, numel_custom, , , to_int(*value))
  VIRTUAL(int64_t, storage_offset_custom, , , to_int(*value))
  VIRTUAL(SymInt, sym_size_custom, int64_t d, d, to_sym(*value))
  VIRTUAL(SymInt, sym_numel_custom, , , to_sym(*value))
  VIRTUAL(SymInt, sym_storage_offset_custom, , , to_sym(*value))
  VIRTUAL(SymBool, sym_is_contiguous_custom, MemoryFormat f, f, value->get<bool>())
  VIRTUAL(SymBool, sym_is_non_overlapping_and_dense_custom, , , value->get<bool>())
  VIRTUAL(bool, is_strides_like_custom, MemoryFormat f, f, value->get<bool>())
};

bool matches(const TensorImpl& t, Policy level) { return (t.*&Probe::matches_policy)(level); }

// c10 has no three-state check. This is all that it takes.
bool does_not_have_symbolic_sizes_strides(const TensorImpl& t) { return !matches(t, Policy::CustomStrides); }
std::string symbolic_status(const TensorImpl& t) {
  if (does_not_have_symbolic_sizes_strides(t)) return "definitely_not";
  auto any = [](c10::SymIntArrayRef values) { return std::ranges::any_of(values, &SymInt::is_symbolic); };
  bool stores_symbol = any(t.sym_sizes_default()) || any(t.sym_strides_default()) ||
                       t.sym_storage_offset_default().is_symbolic();
  return stores_symbol ? "definitely" : "maybe";
}

json check(const TensorImpl& t) {
  return {{"status", symbolic_status(t)},
          {"has", t.has_symbolic_sizes_strides()},
          {"does_not_have", does_not_have_symbolic_sizes_strides(t)},
          {"may_have", !does_not_have_symbolic_sizes_strides(t)}};
}

json observe(const TensorImpl& t) {
  if (does_not_have_symbolic_sizes_strides(t))
    return {{"sizes", t.sizes().vec()}, {"strides", t.strides().vec()}, {"offset", t.storage_offset()}};
  logged.guards_forbidden = true;
  auto read = [&](auto accessor) {
    try {
      return encode((t.*accessor)());
    } catch (const c10::Error&) {
      return json();
    }
  };
  return {{"sizes", read(&TensorImpl::sym_sizes)},
          {"strides", read(&TensorImpl::sym_strides)},
          {"offset", read(&TensorImpl::sym_storage_offset)}};
}

json layout(const TensorImpl& t, const std::string& flag) {
  if (flag == "dense") return t.is_non_overlapping_and_dense();
  if (flag.starts_with("like_")) return t.is_strides_like(to_format(flag.substr(5)));
  return t.is_contiguous(to_format(flag));
}

json accessor(const TensorImpl& t, const std::string& name, json args) {
  if (name == "sizes") return t.sizes().vec();
  if (name == "sym_sizes") return encode(t.sym_sizes());
  if (name == "size") return t.size(args[0]);
  if (name == "sym_size") return encode(t.sym_size(args[0]));
  if (name == "strides") return t.strides().vec();
  if (name == "sym_strides") return encode(t.sym_strides());
  if (name == "stride") return t.stride(args[0]);
  if (name == "dim") return t.dim();
  if (name == "numel") return t.numel();
  if (name == "sym_numel") return encode(t.sym_numel());
  if (name == "is_empty") return t.is_empty();
  if (name == "storage_offset") return t.storage_offset();
  if (name == "sym_storage_offset") return encode(t.sym_storage_offset());
  if (name == "is_contiguous") return t.is_contiguous(to_format(args[0]));
  if (name == "sym_is_contiguous") return encode(t.sym_is_contiguous(to_format(args[0])));
  if (name == "is_strides_like") return t.is_strides_like(to_format(args[0]));
  if (name == "is_non_overlapping_and_dense") return t.is_non_overlapping_and_dense();
  if (name == "sym_is_non_overlapping_and_dense") return encode(t.sym_is_non_overlapping_and_dense());
  if (name == "matches_policy") return matches(t, to_policy(args[0]));
  if (name == "has_symbolic_sizes_strides") return t.has_symbolic_sizes_strides();
  throw std::invalid_argument(name);
}

json state(const TensorImpl& t) {
  auto policy = matches(t, Policy::CustomSizes) ? "sizes" : matches(t, Policy::CustomStrides) ? "strides" : "default";
  bool bit = t.has_symbolic_sizes_strides();
  // A rejected mutator can leave an overflowed stride behind, which a SymInt would take for a pointer.
  return {{"sizes", encode(t.sym_sizes_default())},
          {"strides", bit ? encode(t.sym_strides_default()) : json(t.strides_default().vec())},
          {"offset", encode(t.sym_storage_offset_default())},
          {"numel", encode(t.sym_numel_default())},
          {"contiguous", encode(t.sym_is_contiguous_default(MemoryFormat::Contiguous))},
          {"bit", bit},
          {"policy", policy}};
}

json mutator(TensorImpl& t, const std::string& name, json args) {
  auto offset = [&](auto convert) { return args.size() > 2 ? std::optional(convert(args[2])) : std::nullopt; };
  if (name == "set_sizes_contiguous") t.set_sizes_contiguous(to_ints(args[0]));
  else if (name == "generic_set_sizes_contiguous") t.generic_set_sizes_contiguous(to_syms(args[0]));
  else if (name == "set_sizes_and_strides") t.set_sizes_and_strides(to_ints(args[0]), to_ints(args[1]), offset(to_int));
  else if (name == "sym_set_sizes_and_strides") t.set_sizes_and_strides(to_syms(args[0]), to_syms(args[1]), offset(to_sym));
  else if (name == "set_size") t.set_size(args[0], args[1]);
  else if (name == "set_stride") t.set_stride(args[0], args[1]);
  else if (name == "set_storage_offset") t.set_storage_offset(args[0]);
  else if (name == "empty_tensor_restride") t.empty_tensor_restride(to_format(args[0]));
  else if (name == "set_custom_sizes_strides") t.set_custom_sizes_strides(to_policy(args[0]));
  else if (name == "set_python_custom_sizes_strides") t.set_python_custom_sizes_strides(to_policy(args[0]));
  else if (name == "shallow_copy_from") t.shallow_copy_from(c10::make_intrusive<Probe>(args[0]));
  else if (name == "shallow_copy_and_detach") return state(*t.shallow_copy_and_detach(c10::VariableVersion(0), true));
  else throw std::invalid_argument(name);
  return nullptr;
}

int64_t integer(const std::string& function, int64_t a, int64_t b) {
  if (function == "min") return std::min(a, b);
  if (function == "max") return std::max(a, b);
  TORCH_CHECK(b != 0, "division by zero");
  if (function == "mod" && b == -1) return 0;  // c10::div_mod crashes on INT64_MIN % -1
  return function == "floordiv" ? c10::div_floor_integer(a, b) : c10::div_mod(a, b);
}

json result(const json& c, TensorImpl& t) {
  if (c["kind"] == "layout") return layout(t, c["flag"]);
  if (c["kind"] == "accessor") return accessor(t, c["accessor"], c["args"]);
  if (c["kind"] == "mutator") return mutator(t, c["mutator"], c["args"]);
  if (c["kind"] == "check") return check(t);
  if (c["kind"] == "observe") return observe(t);
  throw std::invalid_argument(c["kind"]);
}

// Only c10's own errors are rejections. Their codes are optional, and c10 has none.
json attempt(auto call) {
  try {
    return {{"result", call()}};
  } catch (const c10::Error& error) {
    return {{"error", error.what_without_backtrace()}};
  }
}

json answer(const json& c) {
  if (!c.contains("kind")) throw std::invalid_argument("operators and claims");
  if (c["kind"] == "integer") return attempt([&] { return integer(c["function"], c["args"][0], c["args"][1]); });
  if (c["tensor"].contains("python_overrides")) throw std::invalid_argument("python_overrides");
  logged = {.symbols = c.value("symbols", json::object())};
  auto tensor = c10::make_intrusive<Probe>(c["tensor"]);
  logged.virtuals.clear();
  json reply = attempt([&] { return result(c, *tensor); });
  reply.update({{"virtuals", logged.virtuals}, {"guarded", logged.guarded}});
  if (c["kind"] == "mutator") reply["state"] = attempt([&] { return state(*tensor); })["result"];
  return reply;
}

int main() {
  for (std::string line; std::getline(std::cin, line);) {
    json reply;
    try {
      reply = answer(json::parse(line));
    } catch (const std::invalid_argument& unknown) {
      reply = {{"unsupported", unknown.what()}};
    } catch (const std::exception& fault) {
      reply = {{"error", fault.what()}, {"code", "internal"}};
    }
    std::cout << reply << std::endl;  // endl flushes
  }
}
