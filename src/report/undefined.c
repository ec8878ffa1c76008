// Looks for the definition that the user had in mind, and says why it does not count. Causes that
// are certain come first; guesses from the name are offered only when there is none.
#include "undefined.h"

#include "places.h"
#include "tenon/support/diagnostics.h"

#include <fnmatch.h>

enum { MAX_SYMBOLS_INVESTIGATED = 20, MAX_STATICS_LISTED = 3, MAX_MEMBERS_EXAMINED = 16 };
enum { MAX_IR_FILES_LISTED = 3 };

static void note_lost_definitions(const Inquiry *inquiry) {
  FOR_EACH (mention, &inquiry->mentions) {
    const FileSymbol *entry = mentioned(*mention);
    if (entry->verdict == VERDICT_LOST_WITH_COMDAT && entry->comdat) {
      const Symbol *signature = mention->file->comdats[entry->comdat - 1].signature;
      const InputFile *owner = inquiry->link->resolver->files.items[signature->comdat_owner - 1];
      message_add(inquiry->message,
                  "%s defines it in the comdat %s, which was discarded for the copy in %s",
                  shown_name(mention->file), display_name(signature->name), shown_name(owner));
      message_add(inquiry->message, "the copies differ: build both from the same source and flags");
    } else if (entry->verdict == VERDICT_EXCLUDED) {
      message_add(inquiry->message,
                  "%s defines it in a section with SHF_EXCLUDE, which is discarded",
                  shown_name(mention->file));
    } else if (mention->file->kind == FILE_SHARED && is_definition(*mention) &&
               inquiry->symbol->visibility != VISIBILITY_DEFAULT) {
      message_add(inquiry->message,
                  "%s defines it, but its declaration demands a definition within this output: "
                  "give it default visibility",
                  shown_name(mention->file));
    } else if (inquiry->symbol->is_removed_by_lto && is_winner(mention->file, mention->index)) {
      message_add(inquiry->message,
                  "%s defines it, but LTO saw no use and removed it: mark it __attribute__((used))",
                  describe_mention(*mention));
    }
  }
}

// The relocations are in GCC's objects, which do not say which input they came from.
static void note_gcc_ir_references(const Inquiry *inquiry) {
  unsigned count = 0;
  FOR_EACH (mention, &inquiry->mentions)
    if (mention->file->kind == FILE_GCC_IR && !is_definition(*mention) &&
        count++ < MAX_IR_FILES_LISTED)
      message_add(inquiry->message, "GCC's IR in %s refers to it", shown_name(mention->file));
}

static void note_stale_indexes(const Inquiry *inquiry) {
  const InputFileList offers = resolver_offers(inquiry->link->resolver, inquiry->symbol);
  FOR_EACH (member, &offers) {
    bool has_definition = false;
    FOR_EACH (mention, &inquiry->mentions)
      has_definition |= mention->file == *member && is_definition(*mention);
    if ((*member)->is_loaded && !has_definition)
      message_add(inquiry->message,
                  "the index of %s lists it, but %s does not define it: run ranlib",
                  tidy_path((*member)->path), (*member)->member);
  }
}

// A static's name may be mangled although its users' is not, and shows its anonymous namespace.
static bool is_static_twin(const Inquiry *inquiry, const char *name) {
  if (!strstr(name, inquiry->parts.identifier))
    return false;
  const NameParts parts = split_name(name);
  return strings_equal(parts.identifier, inquiry->parts.identifier) &&
         strings_equal(parts.scope, inquiry->parts.scope) &&
         (!parts.is_mangled || !inquiry->parts.is_mangled ||
          strings_equal(parts.parameters, inquiry->parts.parameters));
}

typedef struct {
  const char *name; // null for none
  bool is_label;
} Twin;

