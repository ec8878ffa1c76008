// Reads the symbol table of GCC's IR.
//
// The plugin can report these symbols too, but it is serial, and it compiles every file that it has
// been shown. The resolver reads archive members speculatively and in parallel, so the table is
// read here and the plugin is shown only the files that the link loads.
//
// An entry of .gnu.lto_.symtab.ID is a name and a comdat key (both NUL-terminated), a kind and a
// visibility (one byte each), a size (8 bytes) and a slot (4 bytes). The matching
// .gnu.lto_.ext_symtab.ID has a version byte, then two bytes for each entry: the first is its type.
// A file from `ld -r` has several such tables.

#include "tenon/gcc_ir.h"
#include "input/image.h"
#include "tenon/support/map.h"

enum { FIXED_FIELDS_SIZE = 14, EXTENSION_VERSION = 1, EXTENSION_TYPE_FUNCTION = 1 };
// The null symbol and the STT_FILE symbol.
enum { LOCAL_SYMBOL_COUNT = 2 };

typedef struct {
  FileSymbol symbol;
  const char *comdat_key; // "" for none
  uint64_t size;
} IrSymbol;

typedef VECTOR(IrSymbol) IrSymbolList;

bool is_gcc_symbol_table(const ObjectFile *object, const SectionHeader *header) {
  return starts_with(object->section_names + header->name, ".gnu.lto_.symtab");
}

// Returns null if the string has no terminator before `end`.
static const char *consume_string(const uint8_t **cursor, const uint8_t *end) {
  const uint8_t *start = *cursor, *terminator = memchr(start, 0, (size_t)(end - start));
  *cursor = terminator ? terminator + 1 : end;
  return terminator ? (const char *)start : nullptr;
}

static bool parse_symbol_table(Bytes table, IrSymbolList *symbols) {
  static const SymbolUse uses[] = {USE_STRONG, USE_WEAK, USE_UNDEFINED, USE_WEAK_UNDEFINED,
                                   USE_COMMON};
  static const uint8_t visibilities[] = {VISIBILITY_DEFAULT, VISIBILITY_PROTECTED,
                                         VISIBILITY_INTERNAL, VISIBILITY_HIDDEN};
  if (!table.size)
    return true;
  const uint8_t *end = table.data + table.size;
  for (const uint8_t *cursor = table.data; cursor < end; cursor += FIXED_FIELDS_SIZE) {
    const char *name = consume_string(&cursor, end), *comdat_key = consume_string(&cursor, end);
    if (end - cursor < FIXED_FIELDS_SIZE || cursor[0] >= COUNT_OF(uses) ||
        cursor[1] >= COUNT_OF(visibilities) || read64(cursor + 2) >> MAX_SECTION_SIZE_LOG2)
      return false;
    const FileSymbol symbol = {
        .name = name, .use = uses[cursor[0]], .visibility = visibilities[cursor[1]] & 3};
    vector_push(symbols, (IrSymbol){symbol, comdat_key, read64(cursor + 2)});
  }
  return true;
}

// The table does not tell thread-local variables from others, so variables keep TYPE_NONE.
static void apply_symbol_types(Bytes extension, IrSymbolList *symbols, size_t first_index) {
  if (extension.size != 1 + 2 * (symbols->count - first_index) ||
      extension.data[0] != EXTENSION_VERSION)
    return;
  for (size_t i = first_index; i < symbols->count; i++)
    if (extension.data[1 + 2 * (i - first_index)] == EXTENSION_TYPE_FUNCTION &&
        symbols->items[i].symbol.use >= USE_WEAK)
      symbols->items[i].symbol.type = TYPE_FUNCTION;
}

// The plugin asks for one resolution for each name: that of its strongest entry.
static void merge_same_name_symbols(IrSymbolList *symbols) {
  static const uint8_t strengths[] = {
      [USE_UNDEFINED] = 1, [USE_WEAK] = 2, [USE_COMMON] = 3, [USE_STRONG] = 4};
  Map by_name = {};
  size_t count = 0;
  FOR_EACH (entry, symbols) {
    void **slot = map_string_slot(&by_name, entry->symbol.name);
    IrSymbol *merged = *slot ? *slot : &symbols->items[count++];
    if (!*slot || strengths[entry->symbol.use] > strengths[merged->symbol.use])
      *merged = *entry;
    *slot = merged;
  }
  symbols->count = count;
}

