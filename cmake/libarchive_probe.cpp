#include "parsers/input/archive_parts.h"

int main() {
  archive* reader = archive_read_new();
  kprof::support_tar_and_zip(reader);
  kprof::support_xz_and_bzip2(reader);
  return archive_read_open_filename(reader, "", 1);
}
