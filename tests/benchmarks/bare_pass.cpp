// The least that any analysis of a PyTorch trace must do: read the file and get each event's name, start and
// duration. report_speed.py times `kprof report` against it.

#include <simdjson.h>

#include <filesystem>
#include <fstream>
#include <iostream>
#include <span>
#include <string_view>

int main(int argc, char** argv) try {
  const std::span arguments(argv, argc);
  if (arguments.size() != 2) {
    std::cerr << "usage: bare_pass TRACE.json\n";
    return 2;
  }
  simdjson::padded_string text(std::filesystem::file_size(arguments[1]));
  std::ifstream(arguments[1], std::ios::binary).read(text.data(), static_cast<std::streamsize>(text.size()));
  simdjson::ondemand::parser parser;
  simdjson::ondemand::document document = parser.iterate(text);

  std::size_t name_bytes = 0;
  double time = 0;
  for (simdjson::ondemand::object event : document["traceEvents"]) {
    if (std::string_view name; event["name"].get(name) == simdjson::SUCCESS) name_bytes += name.size();
    for (const std::string_view key : {"ts", "dur"}) {
      if (double value = 0; event[key].get(value) == simdjson::SUCCESS) time += value;
    }
  }
  std::cout << name_bytes << ' ' << time << '\n';
} catch (const std::exception& error) {
  std::cerr << "bare_pass: " << error.what() << '\n';
  return 1;
}