static Twin find_static_twin(const Inquiry *inquiry, const InputFile *file) {
  const StringList names = file->kind == FILE_BITCODE ? ir_statics(file) : (StringList){};
  FOR_EACH (name, &names)
    if (is_static_twin(inquiry, *name))
      return (Twin){*name, false};
  const ObjectFile *object = file->kind == FILE_OBJECT ? file->object : nullptr;
  for (uint32_t i = 1; object && i < object->first_global; i++) {
    const char *name = object->symbol_names + object->symbols[i].name;
    if (object->symbols[i].type != STT_FILE && is_static_twin(inquiry, name))
      return (Twin){name, object->symbols[i].type == STT_NOTYPE};
  }
  return (Twin){};
}

static const char *describe_twin(Twin twin) {
  if (twin.is_label)
    return "a label without .globl";
  if (strstr(twin.name, "_GLOBAL__N_"))
    return "in an anonymous namespace";
  const NameParts parts = split_name(twin.name);
  return parts.is_mangled && !parts.parameters[0] ? "static (or const without extern)" : "static";
}

static bool note_statics_in(const Inquiry *inquiry, InputFileList files) {
  unsigned listed = 0;
  for (size_t i = 0; i < files.count && listed < MAX_STATICS_LISTED; i++) {
    const Twin twin = find_static_twin(inquiry, files.items[i]);
    if (!twin.name)
      continue;
    listed++;
    message_add(inquiry->message, "it is %s in %s, so no other file can use it",
                describe_twin(twin), describe_definition(files.items[i], twin.name));
  }
  return listed;
}

// A member that holds only a static twin is never extracted.
static bool note_statics(const Inquiry *inquiry) {
  Resolver *resolver = inquiry->link->resolver;
  const char *identifier = inquiry->parts.identifier;
  return identifier[0] && (note_statics_in(inquiry, resolver->files) ||
                           note_statics_in(inquiry, resolver_unused_members(resolver, identifier,
                                                                            MAX_MEMBERS_EXAMINED)));
}

static bool is_available(const Inquiry *inquiry, const char *name) {
  const Symbol *symbol = symbol_table_find(inquiry->link->resolver->table, name);
  return symbol &&
         (symbol->state != SYMBOL_UNDEFINED || symbol->is_removed_by_lto || symbol->first_offer);
}

#define CXX_LIBRARY "it belongs to the C++ library: link with clang++ or g++, or add -lstdc++"
#define RUNTIME "it belongs to the compiler's runtime: add libgcc.a or compiler-rt's builtins"
#define SANITIZER "it belongs to a sanitizer: link with the same -fsanitize option"

// If `unless` is defined, the runtime is in the link and the cause is another.
static const struct {
  const char *pattern, *unless, *advice;
} runtime_names[] = {
    {"_Z?(N?(K)|T[VI]N)St3__1*", "_ZNSt3__14coutE",
     "it belongs to libc++: link with clang++ -stdlib=libc++"},
    {"_Z?(N?(K)|T[VIT]?(N))S[tsaoid]*", "__gxx_personality_v0", CXX_LIBRARY},
    {"@(_ZTVN10__cxxabiv1*|_Zn[wa]m*|_Zd[la]Pv*|__gxx_personality_v0)", nullptr, CXX_LIBRARY},
    {"__cxa_@(guard_*|*_catch|*_exception|*throw|pure_virtual)", nullptr, CXX_LIBRARY},
    {"__aarch64_@(cas|swp|ld)*", nullptr, RUNTIME ", or compile with -mno-outline-atomics"},
    {"__@(+([a-z])[dt][if][23]|fix*[sdt]f[sdt]i|float*[sdt]i[sdt]f)", nullptr, RUNTIME},
    {"__@(a|hwa|m|t|ub)san_*", nullptr, SANITIZER},
    {"@(__gcov_*|llvm_gcda_*|llvm_gcov_*)", nullptr,
     "it is for coverage: link with --coverage too"},
    {"__stack_chk_@(fail|guard)", "abort",
     "it belongs to the C library: define it, or compile with -fno-stack-protector"},
};

