// The scripts that lay out a link when the user gives none. --verbose prints them.
//
// The order of sections is GNU ld's, so that INSERT and orphans land where users expect. Unlike GNU
// ld's scripts, these pad nothing in the file: a new segment starts one page further on in memory,
// at the same offset within the page.
//
// Under -m aarch64elf the addresses and symbols are those of GNU ld's script for bare metal, since
// start-up code such as newlib's depends on them.
#include "tenon/script.h"

#define NEXT_PAGE "ALIGN(CONSTANT(MAXPAGESIZE)) + (. & (CONSTANT(MAXPAGESIZE) - 1))"

static const char TABLES[] = "  .interp : { *(.interp) }\n"
                             "  .note.gnu.property : { *(.note.gnu.property) }\n"
                             "  .note.gnu.build-id : { *(.note.gnu.build-id) }\n"
                             "  .hash : { *(.hash) }\n"
                             "  .gnu.hash : { *(.gnu.hash) }\n"
                             "  .dynsym : { *(.dynsym) }\n"
                             "  .dynstr : { *(.dynstr) }\n"
                             "  .gnu.version : { *(.gnu.version) }\n"
                             "  .gnu.version_d : { *(.gnu.version_d) }\n"
                             "  .gnu.version_r : { *(.gnu.version_r) }\n"
                             "  .rela.dyn : { *(.rela.dyn) }\n"
                             "  .relr.dyn : { *(.relr.dyn) }\n"
                             "  .relr.auth.dyn : { *(.relr.auth.dyn) }\n"
                             "  .memtag.globals.dynamic : { *(.memtag.globals.dynamic) }\n";

// A static program's start-up code applies these itself. In any other, the loader does.
static const char BOUNDED_IPLT[] = "  .rela.plt : {\n"
                                   "    *(.rela.plt)\n"
                                   "    PROVIDE_HIDDEN(__rela_iplt_start = .);\n"
                                   "    *(.rela.iplt)\n"
                                   "    PROVIDE_HIDDEN(__rela_iplt_end = .);\n"
                                   "  }\n";
static const char PLAIN_IPLT[] = "  .rela.plt : { *(.rela.plt) *(.rela.iplt) }\n";

// The pieces of .init and .fini run into each other, so their gaps hold NOPs.
static const char CODE_START[] = "  .init : { KEEP(*(SORT_NONE(.init))) } =0x1f2003d5\n"
                                 "  .plt : { *(.plt) *(.iplt) }\n";
static const char CODE_BY_HEAT[] = "    *(.text.exit .text.exit.*)\n"
                                   "    *(.text.startup .text.startup.*)\n"
                                   "    *(.text.hot .text.hot.*)\n"
                                   "    *(SORT(.text.sorted.*))\n";
static const char CODE_END[] = "  .fini : { KEEP(*(SORT_NONE(.fini))) } =0x1f2003d5\n"
                               "  PROVIDE(__etext = .); PROVIDE(_etext = .); PROVIDE(etext = .);\n";

static const char CONSTANTS[] =
    "  .rodata : { *(.rodata .rodata.* .gnu.linkonce.r.*) }\n"
    "  .rodata1 : { *(.rodata1) }\n"
    "  .eh_frame_hdr : { *(.eh_frame_hdr) }\n"
    "  .eh_frame : ONLY_IF_RO { KEEP(*(.eh_frame)) }\n"
    "  .sframe : { *(.sframe) }\n"
    "  .gcc_except_table : ONLY_IF_RO { *(.gcc_except_table .gcc_except_table.*) }\n";

#define ARRAY(name, rules)                                                                         \
  "  ." name " : {\n"                                                                              \
  "    PROVIDE_HIDDEN(__" name "_start = .);\n" rules "    PROVIDE_HIDDEN(__" name "_end = .);\n"  \
  "  }\n"

