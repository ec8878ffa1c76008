// Reads a bitcode file's symbols for the resolver.
//
// LLVM stores a symbol table beside the modules, laid out as llvm/Object/IRSymtab.h says. It covers
// the symbols of module assembly too, so no module has to be loaded.

#include "bitcode_file.h"
#include "settings.h"
#include "tenon/support/map.h"

enum { TABLE_VERSION = 3, SELECT_NO_DEDUPLICATE = 3 };

typedef struct [[gnu::packed]] {
  uint32_t offset, count;
} Span;

typedef struct [[gnu::packed]] {
  uint32_t version;
  Span producer, modules, comdats, symbols, extras, triple, source_name, coff_options, libraries;
} TableHeader;

typedef struct [[gnu::packed]] {
  uint32_t first_symbol, end_symbol, first_extra;
} TableModule;

typedef struct [[gnu::packed]] {
  Span name;
  uint32_t selection;
} TableComdat;

typedef struct [[gnu::packed]] {
  Span name, ir_name;
  uint32_t comdat, flags;
} TableSymbol;

typedef struct [[gnu::packed]] {
  uint32_t common_size, common_alignment;
  Span coff_fallback, section;
} TableExtra;

enum {
  FLAG_VISIBILITY = 3,
  FLAG_HAS_EXTRA = 1 << 2,
  FLAG_UNDEFINED = 1 << 3,
  FLAG_WEAK = 1 << 4,
  FLAG_COMMON = 1 << 5,
  FLAG_USED = 1 << 7,
  FLAG_TLS = 1 << 8,
  FLAG_MAY_OMIT = 1 << 9,
  FLAG_GLOBAL = 1 << 10,
  FLAG_LLVM_OWN = 1 << 11, // private, or an intrinsic, or llvm.used and its kin
};

typedef struct {
  InputFile *file;
  BitcodeFile *bitcode;
  bool is_damaged;
  const TableExtra *extras;
  uint32_t extra_count, next_extra;
  uint32_t *comdat_numbers; // FileSymbol.comdat for each of the table's comdats
  uint32_t table_comdat_count;
  uint32_t definition_count;
  bool may_repeat_names;
  Map seen;   // name -> FileSymbol, if names may repeat
  Map locals; // likewise: the names that the file defines for itself alone
} Reader;

bool is_bitcode(Bytes bytes) {
  return bytes_start_with(bytes, "BC\xc0\xde") || bytes_start_with(bytes, "\xde\xc0\x17\x0b");
}

bool is_textual_ir(const InputFile *file) {
  const char *extension = strrchr(file->member ? file->member : file->path, '.');
  return !is_bitcode(file->bytes) && ((extension && strings_equal(extension, ".ll")) ||
                                      bytes_start_with(file->bytes, "; ModuleID = "));
}

const char *foreign_triple_problem(const char *triple) {
  static const char *const other_abis[] = {"ilp32", "apple", "darwin", "windows", "coff", "macho"};
  bool is_foreign = !starts_with(triple, "aarch64-") && !starts_with(triple, "arm64-") &&
                    !strings_equal(triple, "aarch64") && !strings_equal(triple, "arm64");
  for (size_t i = 0; i < COUNT_OF(other_abis); i++)
    is_foreign |= strstr(triple, other_abis[i]) != nullptr;
  return is_foreign ? format_string("it is LLVM IR for %s, but Tenon links only little-endian "
                                    "64-bit AArch64 ELF",
                                    triple)
                    : nullptr;
}

static Bytes string_at(Reader *reader, Span span) {
  const Bytes strings = reader->bitcode->layout.strings;
  if (span.count && range_fits(span.offset, span.count, strings.size))
    return (Bytes){strings.data + span.offset, span.count};
  reader->is_damaged |= span.count != 0;
  return (Bytes){(const uint8_t *)"", 0};
}

static const char *copy_string_at(Reader *reader, Span span) {
  const Bytes text = string_at(reader, span);
  return copy_string((const char *)text.data, text.size);
}

// Empties the span if it does not lie within the table.
static const void *array_at(Reader *reader, Span *span, size_t item_size) {
  const Bytes table = reader->bitcode->layout.symbol_table;
  if (!range_fits(span->offset, span->count * item_size, table.size)) {
    reader->is_damaged = true;
    *span = (Span){};
  }
  return table.data + span->offset;
}

