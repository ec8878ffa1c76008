// Replaces the definitions of GCC's IR with those of the objects that GCC compiled from it.

#include "tenon/gcc_objects.h"
#include "internal.h"

void resolver_add_gcc_references(Resolver *resolver, InputFileList objects,
                                 SymbolList *references) {
  // A late reference may come from any IR file, so only archives after the last are sure to see it.
  uint32_t last_position = 0;
  FOR_EACH (file, &resolver->files)
    if ((*file)->kind == FILE_GCC_IR)
      last_position = MAX(last_position, (*file)->position);
  Map defined = {};
  FOR_EACH (file, &objects) {
    finish_reading(resolver, *file);
    for (uint32_t i = 0; i < (*file)->symbol_count; i++)
      if ((*file)->symbols[i].use >= USE_WEAK)
        *map_string_slot(&defined, (*file)->symbols[i].symbol->name) = *file;
  }
  FOR_EACH (file, &objects) {
    for (uint32_t i = 0; i < (*file)->symbol_count; i++) {
      const FileSymbol *entry = &(*file)->symbols[i];
      if (entry->use >= USE_WEAK ||
          (map_find_string(&defined, entry->symbol->name) && !entry->symbol->is_wrapped))
        continue;
      add_symbol(resolver, *file, i);
      if (entry->use == USE_UNDEFINED && entry->symbol->state == SYMBOL_SHARED)
        extract_before_shared_definition(resolver, entry->symbol, *file, last_position);
      vector_push(references, entry->symbol);
    }
  }
}

typedef VECTOR(SymbolPlace) SymbolPlaceList;

// Makes way for the objects' comdats and definitions. Returns the IR's prevailing definitions.
static SymbolPlaceList withdraw_definitions(const Resolver *resolver) {
  SymbolPlaceList definitions = {};
  FOR_EACH (item, &resolver->files) {
    InputFile *file = *item;
    if (file->kind != FILE_GCC_IR)
      continue;
    for (uint32_t i = 0; i < file->comdat_count; i++)
      if (file->comdats[i].signature->comdat_owner == file->id + 1)
        file->comdats[i].signature->comdat_owner = 0;
    for (uint32_t i = 0; i < file->symbol_count; i++) {
      if (!is_winner(file, i))
        continue;
      vector_push(&definitions, (SymbolPlace){file, i});
      Symbol *symbol = resolver_file_definition(resolver, file->symbols[i].symbol);
      // A COMMON symbol keeps the alignment that other files gave it.
      if (symbol->state != SYMBOL_COMMON)
        symbol->state = SYMBOL_UNDEFINED;
      symbol->value = 0;
    }
  }
  return definitions;
}

// The symbol table takes an undefined symbol's type and calling convention from this reference.
static void adopt_references(InputFile *file) {
  for (uint32_t i = 0; i < file->symbol_count; i++) {
    Symbol *symbol = file->symbols[i].symbol;
    if (symbol->state == SYMBOL_UNDEFINED && symbol->file && symbol->file->kind == FILE_GCC_IR) {
      symbol->file = file;
      symbol->file_index = i;
      symbol->type = file->symbols[i].type & 15;
    }
  }
}

void resolver_replace_gcc_ir(Resolver *resolver, InputFileList objects) {
  SymbolPlaceList definitions = withdraw_definitions(resolver);
  FOR_EACH (file, &objects)
    load_file(resolver, *file, (*file)->position);
  FOR_EACH (file, &objects)
    adopt_references(*file);
  FOR_EACH (definition, &definitions) {
    FileSymbol *entry = &definition->file->symbols[definition->index];
    Symbol *symbol = resolver_file_definition(resolver, entry->symbol);
    // Reports name the IR file as the one that prevailed.
    entry->verdict = symbol == entry->symbol ? VERDICT_WON : VERDICT_LOST_TO_ASSIGNMENT;
    if (symbol->file == definition->file)
      symbol->state = SYMBOL_UNDEFINED;
    symbol->is_removed_by_lto = symbol->state == SYMBOL_UNDEFINED;
    if (entry->comdat && !definition->file->comdats[entry->comdat - 1].signature->comdat_owner)
      definition->file->comdats[entry->comdat - 1].signature->comdat_owner =
          definition->file->id + 1;
  }
  vector_free(&definitions);
}