static void create_symbols(InputFile *file, GccIrFile *ir, IrSymbolList symbols) {
  const ObjectFile *original = file->object;
  const char *base = (const char *)file->bytes.data;
  ElfSymbol *records = NEW_ARRAY(ElfSymbol, LOCAL_SYMBOL_COUNT + symbols.count);
  if (original->first_global > 1 && original->symbols[1].type == STT_FILE) {
    records[1] = original->symbols[1];
    records[1].name += (uint32_t)(original->symbol_names - base);
  }
  file->symbol_count = (uint32_t)symbols.count;
  file->symbols = NEW_ARRAY(FileSymbol, symbols.count);
  file->comdats = NEW_ARRAY(Comdat, symbols.count);
  file->comdat_count = 0;
  for (size_t i = 0; i < symbols.count; i++) {
    const IrSymbol *entry = &symbols.items[i];
    file->symbols[i] = entry->symbol;
    records[LOCAL_SYMBOL_COUNT + i] = (ElfSymbol){
        .name = (uint32_t)(entry->symbol.name - base), .binding = STB_GLOBAL, .size = entry->size};
    // The resolver keeps or discards together a file's comdats that have the same name.
    if (*entry->comdat_key && entry->symbol.use >= USE_WEAK) {
      file->comdats[file->comdat_count] = (Comdat){.name = entry->comdat_key};
      file->symbols[i].comdat = ++file->comdat_count;
    }
  }
  ir->preserve_reasons = NEW_ARRAY(const char *, symbols.count);
  ir->object = (ObjectFile){.input = file,
                            .headers = original->headers,
                            .header_count = original->header_count,
                            .section_names = original->section_names,
                            .symbols = records,
                            .symbol_names = base,
                            .symbol_count = LOCAL_SYMBOL_COUNT + file->symbol_count,
                            .first_global = LOCAL_SYMBOL_COUNT};
  file->kind = FILE_GCC_IR;
  file->gcc_ir = ir;
}

static bool is_slim_object(const InputFile *file) {
  for (uint32_t i = 0; i < file->symbol_count; i++)
    if (strings_equal(file->symbols[i].name, "__gnu_lto_slim"))
      return true;
  return false;
}

static const char *read_ir_sections(const InputFile *file, bool is_slim, GccIrFile *ir,
                                    IrSymbolList *symbols) {
  const ObjectFile *object = file->object;
  if (file->bytes.size > UINT32_MAX)
    return "the file is too large: the limit for GCC's LTO objects is 4 GiB";
  size_t first_index = 0, table_count = 0;
  for (uint32_t i = 1; i < object->header_count; i++) {
    const SectionHeader *header = &object->headers[i];
    const char *name = object->section_names + header->name;
    const Bytes contents = section_bytes(file->bytes, header);
    if (is_gcc_symbol_table(object, header)) {
      first_index = symbols->count;
      table_count++;
      if (!parse_symbol_table(contents, symbols))
        return format_string("section %s: the symbol table of GCC's IR is malformed", name);
    } else if (starts_with(name, ".gnu.lto_.ext_symtab")) {
      apply_symbol_types(contents, symbols, first_index);
    } else if (starts_with(name, ".gnu.lto_.asm")) {
      ir->has_toplevel_assembly = true;
    } else if (is_slim && header->flags & SHF_ALLOC && header->type != SHT_NOTE && header->size) {
      return format_string(
          "the file combines GCC's slim LTO objects with machine code (section %s)\n"
          ">>> create it with gcc -r -flinker-output=nolto-rel",
          name);
    }
  }
  if (table_count > 1)
    merge_same_name_symbols(symbols);
  return nullptr;
}

void read_gcc_ir(InputFile *file, bool has_plugin) {
  const bool is_slim = is_slim_object(file);
  if (!is_slim && !has_plugin)
    return;
  GccIrFile *ir = NEW(GccIrFile);
  IrSymbolList symbols = {};
  if (!(file->problem = read_ir_sections(file, is_slim, ir, &symbols)))
    create_symbols(file, ir, symbols);
  vector_free(&symbols);
}

Extent get_gcc_ir_extent(const InputFile *file, uint32_t index) {
  const ElfSymbol *record = &file->object->symbols[LOCAL_SYMBOL_COUNT + index];
  const char *name = file->object->symbol_names + record->name;
  const bool has_default_version = file->symbols[index].has_default_version;
  return (Extent){.size = record->size,
                  .default_version = has_default_version ? strrchr(name, '@') + 1 : nullptr};
}
