// Bitcode is a stream of bits that forms nested blocks of records. A block states its length, so it
// can be skipped. A record is a list of numbers, either in a general form or packed as an
// "abbreviation" that the block defined earlier describes.
//
// Reading the few records that the linker needs here saves starting LLVM for every archive member.

#include "bitstream.h"

enum { END_BLOCK, ENTER_BLOCK, DEFINE_ABBREVIATION, GENERAL_RECORD, FIRST_ABBREVIATION };
enum { BLOCK_MODULE = 8, BLOCK_IDENTIFICATION = 13, BLOCK_THIN_SUMMARY = 20 };
enum { BLOCK_STRINGS = 23, BLOCK_SYMBOLS = 25 };
enum { RECORD_VARIABLE = 7, RECORD_FUNCTION = 8, RECORD_ALIAS = 14, RECORD_IFUNC = 15 };
// Every kind of global has these fields at the same places.
enum { FIELD_CODE, FIELD_NAME_OFFSET, FIELD_NAME_SIZE, FIELD_LINKAGE = 6 };
enum { FIELD_VARIABLE_ATTRIBUTES = 15, KEPT_FIELDS };

typedef enum { LITERAL, FIXED, VARIABLE_WIDTH, ARRAY, CHARACTER, BLOB } Encoding;

typedef struct {
  Encoding encoding;
  uint64_t value; // the literal, or the width
} Operand;

typedef VECTOR(Operand) Abbreviation;

typedef struct {
  uint64_t fields[KEPT_FIELDS];
  size_t count;
  Bytes blob;
} Record;

typedef struct {
  Bytes bytes;
  uint64_t position; // in bits
  bool is_damaged;
} Cursor;

typedef struct {
  uint64_t id;
  unsigned width; // of the number that starts each entry
  Cursor body;
} Block;

static uint64_t bits_left(const Cursor *cursor) {
  return cursor->bytes.size * 8 - cursor->position;
}

static uint64_t read_fixed(Cursor *cursor, uint64_t width) {
  if (width > 32 || width > bits_left(cursor)) {
    cursor->is_damaged = true;
    return 0;
  }
  const size_t offset = cursor->position / 8;
  uint64_t word = 0;
  if (cursor->bytes.size - offset >= sizeof word)
    word = read64(cursor->bytes.data + offset);
  else
    memcpy(&word, cursor->bytes.data + offset, cursor->bytes.size - offset);
  word >>= cursor->position % 8;
  cursor->position += width;
  return word & ((UINT64_C(1) << width) - 1);
}

// The top bit of each chunk says that another follows.
static uint64_t read_variable(Cursor *cursor, uint64_t width) {
  uint64_t value = 0;
  for (unsigned shift = 0; width > 1 && width <= 32 && shift < 64; shift += width - 1) {
    const uint64_t chunk = read_fixed(cursor, width), more = UINT64_C(1) << (width - 1);
    value |= (chunk & ~more) << shift;
    if (!(chunk & more))
      return value;
  }
  cursor->is_damaged |= width != 0;
  return 0;
}

static void align_to_word(Cursor *cursor) { read_fixed(cursor, -cursor->position % 32); }

static Bytes take_bytes(Cursor *cursor, uint64_t size) {
  if (cursor->is_damaged || size > bits_left(cursor) / 8) {
    cursor->is_damaged = true;
    return (Bytes){};
  }
  const Bytes bytes = {cursor->bytes.data + cursor->position / 8, size};
  cursor->position += size * 8;
  return bytes;
}

static Block take_block(Cursor *cursor) {
  Block block = {.id = read_variable(cursor, 8)};
  block.width = (unsigned)read_variable(cursor, 4);
  align_to_word(cursor);
  block.body.bytes = take_bytes(cursor, read_fixed(cursor, 32) * 4);
  return block;
}

static Abbreviation read_abbreviation(Cursor *cursor) {
  Abbreviation abbreviation = {};
  for (uint64_t count = read_variable(cursor, 5); count && !cursor->is_damaged; count--) {
    Operand operand = {read_fixed(cursor, 1) ? LITERAL : (Encoding)read_fixed(cursor, 3), 0};
    if (operand.encoding <= VARIABLE_WIDTH)
      operand.value = read_variable(cursor, operand.encoding == LITERAL ? 8 : 5);
    vector_push(&abbreviation, operand);
  }
  return abbreviation;
}

