// Each worker serializes its remarks in memory and sends them to the linker, which writes them in
// the order of the partitions. The result therefore does not depend on the number of workers.

#include "remarks.h"
#include "llvm_setters.h"
#include "tenon/lowered.h"
#include "tenon/support/output_file.h"
#include "workers.h"

#include <stdio.h>
#include <unistd.h>

// A forked worker inherits these, but records only its own remarks.
static LLVMContextRef recorded_context;
static pid_t recording_process;

void start_recording_remarks(const Settings *settings, LLVMContextRef context) {
  const RemarkSettings *remarks = &settings->remarks;
  if (!(remarks->path || remarks->with_hotness || remarks->hotness_threshold) ||
      recording_process == getpid())
    return;
  recorded_context = context;
  recording_process = getpid();
  const char *error = llvm_set_remark_streamer(
      context, remarks->passes, remarks->format, remarks->with_hotness,
      remarks->hotness_threshold == AUTOMATIC_THRESHOLD ? nullptr : &remarks->hotness_threshold);
  if (error)
    worker_fail("--opt-remarks-passes=%s: %s", remarks->passes, error);
}

void send_recorded_remarks() {
  if (recording_process != getpid())
    return;
  Bytes bytes = {};
  bytes.data = (const uint8_t *)llvm_get_serialized_remarks(recorded_context, &bytes.size);
  if (bytes.size)
    post_result(RESULT_SERIALIZED_REMARKS, bytes);
}

static void write_yaml(const char *path, BytesList streams) {
  OutputFile *file = output_create(path, false);
  FOR_EACH (stream, &streams)
    fputs(without_marks((const char *)stream->data), output_stream(file));
  output_commit(file);
}

// A bitstream file has one string table, so streams cannot be concatenated. The names are lld's.
static void write_bitstreams(const char *path, BytesList streams) {
  write_whole_file(path, streams.count ? streams.items[0] : (Bytes){});
  for (size_t i = 1; i < streams.count; i++)
    write_whole_file(format_string("%s.thin.%zu.bitstream", path, i), streams.items[i]);
}

void write_remarks(const Settings *settings, ResultList results) {
  FOR_EACH (result, &results)
    if (result->kind == RESULT_REMARK)
      fprintf(stderr, "ld.tenon: remark: %s\n", without_marks((const char *)result->bytes.data));
  const RemarkSettings *remarks = &settings->remarks;
  if (remarks->path)
    (strings_equal(remarks->format, "yaml") ? write_yaml : write_bitstreams)(
        get_side_output_path(settings, remarks->path),
        results_of_kind(results, RESULT_SERIALIZED_REMARKS));
}
