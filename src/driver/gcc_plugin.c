// The linker's side of the plugin interface (https://gcc.gnu.org/wiki/whopr/driver).
//
// The plugin's `onload` receives a vector of callbacks and registers its hooks. The claim hook is
// called for each file. The all-symbols-read hook then asks for each symbol's resolution, runs
// GCC's lto-wrapper, and passes back the paths of the objects that GCC wrote.
//
// The plugin keeps global state and works only once, so each run has a process of its own. That
// process returns the objects in a memory file, each after its 8-byte size.

#include "gcc_plugin.h"
#include "tenon/elf_passes.h"
#include "tenon/gcc_ir.h"
#include "tenon/support/diagnostics.h"
#include "tenon/support/files.h"
#include "tenon/support/map.h"
#include "tenon/support/supervised_process.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

// From gold 1.11 on, the plugin leaves it to the linker to search the libraries again.
enum { GOLD_VERSION = 116 };

typedef enum ld_plugin_status PluginStatus;

// The callbacks have no context parameter.
static struct {
  PluginJob job;
  int result_descriptor;
  ld_plugin_claim_file_handler claim_file;
  ld_plugin_all_symbols_read_handler all_symbols_read;
  StringList object_paths;
} run;

static const char *describe_inputs() {
  const char *first = run.job.inputs.items[0].file->name;
  return run.job.inputs.count == 1
             ? first
             : format_string("%s and %zu more", first, run.job.inputs.count - 1);
}

static PluginStatus register_claim_file(ld_plugin_claim_file_handler handler) {
  run.claim_file = handler;
  return LDPS_OK;
}

static PluginStatus register_all_symbols_read(ld_plugin_all_symbols_read_handler handler) {
  run.all_symbols_read = handler;
  return LDPS_OK;
}

// The resolver already has the symbols, from read_gcc_ir.
static PluginStatus add_symbols(void *, int, const struct ld_plugin_symbol *) { return LDPS_OK; }

static PluginStatus get_symbols(const void *handle, int count, struct ld_plugin_symbol *symbols) {
  const PluginInput *input = handle;
  const ObjectFile *object = input->file->object;
  Map resolutions = {};
  for (uint32_t i = 0; i < input->file->symbol_count; i++)
    *map_string_slot(&resolutions, elf_symbol_name(object, object->first_global + i)) =
        &input->resolutions[i];
  for (int i = 0; i < count; i++) {
    const PluginResolution *resolution = map_find_string(&resolutions, symbols[i].name);
    if (!resolution)
      report_fatal("%s: the plugin reports the symbol %s, which is not in the IR's symbol table",
                   input->file->name, symbols[i].name);
    symbols[i].resolution = (int)*resolution;
  }
  return LDPS_OK;
}

static PluginStatus add_input_file(const char *path) {
  vector_push(&run.object_paths, copy_string(path, strlen(path)));
  return LDPS_OK;
}

[[gnu::format(printf, 2, 3)]] static PluginStatus report_message(int level, const char *format,
                                                                 ...) {
  va_list values;
  va_start(values, format);
  const char *text = format_string_list(format, values);
  va_end(values);
  if (level >= LDPL_ERROR)
    report_fatal("GCC's LTO of %s failed: %s", describe_inputs(), text);
  report_warning("GCC's LTO of %s: %s", describe_inputs(), text);
  return LDPS_OK;
}

static void load_plugin(const char *directory) {
  static const int output_types[] = {[OUTPUT_EXECUTABLE] = LDPO_EXEC,
                                     [OUTPUT_PIE] = LDPO_PIE,
                                     [OUTPUT_SHARED] = LDPO_DYN,
                                     [OUTPUT_RELOCATABLE] = LDPO_REL};
  const GccPluginOptions *plugin = &run.job.options->gcc_plugin;
  const struct ld_plugin_tv callbacks[] = {
      {LDPT_API_VERSION, {.tv_val = LD_PLUGIN_API_VERSION}},
      {LDPT_GOLD_VERSION, {.tv_val = GOLD_VERSION}},
      {LDPT_LINKER_OUTPUT, {.tv_val = output_types[run.job.options->output_kind]}},
      {LDPT_OUTPUT_NAME, {.tv_string = run.job.output_path}},
      {LDPT_MESSAGE, {.tv_message = report_message}},
      {LDPT_REGISTER_CLAIM_FILE_HOOK, {.tv_register_claim_file = register_claim_file}},
      {LDPT_REGISTER_ALL_SYMBOLS_READ_HOOK,
       {.tv_register_all_symbols_read = register_all_symbols_read}},
      {LDPT_ADD_SYMBOLS, {.tv_add_symbols = add_symbols}},
      {LDPT_GET_SYMBOLS, {.tv_get_symbols = get_symbols}},
      {LDPT_GET_SYMBOLS_V2, {.tv_get_symbols = get_symbols}},
      {LDPT_ADD_INPUT_FILE, {.tv_add_input_file = add_input_file}},
  };
  VECTOR(struct ld_plugin_tv) transfer_vector = {};
  vector_append(&transfer_vector, callbacks, COUNT_OF(callbacks));
  FOR_EACH (argument, &plugin->arguments) {
    // In a replay, the directory that GCC's driver chose for this file may not exist.
    const bool is_moved =
        run.job.options->report.reproduced_in && starts_with(*argument, "-fresolution=");
    const char *text =
        is_moved ? format_string("-fresolution=%s/symbols.res", directory) : *argument;
    vector_push(&transfer_vector, (struct ld_plugin_tv){LDPT_OPTION, {.tv_string = text}});
  }
  // Statics that cross partitions become globals, whose names are unique only within one run.
  static const char *const partial_options[] = {"-linker-output-known", "-flinker-output=nolto-rel",
                                                "-flto-partition=one"};
  for (size_t i = 0; run.job.is_partial && i < COUNT_OF(partial_options); i++)
    vector_push(&transfer_vector,
                (struct ld_plugin_tv){LDPT_OPTION, {.tv_string = partial_options[i]}});
  vector_push(&transfer_vector, (struct ld_plugin_tv){.tv_tag = LDPT_NULL});

  FOR_EACH (assignment, &plugin->environment)
    putenv((char *)*assignment);
  void *library = dlopen(plugin->path, RTLD_NOW);
  const ld_plugin_onload onload = library ? (ld_plugin_onload)dlsym(library, "onload") : nullptr;
  if (!onload)
    report_fatal("cannot load GCC's LTO plugin, which %s needs: %s",
                 run.job.inputs.items[0].file->name, dlerror());
  if (onload(transfer_vector.items) != LDPS_OK || !run.claim_file || !run.all_symbols_read)
    report_fatal("%s: the plugin failed to initialize", plugin->path);
}

