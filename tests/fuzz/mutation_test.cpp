#include <random>

#include "base/text.h"
#include "fuzz/targets.h"
#include "support/support.h"

namespace nfsordma::fuzz {

std::ostream& operator<<(std::ostream& stream, const Target& target) { return stream << target.name; }

namespace {

using namespace std::string_view_literals;

class Mutations : public testing::TestWithParam<Target> {};

std::string mutated(std::string text, std::mt19937& random) {
  constexpr std::array odd{"\0"sv, "\n"sv, "\x1b"sv, "\xff\xff\xff\xff"sv, R"(\)"sv, R"(")"sv, "("sv, "["sv, "${"sv};
  constexpr std::array numbers{"0", "4294967295", "9223372036854775807", "18446744073709551615", "1e300"};
  const std::size_t at = random() % (text.size() + 1);
  const std::size_t digit = std::min(text.find_first_of("0123456789", at), text.size());
  switch (random() % 4) {
    case 0:
      return text.erase(at, random() % 2 == 0 ? random() % 16 : text.size());
    case 1:
      return text.replace(at, random() % 5, odd.at(random() % odd.size()));
    case 2:
      return text.replace(at, 1, 1, static_cast<char>(random()));
    default:
      return text.replace(digit, text.find_first_not_of("0123456789", digit) - digit,
                          numbers.at(random() % numbers.size()));
  }
}

TEST_P(Mutations, GetAReadingOrAnErrorInWords) {
  const std::vector<std::string> seeds = GetParam().seeds();
  std::size_t bytes = 0;
  for (const std::string& seed : seeds) {
    ASSERT_EQ(error_of([&] { GetParam().parse(seed); }), "no error") << printable(seed);
  }
  std::mt19937 random(8);
  for (int count = 0; count < 300 && bytes < 256_KiB; ++count) {
    const std::string input = mutated(mutated(seeds.at(random() % seeds.size()), random), random);
    ASSERT_NO_THROW(error_of([&] { GetParam().parse(input); })) << printable(input);
    bytes += input.size();
  }
}

INSTANTIATE_TEST_SUITE_P(Of, Mutations, testing::ValuesIn(all_targets()), testing::PrintToStringParamName());

}  // namespace
}  // namespace nfsordma::fuzz
