// --just-symbols: a program calls code that is already in memory, such as a boot ROM's.
//
// The file becomes an object that has no sections, and an absolute symbol for each global
// definition, so that the rest of the link need not know.
#include "input/just_symbols.h"

// The value of a thread-local or COMMON symbol is no address, and an ifunc's is its resolver's.
static bool has_usable_address(const ElfSymbol *symbol) {
  return symbol->section != SHN_UNDEF && symbol->section != SHN_COMMON &&
         symbol->binding != STB_LOCAL && symbol->type != STT_TLS && symbol->type != STT_GNU_IFUNC &&
         symbol->type != STT_SECTION && symbol->type != STT_FILE;
}

static const char *find_symbols(const Image *image, SymbolView *view) {
  if (image->type != ET_EXEC && image->type != ET_REL)
    return "--just-symbols needs a file with fixed addresses, not a shared library or a PIE";
  for (uint32_t i = 1; i < image->header_count; i++)
    if (image->headers[i].type == SHT_SYMTAB)
      return view_symbols(image, &image->headers[i], view);
  return "the file has no symbol table for --just-symbols to read; use an unstripped copy";
}

const char *read_symbols_only(InputFile *input, const Image *image) {
  SymbolView view = {};
  const char *problem = find_symbols(image, &view);
  if (problem)
    return problem;
  ElfSymbol *symbols = NEW_ARRAY(ElfSymbol, (size_t)view.count + 1);
  input->symbols = NEW_ARRAY(FileSymbol, view.count);
  for (uint32_t i = view.first_global; i < view.count; i++) {
    ElfSymbol symbol = view.symbols[i];
    if (!has_usable_address(&symbol))
      continue;
    if (image->type == ET_REL && symbol.section < MIN(image->header_count, SHN_LORESERVE))
      symbol.value += image->headers[symbol.section].address;
    symbol.section = SHN_ABS;
    input->symbols[input->symbol_count++] = describe_symbol(&symbol, view.names);
    symbols[input->symbol_count] = symbol;
  }
  input->object = NEW(ObjectFile);
  *input->object = (ObjectFile){.input = input,
                                .headers = NEW(SectionHeader),
                                .header_count = 1,
                                .section_names = "",
                                .symbols = symbols,
                                .symbol_names = view.names,
                                .symbol_count = input->symbol_count + 1,
                                .first_global = 1};
  return nullptr;
}