// GCC opens its inputs by path. An input may have none (a pipe) or another (--reproduced-in, a
// member of a nested archive), so the plugin gets a copy. Returns whether it claimed the copy.
static bool claim_copy(const char *path, Bytes bytes, PluginInput *handle) {
  FILE *copy = fopen(path, "w+e");
  if (!copy || fwrite(bytes.data, 1, bytes.size, copy) != bytes.size || fflush(copy) != 0)
    report_fatal("cannot write %s: %m", path);
  int is_claimed = 0;
  const struct ld_plugin_input_file file = {path, fileno(copy), 0, (off_t)bytes.size, handle};
  const PluginStatus status = run.claim_file(&file, &is_claimed);
  fclose(copy);
  return status == LDPS_OK && is_claimed;
}

static void send_object(const char *path) {
  const int descriptor = open(path, O_RDONLY | O_CLOEXEC);
  struct stat status;
  bool is_sent =
      descriptor >= 0 && fstat(descriptor, &status) == 0 &&
      write(run.result_descriptor, &status.st_size, sizeof(uint64_t)) == sizeof(uint64_t);
  for (off_t offset = 0; is_sent && offset < status.st_size;)
    is_sent = sendfile(run.result_descriptor, descriptor, &offset, (size_t)status.st_size) > 0;
  if (!is_sent)
    report_fatal("cannot read %s, which GCC's LTO produced: %m", path);
  close(descriptor);
}

static void compile_inputs(void *, const char *directory) {
  load_plugin(directory);
  for (size_t i = 0; i < run.job.inputs.count; i++) {
    const InputFile *file = run.job.inputs.items[i].file;
    const char *path = format_string("%s/%zu-%s", directory, i,
                                     file_name_of(file->member ? file->member : file->path));
    if (!claim_copy(path, file->bytes, &run.job.inputs.items[i]))
      report_fatal("%s: %s does not accept the file", file->name, run.job.options->gcc_plugin.path);
  }
  // Under -r the plugin asks GCC for machine code if it has seen any object without IR.
  if (run.job.needs_machine_code)
    claim_copy(format_string("%s/native.o", directory),
               elf_wrap_binary("native", (Bytes){(const uint8_t *)"", 1}), nullptr);
  if (run.all_symbols_read() != LDPS_OK)
    report_message(LDPL_FATAL, "the plugin returned an error");
  FOR_EACH (path, &run.object_paths)
    send_object(*path);
}

static PluginOutputList receive_objects() {
  PluginOutputList objects = {};
  const size_t size = (size_t)lseek(run.result_descriptor, 0, SEEK_END);
  const uint8_t *data =
      size ? mmap(nullptr, size, PROT_READ, MAP_PRIVATE, run.result_descriptor, 0) : nullptr;
  if (data == MAP_FAILED)
    report_fatal("cannot read the objects of GCC's LTO: %m");
  close(run.result_descriptor);
  for (size_t offset = 0; offset < size; offset += sizeof(uint64_t) + read64(data + offset))
    vector_push(&objects, (Bytes){data + offset + sizeof(uint64_t), read64(data + offset)});
  return objects;
}

PluginOutputList run_gcc_plugin(const PluginJob *job) {
  run.job = *job;
  run.result_descriptor = memfd_create("gcc-lto-objects", MFD_CLOEXEC);
  if (run.result_descriptor < 0)
    report_fatal("cannot create a memory file for GCC's LTO: %m");
  const int status = run_supervised_process(compile_inputs, nullptr);
  if (WIFSIGNALED(status))
    report_fatal("GCC's LTO of %s failed: %s", describe_inputs(), strsignal(WTERMSIG(status)));
  if (status)
    exit_now(1); // the child has printed the error
  return receive_objects();
}
