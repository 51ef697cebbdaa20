#include <fstream>
#include <iostream>

#include "cli/commands.h"
#include "cli/kernel_options.h"
#include "core/file.h"
#include "core/json.h"
#include "gen/library/shared_library.h"
#include "gen/library/signature.h"
#include "gen/ops/library.h"
#include "gen/run/device.h"

// The program's side of `kprof.load`. The other is src/python/kprof/_compiler.py.

namespace kprof {
namespace {

using nlohmann::json;

gen::Assignments arguments_of(const json& request) { return request.at("params"); }

json signature_answer(const json& request) {
  const std::vector<std::uint8_t> name = request.at("op");  // a path need not be UTF-8
  const gen::Source op = gen::find_op(std::string(name.begin(), name.end()));
  const gen::Signature signature = gen::signature_of(op, arguments_of(request));
  const auto output_of = [](const gen::Signature::Output& each) { return json{each.name, each.overwrites}; };
  return {{"name", signature.name},
          {"source", {{"name", op.name}, {"text", op.text}, {"is_built_in", op.is_built_in}}},
          {"inputs", signature.inputs},
          {"outputs", transformed(signature.outputs, output_of)}};
}

gen::Source source_of(const json& request) {
  const json& source = request.at("source");
  return {source.at("name"), source.at("text"), source.at("is_built_in")};
}

gen::Program program_of(const json& request) {
  std::vector<gen::Offer> offers;
  for (const json& tensor : request.at("tensors")) {
    offers.push_back({"the tensor given for " + tensor.at("name").get<std::string>(), tensor.at("shape"),
                      parse_dtype(tensor.at("dtype").get<std::string>())});
  }
  return gen::instantiate(source_of(request), arguments_of(request), offers,
                          request.at("rows_vary") ? gen::Rows::vary : gen::Rows::fixed);
}

gen::DeviceFacts device_of(const json& request) {
  gen::Target target = gen::parse_target(request.at("target").get<std::string>());
  target.processors = request.at("processors");
  return target.is_gpu() ? gen::DeviceFacts{request.at("device"), target} : gen::open_device(target)->facts();
}

/// The lists of inputs for which the op, with these arguments, has a schedule in the tuning table.
json tuned_answer(const json& request) {
  const gen::Source op = source_of(request);
  const gen::DeviceFacts device = device_of(request);
  bench::TuningTable table = open_tuning_table();
  json tuned = json::array();
  for (const std::string& params : table.params_of(request.at("name").get<std::string>())) {
    try {
      const gen::Program entry = gen::instantiate(op, gen::parse_assignments(params));
      const auto offers = transformed(entry.ids_of(gen::Role::input), [&](int id) {
        const gen::Tensor& input = entry.tensors[id];
        return gen::Offer{"", input.shape,
                          input.type == gen::Type::tf32 ? Dtype::f32 : parse_dtype(name_of(input.type))};
      });
      const gen::Program program = gen::instantiate(op, arguments_of(request), offers);
      if (!table.has({program, device.target, device.name})) continue;
      tuned.push_back(
          transformed(offers, [](const gen::Offer& each) { return json{name_of(each.dtype), each.shape}; }));
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the entry is for other arguments, or another op
    }
  }
  return tuned;
}

json interface_of(const gen::Program& program) {
  const auto tensors_of = [&](gen::Role role) {
    return transformed(program.ids_of(role), [&](int id) {
      const gen::Tensor& tensor = program.tensors[id];
      return json{{"name", tensor.name},
                  {"dtype", name_of(tensor.type)},
                  {"shape", tensor.shape},
                  {"has_rows", tensor.has_rows},
                  {"is_constant", tensor.is_constant()},
                  {"overwrites", tensor.alias < 0 ? "" : program.tensors[tensor.alias].name}};
    });
  };
  const auto guard_of = [](const gen::Guard& guard) {
    return json{guard.tensor, guard.dimension, guard.extent};
  };
  return {{"inputs", tensors_of(gen::Role::input)},
          {"outputs", tensors_of(gen::Role::output)},
          {"row_axes", program.row_axes},
          {"guards", transformed(program.guards, guard_of)}};
}

json library_answer(const json& request) {
  const gen::Program program = program_of(request);
  const gen::DeviceFacts device = device_of(request);
  const gen::LoadableLibrary library = gen::loadable_library(
      KernelOptions{.schedule = request.at("schedule")}.generate(program, device.target, device.name));
  const std::string path = request.at("path");
  if (!(std::ofstream(path, std::ios::binary) << library.bytes << std::flush))
    throw FileError("cannot write {} (see TMPDIR): {}", path, last_system_error());
  return {{"packed_bytes", library.packed_bytes}, {"scratch_bytes", library.scratch_bytes}};
}

}  // namespace

void answer_load_request() {
  const json request = json::parse(std::cin);
  const std::string wanted = request.at("wanted");
  if (wanted == "signature") std::cout << json_text(signature_answer(request));
  if (wanted == "interface") std::cout << json_text(interface_of(program_of(request)));
  if (wanted == "tuned") std::cout << json_text(tuned_answer(request));
  if (wanted == "library") std::cout << json_text(library_answer(request));
}

}  // namespace kprof
