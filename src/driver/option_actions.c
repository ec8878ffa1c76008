// What each option does when the parser meets it: checks its value and records it.
#include "option_table.h"

#include <ctype.h>
#include <errno.h>
#include <sys/stat.h>

enum { MAX_THREADS = 1024, MAX_PAGE_SIZE = 1 << 30 };

static void *field_of(OptionParser *parser, OptionUse use) {
  return (char *)parser + use.option->offset;
}

// The host is little-endian, so the low bytes suit a field of any width.
static void store(OptionParser *parser, OptionUse use, uint64_t value) {
  memcpy(field_of(parser, use), &value, use.option->size);
}

static void report_bad_value(OptionUse use, const char *expected) {
  report_error("%s: expected %s, not '%s'", use.name, expected, use.value);
}

// Returns false, after an error, unless all of `text` is a number. Base 0 means as in C.
static bool parse_number(OptionUse use, const char *text, int base, uint64_t *number) {
  char *end;
  errno = 0;
  *number = strtoull(text, &end, base);
  if (isxdigit((unsigned char)text[0]) && !*end && !errno)
    return true;
  use.value = text;
  report_bad_value(use, base == 16 ? "a hexadecimal address" : "a number");
  return false;
}

// The value's place among the option's words. A missing value means the first.
static unsigned parse_choice(OptionUse use) {
  const char *words = use.option->value + (use.option->value[0] == '[');
  const char *word = words;
  for (unsigned index = 0; use.value; index++) {
    const size_t length = strcspn(word, "|]");
    if (length == strlen(use.value) && memcmp(word, use.value, length) == 0)
      return index;
    if (word[length] != '|') {
      report_bad_value(use, copy_string(words, strcspn(words, "]")));
      break;
    }
    word += length + 1;
  }
  return 0;
}

void set_flag(OptionParser *parser, OptionUse use) { store(parser, use, !use.is_negated); }

void set_constant(OptionParser *parser, OptionUse use) { store(parser, use, use.option->constant); }

void set_bits(OptionParser *parser, OptionUse use) {
  store(parser, use, read64(field_of(parser, use)) | use.option->constant);
}

void set_choice(OptionParser *parser, OptionUse use) {
  if (use.value && strings_equal(use.value, "zlib-gabi")) // GNU ld's other name for it
    use.value = "zlib";
  store(parser, use, use.option->constant + parse_choice(use));
}

void set_report_policy(OptionParser *parser, OptionUse use) {
  store(parser, use, use.value ? parse_choice(use) : POLICY_WARN);
}

void set_memtag_mode(OptionParser *parser, OptionUse use) {
  store(parser, use, use.value ? parse_choice(use) : MEMTAG_SYNC);
  parser->options.target.android_memtag_note |= !starts_with(use.name, "-z ");
}

void check_choice(OptionParser *, OptionUse use) { parse_choice(use); }

// Of -shared and -pie, the last wins.
void set_pie(OptionParser *parser, OptionUse use) {
  parser->wants_pie = !use.is_negated;
  parser->wants_shared &= use.is_negated;
}

// An option that takes no value names standard output; one whose value is left out, "".
void set_text(OptionParser *parser, OptionUse use) {
  const char *fallback = use.option->value ? "" : "-";
  *(const char **)field_of(parser, use) = use.value ? use.value : fallback;
}

void set_number(OptionParser *parser, OptionUse use) {
  uint64_t number;
  if (!parse_number(use, use.value, 0, &number))
    return;
  if (use.option->size < sizeof number && number >> (8 * use.option->size))
    report_bad_value(use, "a smaller number");
  store(parser, use, number);
}

void set_page_size(OptionParser *parser, OptionUse use) {
  uint64_t size;
  if (!parse_number(use, use.value, 0, &size))
    return;
  if (__builtin_popcountll(size) != 1 || size > MAX_PAGE_SIZE)
    report_bad_value(use, "a power of two up to 0x40000000");
  store(parser, use, size);
}

void add_text(OptionParser *parser, OptionUse use) {
  StringList *list = field_of(parser, use);
  vector_push(list, use.value);
}

