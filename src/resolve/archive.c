// The archive format: GNU, thin and BSD.
//
// Each member follows a 60-byte header of text fields. GNU archives keep their index in a member
// named "/" and long names in one named "//"; a thin archive holds only those two, and names the
// other members' files. BSD archives put a long name at the start of the member's data. Their
// index is ignored: members that no index lists are read to see what they define.

#include "internal.h"
#include "tenon/support/diagnostics.h"
#include "tenon/support/files.h"

#include <ar.h>
#include <ctype.h>
#include <inttypes.h>

bool is_archive(Bytes bytes) {
  return bytes_start_with(bytes, ARMAG) || bytes_start_with(bytes, "!<thin>\n");
}

Archive *archive_open(const char *path, Bytes bytes) {
  Archive *archive = NEW(Archive);
  archive->path = path;
  archive->bytes = bytes;
  archive->is_thin = !bytes_start_with(bytes, ARMAG);
  return archive;
}

Archive *archive_of_files(InputFileList files) {
  Archive *archive = NEW(Archive);
  archive->path = "--start-lib";
  archive->is_listed = true;
  FOR_EACH (file, &files)
    vector_push(&archive->members, (Member){.file = *file});
  return archive;
}

// Reads the digits at the start of a field. Returns the character after them, or null if none.
static const char *read_decimal(const char *field, const char *end, uint64_t *value) {
  const char *next = field;
  for (*value = 0; next < end && isdigit((unsigned char)*next); next++)
    *value = *value * 10 + (uint64_t)(*next - '0');
  return next == field ? nullptr : next;
}

static const char *read_long_name(Member *member, const struct ar_hdr *header, Bytes long_names) {
  uint64_t offset;
  read_decimal(header->ar_name + 1, header->ar_date, &offset);
  if (offset >= long_names.size)
    return "has a name outside the table of long names";
  member->name = (const char *)long_names.data + offset;
  const char *end = memchr(member->name, '\n', long_names.size - offset);
  if (!end)
    return "has a name with no end";
  member->name_length = (uint32_t)(end - member->name) - (end > member->name && end[-1] == '/');
  return nullptr;
}

static const char *read_name(Member *member, const struct ar_hdr *header, Bytes long_names) {
  const char *field = header->ar_name;
  uint64_t length;
  if (field[0] == '/' && isdigit((unsigned char)field[1]))
    return read_long_name(member, header, long_names);
  if (memcmp(field, "#1/", 3) == 0 && read_decimal(field + 3, header->ar_date, &length)) {
    if (length > member->bytes.size)
      return "has a name longer than itself";
    member->name = (const char *)member->bytes.data;
    member->name_length = (uint32_t)strnlen(member->name, length);
    member->bytes = (Bytes){member->bytes.data + length, member->bytes.size - length};
    return nullptr;
  }
  length = sizeof header->ar_name;
  while (length && field[length - 1] == ' ')
    length--;
  member->name = field;
  member->name_length = (uint32_t)length - (length && field[length - 1] == '/');
  return nullptr;
}

typedef struct {
  uint64_t offset;
  Bytes long_names;
} Walk;

// Reads one header and moves past its member. `member` gets a name unless it is one of the tables.
static const char *step(Archive *archive, Walk *walk, Member *member) {
  const Bytes bytes = archive->bytes;
  if (!range_fits(walk->offset, sizeof(struct ar_hdr), bytes.size))
    return "is cut short: the archive is truncated";
  const struct ar_hdr *header = (const struct ar_hdr *)(bytes.data + walk->offset);
  uint64_t size;
  if (memcmp(header->ar_fmag, ARFMAG, 2) != 0 ||
      !read_decimal(header->ar_size, header->ar_fmag, &size))
    return "has a damaged header";
  const bool is_table = header->ar_name[0] == '/' && !isdigit((unsigned char)header->ar_name[1]);
  if (archive->is_thin && !is_table)
    size = 0;
  const uint64_t start = walk->offset + sizeof *header;
  if (!range_fits(start, size, bytes.size))
    return "ends past the end of the file: the archive is truncated";
  *member = (Member){.header_offset = walk->offset, .bytes = {bytes.data + start, size}};

  if (!is_table) {
    const char *problem = read_name(member, header, walk->long_names);
    if (problem)
      return problem;
    if (bytes_start_with((Bytes){(const uint8_t *)member->name, member->name_length}, "__.SYMDEF"))
      member->name = nullptr;
  } else if (header->ar_name[1] == '/') {
    walk->long_names = member->bytes;
  } else if (!archive->index_word_size) {
    archive->index_bytes = member->bytes;
    archive->index_word_size = memcmp(header->ar_name, "/SYM64/", 7) == 0 ? 8 : 4;
  }
  walk->offset = align_up(start + size, 2);
  return nullptr;
}

