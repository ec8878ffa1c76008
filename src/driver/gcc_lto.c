// Translates the resolver's decisions into the plugin interface's resolutions, and passes the
// objects that GCC produces back to the resolver.
//
// The IR's symbol table omits calls to built-in functions (printf, memcpy) and all that top-level
// assembly names. These late references can extract archive members, which may hold IR or use a
// definition that GCC has removed. So the IR is compiled again until the resolutions converge.

#include "gcc_lto.h"
#include "gcc_plugin.h"
#include "tenon/elf_passes.h"
#include "tenon/gcc_ir.h"
#include "tenon/gcc_objects.h"
#include "tenon/report.h"
#include "tenon/support/diagnostics.h"
#include "tenon/support/map.h"
#include "tenon/support/timing.h"

struct GccLto {
  ElfLink *link;
  PluginInputList inputs; // as last compiled, in file_order
  InputFileList objects;
  SymbolList late_references; // of all rounds, to symbols that no object of that round defined
};

static int compare_inputs(const void *left, const void *right) {
  return COMPARE(file_order(((const PluginInput *)left)->file),
                 file_order(((const PluginInput *)right)->file));
}

static PluginInputList list_ir_files(const Resolver *resolver) {
  PluginInputList inputs = {};
  FOR_EACH (file, &resolver->files)
    if ((*file)->kind == FILE_GCC_IR)
      vector_push(&inputs, (PluginInput){.file = *file});
  vector_sort(&inputs, compare_inputs);
  return inputs;
}

static void preserve_symbol(const Symbol *symbol, const char *reason) {
  if (!symbol || !is_defined_here(symbol) || !symbol->file || symbol->file->kind != FILE_GCC_IR)
    return;
  const char **slot = &symbol->file->gcc_ir->preserve_reasons[symbol->file_index];
  *slot = *slot ? *slot : reason;
}

static bool is_prevailing(const InputFile *file, uint32_t index) {
  return is_winner(file, index) && file->symbols[index].symbol->state != SYMBOL_ASSIGNED;
}

static bool are_compiled_together(const InputFile *file, const InputFile *other) {
  return other && other->kind == FILE_GCC_IR &&
         (file == other || (!file->gcc_ir->is_compiled_alone && !other->gcc_ir->is_compiled_alone));
}

// Unlike a comdat or COMMON definition, it is not interchangeable with others of its name.
static bool is_unique_definition(const FileSymbol *entry) {
  return (entry->use == USE_WEAK || entry->use == USE_STRONG) && !entry->comdat;
}

// GCC assumes that a definition it sees is equivalent to the one that references bind to, and
// inlines it. That is wrong under --wrap, --defsym and -z muldefs, and for a weak definition that
// is overridden from outside GCC's inputs.
static bool has_overridden_definition(const InputFile *file) {
  for (uint32_t i = 0; i < file->symbol_count; i++) {
    const FileSymbol *entry = &file->symbols[i];
    if (entry->use >= USE_WEAK && entry->symbol->is_wrapped)
      return true;
    if (is_unique_definition(entry) && !is_prevailing(file, i) &&
        (entry->use == USE_STRONG || !are_compiled_together(file, entry->symbol->file)))
      return true;
  }
  return false;
}

// Separating one file can override a weak definition of another from outside.
static void separate_overridden_files(PluginInputList inputs) {
  for (bool has_changed = true; has_changed;) {
    has_changed = false;
    FOR_EACH (input, &inputs)
      if (!input->file->gcc_ir->is_compiled_alone && has_overridden_definition(input->file))
        has_changed = input->file->gcc_ir->is_compiled_alone = true;
  }
}

// Why GCC must keep the prevailing definition file->symbols[index] global, or null.
static const char *get_definition_reason(const ElfLink *link, const InputFile *file,
                                         uint32_t index) {
  const FileSymbol *entry = &file->symbols[index];
  if (is_relocatable(link->options))
    return "the output is relocatable";
  if (entry->symbol->is_exported && entry->symbol->is_in_shared)
    return "a shared library refers to it or defines it too";
  if (entry->symbol->has_version || entry->has_default_version)
    return "it has a version";
  if (file->gcc_ir->has_toplevel_assembly && script_settings(link->script)->versions.count)
    return "a .symver directive in top-level assembly may name it";
  return nullptr;
}

