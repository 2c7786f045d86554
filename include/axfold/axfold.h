// The whole array API. The operator runtime has its own headers, under axfold/graph/.
#pragma once

#include "axfold/context.h"
#include "axfold/equalization.h"
#include "axfold/error.h"
#include "axfold/grouped.h"
#include "axfold/quantile.h"
#include "axfold/reduce.h"
#include "axfold/scan.h"
#include "axfold/softmax.h"
#include "axfold/topk.h"
#include "axfold/transpose.h"
#include "axfold/view.h"