// The old .ctors and .dtors of crtbegin.o and crtend.o hold markers, not functions.
#define ARRAY_WITH_PRIORITIES(name, old_name)                                                      \
  ARRAY(name,                                                                                      \
        "    KEEP(*(SORT_BY_INIT_PRIORITY(." name ".*) SORT_BY_INIT_PRIORITY(." old_name ".*)))\n" \
        "    KEEP(*(." name " EXCLUDE_FILE(*crtbegin.o *crtbegin?.o *crtend.o *crtend?.o) "        \
        "." old_name "))\n")

// clang-format off
static const char RELOCATED_CONSTANTS[] =
    "  .eh_frame : ONLY_IF_RW { KEEP(*(.eh_frame)) }\n"
    "  .gcc_except_table : ONLY_IF_RW { *(.gcc_except_table .gcc_except_table.*) }\n"
    "  .tdata : { PROVIDE_HIDDEN(__tdata_start = .); *(.tdata .tdata.* .gnu.linkonce.td.*) }\n"
    "  .tbss : { *(.tbss .tbss.* .gnu.linkonce.tb.*) *(.tcommon) }\n"
    ARRAY("preinit_array", "    KEEP(*(.preinit_array))\n")
    ARRAY_WITH_PRIORITIES("init_array", "ctors")
    ARRAY_WITH_PRIORITIES("fini_array", "dtors")
    "  .ctors : { KEEP(*(.ctors)) }\n"
    "  .dtors : { KEEP(*(.dtors)) }\n"
    "  .jcr : { KEEP(*(.jcr)) }\n"
    "  .data.rel.ro : {\n";
// clang-format on
static const char RELOCATED_CONSTANTS_END[] =
    "    *(.data.rel.ro .data.rel.ro.* .bss.rel.ro .bss.rel.ro.*)\n"
    "  }\n"
    "  .dynamic : { *(.dynamic) }\n"
    "  .got : { *(.got) }\n";

static const char PLT_SLOTS[] = "  .got.plt : { *(.got.plt) *(.igot.plt) }\n";

static const char BSS[] = "  .bss : {\n"
                          "    *(.dynbss) *(.bss .bss.* .gnu.linkonce.b.*) *(COMMON)\n"
                          "    . = ALIGN(. != 0 ? 8 : 1);\n"
                          "  }\n";

// newlib's start-up code takes _stack as the initial stack pointer.
static const char STACK[] = "  .stack 0x80000 : { _stack = .; *(.stack) }\n";

static const char UNALLOCATED[] = "  .comment 0 : { *(.comment) }\n"
                                  "  /DISCARD/ : { *(.note.GNU-stack .gnu_debuglink .gnu.lto_*) }\n"
                                  "}\n";

static void append(ByteBuffer *text, const char *part) { vector_append(text, part, strlen(part)); }

// A bare-metal program has the symbol even if nothing refers to it, for loaders and debuggers.
static void append_symbol(ByteBuffer *text, const Options *options, const char *name) {
  const bool is_required = options->layout.is_bare_metal && options->output_kind != OUTPUT_SHARED;
  append(text, format_string(is_required ? "  %s = .;\n" : "  PROVIDE(%s = .);\n", name));
}

static void append_code(ByteBuffer *text, const LayoutOptions *layout) {
  static const char *const prefixes[] = {"unlikely", "exit", "startup", "hot", "unknown", "split"};
  append(text, CODE_START);
  for (size_t i = 0; layout->keep_text_section_prefix && i < COUNT_OF(prefixes); i++)
    append(text, format_string("  .text.%s : { *(.text.%s .text.%s.*) }\n", prefixes[i],
                               prefixes[i], prefixes[i]));
  append(text, "  .text : {\n");
  // An ordering file orders sections only within a rule.
  if (!layout->symbol_ordering_file && !layout->call_graph_ordering_file) {
    append(text, layout->is_bare_metal ? "    *(.text.unlikely .text.*_unlikely .text.unlikely.*)\n"
                                       : "    *(.text.unlikely .text.unlikely.*)\n");
    append(text, CODE_BY_HEAT);
  }
  append(text, layout->is_bare_metal
                   ? "    *(.text .stub .text.* .gnu.linkonce.t.*)\n  } =0x1f2003d5\n"
                   : "    *(.text .text.* .gnu.linkonce.t.*)\n  }\n");
  append(text, CODE_END);
}

