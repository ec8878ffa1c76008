// An entry belongs at the position of the file that lists it, whichever file defines its function.
// Merging concatenates the lists and forgets that, and the code generator would emit one array for
// a whole partition. So each entry becomes a variable whose section name carries its origin.

#include "structors.h"
#include "tenon/lowered.h"

#include <llvm-c/Comdat.h>

enum { FIELD_PRIORITY, FIELD_FUNCTION, FIELD_KEY };
enum { DEFAULT_PRIORITY = 65535 };

static const char *const list_names[] = {"llvm.global_ctors", "llvm.global_dtors"};

static uint32_t get_priority(LLVMValueRef entry) {
  LLVMValueRef priority = LLVMGetAggregateElement(entry, FIELD_PRIORITY);
  return LLVMIsAConstantInt(priority)
             ? (uint32_t)MIN(LLVMConstIntGetZExtValue(priority), DEFAULT_PRIORITY)
             : DEFAULT_PRIORITY;
}

void summarize_structors(LLVMModuleRef module, const Graph *graph, Summary *summary) {
  for (size_t i = 0; i < COUNT_OF(list_names); i++) {
    ValueList entries = read_list(module, list_names[i]);
    FOR_EACH (entry, &entries)
      vector_push(
          &summary->structors,
          (StructorSummary){
              .priority = get_priority(*entry),
              .function = graph_index(graph, LLVMGetAggregateElement(*entry, FIELD_FUNCTION)),
              .key = graph_index(graph, LLVMGetAggregateElement(*entry, FIELD_KEY)),
              .is_destructor = i != 0,
          });
    vector_free(&entries);
  }
}

static LLVMValueRef create_array_entry(const Lto *lto, LLVMModuleRef module,
                                       ConstructorEntry origin, LLVMValueRef function) {
  const Summary *summary = &origin.module->summary;
  const StructorSummary *structor = &summary->structors.items[origin.index];
  // The compiler emits the arrays after the file's variables.
  const uint32_t order = (uint32_t)summary->globals.count + 1 + origin.index;
  const char *section = structor->is_destructor ? ".fini_array" : ".init_array";
  LLVMValueRef variable = LLVMAddGlobal(module, LLVMTypeOf(function),
                                        add_mark(section, origin.module->tag, order, MARK_PRIVATE));
  LLVMSetInitializer(variable, function);
  LLVMSetLinkage(variable, LLVMPrivateLinkage);
  LLVMSetAlignment(variable, sizeof(uint64_t));
  if (structor->priority != DEFAULT_PRIORITY)
    section = format_string("%s.%" PRIu32, section, structor->priority);
  LLVMSetSection(variable, uses_marks(lto)
                               ? add_mark(section, origin.module->tag, order, MARK_SECTION)
                               : section);
  return variable;
}

// An entry with a key runs only if this file's definition of the key prevails.
static bool is_key_discarded(GlobalId id, LLVMValueRef key, const Map *discarded_comdats) {
  return id.index != NO_GLOBAL &&
         (!is_emitted(decision_of(id)) || decision_of(id)->fate == FATE_LOST ||
          (LLVMIsAGlobalObject(key) && find_by_address(discarded_comdats, LLVMGetComdat(key))));
}

// GlobalOpt evaluates by increasing priority and stops after the first priority that it fails on.
static LLVMValueRef replace_priority(LLVMValueRef entry, uint32_t rank) {
  LLVMValueRef fields[] = {
      LLVMConstInt(LLVMInt32TypeInContext(LLVMGetValueContext(entry)), rank, 0),
      LLVMGetAggregateElement(entry, FIELD_FUNCTION), LLVMGetAggregateElement(entry, FIELD_KEY)};
  return LLVMConstStructInContext(LLVMGetValueContext(entry), fields, COUNT_OF(fields), false);
}

void lower_structors(const Lto *lto, Module *input, LLVMModuleRef module,
                     const Map *discarded_comdats) {
  ValueList variables = {}, evaluable = {};
  uint32_t next_index = 0;
  for (size_t i = 0; i < COUNT_OF(list_names); i++) {
    ValueList entries = take_list(module, list_names[i]);
    bool has_ended = false;
    FOR_EACH (entry, &entries) {
      const uint32_t index = next_index++;
      LLVMValueRef function = LLVMGetAggregateElement(*entry, FIELD_FUNCTION);
      LLVMValueRef key = LLVMGetAggregateElement(*entry, FIELD_KEY);
      // The code generator takes a null function for the end of the list.
      has_ended |= LLVMIsNull(function);
      if (has_ended ||
          is_key_discarded((GlobalId){input, input->summary.structors.items[index].key}, key,
                           discarded_comdats))
        continue;
      if (input->constructor_ranks[index]) {
        vector_push(&evaluable, replace_priority(*entry, input->constructor_ranks[index]));
        continue;
      }
      LLVMValueRef variable =
          create_array_entry(lto, module, (ConstructorEntry){input, index}, function);
      // A later link may yet discard the key.
      if (LLVMIsAGlobalObject(key) && is_relocatable(lto->settings.options))
        LLVMSetComdat(variable, LLVMGetComdat(key));
      vector_push(&variables, variable);
    }
    vector_free(&entries);
  }
  extend_list(module, list_names[0], evaluable);
  extend_list(module, "llvm.compiler.used", variables);
  vector_free(&evaluable);
  vector_free(&variables);
}

void lower_unevaluated_constructors(const Lto *lto, LLVMModuleRef module) {
  ValueList entries = take_list(module, list_names[0]), variables = {}, added_by_passes = {};
  FOR_EACH (entry, &entries) {
    const uint32_t rank = get_priority(*entry);
    if (!rank || rank > lto->evaluable_constructors.count)
      vector_push(&added_by_passes, *entry);
    else
      vector_push(&variables,
                  create_array_entry(lto, module, lto->evaluable_constructors.items[rank - 1],
                                     LLVMGetAggregateElement(*entry, FIELD_FUNCTION)));
  }
  extend_list(module, list_names[0], added_by_passes);
  extend_list(module, "llvm.compiler.used", variables);
  vector_free(&entries);
  vector_free(&variables);
  vector_free(&added_by_passes);
}
