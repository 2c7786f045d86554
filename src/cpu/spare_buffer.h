// The buffer that each thread keeps between calls.
#pragma once

#include <memory>

#include "tensor/buffer.h"

namespace axfold::cpu {

std::unique_ptr<Buffer> take_spare_buffer();  // null if the thread has none
void keep_spare_buffer(std::unique_ptr<Buffer> buffer);

}  // namespace axfold::cpu