void archive_list_members(Archive *archive) {
  if (archive->is_listed)
    return;
  archive->is_listed = true;
  for (Walk walk = {.offset = SARMAG}; walk.offset < archive->bytes.size;) {
    Member member;
    const char *problem = step(archive, &walk, &member);
    if (problem) {
      report_error("%s: the member at offset %" PRIu64 " %s", archive->path, walk.offset, problem);
      archive->members.count = archive->index_word_size = 0;
      return;
    }
    if (member.name)
      vector_push(&archive->members, member);
  }
}

Bytes archive_first_member(Archive *archive) {
  Member member;
  for (Walk walk = {.offset = SARMAG}; !step(archive, &walk, &member);)
    if (member.name)
      return archive->is_thin ? archive_member_file(archive, &member)->bytes : member.bytes;
  return (Bytes){};
}

static int compare_member_offset(const void *offset, const void *member) {
  return COMPARE(*(const uint64_t *)offset, ((const Member *)member)->header_offset);
}

static Member *member_at(const Archive *archive, uint64_t offset) {
  if (!archive->members.count)
    return nullptr;
  return bsearch(&offset, archive->members.items, archive->members.count, sizeof(Member),
                 compare_member_offset);
}

static uint64_t index_word(const Archive *archive, size_t index) {
  const uint8_t *place = archive->index_bytes.data + index * archive->index_word_size;
  return archive->index_word_size == 8 ? __builtin_bswap64(read64(place))
                                       : __builtin_bswap32(read32(place));
}

// The index is a count, that many member offsets, then that many names.
static bool parse_index(Archive *archive) {
  const Bytes bytes = archive->index_bytes;
  const size_t words = bytes.size / archive->index_word_size;
  if (words == 0 || index_word(archive, 0) >= words)
    return false;
  const size_t count = index_word(archive, 0);
  const char *name = (const char *)bytes.data + (count + 1) * archive->index_word_size;
  const char *end = (const char *)bytes.data + bytes.size;
  vector_reserve(&archive->index, count);
  Member *member = nullptr;
  for (size_t i = 1; i <= count; i++) {
    if (!member || member->header_offset != index_word(archive, i))
      member = member_at(archive, index_word(archive, i));
    const char *terminator = memchr(name, '\0', (size_t)(end - name));
    if (!member || !terminator)
      return false;
    member->is_indexed = true;
    vector_push(&archive->index,
                (IndexEntry){.name = name, .member = (uint32_t)(member - archive->members.items)});
    name = terminator + 1;
  }
  return true;
}

void archive_read_index(Archive *archive) {
  if (archive->index_word_size && !parse_index(archive))
    report_error("%s: the archive's index is damaged, or the archive is truncated", archive->path);
}

// A thin archive names a member of an ordinary archive as "/name:offset".
static void open_nested_member(const struct ar_hdr *header, InputFile *file) {
  const char *colon = memchr(header->ar_name, ':', sizeof header->ar_name);
  uint64_t offset;
  if (!colon || !read_decimal(colon + 1, header->ar_date, &offset))
    return;
  Archive *nested = archive_open(file->member, file->bytes);
  if (!nested->is_thin)
    archive_list_members(nested);
  Member *member = member_at(nested, offset);
  if (member)
    *file = *archive_member_file(nested, member);
  else
    file->problem = "the thin archive is out of date: this archive has no such member";
  vector_free(&nested->members);
}

InputFile *archive_member_file(const Archive *archive, Member *member) {
  if (member->file)
    return member->file;
  InputFile *file = member->file = NEW(InputFile);
  file->path = archive->path;
  file->member = copy_string(member->name, member->name_length);
  if (archive->is_thin)
    file->member = path_beside(archive->path, file->member);
  file->name = format_string("%s(%s)", archive->path, file->member);
  file->bytes = member->bytes;
  if (!archive->is_thin)
    return file;
  const MappedFile *mapped = map_file(file->member);
  if (!mapped) {
    file->problem = format_string("cannot open this member of a thin archive: %m");
    return file;
  }
  file->bytes = mapped->bytes;
  if (is_archive(file->bytes))
    open_nested_member((const struct ar_hdr *)(archive->bytes.data + member->header_offset), file);
  return file;
}