static void preserve_symbols_of_file(const ElfLink *link, const InputFile *file) {
  const bool is_ir = file->kind == FILE_GCC_IR;
  const bool is_separate = !is_ir || file->gcc_ir->is_compiled_alone;
  for (uint32_t i = 0; i < file->symbol_count; i++) {
    const Symbol *symbol = file->symbols[i].symbol;
    if (!symbol->file || symbol->file->kind != FILE_GCC_IR)
      continue;
    if (symbol->file == file)
      preserve_symbol(symbol, get_definition_reason(link, file, symbol->file_index));
    else if (!is_ir)
      preserve_symbol(symbol, "a file without GCC's IR refers to it");
    else if (is_separate || symbol->file->gcc_ir->is_compiled_alone)
      preserve_symbol(symbol, "GCC compiles it apart from a file that refers to it");
  }
}

static void preserve_symbols(const GccLto *lto) {
  const Resolver *resolver = lto->link->resolver;
  FOR_EACH (requirement, &resolver->requirements)
    preserve_symbol(requirement->symbol,
                    format_string("it is required by %s", requirement->reason));
  FOR_EACH (name, &resolver->options->resolve.wrap) {
    preserve_symbol(symbol_table_find(resolver->table, *name), "--wrap names it");
    preserve_symbol(symbol_table_find(resolver->table, format_string("__wrap_%s", *name)),
                    "--wrap redirects references to it");
  }
  FOR_EACH (file, &resolver->files)
    if ((*file)->kind != FILE_SHARED)
      preserve_symbols_of_file(lto->link, *file);
  FOR_EACH (symbol, &lto->late_references)
    preserve_symbol(*symbol, "generated code refers to it");
}

static PluginResolution get_resolution(const Resolver *resolver, const InputFile *file,
                                       uint32_t index) {
  const FileSymbol *entry = &file->symbols[index];
  const Symbol *symbol = entry->symbol;
  const bool is_in_same_ir = is_defined_here(symbol) && are_compiled_together(file, symbol->file);
  if (is_prevailing(file, index)) {
    if (file->gcc_ir->preserve_reasons[index])
      return LDPR_PREVAILING_DEF;
    return symbol->is_exported ? LDPR_PREVAILING_DEF_IRONLY_EXP : LDPR_PREVAILING_DEF_IRONLY;
  }
  // Only with this resolution, in an incremental link, does GCC leave the definition interposable.
  if (is_unique_definition(entry) && !is_in_same_ir)
    return LDPR_UNDEF;
  if (entry->use == USE_WEAK || entry->use == USE_STRONG)
    return is_in_same_ir ? LDPR_PREEMPTED_IR : LDPR_PREEMPTED_REG;
  if (symbol->state == SYMBOL_UNDEFINED)
    return LDPR_UNDEF;
  // LDPR_RESOLVED_EXEC allows PC-relative addressing, which may not reach an absolute address.
  if (symbol->state == SYMBOL_SHARED || symbol->state == SYMBOL_ASSIGNED || entry->is_redirected ||
      resolver_extent(resolver, symbol->file, symbol->file_index).is_absolute)
    return LDPR_RESOLVED_DYN;
  return is_in_same_ir ? LDPR_RESOLVED_IR : LDPR_RESOLVED_EXEC;
}

// The IR's symbol table lacks the alignment of COMMON symbols. So that the resolver learns it, the
// largest in each run prevails for GCC, which then emits it, even if a larger one is elsewhere.
static void promote_largest_commons(PluginInputList inputs) {
  typedef struct {
    PluginResolution *resolution;
    uint64_t size;
  } Largest;
  Map largest_by_name = {};
  FOR_EACH (input, &inputs) {
    const InputFile *file = input->file;
    for (uint32_t i = 0; i < file->symbol_count; i++) {
      const Symbol *symbol = file->symbols[i].symbol;
      if (file->symbols[i].use != USE_COMMON || symbol->state != SYMBOL_COMMON ||
          are_compiled_together(file, symbol->file))
        continue;
      if (file->gcc_ir->is_compiled_alone) {
        input->resolutions[i] = LDPR_PREVAILING_DEF;
        continue;
      }
      void **slot = map_string_slot(&largest_by_name, symbol->name);
      Largest *largest = *slot ? *slot : (*slot = NEW(Largest));
      const uint64_t size = get_gcc_ir_extent(file, i).size;
      if (largest->resolution && size <= largest->size)
        continue;
      if (largest->resolution)
        *largest->resolution = LDPR_RESOLVED_IR;
      *largest = (Largest){&input->resolutions[i], size};
      input->resolutions[i] = LDPR_PREVAILING_DEF;
    }
  }
}

