#include "aggregate/folding.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <ranges>

#include "core/lists.h"
#include "core/text.h"

namespace kprof {
namespace {

constexpr std::size_t fewest_layers = 3;
constexpr std::size_t fewest_lengths = 4;
constexpr std::string_view digits = "0123456789";

/// "[3-60]" for a run of layers, and "[3,7,…,63]" for layers with others between them.
std::string label_of(const std::vector<std::string_view>& numbers) {
  const auto skips = [](std::string_view a, std::string_view b) {
    return parse_number<std::uint64_t>(a).value_or(0) + 1 != parse_number<std::uint64_t>(b);
  };
  const auto gap = std::ranges::adjacent_find(numbers, skips);
  if (gap == numbers.end()) return fmt::format("[{}-{}]", numbers.front(), numbers.back());
  const std::string run = gap == numbers.begin() ? "" : fmt::format("{}-", numbers.front());
  const std::string rest = gap + 2 == numbers.end() ? "" : fmt::format("{},…,", gap[1]);
  return fmt::format("[{}{},{}{}]", run, *gap, rest, numbers.back());
}

/// Where each module goes in the folded tree.
class LayerFolder {
 public:
  explicit LayerFolder(const std::vector<ModuleTree::Node>& nodes) : nodes_(nodes) {
    std::vector<std::size_t> roots;
    for (std::size_t i = 0; i < nodes.size(); ++i)
      (nodes[i].parent == ModuleTree::no_parent ? roots : children_[nodes[i].parent]).push_back(i);
    std::map<std::pair<std::string_view, std::vector<Total>>, Total> known;
    for (std::size_t i = nodes.size(); i-- > 0;) {
      std::vector<Total> inside =
          transformed(children_[i], [&](std::size_t child) { return builds_[child]; });
      builds_[i] = known.try_emplace({kind_of(i), std::move(inside)}, known.size()).first->second;
    }
    place(roots, "");
  }

  std::vector<std::string> paths;

 private:
  std::string_view name_of(std::size_t node) const {
    const std::size_t parent = nodes_[node].parent;
    return nodes_[node].path.substr(parent == ModuleTree::no_parent ? 0 : nodes_[parent].path.size() + 1);
  }

  /// Without the number in a list's "3", or in the profiler's "Block_3".
  std::string_view kind_of(std::size_t node) const {
    const std::string_view name = name_of(node);
    const std::string_view kind = name.substr(0, name.find_last_not_of(digits) + 1);
    return kind.empty() || kind.ends_with('_') ? kind : name;
  }

  /// Siblings of one build are one layer repeated. Modules with none inside must also do the same work.
  void place(const std::vector<std::size_t>& siblings, const std::string& prefix) {
    paths.resize(nodes_.size());
    std::map<std::array<Total, 3>, std::vector<std::size_t>> alike;
    std::map<std::string_view, std::size_t> of_kind;
    for (const std::size_t i : siblings) {
      const Totals& totals = nodes_[i].totals;
      const bool is_leaf = children_[i].empty();
      const bool stays = is_leaf && (!kind_of(i).empty() || totals["flops"] == 0);
      alike[{stays ? -Total{i} - 1 : builds_[i], is_leaf ? totals["flops"] : 0,
             is_leaf ? totals["bytes"] : 0}]
          .push_back(i);
      ++of_kind[kind_of(i)];
    }
    for (const auto& [key, layers] : alike) {
      const std::string_view kind = kind_of(layers.front());
      const auto number = [&](std::size_t i) { return name_of(i).substr(kind.size()); };
      const std::string numbers =
          layers.size() == of_kind[kind] ? "*" : label_of(transformed(layers, number));
      for (const std::size_t i : layers) {
        if (layers.size() >= fewest_layers && i != layers.front()) {
          follow(i, layers.front());
          continue;
        }
        paths[i] = fmt::format("{}{}{}", prefix, kind, layers.size() < fewest_layers ? number(i) : numbers);
        place(children_[i], paths[i] + ".");
      }
    }
  }

  void follow(std::size_t node, std::size_t first) {
    paths[node] = paths[first];
    for (std::size_t i = 0; i < children_[node].size(); ++i) follow(children_[node][i], children_[first][i]);
  }

  const std::vector<ModuleTree::Node>& nodes_;
  std::vector<std::vector<std::size_t>> children_{nodes_.size()};
  std::vector<Total> builds_ = std::vector<Total>(nodes_.size());  // equal for equal kinds, inside too
};

/// A digest keeps params only as text: its numbers, and what stands before each and after the last.
struct Sizes {
  std::vector<std::string_view> words;
  std::vector<std::int64_t> numbers;