static bool note_runtime_name(const Inquiry *inquiry) {
  for (size_t i = 0; i < COUNT_OF(runtime_names); i++) {
    if (fnmatch(runtime_names[i].pattern, inquiry->symbol->name, FNM_EXTMATCH) != 0)
      continue;
    if (runtime_names[i].unless && is_available(inquiry, runtime_names[i].unless))
      return false;
    message_add(inquiry->message, "%s", runtime_names[i].advice);
    return true;
  }
  return false;
}

// What the compiler or the linker would have made, had the source been otherwise.
static const char *advice_on_generated_name(const Inquiry *inquiry) {
  const char *name = inquiry->symbol->name;
  if (starts_with(name, "_ZTI") && is_available(inquiry, format_string("_ZTV%s", name + 4)))
    return "the class's vtable was compiled with -fno-rtti: use that for every file, or for none";
  if (starts_with(name, "_ZTV") || starts_with(name, "_ZTI"))
    return "it is emitted with the first virtual function of its class that is neither inline nor "
           "pure: define that function";
  if (starts_with(name, "__start_") || starts_with(name, "__stop_"))
    return format_string("the linker defines it only if the output has a section named %s",
                         strchr(name + 2, '_') + 1);
  FOR_EACH (mention, &inquiry->mentions)
    if (mentioned(*mention)->is_redirected && starts_with(name, "__wrap_"))
      return format_string("--wrap=%s sends the references here", name + strlen("__wrap_"));
  if (starts_with(name, "__real_"))
    return format_string("it exists only under --wrap=%s", name + strlen("__real_"));
  return nullptr;
}

static const char *last_resort(const Inquiry *inquiry) {
  const NameParts parts = inquiry->parts;
  if (strings_equal(inquiry->symbol->name, "main"))
    return "a program needs main; pass the compiler -c for an object, or -shared for a library";
  if (!inquiry->mentions.count && !inquiry->symbol->is_required)
    return "no input names it: the compiler added the call during LTO, and expects the C library "
           "or its own runtime to define it";
  if (parts.scope[0] && !parts.parameters[0])
    return "if it is a static member, define it in one source file, or declare it inline";
  return nullptr;
}

static bool note(const Inquiry *inquiry, const char *advice) {
  if (advice)
    message_add(inquiry->message, "%s", advice);
  return advice != nullptr;
}

// Another instance of the template would be the closest name, and no help.
static const char *advice_on_template(const Inquiry *inquiry) {
  return inquiry->parts.is_template && !starts_with(inquiry->parts.scope, "std")
             ? "no input instantiates this template: define it in its header, or instantiate it "
               "explicitly"
             : nullptr;
}

void add_undefined_causes(Message *message, const ElfLink *link, const Symbol *symbol) {
  static unsigned investigated;
  if (investigated++ >= MAX_SYMBOLS_INVESTIGATED)
    return;
  const Inquiry *inquiry = &(Inquiry){message, link, symbol, split_name(symbol->name),
                                      mentions_of(link->resolver, symbol)};
  note_gcc_ir_references(inquiry);
  const size_t line_count = message->lines.count;
  note_lost_definitions(inquiry);
  note_stale_indexes(inquiry);
  if (message->lines.count != line_count || note_skipped_libraries(inquiry) ||
      note_runtime_name(inquiry) || note_unexported_definitions(inquiry))
    return;
  // Either a library's or a static's having the name may be chance, so both are told.
  const bool is_in_library = !message->is_warning && note_unlinked_library(inquiry);
  if (note_statics(inquiry) || note_similar_name(inquiry, true) || is_in_library)
    return;
  if (!note(inquiry, advice_on_generated_name(inquiry)) &&
      !note(inquiry, advice_on_template(inquiry)) && !note_similar_name(inquiry, false))
    note(inquiry, last_resort(inquiry));
}