static void read_comdats(Reader *reader, Span span) {
  InputFile *file = reader->file;
  const TableComdat *comdats = array_at(reader, &span, sizeof *comdats);
  file->comdats = NEW_ARRAY(Comdat, span.count);
  reader->bitcode->comdat_names = NEW_ARRAY(const char *, span.count);
  reader->comdat_numbers = NEW_ARRAY(uint32_t, span.count);
  reader->table_comdat_count = span.count;
  for (uint32_t i = 0; i < span.count; i++) {
    if (comdats[i].selection == SELECT_NO_DEDUPLICATE)
      continue;
    const char *name = copy_string_at(reader, comdats[i].name);
    reader->bitcode->comdat_names[file->comdat_count] = name;
    file->comdats[file->comdat_count++].name = name;
    reader->comdat_numbers[i] = file->comdat_count;
  }
}

static SymbolUse use_of(uint32_t flags) {
  if (flags & FLAG_UNDEFINED)
    return flags & FLAG_WEAK ? USE_WEAK_UNDEFINED : USE_UNDEFINED;
  if (flags & FLAG_COMMON)
    return USE_COMMON;
  return flags & FLAG_WEAK ? USE_WEAK : USE_STRONG;
}

static uint8_t type_of(uint32_t flags, const GlobalRecord *record) {
  if (!record)
    return TYPE_NONE;
  if (flags & FLAG_TLS)
    return TYPE_TLS;
  if (record->kind == KIND_ALIAS)
    return TYPE_NONE;
  return record->kind == KIND_IFUNC      ? TYPE_IFUNC
         : record->kind == KIND_FUNCTION ? TYPE_FUNCTION
                                         : TYPE_OBJECT;
}

// A name repeats when assembly mentions a symbol of the IR, when a file has two modules, or when
// the IR spells it both with and without a leading \1.
static void merge_repeat(FileSymbol *symbol, BitcodeSymbol *details, FileSymbol repeat,
                         BitcodeSymbol repeat_details) {
  const BitcodeSymbol first = *details;
  const bool is_defined = symbol->use >= USE_WEAK;
  if (!is_defined && repeat.use >= USE_WEAK) {
    repeat.visibility = MAX(repeat.visibility, symbol->visibility);
    repeat.type = repeat.type ? repeat.type : symbol->type;
    *symbol = repeat;
    *details = repeat_details;
  } else if (repeat_details.is_assembly &&
             repeat.use == (is_defined ? USE_WEAK : USE_WEAK_UNDEFINED)) {
    symbol->use = repeat.use; // .weak
  } else if (!is_defined && repeat.use == USE_UNDEFINED && !first.is_named_by_assembly &&
             !repeat_details.is_assembly) {
    symbol->use = USE_UNDEFINED;
  }
  details->is_used = first.is_used || repeat_details.is_used;
  details->is_named_by_assembly = first.is_named_by_assembly || repeat_details.is_named_by_assembly;
}

// `record` is null for a symbol of module assembly.
static void add_symbol(Reader *reader, const TableSymbol *entry, const GlobalRecord *record) {
  static const uint8_t visibilities[] = {VISIBILITY_DEFAULT, VISIBILITY_HIDDEN,
                                         VISIBILITY_PROTECTED, VISIBILITY_DEFAULT};
  const uint32_t flags = entry->flags;
  BitcodeSymbol details = {
      .order = record && !(flags & FLAG_UNDEFINED) ? ++reader->definition_count : 0,
      .linkage = record ? record->linkage : LLVMExternalLinkage,
      .is_assembly = !record,
      .is_named_by_assembly = !record,
      .is_used = record && flags & FLAG_USED,
      .is_omittable = flags & FLAG_MAY_OMIT,
  };
  if (flags & FLAG_HAS_EXTRA && reader->next_extra < reader->extra_count) {
    details.common_size = reader->extras[reader->next_extra].common_size;
    details.common_alignment = reader->extras[reader->next_extra++].common_alignment;
  }
  const Bytes name = string_at(reader, entry->name);
  if (!(flags & FLAG_GLOBAL) && reader->may_repeat_names)
    *map_slot(&reader->locals, name.data, name.size) = reader;
  if (!(flags & FLAG_GLOBAL) || flags & FLAG_LLVM_OWN)
    return;

  details.name = copy_string_at(reader, entry->name);
  const FileSymbol symbol = {
      .name = details.name,
      .comdat = entry->comdat < reader->table_comdat_count && !(flags & FLAG_UNDEFINED)
                    ? reader->comdat_numbers[entry->comdat]
                    : 0,
      .use = use_of(flags),
      .is_appending = record && record->linkage == LLVMAppendingLinkage,
      .is_from_assembly = !record,
      .type = type_of(flags, record),
      .visibility = visibilities[flags & FLAG_VISIBILITY],
  };
  InputFile *file = reader->file;
  if (reader->may_repeat_names) {
    FileSymbol **first = (FileSymbol **)map_slot(&reader->seen, name.data, name.size);
    if (*first) {
      merge_repeat(*first, &reader->bitcode->symbols[*first - file->symbols], symbol, details);
      return;
    }
    *first = &file->symbols[file->symbol_count];
  }
  reader->bitcode->symbols[file->symbol_count] = details;
  file->symbols[file->symbol_count++] = symbol;
}

