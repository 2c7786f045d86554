// Calls into Python, safe on a daemon thread as the interpreter exits.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/typing.h>
#include <unistd.h>

#include <string>

namespace axfold::python {

namespace nb = nanobind;

// These two only shape the generated stubs.
using Keywords = nb::typed<nb::dict, nb::str, nb::any>;
inline nb::any as_any(nb::object object) { return nb::steal<nb::any>(object.release()); }

// Calls a function of the C API that may wait for the GIL, as any that runs Python code may. During
// exit, Python before 3.14 ends such a thread with pthread_exit. Unwinding any further would drop
// references without the GIL and then abort, so the thread sleeps here instead, as 3.14 has it do.
[[gnu::noinline]] auto enter_python(auto function, auto... arguments) {
  struct SleepIfEnded {
    ~SleepIfEnded() {
      while (!returned) pause();
    }
    bool returned = false;
  } guard;
  auto result = function(arguments...);
  guard.returned = true;
  return result;
}

// Takes over a new reference, or throws the error that a null stands for.
inline nb::object checked(void* result) {
  if (result == nullptr) throw nb::python_error();
  return nb::steal(static_cast<PyObject*>(result));
}

nb::object call(nb::handle function, const auto&... arguments) {
  const nb::tuple packed = nb::make_tuple(arguments...);
  return checked(enter_python(PyObject_CallObject, function.ptr(), packed.ptr()));
}

void for_each_item(nb::handle iterable, const auto& visit) {
  const nb::object iterator = checked(enter_python(PyObject_GetIter, iterable.ptr()));
  while (PyObject* const item = enter_python(PyIter_Next, iterator.ptr())) visit(nb::steal(item));
  if (PyErr_Occurred() != nullptr) throw nb::python_error();
}

inline bool truth(int answer) {
  if (answer < 0) throw nb::python_error();
  return answer != 0;
}

inline std::string str_of(nb::handle object) {
  return nb::borrow<nb::str>(checked(enter_python(PyObject_Str, object.ptr()))).c_str();
}

inline std::string repr_of(nb::handle object) {
  return str_of(checked(enter_python(PyObject_Repr, object.ptr())));
}

// For a thread that may or may not hold the GIL.
class HeldGil {
 public:
  HeldGil() = default;
  HeldGil(const HeldGil&) = delete;
  HeldGil& operator=(const HeldGil&) = delete;
  ~HeldGil() { PyGILState_Release(state_); }

 private:
  PyGILState_STATE state_ = enter_python(PyGILState_Ensure);
};

class ReleasedGil {
 public:
  ReleasedGil() = default;
  ReleasedGil(const ReleasedGil&) = delete;
  ReleasedGil& operator=(const ReleasedGil&) = delete;
  ~ReleasedGil() { acquire(); }

  // Runs the handlers of pending signals, and says whether one left an exception set. Only the main
  // thread has any, so no other waits for the GIL.
  bool signal_raised() {
    if (gettid() != getpid()) return false;
    acquire();
    const bool raised = PyErr_CheckSignals() < 0;
    thread_ = PyEval_SaveThread();
    return raised;
  }

 private:
  void acquire() const {
    enter_python([this] {
      PyEval_RestoreThread(thread_);
      return true;
    });
  }

  PyThreadState* thread_ = PyEval_SaveThread();
};

}  // namespace axfold::python
