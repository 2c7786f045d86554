// Strings and containers from Python. nanobind's own casters allocate inside noexcept functions,
// where running out of memory aborts, so no bound function takes such a parameter.
#pragma once

#include <nanobind/stl/string_view.h>

#include <string>
#include <string_view>
#include <type_traits>

#include "interpreter.h"
#include "tensor/text.h"

namespace axfold::python {

// A number, a string, a bound class, or a pair or a vector of any of these.
template <class T>
T from_python(nb::handle value) {
  if constexpr (std::is_same_v<T, std::string>) {
    return T(from_python<std::string_view>(value));
  } else if constexpr (requires { typename T::allocator_type; }) {
    T items;
    items.reserve(nb::len_hint(value));
    for_each_item(value, [&](nb::handle item) {
      items.push_back(from_python<typename T::value_type>(item));
    });
    return items;
  } else if constexpr (requires { typename T::first_type; }) {
    return {from_python<typename T::first_type>(value[0]),
            from_python<typename T::second_type>(value[1])};
  } else if constexpr (std::is_arithmetic_v<T> || std::is_same_v<T, std::string_view>) {
    if (T scalar{}; nb::try_cast(value, scalar)) return scalar;
    fail<DTypeError>("a value is ", repr_of(value), "; expected ",
                     std::is_arithmetic_v<T> ? "a number of the field's type" : "UTF-8 text");
  } else {
    return nb::cast<const T&>(value);
  }
}

}  // namespace axfold::python
