// What a device says of itself. It is part of cuda_runtime.h.
#pragma once