void add_separated(OptionParser *parser, OptionUse use) {
  StringList *list = field_of(parser, use);
  for (const char *next = use.value; *(next += strspn(next, ",:"));) {
    const size_t length = strcspn(next, ",:");
    vector_push(list, copy_string(next, length));
    next += length;
  }
}

static void add_item(OptionParser *parser, InputKind kind, const char *name) {
  vector_push(&parser->options.inputs, (InputItem){kind, name, parser->state});
}

void add_input(OptionParser *parser, OptionUse use) {
  const InputKind kind = (InputKind)use.option->constant;
  if (kind == INPUT_DEFSYM && !strchr(use.value, '='))
    report_bad_value(use, use.option->value);
  add_item(parser, kind, use.value);
}

// A group inside another adds nothing, so only the outermost is recorded.
void add_group_mark(OptionParser *parser, OptionUse use) {
  if (parser->is_in_lib)
    report_error("%s cannot stand between --start-lib and --end-lib", use.name);
  else if (!use.is_negated && parser->group_depth++ == 0)
    add_item(parser, INPUT_GROUP_START, nullptr);
  else if (use.is_negated && parser->group_depth == 0)
    report_error("%s without --start-group", use.name);
  else if (use.is_negated && --parser->group_depth == 0)
    add_item(parser, INPUT_GROUP_END, nullptr);
}

void add_lib_mark(OptionParser *parser, OptionUse use) {
  if (parser->is_in_lib != use.is_negated)
    report_error("%s",
                 use.is_negated ? "--end-lib without --start-lib" : "--start-lib cannot be nested");
  parser->is_in_lib = !use.is_negated;
  add_item(parser, use.is_negated ? INPUT_LIB_END : INPUT_LIB_START, nullptr);
}

void push_state(OptionParser *parser, OptionUse) {
  vector_push(&parser->saved_states, parser->state);
}

void pop_state(OptionParser *parser, OptionUse use) {
  if (parser->saved_states.count)
    parser->state = parser->saved_states.items[--parser->saved_states.count];
  else
    report_error("%s without --push-state", use.name);
}

static bool parse_is_binary(OptionUse use) {
  if (strings_equal(use.value, "binary"))
    return true;
  if (!strings_equal(use.value, "elf64-littleaarch64") && !strings_equal(use.value, "elf") &&
      !strings_equal(use.value, "default"))
    report_bad_value(use, "elf64-littleaarch64 or binary");
  return false;
}

void set_input_format(OptionParser *parser, OptionUse use) {
  parser->state.is_binary = parse_is_binary(use);
}

void set_output_format(OptionParser *parser, OptionUse use) {
  parser->options.output_format = parse_is_binary(use) ? "binary" : "elf64-littleaarch64";
}

void set_emulation(OptionParser *parser, OptionUse use) {
  const char *name = use.value;
  parser->options.layout.is_bare_metal = strings_equal(name, "aarch64elf");
  if (parser->options.layout.is_bare_metal || strings_equal(name, "aarch64linux"))
    return;
  const char *what = "another target";
  const char *advice = "";
  if (starts_with(name, "aarch64") && strstr(name, "32")) {
    what = "ILP32";
  } else if (starts_with(name, "aarch64") && name[strlen(name) - 1] == 'b') {
    what = "big-endian";
  } else if (starts_with(name, "arm")) {
    what = "32-bit Arm";
    advice = "\n>>> for Linux's compat vDSO, name another linker: make LD_COMPAT=ld.lld";
  }
  report_error("-m %s is %s; Tenon links only little-endian 64-bit AArch64 (aarch64linux, "
               "aarch64elf)%s",
               name, what, advice);
}

void set_paging(OptionParser *parser, OptionUse use) {
  parser->options.layout.paging = (Paging)use.option->constant;
  parser->state.is_static = true;
}

void set_segment_separation(OptionParser *parser, OptionUse use) {
  parser->options.layout.separate_code = !use.is_negated;
  parser->options.layout.separate_loadable_segments = use.option->constant;
}

