// The relocation scan: finds what each use of a symbol needs (a GOT or PLT entry, a copy, work for
// the loader) or why it cannot be linked. Each file's findings stay its own until slots.c merges
// them in input order.

#include "aarch64/branches.h"
#include "aarch64/instructions.h"
#include "input/shared_file.h"
#include "passes/eh_frame.h"
#include "passes/link_warnings.h"
#include "passes/passes.h"
#include "passes/prefetch.h"
#include "synthetic/synthetics.h"

typedef struct {
  const ElfLink *link;
  FileScan *scan;
  const InputSection *section;
  bool is_pic, is_shared;
} Scanner;

// One relocation, and what is known of its target.
typedef struct {
  const Relocation *relocation;
  const RelocationInfo *info;
  Referent referent;
  bool is_preemptible;
} Use;

static void need(FileScan *scan, uint32_t index, uint8_t needs) {
  if (!scan->needs[index])
    vector_push(&scan->needy, index);
  scan->needs[index] |= needs;
}

[[gnu::cold]] static void refuse(const Scanner *scanner, const Use *use, ProblemKind kind,
                                 const char *text) {
  add_problem(scanner->link, (Problem){.kind = kind,
                                       .section = scanner->section,
                                       .relocation = use->relocation,
                                       .text = text});
}

// Returns whether the link can go on with the symbol undefined.
static bool check_undefined(const Scanner *scanner, const Use *use) {
  const ObjectFile *file = scanner->section->file;
  const Symbol *symbol = use->referent.symbol;
  const FileSymbol *own = &file->input->symbols[use->relocation->symbol - file->first_global];
  if (!symbol->is_removed_by_lto && !symbol->is_referenced_strongly)
    return true;
  const bool must_be_defined = symbol->visibility != VISIBILITY_DEFAULT ||
                               symbol->is_removed_by_lto || symbol->has_version ||
                               own->use >= USE_WEAK;
  const Policy policy =
      must_be_defined ? POLICY_ERROR : scanner->link->options->dynamic.undefined_in_objects;
  const bool is_fatal = policy == POLICY_ERROR && !scanner->link->options->noinhibit_exec;
  if (policy != POLICY_IGNORE)
    add_problem(scanner->link, (Problem){.kind = PROBLEM_UNDEFINED,
                                         .is_warning = !is_fatal,
                                         .section = scanner->section,
                                         .relocation = use->relocation});
  return !is_fatal;
}

static void add_pointer(const Scanner *scanner, const Use *use, PointerSiteList *list) {
  vector_push(list, (PointerSite){scanner->section, use->relocation});
}

// Why a library's symbol cannot have a copy relocation or a canonical PLT entry, or null.
static const char *find_preemption_obstacle(const Options *options, const Symbol *symbol) {
  const ElfSymbol *record = shared_symbol(symbol->file, symbol->file_index);
  const bool is_protected = (record->other & 3) == VISIBILITY_PROTECTED;
  if (symbol->type == TYPE_FUNCTION)
    return is_protected
               ? "a canonical PLT entry cannot preempt the library's protected function, so "
                 "it would have two addresses; recompile with -fPIC"
               : nullptr;
  if (!options->dynamic.copy_relocations)
    return "it needs a copy relocation, which -z nocopyreloc forbids; recompile with -fPIC";
  if (is_protected)
    return "the library's protected variable cannot be copied into the program; recompile with "
           "-fPIC";
  if (!record->size)
    return "the library gives the variable no size, so it cannot be copied into the program; "
           "recompile with -fPIC";
  return nullptr;
}

// Code that is not position-independent has the address built in, so the program must own it.
static void fix_address_in_program(const Scanner *scanner, const Use *use, bool loader_can_set) {
  const Symbol *symbol = use->referent.symbol;
  if (symbol->state != SYMBOL_SHARED)
    return;
  const bool is_function = symbol->type == TYPE_FUNCTION;
  const char *obstacle = find_preemption_obstacle(scanner->link->options, symbol);
  if (!obstacle)
    need(scanner->scan, use->relocation->symbol,
         NEEDS_FIXED_ADDRESS | (is_function ? NEEDS_PLT : 0));
  else if (loader_can_set)
    add_pointer(scanner, use, &scanner->scan->symbolic);
  else
    refuse(scanner, use, PROBLEM_OTHER, obstacle);
}