// Assembly's reference to a static is listed as undefined, and so is the IR's reference to a local
// label. Neither leaves the file.
static void drop_local_references(Reader *reader) {
  InputFile *file = reader->file;
  BitcodeSymbol *details = reader->bitcode->symbols;
  uint32_t kept = 0;
  for (uint32_t i = 0; i < file->symbol_count; i++) {
    if (file->symbols[i].use < USE_WEAK && map_find_string(&reader->locals, details[i].name))
      continue;
    details[kept] = details[i];
    file->symbols[kept++] = file->symbols[i];
  }
  file->symbol_count = kept;
}

static void read_symbols(Reader *reader, TableHeader *header) {
  const BitcodeLayout *layout = &reader->bitcode->layout;
  const TableSymbol *symbols = array_at(reader, &header->symbols, sizeof *symbols);
  const TableModule *modules = array_at(reader, &header->modules, sizeof *modules);
  reader->extras = array_at(reader, &header->extras, sizeof *reader->extras);
  reader->extra_count = header->extras.count;
  reader->file->symbols = NEW_ARRAY(FileSymbol, header->symbols.count);
  reader->bitcode->symbols = NEW_ARRAY(BitcodeSymbol, header->symbols.count);
  // Only the loss of a leading \1 makes a symbol's name shorter than its global's.
  for (uint32_t i = 0; i < header->symbols.count; i++)
    reader->bitcode->has_escaped_names |= symbols[i].name.count < symbols[i].ir_name.count;
  reader->may_repeat_names = header->symbols.count != layout->modules.items[0].globals.count ||
                             reader->bitcode->has_escaped_names;
  reader->is_damaged |= header->modules.count != layout->modules.count;

  uint32_t next = 0;
  for (size_t i = 0; i < header->modules.count && !reader->is_damaged; i++) {
    const GlobalRecordList records = layout->modules.items[i].globals;
    for (size_t j = 0; next < MIN(modules[i].end_symbol, header->symbols.count); j++)
      add_symbol(reader, &symbols[next++], j < records.count ? &records.items[j] : nullptr);
  }
  drop_local_references(reader);
  free(reader->seen.entries);
  free(reader->locals.entries);
}

static const char *read_table(InputFile *file, BitcodeFile *bitcode) {
  Reader reader = {.file = file, .bitcode = bitcode};
  TableHeader header;
  memcpy(&header, bitcode->layout.symbol_table.data, sizeof header);
  bitcode->source_name = copy_string_at(&reader, header.source_name);
  bitcode->triple = copy_string_at(&reader, header.triple);
  const char *problem = foreign_triple_problem(bitcode->triple);
  if (problem && !reader.is_damaged)
    return problem;
  read_comdats(&reader, header.comdats);
  read_symbols(&reader, &header);
  const Span *libraries = array_at(&reader, &header.libraries, sizeof *libraries);
  for (uint32_t i = 0; i < header.libraries.count; i++)
    vector_push(&file->dependent_libraries, copy_string_at(&reader, libraries[i]));
  return reader.is_damaged ? "damaged bitcode: its symbol table is malformed" : nullptr;
}

