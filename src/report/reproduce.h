// The files that a link depends on.
#pragma once

#include "tenon/support/files.h"

// Every file read but the response files, which compilers make and delete.
MappedFileList files_read_by_link();
