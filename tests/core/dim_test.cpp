#include "core/sizes/size_scope.h"
#include "support.h"

namespace plait::testing {
namespace {

/// A random expression, as a Dim and as the value it should have.
struct Sample {
  Dim symbolic;
  int64_t value;
};

Sample random_expression(Random& random, const std::vector<Sample>& leaves, int depth) {
  if (depth == 0) {
    const int number = random.between(-4, 6);
    return random.between(0, 2) == 0 ? Sample{number, number} : random.pick(leaves);
  }
  const auto [a, x] = random_expression(random, leaves, random.between(0, depth - 1));
  const auto [b, y] = random_expression(random, leaves, depth - 1);
  const auto quotient = [x = x, y = y] {
    return static_cast<int64_t>(std::floor(static_cast<double>(x) / static_cast<double>(y)));
  };
  switch (random.between(0, y == 0 ? 4 : 6)) {
    case 0: return {a + b, x + y};
    case 1: return {a - b, x - y};
    case 2: return {a * b, x * y};
    case 3: return {min(a, b), std::min(x, y)};
    case 4: return {max(a, b), std::max(x, y)};
    case 5: return {floor_div(a, b), quotient()};
    default: return {mod(a, b), x - quotient() * y};
  }
}

TEST(Dim, ArithmeticBoundsAndProofsAgreeWithIntegers) {
  Random random(1);
  for (int trial = 0; trial < 3000; ++trial) {
    SizeScope scope;
    std::vector<Sample> leaves;
    for (const char* name : {"a", "b", "c"}) {
      const int value = random.between(0, 9);
      leaves.push_back({scope.add_symbol(name, value), value});
    }
    // Each guard adds to what later proofs may use, and none of that may be false.
    for (int step = 0; step < 4; ++step) {
      const auto [left, x] = random_expression(random, leaves, 3);
      const auto [right, y] = random_expression(random, leaves, 1);
      ASSERT_EQ(scope.seen()(left), x) << to_string(left);
      ASSERT_EQ(scope.seen()(resolve(left)), x) << to_string(left);
      ASSERT_LE(bounds_of(left).low, x) << to_string(left);
      ASSERT_GE(bounds_of(left).high, x) << to_string(left);
      ASSERT_EQ(decide(left == right), x == y) << to_string(left == right);
      ASSERT_EQ(decide(left < right), x < y) << to_string(left < right);
    }
  }
}

TEST(Dim, WhatIsDecidedHoldsWhereverTheGuardsDo) {
  Random random(2);
  for (int trial = 0; trial < 500; ++trial) {
    SizeScope scope;
    const Dim a = scope.add_symbol("a", random.between(0, 4));
    const Dim b = scope.add_symbol("b", random.between(0, 4));
    std::vector<Condition> decided;
    for (int step = 0; step < 5; ++step) {
      const Dim size = a * random.between(-2, 2) + random.pick<Dim>({b, -b, a * b, min(a, b), 0});
      const Condition condition = random.pick<Condition>({size == random.between(0, 3), size < 2});
      decided.push_back(decide(condition) ? condition : !condition);
    }
    for (int i = 0; i < 64; ++i) {
      Bindings sizes;
      sizes.set(*as_symbol(a), i / 8);
      sizes.set(*as_symbol(b), i % 8);
      const auto holds = [&](const Guard& guard) { return sizes(guard.condition); };
      if (!std::all_of(scope.guards().begin(), scope.guards().end(), holds)) continue;
      for (const Condition& condition : decided)
        ASSERT_TRUE(sizes(condition)) << to_string(condition);
    }
  }
}

TEST(Dim, AnUndecidedComparisonIsUnknownNotFalse) {
  const Dim n = make_symbol("n");
  EXPECT_EQ(prove(n == 1), Truth::Unknown);
  EXPECT_EQ(prove(n >= 0), Truth::True);
  EXPECT_EQ(prove(2 * n + 1 == 0), Truth::False);
  EXPECT_THROW(decide(n == 1), TypeError);
}

TEST(Dim, EqualSymbolsUnifyUnderAGuardEvenAtOne) {
  SizeScope scope;
  const Dim a = scope.add_symbol("a", 1);
  const Dim b = scope.add_symbol("b", 1);
  EXPECT_TRUE(decide(a == b));
  EXPECT_TRUE(identical(resolve(b), a));
  ASSERT_EQ(scope.guards().size(), 1);
  EXPECT_EQ(to_string(scope.guards()[0].condition), "a == b");
}

TEST(Dim, AnEqualityWithACommonFactorIsGuardedWithoutIt) {
  SizeScope scope;
  const Dim batch = scope.add_symbol("batch", 3);
  const Dim count = scope.add_symbol("count", 1);
  EXPECT_TRUE(decide(batch * count == batch));
  EXPECT_EQ(resolve(count).constant(), 1);
  EXPECT_EQ(scope.guards().size(), 1);
}

TEST(Dim, DividesPolynomialsExactly) {
  const Dim a = make_symbol("a");
  const Dim b = make_symbol("b");
  EXPECT_TRUE(identical(*divide_exactly((a + 1) * (b - 2) * 6, 2 * a + 2), 3 * b - 6));
  EXPECT_FALSE(divide_exactly(a * b + 1, a));
  EXPECT_TRUE(identical(floor_div(4 * a + 3, 2), 2 * a + 1));
}

TEST(Dim, OverflowAndDivisionByZeroThrow) {
  EXPECT_THROW(Dim(INT64_MAX) + 1, OverflowError);
  EXPECT_THROW(floor_div(INT64_MIN, -1), OverflowError);
  EXPECT_THROW(mod(make_symbol("n"), 0), ZeroDivisionError);
}

}  // namespace
}  // namespace plait::testing
