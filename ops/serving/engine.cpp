#include "ops/serving/engine.h"

#include <re2/re2.h>

#include <string>

#include "core/text.h"

namespace kprof {
namespace {

using Number = std::optional<std::int64_t>;

/// The number after `label`, which begins a word or follows a digit.
Number number_after(std::string_view text, std::string_view label) {
  for (std::size_t at = text.find(label); at != std::string_view::npos; at = text.find(label, at + 1)) {
    if (at > 0 && !is_digit(text[at - 1]) && !contains(" (", text.substr(at - 1, 1))) continue;
    const std::string_view rest = text.substr(at + label.size());
    if (const auto number = parse_number<std::int64_t>(rest.substr(0, rest.find_first_not_of("0123456789"))))
      return number;
  }
  return std::nullopt;
}

/// A count of tokens or requests, if it is one that a step could have.
Number count_after(std::string_view text, std::string_view label) {
  const Number count = number_after(text, label);
  return count <= INT32_MAX ? count : std::nullopt;
}

/// Reads the sums sq, sk, sqsq and sqsk, each spelled between `prefix` and `suffix`. Those that no requests
/// could have are left out.
void read_sums(std::string_view text, std::string_view prefix, std::string_view suffix, Requests& requests) {
  const auto sum = [&](const char* name) { return number_after(text, std::string(prefix) + name += suffix); };
  if (const Number stated = sum("sq"); stated && *stated <= INT32_MAX) requests.tokens = stated;
  const Number queries = requests.tokens;
  const Number keys = sum("sk");
  const Number squares = sum("sqsq");
  const Number products = sum("sqsk");
  if (queries && keys >= queries && squares >= queries && products >= squares)
    requests.lengths = {*keys, *squares, *products};
}

/// "4(4)", "1(888_788544)" or "32(sq32sk55086sqsq32sqsk55086)"
Requests requests_of(std::int64_t count, std::string_view details) {
  Requests requests{count, count_after(details, "")};
  if (details.starts_with("sq")) read_sums(details, "", "", requests);
  return requests;
}

std::optional<StepMark> read_vllm(std::string_view range) {
  static const RE2 by_phase(R"(execute_(?:\d+_)?context_(\d{1,9})\((\w*)\)_generation_(\d{1,9})\((\w*)\).*)");
  static const RE2 by_age(R"(execute_new_(\d{1,9})_cached_(\d{1,9}))");
  std::int64_t first = 0;
  std::int64_t second = 0;
  std::string context;
  std::string generation;
  StepMark mark{Engine::vllm};
  if (RE2::FullMatch(range, by_phase, &first, &context, &second, &generation)) {
    mark.batch = {requests_of(first, context), requests_of(second, generation)};
  } else if (RE2::FullMatch(range, by_age, &first, &second)) {
    mark.batch = {{first, first == 0 ? Number(0) : Number()}, {second, second}};
    mark.may_hide_prefill = true;
  } else {
    return std::nullopt;
  }
  mark.prefills = first > 0;
  mark.decodes = second > 0;
  return mark;
}

/// "step[EXTEND bs=15 toks=15360]", "step[MIXED bs=2 c=1 g=1 c_sq=5 ... g_sqsk=12]"
std::optional<StepMark> read_sglang(std::string_view range) {
  const std::string_view mode = range.substr(0, range.find_first_of(" ]"));
  const Number size = count_after(range, "bs=");
  if (!size) return std::nullopt;
  StepMark mark{Engine::sglang, mode == "EXTEND" || mode == "MIXED", mode != "EXTEND"};
  auto& [prefill, decode] = mark.batch;
  if (mode == "EXTEND") {
    prefill = {*size, count_after(range, "toks=")};
  } else if (mode == "DECODE" || mode.ends_with("VERIFY")) {
    decode = {*size, mode == "DECODE" ? size : Number()};
  } else if (mode == "MIXED") {
    const std::int64_t decoding = std::min(number_after(range, "g=").value_or(0), *size);
    const bool is_parted = number_after(range, "g=").has_value();
    prefill = {*size - decoding, decoding == *size ? Number(0) : Number()};
    decode = {decoding, is_parted ? Number(decoding) : Number()};
    mark.prefills = prefill.count > 0;
    mark.decodes = !is_parted || decoding > 0;
  } else {
    return std::nullopt;
  }
  read_sums(range, "c_", "=", prefill);
  read_sums(range, "g_", "=", decode);
  return mark;
}

struct Frame {
  std::string_view name;  // as the reader of PyTorch's traces gives it
  Engine engine;
  bool prefills, decodes;
};

constexpr auto frames = std::to_array<Frame>({
    {"model_runner.py: forward_extend", Engine::sglang, true, false},
    {"model_runner.py: forward_decode", Engine::sglang, false, true},
    {"cuda_graph_runner.py: replay", Engine::sglang, false, true},
    {"gpu_model_runner.py: execute_model", Engine::vllm, false, false},
});

}  // namespace

std::optional<StepMark> read_step_mark(std::string_view range) {
  if (range.starts_with("execute_")) return read_vllm(range);
  if (consume_prefix(range, "step[")) return read_sglang(range);
  for (const auto& [name, engine, prefills, decodes] : frames) {
    if (range != name) continue;
    const Batch batch{{0, decodes ? Number(0) : Number()}, {0, prefills ? Number(0) : Number()}};
    return StepMark{engine, prefills, decodes, batch, true};
  }
  return std::nullopt;
}

std::optional<std::int64_t> captured_tokens(std::string_view range) {
  return consume_prefix(range, "capture_") ? parse_number<std::int64_t>(range.substr(0, range.find('_')))
                                           : std::nullopt;
}

}  // namespace kprof