static void read_field(Cursor *cursor, Operand operand, Record *record) {
  uint64_t value = operand.value;
  if (operand.encoding == FIXED)
    value = read_fixed(cursor, operand.value);
  else if (operand.encoding == VARIABLE_WIDTH)
    value = read_variable(cursor, operand.value);
  else if (operand.encoding == CHARACTER)
    value = read_fixed(cursor, 6);
  else if (operand.encoding != LITERAL)
    cursor->is_damaged = true;
  if (record->count < KEPT_FIELDS)
    record->fields[record->count++] = value;
}

// A module's assembly is a record with a number for each character, and can have millions. This
// counts the chunks that end a number, several at a time, and returns how many numbers are left.
static uint64_t skip_most_numbers(Cursor *cursor, uint64_t count) {
  enum { CHUNKS = 9, WIDTH = 6 };
  constexpr uint64_t top_bits = 0404040404040404040;
  for (; count > CHUNKS && bits_left(cursor) >= 64; cursor->position += CHUNKS * WIDTH) {
    const uint64_t word = read64(cursor->bytes.data + cursor->position / 8) >> cursor->position % 8;
    count -= (uint64_t)__builtin_popcountll(~word & top_bits);
  }
  return count;
}

static void read_array(Cursor *cursor, Operand element, Record *record) {
  uint64_t length = read_variable(cursor, 6);
  cursor->is_damaged |= length > bits_left(cursor);
  for (; length && !cursor->is_damaged; length--) {
    if (record->count == KEPT_FIELDS && element.encoding == VARIABLE_WIDTH && element.value == 6)
      length = skip_most_numbers(cursor, length);
    read_field(cursor, element, record);
  }
}

static void read_abbreviated(Cursor *cursor, Abbreviation abbreviation, Record *record) {
  for (size_t i = 0; i < abbreviation.count; i++) {
    const Operand operand = abbreviation.items[i];
    if (operand.encoding == ARRAY && i + 1 < abbreviation.count) {
      read_array(cursor, abbreviation.items[++i], record);
    } else if (operand.encoding == BLOB) {
      const uint64_t size = read_variable(cursor, 6);
      align_to_word(cursor);
      record->blob = take_bytes(cursor, size);
      align_to_word(cursor);
    } else {
      read_field(cursor, operand, record);
    }
  }
}

// The numbers include those that old versions of LLVM wrote.
static LLVMLinkage decode_linkage(uint64_t number) {
  static const LLVMLinkage linkages[] = {
      [1] = LLVMWeakAnyLinkage,      [2] = LLVMAppendingLinkage,
      [3] = LLVMInternalLinkage,     [4] = LLVMLinkOnceAnyLinkage,
      [7] = LLVMExternalWeakLinkage, [8] = LLVMCommonLinkage,
      [9] = LLVMPrivateLinkage,      [10] = LLVMWeakODRLinkage,
      [11] = LLVMLinkOnceODRLinkage, [12] = LLVMAvailableExternallyLinkage,
      [16] = LLVMWeakAnyLinkage,     [17] = LLVMWeakODRLinkage,
      [18] = LLVMLinkOnceAnyLinkage, [19] = LLVMLinkOnceODRLinkage,
  };
  return number < COUNT_OF(linkages) ? linkages[number] : LLVMExternalLinkage;
}

typedef struct {
  GlobalRecordList globals[KIND_COUNT];
  Bytes blob;
  bool has_thin_summary;
} Contents;

static void note_record(const Record *record, Contents *contents) {
  static const uint64_t codes[] = {RECORD_FUNCTION, RECORD_VARIABLE, RECORD_ALIAS, RECORD_IFUNC};
  if (record->blob.data)
    contents->blob = record->blob;
  for (size_t kind = 0; kind < KIND_COUNT; kind++)
    if (record->fields[FIELD_CODE] == codes[kind])
      vector_push(
          &contents->globals[kind],
          (GlobalRecord){(uint32_t)record->fields[FIELD_NAME_OFFSET],
                         (uint32_t)record->fields[FIELD_NAME_SIZE], (GlobalKind)kind,
                         (uint8_t)decode_linkage(record->fields[FIELD_LINKAGE]),
                         kind == KIND_VARIABLE && record->fields[FIELD_VARIABLE_ATTRIBUTES]});
}

