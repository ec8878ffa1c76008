// Compiles GCC's IR through the linker plugin interface.
#pragma once

#include "tenon/resolver.h"

#include <stdint.h> // plugin-api.h needs it first

#include <plugin-api.h>

typedef enum ld_plugin_symbol_resolution PluginResolution;

typedef struct {
  const InputFile *file;         // a FILE_GCC_IR
  PluginResolution *resolutions; // by index in file->symbols
} PluginInput;

typedef VECTOR(PluginInput) PluginInputList;
typedef VECTOR(Bytes) PluginOutputList;

typedef struct {
  const Options *options;
  const char *output_path;
  PluginInputList inputs;
  bool needs_machine_code; // otherwise the objects of a -r link hold IR again
  bool is_partial;         // other runs compile the rest of the IR
} PluginJob;

// Runs the plugin once, and returns the ELF objects that it produces. Failure is fatal.
PluginOutputList run_gcc_plugin(const PluginJob *job);
