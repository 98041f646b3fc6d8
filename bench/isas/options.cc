#include "isas/options.h"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <iostream>
#include <stdexcept>

#include "cases/case.h"
#include "isas/presets.h"

namespace simdrope::bench {
namespace {

constexpr int64_t kMaxValue = 1 << 24;

constexpr const char* kFooter =
    R"(Google Benchmark's other flags work too, such as --benchmark_filter=REGEX on names like
apply/bf16/half/512/avx2.

example: scripts/run --heads 64 --head-dim 64 --types bf16 --tokens 1,128 --isas avx2)";

template <class T>
CLI::Option* AddNumber(CLI::App& app, const char* name, T& value, const char* help,
                       int64_t min_value = 1) {
  return app.add_option(name, value, help)
      ->check(CLI::Range(min_value, kMaxValue).description(""))
      ->type_name("N");
}

CLI::Option* AddList(CLI::App& app, const char* name, std::vector<std::string>& values,
                     const char* help) {
  return app.add_option(name, values, help)->delimiter(',')->type_name("LIST");
}

// Returns an error message, or an empty string.
std::string CheckRemovedPreset(const std::string& name) {
  if (name != "costs") return "";
  return "costs was removed. Use parts for its comparison of one thread's part with a whole call";
}

// Returns the options that describe a shape.
std::vector<CLI::Option*> AddShapeOptions(CLI::App& app, CommandLine& options) {
  app.option_defaults()->group("Shape (by default Llama 3 8B's Q and K, in place)");
  CLI::Option* config =
      app.add_option("--config", options.config, "a model's config.json")->type_name("FILE");
  app.add_flag("--list-layers", options.list_layers, "list each layer's RoPE settings and exit")
      ->needs(config);
  CLI::Option* layer =
      AddNumber(app, "--layer", options.layer, "the layer to time", 0)->needs(config);
  app.add_option("--layer-type", options.layer_type, "the layer type to time")
      ->type_name("NAME")
      ->needs(config)
      ->excludes(layer);
  AddNumber(app, "--length", options.length, "the sequence length, for scaling that depends on it")
      ->needs(config);
  app.add_option("--rotary-width", options.rotary_width,
                 "config or transformers, where their rotary widths differ")
      ->type_name("NAME")
      ->check(CLI::IsMember({"config", "transformers"}))
      ->needs(config);
  return {
      config,
      AddNumber(app, "--heads", options.head_count, "heads of Q (32)"),
      AddNumber(app, "--kv-heads", options.kv_head_count, "heads of K (8); 0 for Q alone", 0),
      AddNumber(app, "--head-dim", options.head_dim, "elements in a head (128)")->excludes(config),
      AddNumber(app, "--rotary-dim", options.rotary_dim,
                "elements that are rotated (the rest of the head)")
          ->excludes(config),
      AddNumber(app, "--rotary-offset", options.rotary_offset,
                "index of the first rotated element (0)", 0)
          ->excludes(config),
      AddNumber(app, "--batch", options.batch, "sequences (1)"),
      AddNumber(app, "--tokens", options.token_counts,
                "tokens per sequence (1, 512, and enough to exceed the CPU caches)")
          ->delimiter(',')
          ->type_name("LIST"),
      app.add_flag("--out-of-place", options.out_of_place, "write to a second buffer")};
}

void AddCaseOptions(CLI::App& app, CommandLine& options,
                    std::vector<CLI::Option*> fixed_by_presets) {
  app.option_defaults()->group("What to time (a LIST is comma-separated)");
  std::vector<std::string> types;
  for (const Types& type_pair : kAllTypes) types.emplace_back(type_pair.name);
  fixed_by_presets.insert(
      fixed_by_presets.end(),
      {AddList(app, "--types", options.types, "by default, the first three")
           ->check(CLI::IsMember(types)),
       AddList(app, "--pairings", options.pairings, "by default, both")
           ->check(CLI::IsMember({"half", "interleaved"})),
       app.add_flag("--sweep", options.sweep,
                    "every power of two of tokens, for a chart by scripts/report")});
  AddList(app, "--isas", options.isas,
          "these and scalar ($SIMDROPE_ISA, else all that this CPU has)");
  AddNumber(app, "--threads", options.thread_count, "threads, each running one part of a call (1)");
  CLI::Option* preset =
      AddList(app, "--preset", options.presets,
              "print tables of ratios instead, for the best ISA or --isas; needs python3")
          ->check(CLI::Validator(CheckRemovedPreset, ""))
          ->check(CLI::IsMember(GetPresetNames()));
  for (CLI::Option* option : fixed_by_presets) preset->excludes(option);
  AddNumber(app, "--seed", options.seed, "of the random preset (1)", 0)->needs(preset);
}

void AddOutputOptions(CLI::App& app, CommandLine& options) {
  app.option_defaults()->group("Output");
  app.add_flag("--details", options.details, "print a row for every benchmark too");
  app.add_option("--benchmark_out", options.out_file, "save the results")
      ->type_name("FILE")
      ->envname("BENCHMARK_OUT");
  app.add_option("--benchmark_out_format", options.out_format,
                 "scripts/report reads json, the default")
      ->check(CLI::IsMember({"json", "csv", "console"}));
  AddNumber(app, "--benchmark_repetitions", options.repetition_count, "of each benchmark (7)");
}

// Omits the constraints between options, which the error messages report.
class BriefHelpFormatter : public CLI::Formatter {
 public:
  std::string make_option_opts(const CLI::Option* option) const override {
    return option->get_items_expected_max() == 0 ? "" : ' ' + option->get_type_name();
  }
};

}  // namespace

std::optional<CommandLine> ParseCommandLine(int argc, char** argv) {
  CLI::App app(
      "Compares this CPU's ISAs on RoPE, beside the scalar reference and the streaming limit.",
      "scripts/run");
  app.allow_extras()->footer(kFooter)->formatter(std::make_shared<BriefHelpFormatter>());
  CommandLine options;
  AddCaseOptions(app, options, AddShapeOptions(app, options));
  AddOutputOptions(app, options);
  try {
    app.parse(argc, argv);
  } catch (const CLI::CallForHelp&) {
    std::cout << app.help();
    return std::nullopt;
  } catch (const CLI::ParseError& error) {
    throw std::runtime_error(error.what() + std::string("; see --help"));
  }
  options.benchmark_flags = app.remaining();
  return options;
}

}  // namespace simdrope::bench