static void compute_resolutions(const GccLto *lto, PluginInputList inputs) {
  const Resolver *resolver = lto->link->resolver;
  elf_decide_exports(lto->link);
  separate_overridden_files(inputs);
  preserve_symbols(lto);
  FOR_EACH (input, &inputs) {
    input->resolutions = NEW_ARRAY(PluginResolution, input->file->symbol_count);
    for (uint32_t i = 0; i < input->file->symbol_count; i++)
      input->resolutions[i] = get_resolution(resolver, input->file, i);
  }
  promote_largest_commons(inputs);
}

// A reference's resolution can only become more local, and code for the old one stays correct.
static bool are_objects_current(const GccLto *lto, PluginInputList inputs) {
  if (inputs.count != lto->inputs.count)
    return false;
  for (size_t i = 0; i < inputs.count; i++)
    for (uint32_t j = 0; j < inputs.items[i].file->symbol_count; j++)
      if (inputs.items[i].file->symbols[j].use >= USE_WEAK &&
          inputs.items[i].resolutions[j] != lto->inputs.items[i].resolutions[j])
        return false;
  return true;
}

// GCC's objects mix the code of all inputs, so the script must treat all inputs alike.
static void check_file_patterns(const Script *script, PluginInputList inputs) {
  const InputFile *first = inputs.items[0].file;
  Map reported = {};
  FOR_EACH (input, &inputs) {
    const FilePatternDifference difference = script_compare_files(script, first, input->file);
    void **slot =
        difference.pattern ? map_string_slot(&reported, difference.matched->name) : nullptr;
    if (!slot || *slot)
      continue;
    *slot = &reported;
    report_error("%s: the file pattern %s matches %s but not %s, and GCC's LTO merges the two\n"
                 ">>> compile %s with -fno-lto, or select its sections by name alone",
                 difference.location, difference.pattern, difference.matched->name,
                 difference.unmatched->name, difference.matched->name);
  }
}

static void check_inputs(const ElfLink *link, PluginInputList inputs) {
  FOR_EACH (input, &inputs)
    if (!link->options->gcc_plugin.path)
      report_error("%s: this is one of GCC's slim LTO objects, which need GCC's linker plugin\n"
                   ">>> link with gcc, without -fno-lto and -fno-use-linker-plugin, or compile "
                   "with -ffat-lto-objects",
                   input->file->name);
  exit_on_errors();
  check_file_patterns(link->script, inputs);
  exit_on_errors();
  output_check_path(link->output_path);
}

// Under -r, GCC can merge the IR into new IR only if that is the whole output.
static bool needs_machine_code(const Resolver *resolver, size_t input_count) {
  return resolver->files.count != input_count || resolver->options->resolve.wrap.count ||
         resolver->assigned.count;
}

// Maps the name of each definition in the inputs to the Symbol.
static Map index_definitions(PluginInputList inputs) {
  Map definitions = {};
  FOR_EACH (input, &inputs) {
    for (uint32_t i = 0; i < input->file->symbol_count; i++) {
      const FileSymbol *entry = &input->file->symbols[i];
      if (entry->use >= USE_WEAK)
        *map_string_slot(&definitions, entry->symbol->name) = entry->symbol;
    }
  }
  return definitions;
}

// The decisions that were made for the IR's definitions stand, whatever GCC made of them.
static void apply_ir_decisions(const InputFile *source, const Map *definitions, InputFile *object) {
  for (uint32_t i = 0; i < object->symbol_count; i++) {
    FileSymbol *entry = &object->symbols[i];
    const Symbol *symbol = map_find_string(definitions, entry->name);
    if (!symbol)
      continue;
    // --wrap does not apply to a file's references to its own definitions.
    entry->is_redirected = symbol->is_wrapped;
    if (is_unique_definition(entry) && symbol->state != SYMBOL_ASSIGNED &&
        !are_compiled_together(source, symbol->file))
      entry->use = USE_UNDEFINED;
  }
}

