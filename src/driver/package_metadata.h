// The value of --package-metadata.
#pragma once

#include "option_table.h"

OptionAction set_package_metadata;
