// The smallest useful adapter: it answers one layout flag. Its is_contiguous has two bugs to find.
// See docs/guide-cpp.md.

#include <iostream>
#include <nlohmann/json.hpp>

using nlohmann::json;

bool is_contiguous(const std::vector<int64_t>& sizes, const std::vector<int64_t>& strides) {
  int64_t expected = 1;
  for (size_t dim = sizes.size(); dim-- > 0;) {
    if (strides[dim] != expected) return false;
    expected *= sizes[dim];
  }
  return true;
}

json answer(const json& c) {
  if (c.value("flag", "") != "contiguous" || c.contains("symbols")) return {{"unsupported", "not yet"}};
  return {{"result", is_contiguous(c["tensor"]["sizes"], c["tensor"]["strides"])}};
}

int main() {
  for (std::string line; std::getline(std::cin, line);)
    std::cout << answer(json::parse(line)) << std::endl;  // endl flushes
}
