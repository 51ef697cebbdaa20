#include "ops/kernels/kernel_name.h"

#include <algorithm>
#include <array>
#include <cstddef>

#include "core/text.h"

namespace kprof {
namespace {

constexpr bool is_upper(char c) { return c >= 'A' && c <= 'Z'; }
constexpr bool is_word(char c) { return is_digit(c) || is_upper(c) || (c >= 'a' && c <= 'z') || c == '_'; }

std::string_view take_while(std::string_view& text, auto keep) {
  const std::string_view taken(text.begin(), std::ranges::find_if_not(text, keep));
  text.remove_prefix(taken.size());
  return taken;
}

void append_scope(std::string& name, std::string_view scope) {
  if (!name.empty()) name += "::";
  name += scope;
}

// Demangled names.

bool consume_anonymous_namespace(std::string_view& text) {
  return consume_prefix(text, "(anonymous namespace)::") || consume_prefix(text, "<unnamed>::");
}

bool is_keyword(std::string_view word) {
  constexpr auto keywords = std::to_array<std::string_view>(
      {"bool", "char", "const", "double", "false", "float", "instance", "int", "lambda", "long", "operator",
       "short", "signed", "true", "unsigned", "void"});
  return std::ranges::find(keywords, word) != keywords.end();
}

std::string take_demangled_name(std::string_view& text) {
  while (!text.empty()) {
    if (consume_anonymous_namespace(text)) continue;
    std::string name(take_while(text, is_word));
    if (name.empty()) {
      text.remove_prefix(1);
    } else if (!is_digit(name.front()) && !is_keyword(name)) {
      while (consume_prefix(text, "::")) {
        while (consume_anonymous_namespace(text)) continue;
        append_scope(name, take_while(text, is_word));
      }
      return name;
    }
  }
  return "";
}

/// A kernel returns void, though cuBLAS spells that `std::enable_if<...>::type`.
void skip_return_type(std::string_view& text) {
  if (consume_prefix(text, "void ") || !text.starts_with("std::enable_if<")) return;
  constexpr std::string_view end = "void>::type ";
  if (const std::size_t at = text.find(end); at != std::string_view::npos)
    text.remove_prefix(at + end.size());
}

/// Unlike the names in template arguments, this one need not be C++: "fusion.12", "Memcpy HtoD (Pinned)".
std::string take_demangled_function(std::string_view& text) {
  skip_return_type(text);
  std::string function;
  do {
    function += take_while(text, [](char c) { return c != '<' && c != '('; });
  } while (consume_anonymous_namespace(text));
  return std::string(trim(function));
}

std::string_view inside_angle_brackets(std::string_view text) {
  if (!consume_prefix(text, "<")) return {};
  std::size_t depth = 1;
  return take_while(text, [&depth](char c) {
    if (c == '<') ++depth;
    return c != '>' || --depth > 0;
  });
}

// Mangled names, where an identifier is its length and then its letters: `N2at6native4gemmE`.

/// Passes over one code, together with any digits in it that are not an identifier's length.
void skip_code(std::string_view& text) {
  const char code = text.front();
  text.remove_prefix(1);
  if (code == 'L' && !text.empty() && !is_upper(text.front())) {  // a value: Li128E
    take_while(text, [](char c) { return c != 'E'; });
  } else if (code == 'S' || code == 'T') {  // a back-reference: S1B_
    take_while(text, [](char c) { return is_digit(c) || is_upper(c); });
  } else if (code == 'F' || code == 'E') {  // a width or an enumerator's value: DF16b, LN4ModeE1E
    take_while(text, is_digit);
  }
}

std::string take_mangled_name(std::string_view& text) {
  while (!text.empty() && !is_digit(text.front())) skip_code(text);
  std::string name;
  while (!text.empty() && is_digit(text.front())) {
    const std::size_t length = parse_number<std::size_t>(take_while(text, is_digit)).value_or(text.size());
    const std::string_view scope = text.substr(0, length);
    text.remove_prefix(scope.size());
    if (!scope.starts_with("_GLOBAL__N_")) append_scope(name, scope);
  }
  return name;
}

/// Whether `function` is a template that only runs the class given to it.
bool is_launcher(std::string_view function, std::string_view arguments) {
  // Nsight Compute leaves out the namespace.
  if ((function == "Kernel" || function == "Kernel2") && arguments.starts_with("<cutlass")) return true;
  const std::string_view last = unqualified(function);
  if (function.starts_with("cutlass") && (last == "Kernel" || last == "Kernel2" || last == "device_kernel"))
    return true;
  return function == "ck_tile::kentry" || last.starts_with("enable_sm");
}

}  // namespace

KernelName parse_kernel_name(std::string_view full) {
  KernelName name{.full = full};
  std::string_view rest = trim(full);
  consume_suffix(rest, " [clone .kd]");  // ROCm names a kernel by its descriptor
  consume_suffix(rest, ".kd");
  name.mangled = consume_prefix(rest, "_Z");
  if (name.mangled) consume_prefix(rest, "L");  // internal linkage
  name.function = name.mangled ? take_mangled_name(rest) : take_demangled_function(rest);

  constexpr int deepest_launchers = 3;
  for (int depth = 0; depth < deepest_launchers && is_launcher(name.function, rest); ++depth) {
    if (!rest.starts_with(name.mangled ? 'I' : '<')) break;
    // `NS_` abbreviates the outermost namespace, which the class often shares with its launcher.
    const bool shares_namespace = name.mangled && contains(rest, "NS_") && rest.find("NS_") == rest.find('N');
    std::string inner = take_name(rest, name.mangled);
    if (inner.empty()) break;
    name.function.resize(shares_namespace ? std::min(name.function.find(':'), name.function.size()) : 0);
    append_scope(name.function, inner);
  }

  if (!name.mangled) {
    name.arguments = inside_angle_brackets(rest);
  } else if (consume_prefix(rest, "I")) {
    name.arguments = rest;
  }
  return name;
}

std::string take_name(std::string_view& arguments, bool mangled) {
  return mangled ? take_mangled_name(arguments) : take_demangled_name(arguments);
}

std::string_view unqualified(std::string_view name) {
  const std::size_t at = name.rfind("::");
  return at == std::string_view::npos ? name : name.substr(at + 2);
}

}  // namespace kprof
