// The whole operator runtime.
#pragma once

#include "axfold/graph/definition.h"
#include "axfold/graph/gradient.h"
#include "axfold/graph/inference.h"
#include "axfold/graph/net.h"
#include "axfold/graph/registry.h"
#include "axfold/graph/tensor.h"
#include "axfold/graph/workspace.h"
