// The main() of simdrope_test. It extends GoogleTest's in two ways:
//   - `--directory=NAME` runs only the tests that are defined in tests/NAME.
//   - The run fails if `--directory`, or any pattern in `--gtest_filter`, matches no test.
//   Otherwise renaming a test could silently remove it from a script's selection.
#include <fnmatch.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cstdio>
#include <filesystem>
#include <sstream>
#include <string>
#include <vector>

namespace {

struct RegisteredTest {
  std::string full_name;
  std::string directory;
};

std::vector<RegisteredTest> ListTests() {
  std::vector<RegisteredTest> tests;
  const testing::UnitTest& unit_test = *testing::UnitTest::GetInstance();
  for (int i = 0; i < unit_test.total_test_suite_count(); ++i) {
    const testing::TestSuite& suite = *unit_test.GetTestSuite(i);
    for (int j = 0; j < suite.total_test_count(); ++j) {
      const testing::TestInfo& test = *suite.GetTestInfo(j);
      tests.push_back({std::string(suite.name()) + '.' + test.name(),
                       std::filesystem::path(test.file()).parent_path().filename().string()});
    }
  }
  return tests;
}

// Checks both the positive and the negative patterns of `filter`.
bool CheckFilter(std::string filter, const std::vector<RegisteredTest>& tests) {
  std::replace(filter.begin(), filter.end(), '-', ':');
  std::istringstream patterns(filter);
  for (std::string pattern; std::getline(patterns, pattern, ':');) {
    const auto matches_pattern = [&](const RegisteredTest& test) {
      return fnmatch(pattern.c_str(), test.full_name.c_str(), 0) == 0;
    };
    if (pattern.empty() || std::any_of(tests.begin(), tests.end(), matches_pattern)) continue;
    std::fprintf(stderr, "error: the pattern '%s' in --gtest_filter matches no test\n",
                 pattern.c_str());
    return false;
  }
  return true;
}

// Appends a negative pattern to `filter` for each test outside `directory`. Returns false if no
// test is inside it.
bool RestrictToDirectory(const std::string& directory, const std::vector<RegisteredTest>& tests,
                         std::string& filter) {
  if (filter.find('-') == std::string::npos) filter += '-';
  bool has_test = false;
  for (const RegisteredTest& test : tests) {
    if (test.directory == directory) {
      has_test = true;
    } else {
      filter += ':' + test.full_name;
    }
  }
  if (!has_test) std::fprintf(stderr, "error: --directory=%s matches no test\n", directory.c_str());
  return has_test;
}

}  // namespace

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  const std::vector<RegisteredTest> tests = ListTests();
  std::string& filter = testing::GTEST_FLAG(filter);
  if (!CheckFilter(filter, tests)) return 1;

  const std::string option = "--directory=";
  for (int i = 1; i < argc; ++i) {
    const std::string argument = argv[i];
    if (argument.rfind(option, 0) != 0) continue;
    if (!RestrictToDirectory(argument.substr(option.size()), tests, filter)) return 1;
  }
  return RUN_ALL_TESTS();
}