void set_threads(OptionParser *parser, OptionUse use) {
  uint64_t count = 1;
  if (!use.is_negated && parse_number(use, use.value, 10, &count) && count == 0)
    report_bad_value(use, "at least 1");
  parser->options.threads = (unsigned)MIN(count, MAX_THREADS);
}

// GNU ld lets "-" and ":" separate the bytes, as in a UUID.
static Bytes parse_hexadecimal_bytes(OptionUse use) {
  ByteBuffer bytes = {};
  const char *next = use.value + 2;
  while (isxdigit((unsigned char)next[0]) && isxdigit((unsigned char)next[1])) {
    vector_push(&bytes, (uint8_t)strtoul((const char[]){next[0], next[1], 0}, nullptr, 16));
    next += 2 + strspn(next + 2, "-:");
  }
  if (*next || !bytes.count)
    report_bad_value(use, "pairs of hexadecimal digits");
  return (Bytes){bytes.items, bytes.count};
}

void set_build_id(OptionParser *parser, OptionUse use) {
  static const struct {
    const char *name;
    BuildIdKind kind;
    size_t size;
  } styles[] = {{"sha1", BUILD_ID_HASH, 20},   {"tree", BUILD_ID_HASH, 20},
                {"md5", BUILD_ID_HASH, 16},    {"fast", BUILD_ID_HASH, 8},
                {"uuid", BUILD_ID_RANDOM, 16}, {"none", BUILD_ID_NONE, 0}};
  Options *options = &parser->options;
  for (size_t i = 0; i < COUNT_OF(styles); i++) {
    if (!use.value || strings_equal(use.value, styles[i].name)) {
      options->build_id = styles[i].kind;
      options->build_id_bytes = (Bytes){nullptr, styles[i].size};
      return;
    }
  }
  if (starts_with(use.value, "0x") || starts_with(use.value, "0X")) {
    options->build_id = BUILD_ID_GIVEN;
    options->build_id_bytes = parse_hexadecimal_bytes(use);
  } else {
    report_bad_value(use, "sha1|md5|fast|uuid|0xHEX|none");
  }
}

void set_hash_style(OptionParser *parser, OptionUse use) {
  const unsigned tables = parse_choice(use) + 1;
  parser->options.dynamic.sysv_hash = tables & 1;
  parser->options.dynamic.gnu_hash = tables & 2;
}

void set_relocation_packing(OptionParser *parser, OptionUse use) {
  enum { PACK_RELR = 1, PACK_ANDROID = 2 };
  DynamicOptions *dynamic = &parser->options.dynamic;
  if (!use.value) {
    dynamic->pack_relr = !use.is_negated;
    return;
  }
  const unsigned formats = parse_choice(use);
  dynamic->pack_relr = formats & PACK_RELR;
  dynamic->pack_android = formats & PACK_ANDROID;
}

void set_unresolved_symbols(OptionParser *parser, OptionUse use) {
  const unsigned checked = parse_choice(use);
  parser->check_objects = checked & 1 ? CHOICE_YES : CHOICE_NO;
  parser->check_libraries = checked & 2 ? CHOICE_YES : CHOICE_NO;
}

void set_interpreter(OptionParser *parser, OptionUse use) {
  parser->options.dynamic.interpreter = use.value;
  parser->no_interpreter = use.is_negated;
}

void add_unique_pattern(OptionParser *parser, OptionUse use) {
  if (use.value)
    vector_push(&parser->options.layout.unique_patterns, use.value);
  else
    parser->options.layout.unique_orphans = true;
}

void add_run_path(OptionParser *parser, OptionUse use) {
  struct stat status;
  if (strings_equal(use.name, "-R") && stat(use.value, &status) == 0 && !S_ISDIR(status.st_mode)) {
    add_item(parser, INPUT_SYMBOLS, use.value);
    return;
  }
  StringList *paths = &parser->options.dynamic.rpaths;
  FOR_EACH (path, paths)
    if (strings_equal(*path, use.value))
      return;
  vector_push(paths, use.value);
}

static void set_address(NamedAddressList *list, NamedAddress address) {
  FOR_EACH (entry, list) {
    if (strings_equal(entry->name, address.name)) {
      *entry = address;
      return;
    }
  }
  vector_push(list, address);
}