// For a position-independent output's use of a symbol that has no section. A script's absolute
// symbols are exempt: kernels make them from their own addresses, which move together.
static void check_distance_to_absolute(const Scanner *scanner, const Use *use) {
  const Symbol *symbol = use->referent.symbol;
  const bool is_absolute = symbol ? is_defined_here(symbol) && symbol->state != SYMBOL_ASSIGNED
                                  : use->relocation->symbol && !use->referent.is_lost;
  if (is_absolute && use->info->base != BASE_ZERO)
    refuse(scanner, use, PROBLEM_OTHER,
           "the distance to an absolute symbol depends on where the output is loaded; load its "
           "address from the GOT");
}

static void scan_address_use(const Scanner *scanner, const Use *use) {
  const Symbol *symbol = use->referent.symbol;
  FileScan *scan = scanner->scan;
  const bool is_pointer = use->relocation->type == RELOCATION_POINTER;
  const bool is_writable = takes_dynamic_relocations(scanner->link, scanner->section);
  const bool is_independent = is_load_address_independent(use->info);
  const ProblemKind refusal = is_pointer ? PROBLEM_READ_ONLY : PROBLEM_NEEDS_PIC;
  if (use->is_preemptible) {
    if (is_pointer && takes_symbolic_pointers(scanner->link, scanner->section))
      add_pointer(scanner, use, &scan->symbolic);
    else if (scanner->is_shared ||
             (scanner->is_pic && !is_independent && symbol->state == SYMBOL_SHARED))
      refuse(scanner, use, refusal, nullptr);
    else
      fix_address_in_program(scanner, use, is_pointer && is_writable);
  } else if (!scanner->is_pic) {
    return;
  } else if (symbol && symbol->state == SYMBOL_ASSIGNED) {
    if (!is_independent)
      add_pointer(scanner, use, &scan->assigned);
  } else if (!use->referent.section) {
    check_distance_to_absolute(scanner, use);
  } else if (is_pointer && is_writable) {
    add_pointer(scanner, use, &scan->relative);
  } else if (!is_independent) {
    refuse(scanner, use, refusal, nullptr);
  }
}

static void need_got_entry(const Scanner *scanner, const Use *use, GotKind kind) {
  FileScan *scan = scanner->scan;
  if (use->referent.is_lost || use->info->field == FIELD_NONE)
    return;
  const bool is_displaced = got_entry_addend(use->relocation) != 0 || is_signed_got_kind(kind);
  if (is_displaced)
    vector_push(&scan->displaced, (DisplacedUse){use->relocation, kind});
  need(scan, use->relocation->symbol, is_displaced ? NEEDS_LISTING : (uint8_t)(1 << kind));
  scan->uses_small_got |= use->info->field == FIELD_IMMEDIATE12;
}

static void scan_tls_use(const Scanner *scanner, const Use *use) {
  const bool is_offset_known = !scanner->is_shared && !use->is_preemptible;
  switch (use->info->operand) {
  case OPERAND_THREAD_OFFSET:
    if (!is_offset_known && (scanner->is_shared || use->referent.symbol->state == SYMBOL_SHARED))
      refuse(scanner, use, PROBLEM_NEEDS_PIC, nullptr);
    break;
  case OPERAND_GOT_THREAD_OFFSET:
    if (!is_offset_known || !can_drop_tls_load(scanner->section, use->relocation))
      need_got_entry(scanner, use, GOT_THREAD_OFFSET);
    break;
  case OPERAND_GOT_TLS_PAIR:
    need_got_entry(scanner, use, GOT_TLS_PAIR);
    break;
  case OPERAND_GOT_TLS_MODULE:
    scanner->scan->uses_tls_module = true;
    break;
  case OPERAND_GOT_SIGNED_DESCRIPTOR:
    need_got_entry(scanner, use, GOT_SIGNED_DESCRIPTOR);
    break;
  case OPERAND_GOT_DESCRIPTOR:
    if (keeps_tls_descriptor(scanner->link, use->referent.symbol))
      need_got_entry(scanner, use, GOT_DESCRIPTOR);
    else if (!is_offset_known)
      need_got_entry(scanner, use, GOT_THREAD_OFFSET);
    break;
  default:
    break;
  }
}

