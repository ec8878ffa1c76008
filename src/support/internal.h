// What the files of src/support need from each other.
#pragma once

#include "tenon/support/files.h"

// Messages are held from diagnostics_hold until diagnostics_release, then sorted by item.
void diagnostics_hold();
void diagnostics_release();
void diagnostics_set_item(size_t item);
// In a new child: the parent's failure handler is not the child's to run.
void diagnostics_forget_parent();

// The last call before _exit: it may close every descriptor.
void leave_teardown_to_helper();

// The mapped file with this identity, or null.
const MappedFile *find_mapped_file(uint64_t device, uint64_t inode);
