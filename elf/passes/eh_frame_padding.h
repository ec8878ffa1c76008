// The DW_CFA_nop instructions with which assemblers pad the records of .eh_frame.
#pragma once

#include "passes/eh_frame.h"

// The size of a CIE, or of an FDE that has a function, without its trailing DW_CFA_nop
// instructions. It is `record->size` if the record cannot be decoded.
uint32_t get_unpadded_record_size(const InputSection *section, const EhRecord *record);