  explicit Sizes(std::string_view text) {
    std::size_t word = 0;
    for (std::size_t at = 1; at < text.size(); ++at) {
      if (text[at - 1] != '=' && text[at - 1] != ',') continue;
      const std::size_t end = std::min(text.find(',', at), text.size());
      const auto number = parse_number<std::int64_t>(text.substr(at, end - at));
      if (!number || *number < 0) continue;
      words.push_back(text.substr(word, at - word));
      numbers.push_back(*number);
      word = end;
    }
    words.push_back(text.substr(word));
  }
};

/// Rows in the order that they first ran, each with a length a little beyond the last one's.
struct Growth {
  std::vector<std::size_t> rows;
  std::vector<std::int64_t> last, least, most;

  /// The same sizes must grow each time. A batch's keys also shrink, as requests end.
  bool take(std::size_t row, const Sizes& sizes) {
    for (std::size_t i = 0; i < last.size(); ++i) {
      const std::int64_t step = sizes.numbers[i] - last[i];
      const bool is_small = step >= 0 && step <= std::max<std::int64_t>(last[i] / 4, 1);
      const bool has_grown = least[i] != most[i];
      if (!sizes.words[i].ends_with("sk=") && (!is_small || (rows.size() > 1 && has_grown != (step > 0))))
        return false;
    }
    rows.push_back(row);
    last = sizes.numbers;
    for (std::size_t i = 0; i < last.size(); ++i)
      std::tie(least[i], most[i]) = std::pair(std::min(least[i], last[i]), std::max(most[i], last[i]));
    return true;
  }

  std::string text(const Sizes& sizes) const {
    std::string text;
    for (std::size_t i = 0; i < least.size(); ++i)
      text += fmt::format("{}{}{}", sizes.words[i], least[i],
                          least[i] == most[i] ? "" : fmt::format("..{}", most[i]));
    return text.append(sizes.words.back());
  }
};

std::string_view text_in(const Cell& cell) {
  const auto* text = std::get_if<std::string_view>(&cell);
  return text ? *text : std::string_view();
}

/// Each group's params, where `key` is the place of those among its keys.
std::vector<std::string> folded_params(const Grouping& grouping, std::size_t key) {
  constexpr std::size_t most_open = 64;
  std::vector<std::string> params;
  std::map<std::pair<std::vector<Cell>, std::vector<std::string_view>>, std::vector<Growth>> growths;
  for (const Grouping::Group& group : grouping.groups()) {
    const std::size_t row = params.size();
    params.emplace_back(text_in(group.cells[key]));
    const Sizes sizes(text_in(group.cells[key]));
    std::vector<Cell> others(group.cells.begin(),
                             group.cells.begin() + static_cast<std::ptrdiff_t>(grouping.key_count()));
    others[key] = {};
    std::vector<Growth>& open = growths[{std::move(others), sizes.words}];
    auto latest = open | std::views::reverse | std::views::take(most_open);
    if (std::ranges::none_of(latest, [&](Growth& growth) { return growth.take(row, sizes); }))
      open.push_back({{row}, sizes.numbers, sizes.numbers, sizes.numbers});
  }
  for (const Growth& growth : growths | std::views::values | std::views::join) {
    if (growth.rows.size() < fewest_lengths) continue;
    const std::string text = growth.text(Sizes(params[growth.rows.front()]));
    for (const std::size_t row : growth.rows) params[row] = text;
  }
  return params;
}

}  // namespace

void fold(Digest& digest) {
  const std::vector<ModuleTree::Node>& nodes = digest.modules.nodes();
  const LayerFolder layers(nodes);
  ModuleTree tree;
  std::map<std::string_view, std::string_view> paths;
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    tree.add_repeat(layers.paths[i], nodes[i].totals);
    paths[nodes[i].path] = layers.paths[i];
  }
  for (auto& [name, grouping] : digest.groupings) {
    for (std::size_t key = 0; key < grouping.key_count(); ++key) {
      const std::string_view attribute = grouping.attributes()[key].name;
      if (attribute == "params") grouping = grouping.with_keys(key, folded_params(grouping, key));
      if (attribute != "module") continue;
      const auto path_of = [&](const Grouping::Group& group) {
        return std::string(paths[text_in(group.cells[key])]);
      };
      grouping = grouping.with_keys(key, transformed(grouping.groups(), path_of));
    }
  }
  for (DeviceMemory& device : digest.memory.devices) {
    const auto fold_modules = [&](auto& by_holder) {
      for (const auto& [holder, held] : std::exchange(by_holder, {})) {
        Holder folded = holder;
        if (const auto path = paths.find(holder.module); path != paths.end()) folded.module = path->second;
        merge_into(by_holder[folded], held);
      }
    };
    fold_modules(device.at_peak);
    fold_modules(device.leaks);
  }
  digest.modules = std::move(tree);
}

}  // namespace kprof
