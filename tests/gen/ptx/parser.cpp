#include <cstring>
#include <deque>
#include <map>

#include "core/error.h"
#include "core/text.h"
#include "tests/gen/ptx/lexer.h"
#include "tests/gen/ptx/numbers.h"

namespace kprof::ptx {
namespace {

using Base = Preset::Base;

/// What follows the state space in `.global .align 4 .b8 name[24]`.
struct Variable {
  std::string_view name;
  std::size_t alignment = 1;
  std::size_t element_bytes = 0;
  std::size_t bytes = 0;

  std::size_t place_after(std::size_t end) const { return (end + alignment - 1) / alignment * alignment; }
};

/// The names between a pair of braces.
struct Scope {
  Scope* outer = nullptr;
  std::map<std::string, Preset> declared;
  std::map<std::string_view, std::size_t> labels;
};

class Parser {
 public:
  explicit Parser(std::string_view text) : lexer_(text) {
    scope_->declared = {{"_", {}},
                        {"%tid.x", {Base::thread}},
                        {"%ntid.x", {Base::threads}},
                        {"%ctaid.x", {Base::block}},
                        {"%nctaid.x", {Base::blocks}},
                        {"%cluster_ctarank", {Base::rank_in_cluster}}};
  }

  Module module() try {
    while (!lexer_.peek().empty()) top_level_directive();
    return std::move(module_);
  } catch (const Error& error) {
    throw Error("line {}: {}", lexer_.line(), error.what());
  }

 private:
  /// A use of a label, which may be defined later.
  struct Jump {
    const Scope* scope;
    std::string_view label;
    std::size_t instruction;
  };

  Entry& entry() { return module_.entries.back(); }
  void open_scope() { scope_ = &scopes_.emplace_back(Scope{scope_}); }
  void close_scope() { scope_ = scope_->outer; }
  void declare(std::string_view name, Preset preset) { scope_->declared[std::string(name)] = preset; }

  void top_level_directive() {
    const std::string_view word = lexer_.take();
    if (word == ".version" || word == ".target") {
      lexer_.take();
    } else if (word == ".address_size") {
      lexer_.expect("64");
    } else if (word == ".extern") {
      lexer_.expect(".shared");
      declare(variable().name, {Base::shared_memory});
      lexer_.expect(";");
    } else if (word == ".global") {
      global_variable();
    } else if (word == ".visible") {
      lexer_.expect(".entry");
      kernel();
    } else {
      throw Error("unknown directive '{}'", word);
    }
  }

  Variable variable() {
    const std::size_t alignment = lexer_.accept(".align") ? lexer_.number() : 1;
    const std::size_t size = type_named(lexer_.take().substr(1)).bytes();
    if (lexer_.accept(".ptr")) {
      lexer_.accept(".global");
      if (lexer_.accept(".align")) lexer_.number();
    }
    Variable variable{lexer_.take(), std::max(alignment, size), size, size};
    if (lexer_.accept("[")) {
      variable.bytes *= lexer_.is_at_number() ? lexer_.number() : 0;
      lexer_.expect("]");
    }
    return variable;
  }

  void global_variable() {
    const Variable global = variable();
    const std::size_t start = global.place_after(module_.data.size());
    declare(global.name, {Base::module_data, start});
    module_.data.resize(start + global.bytes);
    if (lexer_.accept("=")) {
      const bool is_list = lexer_.accept("{");
      for (std::size_t at = 0; at == 0 || lexer_.accept(","); at += global.element_bytes) {
        const Bits value = lexer_.number();
        std::memcpy(&module_.data.at(start + at), &value, global.element_bytes);
      }
      if (is_list) lexer_.expect("}");
    }
    lexer_.expect(";");
  }

  void kernel() {
    module_.entries.push_back({std::string(lexer_.take())});
    registers_.clear();
    constants_.clear();
    open_scope();
    lexer_.expect("(");
    for (std::size_t end = 0; lexer_.accept(".param"); lexer_.accept(",")) {
      const Variable parameter = variable();
      const std::size_t offset = parameter.place_after(end);
      declare(parameter.name, {Base::zero, offset});
      entry().parameters.push_back({offset, parameter.bytes});
      end = offset + parameter.bytes;
    }
    lexer_.expect(")");
    while (!lexer_.accept("{")) launch_directive();
    statements();
    close_scope();
    for (const Jump& jump : std::exchange(jumps_, {})) resolve(jump);
  }

