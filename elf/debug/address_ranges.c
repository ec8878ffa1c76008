// Reads a unit's DW_AT_low_pc and DW_AT_high_pc, or its list in .debug_ranges (DWARF 4) or
// .debug_rnglists (DWARF 5). A discarded function has the tombstone address 0 there.
#include "debug/address_ranges.h"

typedef struct {
  DwarfUnit *unit;
  AddressRangeList code_ranges, ranges;
  ByteReader addresses; // .debug_addr
  uint64_t addresses_base;
  uint64_t base;
  bool is_base_discarded;
} RangeReader;

static int compare_ranges(const void *left, const void *right) {
  const AddressRange *a = left, *b = right;
  return a->start != b->start ? COMPARE(a->start, b->start) : COMPARE(a->end, b->end);
}

static void sort_and_join(AddressRangeList *ranges) {
  vector_sort(ranges, compare_ranges);
  size_t count = 0;
  FOR_EACH (range, ranges) {
    AddressRange *last = count ? &ranges->items[count - 1] : nullptr;
    if (last && range->start <= last->end)
      last->end = MAX(last->end, range->end);
    else
      ranges->items[count++] = *range;
  }
  ranges->count = count;
}

AddressRangeList list_code_ranges(const Layout *layout) {
  AddressRangeList ranges = {};
  FOR_EACH (output, &layout->sections)
    if ((*output)->flags & SHF_EXECINSTR && (*output)->size)
      vector_push(&ranges,
                  (AddressRange){(*output)->address, (*output)->address + (*output)->size});
  sort_and_join(&ranges);
  return ranges;
}

static int compare_with_range(const void *key, const void *item) {
  const uint64_t address = *(const uint64_t *)key;
  const AddressRange *range = item;
  return address < range->start ? -1 : address >= range->end;
}

static bool is_code_address(const RangeReader *reader, uint64_t address) {
  const AddressRangeList code = reader->code_ranges;
  return code.count &&
         bsearch(&address, code.items, code.count, sizeof *code.items, compare_with_range);
}

static void add_range(RangeReader *reader, uint64_t start, uint64_t end) {
  if (start < end && is_code_address(reader, start))
    vector_push(&reader->ranges, (AddressRange){start, end});
}

static void set_base(RangeReader *reader, uint64_t base) {
  reader->base = base;
  reader->is_base_discarded = base <= 1 && !is_code_address(reader, base);
}

static void add_relative_range(RangeReader *reader, uint64_t start, uint64_t end) {
  if (!reader->is_base_discarded)
    add_range(reader, reader->base + start, reader->base + end);
}

static uint64_t read_indexed_address(RangeReader *reader, uint64_t index) {
  reader->addresses.offset = reader->addresses_base + index * 8;
  return read_unsigned(&reader->addresses, 8);
}

static bool is_address_index(uint32_t form) {
  return form == DW_FORM_addrx || form == DW_FORM_GNU_addr_index ||
         (form >= DW_FORM_addrx1 && form <= DW_FORM_addrx4);
}

static uint64_t get_address(RangeReader *reader, DwarfValue value) {
  return is_address_index(value.form) ? read_indexed_address(reader, value.number) : value.number;
}

static void read_address_pairs(RangeReader *reader, ByteReader *list) {
  for (;;) {
    const uint64_t start = read_unsigned(list, 8), end = read_unsigned(list, 8);
    if (!start && !end)
      return;
    if (start == UINT64_MAX)
      set_base(reader, end);
    else
      add_relative_range(reader, start, end);
  }
}

static void read_range_list(RangeReader *reader, ByteReader *list) {
  for (uint64_t kind; (kind = read_unsigned(list, 1)) != DW_RLE_end_of_list;) {
    list->has_failed |= kind > DW_RLE_start_length;
    uint64_t start = kind <= DW_RLE_offset_pair ? read_uleb128(list) : read_unsigned(list, 8);
    if (kind < DW_RLE_offset_pair)
      start = read_indexed_address(reader, start);
    if (kind == DW_RLE_base_addressx || kind == DW_RLE_base_address)
      set_base(reader, start);
    else if (kind == DW_RLE_offset_pair)
      add_relative_range(reader, start, read_uleb128(list));
    else if (kind == DW_RLE_startx_endx)
      add_range(reader, start, read_indexed_address(reader, read_uleb128(list)));
    else if (kind == DW_RLE_start_end)
      add_range(reader, start, read_unsigned(list, 8));
    else
      add_range(reader, start, start + read_uleb128(list));
  }
}

static bool read_listed_ranges(RangeReader *reader, const DwarfDie *root) {
  const DwarfUnit *unit = reader->unit;
  const DwarfValue value = root->values[ATTRIBUTE_RANGES];
  ByteReader list = {.bytes =
                         unit->version < 5 ? unit->section->ranges : unit->section->range_lists,
                     .offset = value.number};
  if (value.form == DW_FORM_rnglistx) {
    const uint64_t base = get_number(root, ATTRIBUTE_RANGE_LISTS_BASE);
    list.offset = base + value.number * unit->offset_size;
    list.offset = base + read_unsigned(&list, unit->offset_size);
  }
  (unit->version < 5 ? read_address_pairs : read_range_list)(reader, &list);
  return !list.has_failed;
}

AddressRangeList read_unit_ranges(DwarfUnit *unit, AddressRangeList code_ranges) {
  DwarfDie root;
  if (!read_die(unit, unit->root_offset, &root))
    return (AddressRangeList){};
  RangeReader reader = {.unit = unit,
                        .code_ranges = code_ranges,
                        .addresses = {.bytes = unit->section->addresses},
                        .addresses_base = get_number(&root, ATTRIBUTE_ADDRESSES_BASE)};
  if (has_attribute(&root, ATTRIBUTE_LOW_PC))
    reader.base = get_address(&reader, root.values[ATTRIBUTE_LOW_PC]);
  bool is_valid = true;
  if (has_attribute(&root, ATTRIBUTE_RANGES)) {
    is_valid = read_listed_ranges(&reader, &root);
  } else if (has_attribute(&root, ATTRIBUTE_HIGH_PC)) {
    const DwarfValue high = root.values[ATTRIBUTE_HIGH_PC];
    const bool is_length = high.form != DW_FORM_addr && !is_address_index(high.form);
    add_range(&reader, reader.base, get_address(&reader, high) + (is_length ? reader.base : 0));
  }
  if (!is_valid || reader.addresses.has_failed)
    report_malformed_unit(unit, root.offset, "the unit's address ranges are malformed");
  sort_and_join(&reader.ranges);
  return reader.ranges;
}
