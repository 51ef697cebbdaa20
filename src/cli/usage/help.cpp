#include <array>
#include <memory>

#include "cli/usage/names.h"
#include "cli/usage/usage.h"
#include "core/text.h"

namespace kprof::usage {
namespace {

// tests/install/test_help.py runs each of these.
constexpr auto examples = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"kprof", "kprof record -o run.sqlite -- python train.py"},
    {"kprof", "kprof report run.sqlite"},
    {"kprof", "kprof bench --from run.sqlite"},
    {"kprof", "kprof report --help"},

    {"kprof record", "kprof record -o run.sqlite -- python train.py"},
    {"kprof record", "kprof record -o job.sqlite --steps 10-19 -- torchrun --nproc-per-node 8 train.py"},
    {"kprof record", "LD_PRELOAD=$(kprof record --print-preload) KPROF_OUTPUT=run.sqlite python train.py"},

    {"kprof report", "kprof report trace.json.gz"},
    {"kprof report", "kprof report traces/ -o report.html"},
    {"kprof report", "kprof report trace.json.gz --by op --family gemm --sort tflops:asc --top 10"},
    {"kprof report", "kprof report run.sqlite --by launch -c kernel,op,params,flops,bytes -o launches.csv"},

    {"kprof whatif", "kprof whatif trace.json.gz --change family:gemm=0.5"},
    {"kprof whatif", "kprof whatif traces/ --change graphs --change data=0"},

    {"kprof diff", "kprof diff before.json.gz after.json.gz"},
    {"kprof diff", "kprof diff before.json.gz after.json.gz --by module --fail-above 5%"},

    {"kprof export", "kprof export trace.json.gz -o analysed.sqlite"},
    {"kprof export", "kprof export trace.json.gz --step 1 -o timeline.json"},
    {"kprof export", "kprof export traces/ -o job.summary"},

    {"kprof pyprof", "kprof pyprof parse net.sqlite | kprof pyprof prof --csv"},
    {"kprof pyprof parse", "kprof pyprof parse net.sqlite > net.dict"},
    {"kprof pyprof prof", "kprof pyprof prof --csv -c kernel,op,sil,tc,flops,bytes net.dict"},

    {"kprof gen", "kprof gen matmul m=4096 n=4096 k=4096 dtype=bf16 --target sm_90a -o matmul.cu"},
    {"kprof gen", "kprof gen softmax outer=64 n=1000 -o softmax.so"},
    {"kprof gen", "kprof gen conv n=1,h=56,w=56,c=64,f=64,kh=3,kw=3,pad=1 bias=1 act=relu --emit ir"},

    {"kprof eval", "kprof eval matmul --input a.npy b.npy -o y.npy"},
    {"kprof eval",
     "kprof eval conv2d pad=1 dtype=bf16 --target sm_90a --emulate --input x.npy w.npy -o y.npy"},

    {"kprof bench", "kprof bench addmm m=141,n=2048,k=512,tb=1,dtype=bf16 --target gpu"},
    {"kprof bench", "kprof bench --suite resnet --threads 1 -o resnet.csv"},
    {"kprof bench", "kprof bench attention batch=1,heads=12,queries=512,d=64,causal=1"},
    {"kprof bench", "kprof bench --from trace.json.gz --top 3 --target gpu"},

    {"kprof doctor", "kprof doctor"},
    {"kprof doctor", "kprof doctor --python .venv/bin/python"},

    {"kprof completion", "source <(kprof completion bash)"},
    {"kprof completion", "kprof completion fish > ~/.config/fish/completions/kprof.fish"},
});

std::string examples_of(std::string_view command) {
  std::string text;
  for (const auto& [its_command, line] : examples) {
    if (its_command == command) text.append("  ").append(line).append("\n");
  }
  return text.empty() ? text : "Examples:\n" + text;
}

/// Later versions of CLI11 fill a footer as a paragraph, which ruins its tables.
struct WithoutFooter : CLI::Formatter {
  std::string make_footer(const CLI::App* /*command*/) const override { return {}; }
};

}  // namespace

std::string help_page(CLI::App& app) {
  CLI::App* command = &innermost(app);
  command->formatter(std::make_shared<WithoutFooter>());
  const CLI::App* parent = command->get_parent();

  std::string page;
  for (const std::string& part : {command->help(parent ? path_of(*parent) : ""), command->get_footer(),
                                  examples_of(path_of(*command))}) {
    if (!trim(part).empty()) page.append(page.empty() ? "" : "\n").append(trim(part)).append("\n");
  }
  return page;
}

}  // namespace kprof::usage
