// Context-sensitive PGO is ordinary IR instrumentation that runs after inlining. Its records share
// a profile with those taken before inlining, and have bit 60 of the function hash set.
//
// LLVMRunPasses can only run the passes in their ordinary mode. So the bit is set in the
// instrumentation after pgo-instr-gen, and pgo-instr-use gets a copy of the profile in which the
// bit is inverted in every record.

#include "cs_profile.h"
#include "globals.h"
#include "llvm.h"
#include "tenon/support/diagnostics.h"
#include "tenon/support/files.h"
#include "workers.h"

#include <sys/mman.h>
#include <unistd.h>

constexpr uint64_t CS_HASH_FLAG = UINT64_C(1) << 60;
constexpr uint64_t CS_VERSION_FLAG = UINT64_C(1) << 57;
constexpr uint64_t INDEXED_PROFILE_MAGIC = 0x8169666f72706cff;

// The indexed format is described in LLVM's InstrProfileFormat.rst. These are offsets in its
// header.
enum { VERSION_OFFSET = 8, HASH_TABLE_OFFSET = 32, MIN_HEADER_SIZE = 40 };
enum { MAX_VERSION = 13, FIRST_VERSION_WITH_BITMAPS = 11 };

typedef struct {
  const char *path;
  uint8_t *data;
  uint64_t size, offset;
} ProfileReader;

static uint8_t *consume_items(ProfileReader *reader, uint64_t count, uint64_t item_size) {
  if (reader->offset > reader->size || count > (reader->size - reader->offset) / item_size)
    report_fatal("%s: malformed profile at offset %ju", reader->path, (uintmax_t)reader->offset);
  reader->offset += count * item_size;
  return reader->data + reader->offset - count * item_size;
}

static uint64_t consume_word(ProfileReader *reader) { return read64(consume_items(reader, 1, 8)); }

static Bytes consume_summary(ProfileReader *reader) {
  const uint64_t start = reader->offset;
  const uint64_t field_count = consume_word(reader), cutoff_count = consume_word(reader);
  consume_items(reader, field_count, sizeof(uint64_t));
  consume_items(reader, cutoff_count, 3 * sizeof(uint64_t));
  return (Bytes){reader->data + start, reader->offset - start};
}

// The records of one function name.
static void invert_record_flags(ProfileReader *reader, uint32_t version) {
  consume_word(reader); // the hash of the name
  const uint64_t name_size = consume_word(reader), data_size = consume_word(reader);
  consume_items(reader, name_size, 1);
  for (const uint64_t start = reader->offset; reader->offset - start < data_size;) {
    uint8_t *hash = consume_items(reader, 1, sizeof(uint64_t));
    write64(hash, read64(hash) ^ CS_HASH_FLAG);
    consume_items(reader, consume_word(reader), sizeof(uint64_t)); // the counters
    if (version >= FIRST_VERSION_WITH_BITMAPS)
      consume_items(reader, consume_word(reader), sizeof(uint64_t));
    const uint32_t value_data_size = (uint32_t)consume_word(reader);
    consume_items(reader, value_data_size - sizeof(uint64_t), 1);
  }
}

static void exchange_profile_parts(ProfileReader *reader, uint32_t version) {
  const unsigned added_field_count =
      (version >= 8) + (version >= 9) + (version >= 10) + (version >= 12);
  reader->offset = read64(reader->data + HASH_TABLE_OFFSET);
  consume_word(reader); // the number of buckets
  uint64_t name_count = consume_word(reader);

  reader->offset = MIN_HEADER_SIZE + added_field_count * sizeof(uint64_t);
  const Bytes summary = consume_summary(reader), cs_summary = consume_summary(reader);
  if (summary.size != cs_summary.size)
    report_fatal("%s: malformed profile: its two summaries differ in size", reader->path);
  memcpy((uint8_t *)summary.data, cs_summary.data, summary.size);
  while (name_count)
    for (uint16_t count = read16(consume_items(reader, 1, 2)); count && name_count;
         count--, name_count--)
      invert_record_flags(reader, version);
}

// Clang passes the profile of every -fprofile-use, in case it has a context-sensitive part.
void load_cs_profile(Settings *settings) {
  const char *path = settings->cs_profile_path;
  if (!path || settings->generates_cs_profile)
    return;
  const MappedFile *file = map_file(path);
  if (!file)
    report_fatal("cannot read the profile %s: %m", path);
  const Bytes bytes = file->bytes;
  if (bytes.size < MIN_HEADER_SIZE || read64(bytes.data) != INDEXED_PROFILE_MAGIC)
    report_fatal("%s: not an indexed profile; convert it with llvm-profdata merge", path);
  const uint64_t version = read64(bytes.data + VERSION_OFFSET);
  if (!(version & CS_VERSION_FLAG))
    return;
  if ((uint32_t)version > MAX_VERSION)
    report_fatal("%s: profile version %u is not supported", path, (uint32_t)version);
  ProfileReader reader = {path, NEW_ARRAY(uint8_t, bytes.size), bytes.size, 0};
  memcpy(reader.data, bytes.data, bytes.size);
  exchange_profile_parts(&reader, (uint32_t)version);
  settings->cs_profile = (Bytes){reader.data, reader.size};
}

static void set_hash_flags(LLVMModuleRef module) {
  enum { HASH_OPERAND = 1 };
  FOR_EACH_FUNCTION (intrinsic, module) {
    if (!starts_with(name_of(intrinsic), "llvm.instrprof."))
      continue;
    for (LLVMUseRef use = LLVMGetFirstUse(intrinsic); use; use = LLVMGetNextUse(use)) {
      LLVMValueRef hash = LLVMGetOperand(LLVMGetUser(use), HASH_OPERAND);
      LLVMSetOperand(
          LLVMGetUser(use), HASH_OPERAND,
          LLVMConstInt(LLVMTypeOf(hash), LLVMConstIntGetZExtValue(hash) | CS_HASH_FLAG, false));
    }
  }
}

static void instrument_module(LLVMModuleRef module, LLVMTargetMachineRef machine) {
  // The pass appends a __llvm_profile_raw_version for an ordinary profile. The compiler has already
  // defined the one for a context-sensitive profile.
  LLVMValueRef last_variable = LLVMGetLastGlobal(module);
  run_passes(module, "pgo-instr-gen", machine);
  LLVMValueRef version =
      last_variable ? LLVMGetNextGlobal(last_variable) : LLVMGetFirstGlobal(module);
  set_hash_flags(module);
  run_passes(module, "instrprof", machine);
  LLVMDeleteGlobal(version);
}

static void apply_profile(Bytes profile, LLVMModuleRef module, LLVMTargetMachineRef machine) {
  const int descriptor = memfd_create("profile", MFD_CLOEXEC);
  if (descriptor < 0 || !write_all(descriptor, profile))
    worker_fail("cannot copy the context-sensitive profile: %m");
  set_llvm_option(format_string("-pgo-test-profile-file=/proc/self/fd/%d", descriptor));
  run_passes(module, "pgo-instr-use", machine);
  close(descriptor);
}

void run_cs_profile_passes(const Settings *settings, LLVMModuleRef module,
                           LLVMTargetMachineRef machine) {
  if (settings->generates_cs_profile)
    instrument_module(module, machine);
  else if (settings->cs_profile.size)
    apply_profile(settings->cs_profile, module, machine);
}
