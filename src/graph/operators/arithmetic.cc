// Add, Sub, Mul and Div, with broadcasting.

#include <algorithm>
#include <optional>

#include "graph/checks.h"
#include "graph/operators/families.h"
#include "graph/operators/fold.h"
#include "graph/operators/support.h"

namespace axfold::graph {
namespace {

enum class Operation : uint8_t { kAdd, kSub, kMul, kDiv };

int legacy_axis(const Arguments& arguments) {
  const std::string letter = arguments.string("axis_str", "");
  const int axis = arguments.integer("axis", -1);
  if (letter.empty()) return axis;
  if (axis != -1) fail("axis and axis_str are both given; expected one of them");
  const std::string order = arguments.string("order", "NCHW");
  if (letter.size() != 1 || order.find(letter) == std::string::npos) {
    fail("axis_str is '", letter, "'; expected one letter of '", order, "'");
  }
  return static_cast<int>(order.find(letter));
}

// B's shape, padded so that NumPy's rules put its axes where Caffe2's older rules do.
Dims legacy_alignment(const Arguments& arguments, const Dims& a, const TensorType& b_type) {
  int axis = legacy_axis(arguments);
  if (b_type.size() == 1) return {};
  Dims b = b_type.shape;
  const int spare = a.size() - b.size();
  if (spare < 0) fail("with broadcast=1, B may not have more axes than A: ", b, " against ", a);
  if (axis == -1) axis = spare;
  if (axis < 0 || axis > spare) {
    fail("axis is ", axis, "; expected 0..", spare, " to place shape ", b, " within ", a);
  }
  int first = 0;
  int end = b.size();
  while (b[first] == 1) ++first;
  while (b[end - 1] == 1) --end;
  if (!std::equal(b.begin() + first, b.begin() + end, a.begin() + axis + first)) {
    fail("with broadcast=1, shape ", b, " must match ", a, " from axis ", axis, " on");
  }
  for (int i = axis; i < spare; ++i) b.push_back(1);
  return b;
}

// The shapes of C = A op B, ready for NumPy's rules.
struct Shapes {
  Shapes(const Call& call, int a_index, int b_index)
      : a(typed_input(call, a_index, Accepts::kArithmetic).shape), b(call.input(b_index).shape) {
    c.dtype = call.input(a_index).dtype;
    expect_dtype(call, b_index, c.dtype);
    if (call.arguments().flag("broadcast")) {
      b = legacy_alignment(call.arguments(), a, call.input(b_index));
    }
    c.shape = broadcast_shape(a, b);
  }

  Dims a;
  Dims b;
  TensorType c;
};

// Integer division by zero would end the process.
void check_divisors(const Tensor& divisors, const std::string& name) {
  if (is_float(to_dtype(divisors.dtype()))) return;
  const OnCpu held(divisors);
  const auto has_zero = [](const auto& values) {
    return std::ranges::find(values, 0) != values.end();
  };
  if (held->dtype() == DataType::kInt32 ? has_zero(held->elements<int32_t>())
                                        : has_zero(held->elements<int64_t>())) {
    fail("integer division by zero: blob '", name, "' holds a 0");
  }
}

Types forward_types(const Call& call) {
  const Shapes shapes(call, 0, 1);
  for (const int index : {0, 1}) {
    if (call.def().inputs[index] == call.def().outputs[0] && call.input(index) != shapes.c) {
      reject_input(call, index, text(shapes.c, ", the result's type, to run in place"));
    }
  }
  return {shapes.c};
}

Elementwise forward_loop(Operation operation, const Shapes& s) {
  switch (operation) {
    case Operation::kAdd:
      return elementwise(Formula::kAdd, s.c, s.a, s.b);
    case Operation::kSub:
      return elementwise(Formula::kSubtract, s.c, s.a, s.b);
    case Operation::kMul:
      return elementwise(Formula::kMultiply, s.c, s.a, s.b);
    default:
      return elementwise(Formula::kDivide, s.c, s.a, s.b);
  }
}

Step plan_forward(Operation operation, const Call& call) {
  const bool divides = operation == Operation::kDiv && call.output(0).size() > 0;
  return [divides, divisors = call.def().inputs[1],
          loop = forward_loop(operation, Shapes(call, 0, 1))](const Operands& io) {
    if (divides) check_divisors(*io.inputs[1], divisors);
    loop.run(io.outputs[0]->data(), {io.inputs[0]->data(), io.inputs[1]->data()}, io.context);
  };
}

// Where each blob stands among a gradient operator's inputs.
struct ArithmeticGradientInputs {
  int dc = 0;
  int a = 1;
  int b = 2;
  int c = 3;
};

ArithmeticGradientInputs gradient_inputs(Operation operation, const Call& call) {
  // In the older form of DivGradient, A has the shape of C.
  if (operation == Operation::kDiv && call.input_count() == 3) return {2, 1, 0, 1};
  return {};
}

Types backward_types(Operation operation, const Call& call) {
  const ArithmeticGradientInputs at = gradient_inputs(operation, call);
  const Shapes shapes(call, at.a, at.b);
  expect_elements(call, at.dc, shapes.c);
  if (operation == Operation::kDiv) expect_elements(call, at.c, shapes.c);
  return {call.input(at.a), call.input(at.b)};
}

// The gradient of one operand: a term for each element of C, summed back to the operand's shape.
class OperandGradient {
 public:
  // Without a loop, the terms are the first input itself.
  OperandGradient(const Call& call, const TensorType& c, const Dims& operand,
                  std::optional<Elementwise> loop = {})
      : loop_(std::move(loop)) {
    if (loop_ && TensorType{c.dtype, operand}.size() == c.size() && c.size() > 0) return;
    sum_ = PreparedFold::sum_to(c, operand, call.placement());
    if (loop_) terms_ = Tensor::for_overwrite(c, call.placement());
  }