static void add_section_start(Options *options, NamedAddress start) {
  FOR_EACH (input, &options->inputs)
    start.follows_script |= input->kind == INPUT_SCRIPT;
  set_address(&options->layout.section_starts, start);
}

void set_section_start(OptionParser *parser, OptionUse use) {
  const char *equals = strrchr(use.value, '=');
  if (!equals || equals == use.value) {
    report_bad_value(use, use.option->value);
    return;
  }
  NamedAddress start = {.name = copy_string(use.value, (size_t)(equals - use.value))};
  if (parse_number(use, equals + 1, 16, &start.address))
    add_section_start(&parser->options, start);
}

// -TNAME sets SEGMENT_START("NAME"), and the address of .NAME if the script does not read that.
void set_segment_start(OptionParser *parser, OptionUse use) {
  const char *shorthand = strchr(use.name, 'T');
  NamedAddress start = {.name = shorthand ? shorthand + 1 : "text-segment"};
  if (!parse_number(use, use.value, (int)use.option->constant, &start.address))
    return;
  set_address(&parser->options.layout.segment_starts, start);
  start.name = format_string(".%s", start.name);
  start.is_segment = true;
  if (shorthand)
    add_section_start(&parser->options, start);
}

// As with GNU ld, -z notext cancels an earlier --warn-textrel.
void allow_text_relocations(OptionParser *parser, OptionUse use) {
  parser->options.dynamic.allow_text_relocations = !use.is_negated;
  parser->options.check.warn_textrel = false;
}

void set_fix_843419(OptionParser *parser, OptionUse use) {
  parser->options.target.fix_843419 = !use.is_negated;
  parser->options.target.method_843419 = (Erratum843419Method)parse_choice(use);
}

void force_bti(OptionParser *parser, OptionUse) {
  parser->options.target.force_bti = true;
  parser->options.target.bti_report = MAX(parser->options.target.bti_report, POLICY_WARN);
}

// GCC names its plugin on every link, followed by options that only the plugin understands.
// Clang names its own under -flto, and counts on it to take the bitcode of fat objects.
void note_plugin(OptionParser *parser, OptionUse use) {
  parser->options.resolve.fat_lto_objects |= strstr(use.value, "LLVMgold") != nullptr;
  parser->has_gcc_plugin = strstr(use.value, "liblto_plugin") != nullptr;
  if (parser->has_gcc_plugin)
    parser->options.gcc_plugin.path = use.value;
}

void add_plugin_option(OptionParser *parser, OptionUse use) {
  LtoOptions *lto = &parser->options.lto;
  if (parser->has_gcc_plugin)
    vector_push(&parser->options.gcc_plugin.arguments, use.value);
  else if (strings_equal(use.value, "emit-llvm"))
    lto->emit = EMIT_BITCODE;
  else if (strings_equal(use.value, "emit-asm"))
    lto->emit = EMIT_ASSEMBLY;
  else if (strings_equal(use.value, "save-temps"))
    lto->save_temps = true;
  else if (starts_with(use.value, "time-trace="))
    parser->options.report.time_trace_path = strchr(use.value, '=') + 1;
  else if (starts_with(use.value, "cache-dir="))
    lto->cache_directory = strchr(use.value, '=') + 1;
  else
    forward_to_lto(parser, use);
}

void forward_to_lto(OptionParser *parser, OptionUse use) {
  const char *name = use.name + strspn(use.name, "-");
  vector_push(&parser->options.lto.arguments,
              use.value ? format_string("%s=%s", name, use.value) : name);
}

void show_help(OptionParser *, OptionUse use) {
  const HelpFormat format = (HelpFormat)parse_choice(use);
  exit_on_errors();
  print_help(format);
  exit_now(0);
}

void show_version(OptionParser *, OptionUse) {
  print_version(false);
  exit_now(0);
}

void ignore_option(OptionParser *, OptionUse use) {
  uint64_t number;
  if (use.value && strings_equal(use.option->value, "NUMBER"))
    parse_number(use, use.value, 0, &number);
}

void refuse_option(OptionParser *, OptionUse use) {
  report_error("%s is not supported. %s", use.name, use.option->help);
}
