// Scripts among the input files that describe output sections.
#pragma once

#include "syntax.h"

// The extent of a Script at one moment.
typedef struct {
  Statement *last_statement;
  size_t output_count, rule_count;
} ScriptPosition;

ScriptPosition get_script_position(const Script *script);
// Takes the statements that were read since `start` out of the script.
void defer_statements(Script *script, ScriptPosition start);
// Puts them back, after all others.
void append_deferred_statements(Script *script);