static void scan_branch(const Scanner *scanner, const Use *use) {
  const Symbol *symbol = use->referent.symbol;
  if (use->relocation->type == R_AARCH64_PLT32)
    add_pointer(scanner, use, &scanner->scan->plt_offsets);
  if (use->is_preemptible) {
    need(scanner->scan, use->relocation->symbol, NEEDS_PLT);
  } else if (!symbol || symbol->type != TYPE_FUNCTION || use->relocation->addend ||
             !use->referent.section) {
    const InputSection *target = use->referent.section;
    if (target ? !(target->flags & SHF_EXECINSTR) ||
                     use->referent.value + (uint64_t)use->relocation->addend > target->size
               : !symbol || is_defined_here(symbol))
      scanner->scan->has_branch_outside_code = true;
    if (!target && scanner->is_pic)
      check_distance_to_absolute(scanner, use);
  }
}

static void scan_function_result(const Scanner *scanner, const Use *use) {
  if (use->is_preemptible || use->referent.type == STT_GNU_IFUNC ||
      (!use->referent.section && !use->referent.is_lost))
    refuse(scanner, use, PROBLEM_OTHER,
           "the function must be defined in this output, not preemptible and not an ifunc");
  else if (!(scanner->section->flags & SHF_WRITE))
    refuse(scanner, use, PROBLEM_OTHER,
           "the function's result cannot be stored in a read-only section");
  else
    add_pointer(scanner, use, &scanner->scan->function_results);
}

static void scan_signed_pointer(const Scanner *scanner, const Use *use) {
  if (scanner->section->flags & SHF_WRITE ||
      (scanner->link->is_dynamic && takes_dynamic_relocations(scanner->link, scanner->section)))
    add_pointer(scanner, use, &scanner->scan->signed_pointers);
  else
    refuse(scanner, use, PROBLEM_OTHER,
           "a pointer is signed at run time, so its section must be writable");
}

static bool is_thread_local(Referent referent) {
  return referent.type == STT_TLS ||
         (referent.type == STT_SECTION && referent.section && referent.section->flags & SHF_TLS);
}

static void scan_relocation(const Scanner *scanner, const Relocation *relocation) {
  const InputSection *section = scanner->section;
  Use use = {relocation, &relocation_table[relocation->type],
             referent_of(section->file, relocation->symbol), false};
  const uint8_t operand = use.info->operand;
  const Symbol *symbol = use.referent.symbol;
  if (operand == OPERAND_NONE)
    return;
  if (symbol && !is_defined_here(symbol)) {
    if (symbol->state == SYMBOL_UNDEFINED && !check_undefined(scanner, &use))
      return;
    need(scanner->scan, relocation->symbol, NEEDS_LISTING);
  }
  use.is_preemptible = symbol && symbol->is_preemptible;
  if (use.referent.type == STT_GNU_IFUNC && !use.is_preemptible && use.referent.section)
    need(scanner->scan, relocation->symbol,
         NEEDS_PLT | (operand == OPERAND_CALLEE ? 0 : NEEDS_FIXED_ADDRESS));
  if (use.info->base >= BASE_GOT)
    scanner->scan->uses_got = true;

  if (is_tls_operand(operand)) {
    if (!is_thread_local(use.referent) &&
        (use.referent.section || (symbol && symbol->state == SYMBOL_SHARED)))
      refuse(scanner, &use, PROBLEM_OTHER, "the symbol is not thread-local");
    else
      scan_tls_use(scanner, &use);
  } else if (use.referent.type == STT_TLS) {
    refuse(scanner, &use, PROBLEM_OTHER, "the symbol is thread-local, but this use of it is not");
  } else if (operand == OPERAND_CALLEE) {
    scan_branch(scanner, &use);
  } else if (operand == OPERAND_ADDRESS) {
    scan_address_use(scanner, &use);
  } else if (operand == OPERAND_GOT) {
    need_got_entry(scanner, &use, GOT_ADDRESS);
    if (!use.referent.is_lost &&
        !is_in_got_pair(section, (size_t)(relocation - section->relocations)))
      need(scanner->scan, relocation->symbol, NEEDS_UNPAIRED_LOAD);
  } else if (operand == OPERAND_SIGNED_GOT) {
    need_got_entry(scanner, &use, GOT_SIGNED_ADDRESS);
  } else if (operand == OPERAND_SIGNED_POINTER) {
    scan_signed_pointer(scanner, &use);
  } else if (operand == OPERAND_FUNCTION_RESULT) {
    scan_function_result(scanner, &use);
  }
}

