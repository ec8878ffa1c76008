// Lists the code that the linker added, for maps.

#include "synthetics.h"

void elf_for_each_stub(const ElfLink *link, StubVisitor *visit, void *context) {
  FOR_EACH (local, &link->synthetics->locals)
    if (local->type == STT_FUNC)
      visit(context, local->name, local->section, local->offset, local->size);
}
