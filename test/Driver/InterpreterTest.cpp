// What calibration relies on. test/Backends judges the ops' values.
#include "Execute/Interpreter.h"

#include "amp/Driver/Driver.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Parser/Parser.h"

#include <cmath>
#include <gmock/gmock.h>

using namespace mlir;
using namespace amp;
using testing::Each;
using testing::ElementsAre;
using testing::FloatNear;
using testing::HasSubstr;

namespace {

TensorRef fill(rt::Dims dims, float value, rt::DType type = rt::DType::F32) {
  std::vector<float> values(rt::elementCount(dims), value);
  auto bytes = std::as_bytes(std::span(values));
  return std::make_shared<rt::Tensor>(rt::convert(
      {rt::DType::F32, std::move(dims), {bytes.begin(), bytes.end()}}, type));
}

std::vector<float> read(const TensorRef &tensor) {
  std::vector<float> values(rt::elementCount(tensor->dims));
  rt::convertElements(tensor->type, tensor->data.data(), rt::DType::F32,
                      values.data(), std::ssize(values));
  return values;
}

class InterpreterTest : public testing::Test {
protected:
  InterpreterTest() {
    DialectRegistry registry;
    registerDialects(registry);
    context.appendDialectRegistry(registry);
    context.getDiagEngine().registerHandler(
        [this](Diagnostic &each) { errors.push_back(each.str()); });
    interpreter = std::move(*Interpreter::create(context, 1));
  }

  /// The text may use !f, !h, !i and !b for tensors of any shape.
  func::FuncOp parse(const std::string &text) {
    module = parseSourceString<ModuleOp>(
        "!f = tensor<*xf32> !h = tensor<*xf16> !i = tensor<*xi64> "
        "!b = tensor<*xi1> " +
            text,
        &context);
    if (!module)
      throw std::runtime_error(errors.front());
    return *module->getOps<func::FuncOp>().begin();
  }

  std::vector<TensorRef> run(func::FuncOp function, ArrayRef<TensorRef> inputs,
                             Interpreter::Observer observer = {}) {
    auto outputs = interpreter->run(function, inputs, observer);
    if (failed(outputs))
      throw std::runtime_error(errors.front());
    return *outputs;
  }

  MLIRContext context{MLIRContext::Threading::DISABLED};
  std::vector<std::string> errors;
  OwningOpRef<ModuleOp> module;
  std::unique_ptr<Interpreter> interpreter;
};

TEST_F(InterpreterTest, NewLengthsCompileNothing) {
  func::FuncOp function = parse(R"(
    func.func @main(%x: !f) -> !f {
      %t = amp.transpose %x : (!f) -> !f
      %s = amp.matmul %x, %t : (!f, !f) -> !f
      %m = amp.foreign "Trilu"(%s) : (!f) -> !f
      %u = amp.max %m, %s : (!f, !f) -> !f
      %p = amp.softmax %u : (!f) -> !f
      %a = amp.matmul %p, %x : (!f, !f) -> !f
      %g = amp.constant dense<3.0> : tensor<4xf32>
      %n = amp.rms_norm %a, %g : (!f, tensor<4xf32>) -> !f
      return %n : !f
    })");
  run(function, fill({5, 4}, 2));
  size_t compiled = interpreter->getKernelCount();
  EXPECT_GT(compiled, 0);
  for (int64_t length = 0; length <= 64; ++length) {
    TensorRef output = run(function, fill({length, 4}, 2))[0];
    EXPECT_THAT(output->dims, ElementsAre(length, 4));
    EXPECT_THAT(read(output), Each(FloatNear(3, 1e-4)));
  }
  EXPECT_EQ(interpreter->getKernelCount(), compiled);
}

TEST_F(InterpreterTest, NewImageSizesCompileNothing) {
  func::FuncOp function = parse(R"(
    func.func @main(%x: !f) -> !f {
      %w = amp.constant dense<0.5> : tensor<2x3x3x3xf32>
      %c = amp.conv %x, %w : (!f, tensor<2x3x3x3xf32>) -> !f
      %m = amp.max_pool %c {kernel_shape = array<i64: 2, 2>} : (!f) -> !f
      %a = amp.average_pool %m {kernel_shape = array<i64: 2, 2>} : (!f) -> !f
      %n = amp.none
      %s = amp.constant dense<[1.0, 1.0, 1.5, 1.5]> : tensor<4xf32>
      %r = amp.resize %a, %n, %s {mode = "linear"} : (!f, none, tensor<4xf32>) -> !f
      %g = amp.global_average_pool %r : (!f) -> !f
      return %g : !f
    })");
  run(function, fill({1, 3, 8, 8}, 2));
  size_t compiled = interpreter->getKernelCount();
  for (int64_t size = 5; size < 69; ++size)
    EXPECT_THAT(read(run(function, fill({1, 3, size, size + 3}, 2))[0]),
                ElementsAre(FloatNear(27, 1e-3), FloatNear(27, 1e-3)));
  EXPECT_EQ(interpreter->getKernelCount(), compiled);
}

TEST_F(InterpreterTest, RoundsEachResultButNotASum) {
  func::FuncOp function = parse(R"(
    func.func @main(%x: !h, %ones: !h) -> (!h, !h, !h) {
      %square = amp.mul %x, %x : (!h, !h) -> !h
      %back = amp.div %square, %x : (!h, !h) -> !h
      %sum = amp.reduce_sum %ones : (!h) -> !h
      %dot = amp.matmul %ones, %ones : (!h, !h) -> !h
      return %back, %sum, %dot : !h, !h, !h
    })");
  auto outputs = run(function, {fill({1}, 300, rt::DType::F16),
                                fill({4096}, 1, rt::DType::F16)});
  EXPECT_THAT(read(outputs[0]), ElementsAre(INFINITY));
  // An f16 running sum of ones would stop at 2048.
  EXPECT_THAT(read(outputs[1]), ElementsAre(4096));
  EXPECT_THAT(read(outputs[2]), ElementsAre(4096));
}

constexpr const char *kDoublingLoop = R"(
  func.func @main(%trips: !i, %x: !f) -> !f {
    %none = amp.none
    %two = amp.constant dense<2.0> : tensor<f32>
    %y = amp.loop %trips, %none, %x : (!i, none, !f) -> !f {
    ^bb0(%i: tensor<i64>, %go: !b, %state: !f):
      %next = amp.mul %state, %two : (!f, tensor<f32>) -> !f
      amp.yield %go, %next : !b, !f
    } loc("forever")
    return %y : !f
  })";