  void launch_directive() {
    const std::string_view word = lexer_.take();
    if (word == ".maxntid" || word == ".reqntid") {
      entry().most_threads = extent();
    } else if (word == ".reqnctapercluster") {
      entry().cluster = extent();
    } else if (word == ".minnctapersm" || word == ".maxnreg") {
      lexer_.number();
    } else if (word != ".explicitcluster") {
      throw Error("unknown directive '{}'", word);
    }
  }

  /// Launches have one dimension.
  int extent() {
    const Bits x = lexer_.number();
    while (lexer_.accept(",")) lexer_.expect("1");
    return static_cast<int>(x);
  }

  void statements() {
    open_scope();
    while (!lexer_.accept("}")) {
      if (lexer_.accept("{")) {
        statements();
      } else if (lexer_.peek().starts_with('.')) {
        declaration();
      } else {
        label_or_instruction();
      }
    }
    close_scope();
  }

  void declaration() {
    const std::string_view word = lexer_.take();
    if (word == ".reg") {
      type_named(lexer_.take().substr(1));
      do declare_registers();
      while (lexer_.accept(","));
    } else if (word == ".local") {
      const Variable local = variable();
      const std::size_t offset = local.place_after(entry().local_bytes);
      declare(local.name, {Base::zero, offset});
      entry().local_bytes = offset + local.bytes;
    } else if (word == ".pragma") {
      lexer_.take();
    } else {
      throw Error("unknown directive '{}'", word);
    }
    lexer_.expect(";");
  }

  void declare_registers() {
    const std::string name(lexer_.take());
    if (!lexer_.accept("<")) return declare(name, {});
    for (Bits i = lexer_.number(); i > 0; --i) declare(name + std::to_string(i - 1), {});
    lexer_.expect(">");
  }

  void label_or_instruction() {
    Instruction instruction{lexer_.line()};
    if (lexer_.accept("@")) {
      instruction.runs_if = !lexer_.accept("!");
      instruction.guard = value();
    }
    const std::string_view name = lexer_.take();
    if (lexer_.accept(":")) {
      scope_->labels[name] = entry().instructions.size();
      return;
    }
    instruction.name = name;
    if (name == "bra" || name == "bra.uni") {
      jumps_.push_back({scope_, lexer_.take(), entry().instructions.size()});
    } else if (lexer_.peek() != ";") {
      do instruction.operands.push_back(operand());
      while (lexer_.accept(","));
    }
    lexer_.expect(";");
    entry().instructions.push_back(std::move(instruction));
  }

  void resolve(const Jump& jump) {
    const Scope* scope = jump.scope;
    while (scope && !scope->labels.contains(jump.label)) scope = scope->outer;
    if (!scope) throw Error("unknown label '{}'", jump.label);
    entry().instructions[jump.instruction].operands = {
        {Operand::Kind::label, {}, scope->labels.at(jump.label)}};
  }

  Operand operand() {
    Operand operand;
    if (lexer_.peek() == "{") {
      operand.kind = Operand::Kind::vector;
      append_vector(operand);
    } else if (lexer_.accept("[")) {
      operand = {Operand::Kind::address, {value()}};
      if (lexer_.accept("+")) operand.offset = lexer_.number();
      if (lexer_.accept(",")) append_vector(operand);
      lexer_.expect("]");
    } else {
      operand.registers = {value()};
      if (lexer_.accept("|")) operand = {Operand::Kind::pair, {operand.registers[0], value()}};
    }
    return operand;
  }

  void append_vector(Operand& operand) {
    lexer_.expect("{");
    do operand.registers.push_back(value());
    while (lexer_.accept(","));
    lexer_.expect("}");
  }

  Register value() {
    if (lexer_.is_at_number()) {
      const Bits constant = lexer_.number();
      return register_for(constants_, constant, {Base::zero, constant});
    }
    const std::string name(lexer_.take());
    for (const Scope* scope = scope_; scope; scope = scope->outer) {
      if (const auto found = scope->declared.find(name); found != scope->declared.end())
        return register_for(registers_, &found->second, found->second);
    }
    throw Error("unknown operand '{}'", name);
  }

  /// Only what is used takes a register.
  template <typename Key>
  Register register_for(std::map<Key, Register>& known, Key key, Preset preset) {
    const auto [place, is_new] = known.emplace(key, entry().registers.size());
    if (is_new) entry().registers.push_back(preset);
    return place->second;
  }

  Lexer lexer_;
  Module module_;
  std::deque<Scope> scopes_{1};
  Scope* scope_ = &scopes_.front();
  std::map<const Preset*, Register> registers_;
  std::map<Bits, Register> constants_;
  std::vector<Jump> jumps_;
};

}  // namespace

Module parse(std::string_view text) { return Parser(text).module(); }

}  // namespace kprof::ptx
