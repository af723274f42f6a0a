// Joins protobuf's streams and parsers to ours.
#pragma once

#include "llvm/Support/raw_ostream.h"

#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>

namespace amp {

struct StreamSink : google::protobuf::io::CopyingOutputStream {
  explicit StreamSink(llvm::raw_ostream &stream) : stream(stream) {}
  bool Write(const void *bytes, int size) override {
    stream.write(static_cast<const char *>(bytes), size);
    return true;
  }
  llvm::raw_ostream &stream;
};

/// Keeps what a text parser first complains of.
struct FirstError : google::protobuf::io::ErrorCollector {
  void RecordError(int at, google::protobuf::io::ColumnNumber,
                   absl::string_view message) override {
    if (!text.empty())
      return;
    line = at + 1;
    text = message;
  }
  int line = 0;
  std::string text;
};

} // namespace amp