// Reads a block's own records, and skips the blocks inside it.
static bool read_block(Block block, Contents *contents) {
  Cursor *cursor = &block.body;
  VECTOR(Abbreviation) abbreviations = {};
  for (uint64_t id; (id = read_fixed(cursor, block.width)) != END_BLOCK && !cursor->is_damaged;) {
    Record record = {};
    if (id == ENTER_BLOCK) {
      const uint64_t inner = take_block(cursor).id;
      contents->has_thin_summary |= inner == BLOCK_THIN_SUMMARY;
    } else if (id == DEFINE_ABBREVIATION) {
      vector_push(&abbreviations, read_abbreviation(cursor));
    } else if (id == GENERAL_RECORD) {
      const Operand field = {VARIABLE_WIDTH, 6};
      read_field(cursor, field, &record);
      read_array(cursor, field, &record);
    } else if (id - FIRST_ABBREVIATION < abbreviations.count) {
      read_abbreviated(cursor, abbreviations.items[id - FIRST_ABBREVIATION], &record);
    } else {
      cursor->is_damaged = true;
    }
    note_record(&record, contents);
  }
  FOR_EACH (abbreviation, &abbreviations)
    vector_free(abbreviation);
  vector_free(&abbreviations);
  return !cursor->is_damaged;
}

static void add_module(BitcodeLayout *layout, Bytes blocks, Contents *contents) {
  ModuleLayout module = {.blocks = blocks};
  for (size_t kind = 0; kind < KIND_COUNT; kind++) {
    vector_append(&module.globals, contents->globals[kind].items, contents->globals[kind].count);
    vector_free(&contents->globals[kind]);
  }
  vector_push(&layout->modules, module);
  layout->is_thin |= contents->has_thin_summary;
}

const char *read_bitcode_layout(Bytes bytes, BitcodeLayout *layout) {
  *layout = (BitcodeLayout){};
  Cursor cursor = {.bytes = bytes};
  take_bytes(&cursor, BITCODE_MAGIC_SIZE);
  const uint8_t *module_start = nullptr;
  size_t string_table_count = 0, modules_with_strings = 0;
  // Archivers and assemblers may pad the end.
  while (bits_left(&cursor) > 64) {
    const uint8_t *start = bytes.data + cursor.position / 8;
    if (read_fixed(&cursor, 2) != ENTER_BLOCK)
      return format_string("no block starts at offset %td", start - bytes.data);
    const Block block = take_block(&cursor);
    if (cursor.is_damaged)
      return format_string("it is truncated within the block at offset %td", start - bytes.data);
    const uint8_t *end = bytes.data + cursor.position / 8;

    Contents contents = {};
    if ((block.id == BLOCK_MODULE || block.id == BLOCK_STRINGS || block.id == BLOCK_SYMBOLS) &&
        !read_block(block, &contents))
      return format_string("the block at offset %td is malformed", start - bytes.data);
    if (block.id == BLOCK_IDENTIFICATION) {
      module_start = start;
    } else if (block.id == BLOCK_MODULE && module_start) {
      add_module(layout, (Bytes){module_start, (size_t)(end - module_start)}, &contents);
    } else if (block.id == BLOCK_STRINGS) {
      layout->strings = contents.blob;
      string_table_count++;
      while (modules_with_strings < layout->modules.count)
        layout->modules.items[modules_with_strings++].string_block =
            (Bytes){start, (size_t)(end - start)};
    } else if (block.id == BLOCK_SYMBOLS) {
      layout->symbol_table = contents.blob;
    }
  }
  if (!layout->modules.count || modules_with_strings < layout->modules.count)
    return "it is truncated, or older than LLVM 5";
  if (string_table_count > 1)
    layout->symbol_table = (Bytes){};
  return nullptr;
}