static void scan_section(const Scanner *scanner) {
  const InputSection *section = scanner->section;
  if (section->kind != SECTION_EH_FRAME) {
    for (uint32_t i = 0; i < section->relocation_count; i++)
      scan_relocation(scanner, &section->relocations[i]);
    return;
  }
  FOR_EACH (record, &section->eh_frame->records) {
    for (uint32_t i = 0; record->is_kept && i < record->relocation_count; i++) {
      const Relocation *relocation = &section->relocations[record->first_relocation + i];
      // The distance to an FDE's own function needs nothing.
      if (i || record->kind != RECORD_FDE || relocation_table[relocation->type].base == BASE_ZERO)
        scan_relocation(scanner, relocation);
    }
  }
}

// Without garbage collection, an undefined symbol is listed even if no relocation names it.
static void list_undefined_symbols(const ObjectFile *file) {
  const InputFile *input = file->input;
  for (uint32_t i = 0; i < input->symbol_count; i++) {
    const FileSymbol *own = &input->symbols[i];
    if (own->verdict == VERDICT_REFERENCE && !own->symbol->is_removed_by_lto &&
        own->symbol->state == SYMBOL_UNDEFINED)
      need(file->scan, file->first_global + i, NEEDS_LISTING);
  }
}

// -r resolves nothing, but has to list each undefined symbol that a relocation still names.
static void list_relocated_symbols(const InputSection *section) {
  for (uint32_t i = 0; i < section->relocation_count; i++) {
    const uint32_t index = section->relocations[i].symbol;
    const Symbol *symbol = referent_of(section->file, index).symbol;
    if (symbol && !is_defined_here(symbol))
      need(section->file->scan, index, NEEDS_LISTING);
  }
}

static void scan_file(ElfLink *link, ObjectFile *file) {
  const Options *options = link->options;
  FileScan *scan = file->scan = NEW(FileScan);
  scan->needs = NEW_ARRAY(uint8_t, file->symbol_count);
  select_eh_records(file);
  Scanner scanner = {link, scan, nullptr, is_position_independent(options),
                     options->output_kind == OUTPUT_SHARED};
  static thread_local InputSectionList sections;
  sections.count = 0;
  FOR_EACH_SECTION (section, file) {
    if (!section->relocation_count || !section->is_live)
      continue;
    if (section->flags & SHF_ALLOC || is_relocatable(options))
      vector_push(&sections, section);
    // The writer checks the others as it applies them, if it takes them whole and in order.
    else if (options->emit_relocations || section->size >= DIVISIBLE_SECTION_SIZE)
      check_relocations(section);
  }
  for (size_t i = 0, ready = 0; i < sections.count; i++) {
    if (i == ready)
      ready += prefetch_sections(sections.items + i, sections.count - i, FOR_SCANNING);
    check_relocations(sections.items[i]);
    scanner.section = sections.items[i];
    if (is_relocatable(options))
      list_relocated_symbols(scanner.section);
    else
      scan_section(&scanner);
  }
  if (!options->gc_sections)
    list_undefined_symbols(file);
}

void elf_scan_relocations(ElfLink *link) {
  for_each_object(link, scan_file);
  report_link_warnings(link);
}

bool has_branch_outside_code(const ElfLink *link) {
  return link->synthetics->has_branch_outside_code;
}
