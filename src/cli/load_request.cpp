#include <fstream>
#include <iostream>

#include "cli/commands.h"
#include "cli/kernel_options.h"
#include "core/file.h"
#include "core/json.h"
#include "gen/library/shared_library.h"
#include "gen/library/signature.h"
#include "gen/ops/library.h"
#include "gen/run/host_device.h"

// The program's side of `kprof.load`. The other is src/python/kprof/_compiler.py.

namespace kprof {
namespace {

using nlohmann::json;

gen::Assignments arguments_of(const json& request) { return request.at("params"); }

json signature_answer(const json& request) {
  const gen::Source op = gen::find_op(request.at("op").get<std::string>());
  const gen::Signature signature = gen::signature_of(op, arguments_of(request));
  const auto output_of = [](const gen::Signature::Output& each) { return json{each.name, each.overwrites}; };
  return {{"name", signature.name},
          {"source", {{"name", op.name}, {"text", op.text}, {"is_built_in", op.is_built_in}}},
          {"inputs", signature.inputs},
          {"outputs", transformed(signature.outputs, output_of)}};
}

gen::Program program_of(const json& request) {
  const json& source = request.at("source");
  std::vector<gen::Offer> offers;
  for (const json& tensor : request.at("tensors")) {
    offers.push_back({"the tensor given for " + tensor.at("name").get<std::string>(), tensor.at("shape"),
                      parse_dtype(tensor.at("dtype").get<std::string>())});
  }
  return gen::instantiate({source.at("name"), source.at("text"), source.at("is_built_in")},
                          arguments_of(request), offers);
}

json interface_of(const gen::Program& program) {
  const auto tensors_of = [&](gen::Role role) {
    return transformed(program.ids_of(role), [&](int id) {
      const gen::Tensor& tensor = program.tensors[id];
      return json{{"name", tensor.name},
                  {"dtype", name_of(tensor.type)},
                  {"shape", tensor.shape},
                  {"has_rows", false},
                  {"is_constant", tensor.is_constant()},
                  {"overwrites", tensor.alias < 0 ? "" : program.tensors[tensor.alias].name}};
    });
  };
  const auto guard_of = [](const gen::Guard& guard) {
    return json{guard.tensor, guard.dimension, guard.extent};
  };
  return {{"inputs", tensors_of(gen::Role::input)},
          {"outputs", tensors_of(gen::Role::output)},
          {"row_axes", nullptr},
          {"guards", transformed(program.guards, guard_of)}};
}

json library_answer(const json& request) {
  const gen::Program program = program_of(request);
  const int processors = request.at("processors");
  gen::Target target = gen::parse_target(request.at("target").get<std::string>());
  target.processors = processors;
  const std::string device =
      target.is_gpu() ? request.at("device").get<std::string>() : gen::open_device(target)->facts().name;
  const gen::Kernel kernel =
      KernelOptions{.schedule = request.at("schedule")}.generate(program, target, device);
  const std::string path = request.at("path");
  if (!(std::ofstream(path, std::ios::binary) << gen::shared_library(kernel) << std::flush))
    throw FileError("cannot write {} (see TMPDIR): {}", path, last_system_error());
  return {{"schedule", to_text(kernel.schedule)},
          {"packed_bytes", kernel.workspace_bytes()},
          {"scratch_bytes", 0}};
}

}  // namespace

void answer_load_request() {
  const json request = json::parse(std::cin);
  const std::string wanted = request.at("wanted");
  if (wanted == "signature") std::cout << json_text(signature_answer(request));
  if (wanted == "interface") std::cout << json_text(interface_of(program_of(request)));
  if (wanted == "library") std::cout << json_text(library_answer(request));
}

}  // namespace kprof