  void run(const Elementwise::Pointers& inputs, void* out, const Context& context) {
    if (loop_) loop_->run(sum_ ? terms_.data() : out, inputs, context);
    if (sum_) sum_->run(loop_ ? terms_.data() : inputs[0], out, context);
  }

 private:
  std::optional<Elementwise> loop_;
  std::optional<PreparedFold> sum_;
  Tensor terms_;
};

Step plan_sum_gradient(const Call& call, const Shapes& s, bool subtracts) {
  const TensorType& b = call.output(1);
  return [subtracts, da = OperandGradient(call, s.c, s.a), db = OperandGradient(call, s.c, s.b),
          negate = elementwise(Formula::kNegate, b, b.shape)](const Operands& io) mutable {
    da.run({io.inputs[0]->data()}, io.outputs[0]->data(), io.context);
    db.run({io.inputs[0]->data()}, io.outputs[1]->data(), io.context);
    if (subtracts) negate.run(io.outputs[1]->data(), {io.outputs[1]->data()}, io.context);
  };
}

Step plan_product_gradient(const Call& call, const Shapes& s) {
  return
      [da = OperandGradient(call, s.c, s.a, elementwise(Formula::kMultiply, s.c, s.c.shape, s.b)),
       db = OperandGradient(call, s.c, s.b, elementwise(Formula::kMultiply, s.c, s.c.shape, s.a))](
          const Operands& io) mutable {
        da.run({io.inputs[0]->data(), io.inputs[2]->data()}, io.outputs[0]->data(), io.context);
        db.run({io.inputs[0]->data(), io.inputs[1]->data()}, io.outputs[1]->data(), io.context);
      };
}

Step plan_quotient_gradient(const Call& call, const Shapes& s, ArithmeticGradientInputs at) {
  return [at, divisors = call.def().inputs[at.b],
          da = OperandGradient(call, s.c, s.a, elementwise(Formula::kDivide, s.c, s.c.shape, s.b)),
          db = OperandGradient(call, s.c, s.b,
                               elementwise(Formula::kDivisorGradient, s.c, s.c.shape, s.c.shape,
                                           s.b))](const Operands& io) mutable {
    const Tensor& dc = *io.inputs[at.dc];
    const Tensor& b = *io.inputs[at.b];
    if (dc.size() > 0) check_divisors(b, divisors);
    da.run({dc.data(), b.data()}, io.outputs[0]->data(), io.context);
    db.run({dc.data(), io.inputs[at.c]->data(), b.data()}, io.outputs[1]->data(), io.context);
  };
}

Step plan_backward(Operation operation, const Call& call) {
  const ArithmeticGradientInputs at = gradient_inputs(operation, call);
  const Shapes shapes(call, at.a, at.b);
  if (operation == Operation::kMul) return plan_product_gradient(call, shapes);
  if (operation == Operation::kDiv) return plan_quotient_gradient(call, shapes, at);
  return plan_sum_gradient(call, shapes, operation == Operation::kSub);
}

void make_gradient(Operation operation, GradientBuilder& g) {
  Strings inputs{g.dy(0), g.x(0), g.x(1)};
  if (operation == Operation::kDiv) inputs.push_back(g.y(0));
  g.add(g.forward().type + "Gradient", std::move(inputs), {g.dx(0), g.dx(1)});
  // Add and Sub need only the shapes of A and B, and Div only that of A.
  g.result().tolerates_in_place =
      operation == Operation::kDiv ? g.x(1) != g.y(0) : operation != Operation::kMul;
}

void add_operation(Registry& registry, Operation operation, const std::string& type,
                   const std::string& doc) {
  const std::vector<ArgumentDoc> arguments{
      {"broadcast", "0", "Use the older rule: C has A's shape, and B's axes match a run of A's."},
      {"axis", "-1", "With broadcast, the axis of A where that run starts; -1 aligns the ends."},
      {"axis_str", "none", "With broadcast, that axis as a letter of order."},
      {"order", "NCHW", "The letters of A's axes."}};
  const bool divides = operation == Operation::kDiv;
  registry.add({.type = type,
                .doc = doc,
                .inputs = "A, B",
                .outputs = "C",
                .arguments = arguments,
                .shape_rule = forward_types,
                .gradient = [operation](GradientBuilder& g) { make_gradient(operation, g); }},
               [operation](const Call& call) { return plan_forward(operation, call); });
  registry.add(
      {.type = type + "Gradient",
       .doc =
           "The gradient of " + type + (divides ? ". Given three inputs, it reads B, C, dC." : "."),
       .inputs = divides ? "dC, A, B, C?" : "dC, A, B",
       .outputs = "dA, dB",
       .arguments = arguments,
       .shape_rule = [operation](const Call& call) { return backward_types(operation, call); }},
      [operation](const Call& call) { return plan_backward(operation, call); });
}

}  // namespace

void add_arithmetic(Registry& registry) {
  add_operation(registry, Operation::kAdd, "Add", "A + B, broadcast as in NumPy. Integers wrap.");
  add_operation(registry, Operation::kSub, "Sub", "A - B, broadcast as in NumPy. Integers wrap.");
  add_operation(registry, Operation::kMul, "Mul",
                "A times B, broadcast as in NumPy. Integers wrap.");
  add_operation(registry, Operation::kDiv, "Div",
                "A / B, broadcast as in NumPy. Integers truncate, and may not be divided by 0.");
}

}  // namespace axfold::graph