TEST_F(InterpreterTest, AnObserverSeesEveryTrip) {
  std::vector<float> seen;
  run(parse(kDoublingLoop), {fill({}, 3, rt::DType::I64), fill({}, 1)},
      [&](Operation *op, auto operands, auto results) {
        seen.push_back(read(results[0])[0]);
        if (op->getNumRegions())
          EXPECT_EQ(operands[1], nullptr);
        else
          EXPECT_THAT(read(operands[1]), ElementsAre(2));
      });
  EXPECT_THAT(seen, ElementsAre(2, 4, 8, 8));
}

TEST_F(InterpreterTest, AnEndlessLoopIsAnError) {
  EXPECT_TRUE(failed(interpreter->run(
      parse(kDoublingLoop), {fill({}, 1e19, rt::DType::I64), fill({}, 1)})));
  EXPECT_THAT(errors, ElementsAre(HasSubstr("'forever': it is endless")));
}

TEST_F(InterpreterTest, ALoopWhoseConditionNeverFailsIsAnError) {
  func::FuncOp function = parse(R"(
    func.func @main(%x: !f) -> !f {
      %none = amp.none
      %y = amp.loop %none, %none, %x : (none, none, !f) -> !f {
      ^bb0(%i: tensor<i64>, %go: !b, %state: !f):
        %more = amp.equal %state, %x : (!f, !f) -> !b
        amp.yield %more, %state : !b, !f
      }
      return %y : !f
    })");
  EXPECT_TRUE(failed(interpreter->run(function, fill({}, 1))));
  EXPECT_THAT(errors, ElementsAre(HasSubstr("not ended after 100000")));
}

TEST_F(InterpreterTest, AnEmptyTensorReshapesAsAFullOneWould) {
  func::FuncOp function = parse(R"(
    func.func @main(%x: !f) -> !f {
      %heads = amp.constant dense<[0, 0, -1, 4]> : tensor<4xi64>
      %y = amp.reshape %x, %heads : (!f, tensor<4xi64>) -> !f
      return %y : !f
    })");
  EXPECT_THAT(run(function, fill({2, 0, 12}, 1))[0]->dims,
              ElementsAre(2, 0, 3, 4));
}

TEST_F(InterpreterTest, FreesAValueAfterItsLastUse) {
  func::FuncOp function = parse(R"(
    func.func @main(%x: !f) -> !f {
      %a = amp.neg %x : (!f) -> !f
      %b = amp.neg %a : (!f) -> !f
      %c = amp.neg %b : (!f) -> !f
      return %c : !f
    })");
  std::vector<std::weak_ptr<const rt::Tensor>> values;
  std::vector<bool> firstIsHeld;
  run(function, fill({8}, 1), [&](Operation *, auto, auto results) {
    values.push_back(results[0]);
    firstIsHeld.push_back(!values[0].expired());
  });
  EXPECT_THAT(firstIsHeld, ElementsAre(true, true, false));
}

TEST_F(InterpreterTest, EvaluatesOneOpWithItsConstants) {
  func::FuncOp function = parse(R"(
    func.func @main(%x: !f) -> !f {
      %c = amp.constant dense<[1.0, 2.0]> : tensor<2xf32>
      %y = amp.sub %x, %c : (!f, tensor<2xf32>) -> !f
      return %y : !f
    })");
  Operation *sub = function.front().back().getPrevNode();
  EXPECT_THAT(read(interpreter->evaluate(sub, {fill({}, 5), nullptr})->at(0)),
              ElementsAre(4, 3));
  EXPECT_TRUE(failed(interpreter->evaluate(sub, {fill({3}, 5), nullptr})));
  EXPECT_THAT(errors, ElementsAre(HasSubstr("cannot broadcast 3 with 2")));
}

TEST_F(InterpreterTest, ListsEveryOpThatCannotRun) {
  EXPECT_TRUE(failed(interpreter->checkRunnable(parse(R"(
    func.func @main(%x: !f) -> !f {
      %a = amp.foreign "my::First"(%x) : (!f) -> !f loc("a")
      %b = amp.foreign "Selu"(%a) : (!f) -> !f loc("b")
      %c = amp.foreign "Det"(%b) : (!f) -> !f loc("c")
      return %c : !f
    })"))));
  EXPECT_THAT(errors,
              ElementsAre(HasSubstr("my::First 'a'"), HasSubstr("Det 'c'")));
}

} // namespace