static void append_variables(ByteBuffer *text, const Options *options) {
  append(text, "  .data : {\n  ");
  append_symbol(text, options, "__data_start");
  append(text, "    *(.data .data.* .gnu.linkonce.d.*)\n  }\n  .data1 : { *(.data1) }\n");
  append_symbol(text, options, "_edata");
  append(text, "  PROVIDE(edata = .);\n  . = .;\n");
  append_symbol(text, options, "__bss_start");
  append_symbol(text, options, "__bss_start__");
  append(text, BSS);
  append_symbol(text, options, "_bss_end__");
  append_symbol(text, options, "__bss_end__");
  append(text, "  . = ALIGN(8);\n");
  append_symbol(text, options, "__end__");
  append_symbol(text, options, "_end");
  append(text, "  PROVIDE(end = .);\n");
  if (options->layout.is_bare_metal)
    append(text, STACK);
}

const char *script_builtin_text(const Options *options) {
  if (is_relocatable(options))
    return "/* Under -r, sections keep their names and their order. */\nSECTIONS {}\n";
  const LayoutOptions *layout = &options->layout;
  const bool is_paged = layout->paging == PAGING_DEMAND;
  const bool separates_code = is_paged && layout->separate_code;
  const bool has_relro =
      is_paged && layout->relro && (!layout->is_bare_metal || layout->is_relro_requested);
  const bool loads_headers = !layout->is_bare_metal || is_position_independent(options);
  const char *base = is_position_independent(options) ? "0" : "0x400000";
  const char *next_page =
      layout->separate_loadable_segments ? "ALIGN(CONSTANT(MAXPAGESIZE))" : NEXT_PAGE;

  ByteBuffer text = {};
  append(&text,
         format_string("SECTIONS {\n"
                       "  PROVIDE(__executable_start = SEGMENT_START(\"text-segment\", %s));\n"
                       "  . = SEGMENT_START(\"text-segment\", %s)%s;\n",
                       base, base, loads_headers ? " + SIZEOF_HEADERS" : ""));
  append(&text, TABLES);
  append(&text, is_position_independent(options) ? PLAIN_IPLT : BOUNDED_IPLT);
  if (separates_code)
    append(&text, "  . = ALIGN(CONSTANT(MAXPAGESIZE));\n");
  append_code(&text, layout);
  if (separates_code)
    append(&text, "  . = ALIGN(CONSTANT(MAXPAGESIZE));\n");
  if (separates_code || !layout->is_bare_metal)
    append(&text, "  . = SEGMENT_START(\"rodata-segment\", .);\n");
  append(&text, CONSTANTS);
  if (layout->paging != PAGING_OMAGIC)
    append(&text, format_string("  . = %s;\n", next_page));
  append(&text, RELOCATED_CONSTANTS);
  if (layout->is_bare_metal)
    append(&text, "    *(.data.rel.ro.local*)\n");
  append(&text, RELOCATED_CONSTANTS_END);
  if (options->dynamic.bind_now)
    append(&text, PLT_SLOTS);
  if (has_relro)
    append(&text, format_string("  . = DATA_SEGMENT_RELRO_END(0, %s);\n", next_page));
  if (!options->dynamic.bind_now)
    append(&text, PLT_SLOTS);
  append_variables(&text, options);
  append(&text, UNALLOCATED);
  const char *whole = copy_string((const char *)text.items, text.count);
  vector_free(&text);
  return whole;
}
