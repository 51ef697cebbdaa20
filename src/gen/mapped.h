#pragma once

#include <functional>
#include <vector>

namespace kprof::gen {

/// `function` of each item, in order.
template <typename Items, typename Function>
auto mapped(Items&& items, const Function& function) {
  std::vector<std::decay_t<decltype(std::invoke(function, *std::begin(items)))>> results;
  results.reserve(std::size(items));
  for (auto& item : items) results.push_back(std::invoke(function, item));
  return results;
}

}  // namespace kprof::gen
