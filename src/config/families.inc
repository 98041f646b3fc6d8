constexpr Family kFamilies[] = {{"x","{}"}};
constexpr const char* kWithoutRope[] = {"gpt2"};