// GNU ld puts LTO's objects after the first IR file or, if that is an archive's member, after the
// last object before the archive. They then precede the machine code in every archive.
static uint32_t get_output_position(const Resolver *resolver, const InputFile *first_input) {
  if (!first_input->member)
    return first_input->position;
  uint32_t position = 0;
  FOR_EACH (file, &resolver->files)
    if (!(*file)->member && (*file)->position <= first_input->position)
      position = MAX(position, (*file)->position);
  return position;
}

static InputFile *read_output(const GccLto *lto, const InputFile *first_input, Bytes bytes) {
  InputFile *file = NEW(InputFile);
  file->name = file->path = format_string("<GCC LTO object %zu>", lto->objects.count);
  // Every input matches the same file patterns, so the object matches them too.
  if (script_file_class(lto->link->script, first_input)) {
    file->path = first_input->path;
    file->member = first_input->member;
    file->is_found_by_search = first_input->is_found_by_search;
  }
  file->bytes = bytes;
  file->position = get_output_position(lto->link->resolver, first_input);
  file->is_gcc_lto_output = true;
  elf_read_file(file);
  if (file->problem)
    report_fatal("%s: the object that GCC's LTO made of it is unusable: %s", first_input->name,
                 file->problem);
  return file;
}

static void compile_group(GccLto *lto, PluginInputList inputs) {
  const ElfLink *link = lto->link;
  const InputFile *first_input = inputs.items[0].file;
  const PluginOutputList outputs = run_gcc_plugin(
      &(PluginJob){.options = link->options,
                   .output_path = link->output_path,
                   .inputs = inputs,
                   .needs_machine_code = needs_machine_code(link->resolver, inputs.count),
                   .is_partial = first_input->gcc_ir->is_compiled_alone});
  const Map definitions = index_definitions(inputs);
  FOR_EACH (bytes, &outputs) {
    InputFile *object = read_output(lto, first_input, *bytes);
    apply_ir_decisions(first_input, &definitions, object);
    vector_push(&lto->objects, object);
  }
}

static void compile_inputs(GccLto *lto) {
  PluginInputList merged = {};
  lto->objects.count = 0;
  FOR_EACH (input, &lto->inputs)
    if (input->file->gcc_ir->is_compiled_alone)
      compile_group(lto, (PluginInputList){.items = input, .count = 1});
    else
      vector_push(&merged, *input);
  if (merged.count)
    compile_group(lto, merged);
}

static void compile_until_converged(GccLto *lto) {
  const ElfLink *link = lto->link;
  for (PluginInputList inputs; (inputs = list_ir_files(link->resolver)).count;) {
    check_inputs(link, inputs);
    compute_resolutions(lto, inputs);
    if (are_objects_current(lto, inputs))
      return;
    lto->inputs = inputs;
    TIMED("GCC's LTO", compile_inputs(lto));
    resolver_add_gcc_references(link->resolver, lto->objects, &lto->late_references);
    do
      resolver_settle(link->resolver);
    while (script_provide_symbols(link->script, link->resolver));
    report_clashes(link);
    exit_on_errors();
  }
}

GccLto *start_gcc_lto(ElfLink *link) {
  GccLto *lto = NEW(GccLto);
  lto->link = link;
  if (link->options->lto.emit == EMIT_NOTHING)
    compile_until_converged(lto);
  return lto;
}

void finish_gcc_lto(GccLto *lto) {
  Resolver *resolver = lto->link->resolver;
  const size_t file_count = resolver->files.count;
  compile_until_converged(lto);
  for (size_t i = file_count; i < resolver->files.count; i++)
    if (resolver->files.items[i]->kind == FILE_BITCODE)
      report_error("%s: GCC's generated code needs this bitcode file after LLVM's LTO has ended\n"
                   ">>> link with -u %s",
                   resolver->files.items[i]->name,
                   resolver->files.items[i]->extracted_for
                       ? resolver->files.items[i]->extracted_for->name
                       : "SYMBOL");
  exit_on_errors();
  if (lto->inputs.count)
    resolver_replace_gcc_ir(resolver, lto->objects);
}
