// Appended to docs/examples/c10_adapter.cpp by subclass_adapter.py, and loaded into Python.
// It puts the adapter's questions to a tensor that Python made, or to a Probe that holds Python's symbols.

#include <pybind11/pybind11.h>
#include <torch/csrc/utils/python_symnode.h>

namespace py = pybind11;
py::module_ python() { return py::module_::import("__main__"); }

SymInt real_symbol(const std::string& name) {
  return SymInt(SymNode(c10::make_intrusive<torch::impl::PythonSymNodeImpl>(python().attr("node_of")(name))));
}

json real_hint(const SymNode& node) {
  auto* real = dynamic_cast<torch::impl::PythonSymNodeImpl*>(node.get());
  if (!real) return Node::hint_of(node) ? json(*Node::hint_of(node)) : json();
  return json::parse(python().attr("hint_of")(real->getPyObj()).cast<std::string>());
}

// Python's errors are rejections too.
json attempt_with_python(auto call) {
  try {
    return {{"result", call()}};
  } catch (const std::invalid_argument&) {
    throw;
  } catch (const std::exception& error) {
    PyErr_Clear();
    return {{"error", std::string(error.what()).substr(0, 200)}};
  }
}

extern "C" const char* ask(const char* question, TensorImpl* subclass) {
  static std::string text;
  json c = json::parse(question), reply;
  logged = {};
  c10::intrusive_ptr<Probe> probe;
  json made = attempt_with_python([&] {
    if (!subclass) probe = c10::make_intrusive<Probe>(c["tensor"]);
    else if (c["tensor"].value("bit", false)) {
      subclass->set_python_custom_sizes_strides(Policy::Default);
      const json& stored = c["tensor"];
      subclass->set_sizes_and_strides(SymInts{SymInt(Node::make(1))}, SymInts{1});
      subclass->set_sizes_and_strides(to_syms(stored["sizes"]), to_syms(stored["strides"]), to_sym(stored["offset"]));
      subclass->set_python_custom_sizes_strides(to_policy(stored.value("python_policy", "")));
    }
    if (subclass) (subclass->*&Probe::set_custom_sizes_strides)(to_policy(c["tensor"].value("custom_policy", "")));
    return nullptr;
  });
  if (made.contains("error")) return (text = json{{"unsupported", made["error"]}}.dump()).c_str();
  TensorImpl& t = subclass ? *subclass : *probe;
  logged.virtuals.clear();
  python().attr("begin")();
  reply = attempt_with_python([&] { return result(c, t); });
  reply["virtuals"] = logged.virtuals;
  python().attr("end")();
  if (c["kind"] == "mutator") reply["state"] = attempt_with_python([&] { return state(t); })["result"];
  return (text = reply.dump(-1, ' ', false, json::error_handler_t::replace)).c_str();
}
