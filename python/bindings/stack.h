// Plans are kept on the stack, of which a Python thread may have as little as 32 KiB.
#pragma once

#include <functional>

namespace axfold::python {

bool is_stack_short();
void run_on_new_stack(const std::function<void()>& work);

// `work` stays on this thread, but must not call Python, which checks where its stack is.
void with_enough_stack(const auto& work) {
  is_stack_short() ? run_on_new_stack(std::cref(work)) : work();
}

}  // namespace axfold::python
