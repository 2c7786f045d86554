#include "tensor_gate.h"

#include <algorithm>

namespace axfold::python {
namespace {

bool has_property(nb::handle descriptor, nb::handle tensor) {
  const descrgetfunc get = Py_TYPE(descriptor.ptr())->tp_descr_get;
  return checked(get(descriptor.ptr(), tensor.ptr(), nullptr)).is(Py_True);
}

bool method_says(nb::handle method, nb::handle tensor) {
  return checked(enter_python(PyObject_CallOneArg, method.ptr(), tensor.ptr())).is(Py_True);
}

}  // namespace

TensorGate::TensorGate(const TensorLibrary& library, nb::tuple plain_types,
                       const nb::tuple& watchers, nb::callable run_in_python)
    : library_(library),
      plain_types_(std::move(plain_types)),
      run_in_python_(std::move(run_in_python)),
      is_cpu_(plain_types_[0].attr("is_cpu")),
      requires_grad_(plain_types_[0].attr("requires_grad")),
      is_neg_(plain_types_[0].attr("is_neg")),
      is_complex_(plain_types_[0].attr("is_complex")) {
  for (const nb::handle watcher : watchers) watchers_.emplace_back(watcher[0], watcher[1]);
}

bool TensorGate::is_watched() const {
  return std::ranges::any_of(watchers_, [](const auto& watcher) {
    const nb::object answer = checked(enter_python(PyObject_CallNoArgs, watcher.first.ptr()));
    return !answer.is(watcher.second) && answer.not_equal(watcher.second);
  });
}

TensorGate::Verdict TensorGate::judge_tensor(nb::handle tensor) const {
  if (!has_property(is_cpu_, tensor) || method_says(is_neg_, tensor)) return Verdict::kNotPlain;
  return has_property(requires_grad_, tensor) ? Verdict::kNeedsGradient : Verdict::kPlain;
}

bool TensorGate::has_plain_type(nb::handle array) const {
  return std::any_of(plain_types_.begin(), plain_types_.end(),
                     [&](nb::handle type) { return array.type().is(type); });
}

// The watchers come before the tensor, since a mode would see that being asked.
TensorGate::Verdict TensorGate::judge(nb::handle x) const {
  return !has_plain_type(x) || is_watched() ? Verdict::kNotPlain : judge_tensor(x);
}

TensorGate::Verdict TensorGate::judge(nb::handle x, const nb::dict& arrays) const {
  Verdict verdict = judge(x);
  if (verdict == Verdict::kNotPlain) return verdict;
  const auto include = [&](nb::handle array) {
    const Verdict own = has_plain_type(array) ? judge_tensor(array) : Verdict::kNotPlain;
    if (own != Verdict::kPlain && verdict != Verdict::kNotPlain) verdict = own;
  };
  PyObject* entry = nullptr;
  for (Py_ssize_t place = 0; PyDict_Next(arrays.ptr(), &place, nullptr, &entry) != 0;) {
    PyTuple_CheckExact(entry) ? for_each_item(entry, include) : include(entry);
  }
  return verdict;
}

bool TensorGate::is_simple(nb::handle x, const nb::dict& options, const nb::dict& arrays) const {
  return arrays.empty() && !truth(PyDict_Contains(options.ptr(), dtype_key_.ptr())) &&
         !method_says(is_complex_, x);
}

}  // namespace axfold::python