static const char *read_layout(BitcodeFile *bitcode) {
  if (!bytes_start_with(bitcode->bytes, "BC"))
    return "it is bitcode for Apple's platforms, but Tenon links only ELF";
  const char *damage = read_bitcode_layout(bitcode->bytes, &bitcode->layout);
  return damage ? format_string("damaged bitcode: %s", damage) : nullptr;
}

static bool has_current_table(const BitcodeFile *bitcode) {
  const Bytes table = bitcode->layout.symbol_table;
  return table.size >= sizeof(TableHeader) && read32(table.data) == TABLE_VERSION;
}

static const char *read_file(InputFile *file, const Options *options, bool is_alone) {
  BitcodeFile *bitcode = file->bitcode;
  const char *problem = is_bitcode(file->bytes) ? read_layout(bitcode) : nullptr;
  if (!problem && !has_current_table(bitcode)) {
    file->must_read_alone = !is_alone;
    if (!is_alone)
      return nullptr;
    problem = convert_to_bitcode(file, options, &bitcode->bytes);
    problem = problem ? problem : read_layout(bitcode);
    if (!problem && !has_current_table(bitcode))
      problem = "LLVM cannot list its symbols";
  }
  return problem ? problem : read_table(file, bitcode);
}

static void rename_emulated_tls_symbols(InputFile *file, const Options *options) {
  Settings settings = {};
  for (FileSymbol *symbol = file->symbols; symbol < file->symbols + file->symbol_count; symbol++) {
    if (symbol->type != TYPE_TLS)
      continue;
    if (!settings.options)
      settings = read_settings(options);
    symbol->name = get_tls_symbol_name(&settings, symbol->name);
    symbol->type = settings.emulates_tls ? TYPE_OBJECT : TYPE_TLS;
  }
}

void ir_read(InputFile *file, const Options *options, bool is_alone) {
  file->kind = FILE_BITCODE;
  file->bitcode = NEW(BitcodeFile);
  file->bitcode->bytes = file->bytes;
  file->problem = read_file(file, options, is_alone);
  if (file->problem)
    file->symbol_count = file->comdat_count = 0;
  else if (file->symbol_count)
    rename_emulated_tls_symbols(file, options);
}

const char *ir_foreign_target(Bytes bytes) {
  BitcodeFile bitcode = {.bytes = bytes};
  if (!is_bitcode(bytes) || read_layout(&bitcode) || !has_current_table(&bitcode))
    return nullptr;
  TableHeader header;
  memcpy(&header, bitcode.layout.symbol_table.data, sizeof header);
  const char *triple = copy_string_at(&(Reader){.bitcode = &bitcode}, header.triple);
  return triple[0] && foreign_triple_problem(triple) ? triple : nullptr;
}

uint32_t ir_definition_order(const InputFile *file, uint32_t index) {
  return file->bitcode->symbols[index].order;
}

bool ir_is_omittable(const InputFile *file, uint32_t index) {
  const BitcodeSymbol *symbol = &file->bitcode->symbols[index];
  return symbol->is_omittable && !symbol->is_used && !symbol->is_named_by_assembly;
}

const char *ir_linkage_name(const InputFile *file, uint32_t index) {
  static const char *const names[LLVMLinkerPrivateWeakLinkage + 1] = {
      [LLVMAvailableExternallyLinkage] = "available_externally",
      [LLVMLinkOnceAnyLinkage] = "linkonce",
      [LLVMLinkOnceODRLinkage] = "linkonce_odr",
      [LLVMWeakAnyLinkage] = "weak",
      [LLVMWeakODRLinkage] = "weak_odr",
      [LLVMAppendingLinkage] = "appending",
      [LLVMExternalWeakLinkage] = "extern_weak",
      [LLVMCommonLinkage] = "common",
  };
  const BitcodeSymbol *symbol = &file->bitcode->symbols[index];
  if (symbol->is_assembly)
    return "assembly";
  return names[symbol->linkage] ? names[symbol->linkage] : "external";
}

const char *ir_preserved_because(const InputFile *file, uint32_t index) {
  return file->bitcode->symbols[index].preserved_because;
}

bool ir_was_unreachable(const InputFile *file, uint32_t index) {
  return file->bitcode->symbols[index].is_unreachable;
}
