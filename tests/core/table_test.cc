// Every name in the table is in some family's list, for every dtype that a recipe may ask for.
#include <map>

#include "all_families.h"
#include "api/recipe.h"
#include "checks.h"
#include "cpu/dispatch.h"
#include "tensor/text.h"

namespace axfold::test {
namespace {

// The kernels of both devices are built from these entries.
struct Entries : reducers::Reader {
  std::map<std::string_view, int> of_reducers;
  std::map<std::string_view, int> of_derivatives;

  void reducers(auto... entries) { (++of_reducers[entries.name], ...); }
  void hot_reducers(auto... entries) { reducers(entries...); }
  void derivatives(auto... entries) { (++of_derivatives[entries.name], ...); }
};

template <class... Families>
struct Lists {
  static Entries of(DType dtype) {
    Entries entries;
    with_type(dtype, [&]<class T>(T /*zero*/) { (Families::template list<T>(entries), ...); });
    return entries;
  }
};

Entries entries_for(DType dtype) { return reducers::WithFamilies<Lists>::of(dtype); }

TEST(Table, EveryRowFindsItsReducerOnce) {
  for (const Row& row : all_rows()) {
    const ConstView flags(nullptr, kBool, {});
    std::vector<ReduceOptions> choices = {{}, {.correction = 9}, {.where = flags}};
    for (const DType dtype : kDTypes) {
      choices.push_back({.dtype = dtype});
      choices.push_back({.dtype = dtype, .where = flags});
      if (!row.weighting.reducer.empty())
        choices.push_back({.weights = ConstView(nullptr, dtype, {})});
    }
    for (const DType input : kDTypes) {
      for (const int64_t count : {int64_t{0}, int64_t{5}, int64_t{1} << 40}) {
        for (const ReduceOptions& options : choices) {
          Recipe recipe;
          try {
            recipe = recipe_for(reduction_named(row.name), input, count, options);
          } catch (const DTypeError&) {
            ASSERT_TRUE(options.dtype) << row.name;
            continue;
          }
          ASSERT_EQ(entries_for(recipe.reads).of_reducers[recipe.reducer], 1)
              << text(row.name, " of ", input, " wants '", recipe.reducer, "' for ", recipe.reads);
          const cpu::ReducerKernels kernels = cpu::reducer_named(recipe.reducer, recipe.reads);
          ASSERT_EQ(kernels.results, row.results()) << row.name;
          ASSERT_EQ(kernels.indexed, recipe.gives_index) << row.name;
          ASSERT_LE(kernels.fields, cpu::kMostStateFields) << row.name;
        }
      }
    }
  }
}

TEST(Table, EveryGradientFindsItsFactsAndDerivativesOnce) {
  for (const DType dtype : {kFloat32, kFloat64}) {
    Entries entries = entries_for(dtype);
    for (const Row& row : all_rows()) {
      for (const Gradient& way :
           {row.gradient, row.masking.gradient, row.weighting.gradient, row.weighting.of_weights}) {
        for (const std::string_view name :
             {way.facts, way.more_facts, way.divisor, way.lone_place}) {
          EXPECT_TRUE(name.empty() || entries.of_reducers[name] == 1) << name;
        }
        for (const std::string_view name : {way.derivative, way.for_each_tie, way.untied}) {
          EXPECT_TRUE(name.empty() || name == kCopyOfDy || entries.of_derivatives[name] == 1)
              << name;
        }
      }
    }
  }
}

TEST(Table, EveryFloatResultHasAGradient) {
  for (const Reduction reduction : kReductions) {
    const Row& row = row_of(reduction);
    EXPECT_EQ(is_float(result_dtype(reduction, kFloat32)), !row.gradient.derivative.empty())
        << row.name;
  }
}

TEST(Table, AMissingEntryIsAnError) { EXPECT_THROW(cpu::reducer_named("logsumexp", kInt8), Error); }

}  // namespace
}  // namespace axfold::test
