#include "client/reports/terminal.h"

#include <fcntl.h>
#include <re2/re2.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <random>

#include "absl/strings/str_cat.h"
#include "common/base/files.h"
#include "common/base/text.h"

namespace muster {
namespace {

int output = STDOUT_FILENO;
int lent = -1;  // Opened anew, since a lock on an inherited descriptor would be the shell's too.

}  // namespace

void Terminal::UseStandardError() { output = STDERR_FILENO; }

std::string Paint::With(const char* code, const std::string& text) const {
  return colour_ && !text.empty() ? absl::StrCat("\x1b[", code, "m", text, "\x1b[0m") : text;
}

std::string Paint::As(v1::Status status, const std::string& text) const {
  if (status == v1::STATUS_PASSED) return With("1;32", text);
  if (status == v1::STATUS_FAILED) return Bad(text);
  return status > v1::STATUS_FAILED ? Doubtful(text) : text;
}

std::string Paint::Quote(std::string_view bytes) const {
  if (!colour_) return Printable(Uncoloured(std::string(bytes)));
  static const LazyRE2 kUpToColour = {"(?s)(.*?)(\x1b\\[[0-9;]*m)", RE2::Latin1};
  re2::StringPiece rest(bytes.data(), bytes.size());
  std::string quoted, text, code;
  while (RE2::Consume(&rest, *kUpToColour, &text, &code)) quoted += Printable(text) + code;
  return quoted + Printable({rest.data(), rest.size()}) + (code.empty() ? "" : "\x1b[0m");
}

bool Terminal::IsInteractive() {
  // Some CI systems give a job a terminal, and keep all that is drawn on it.
  return isatty(output) != 0 && GetEnv("TERM") != "dumb" && GetEnv("CI").empty();
}

Paint Terminal::Colours() {
  return Paint(isatty(output) != 0 && GetEnv("TERM") != "dumb" && GetEnv("NO_COLOR").empty());
}

int Terminal::Rows() {
  winsize size{};
  return ioctl(output, TIOCGWINSZ, &size) == 0 && size.ws_row > 0 ? size.ws_row : 24;
}

void Terminal::Print(std::string_view text) { WriteAll(output, text); }

void Terminal::Lend() {
  unsetenv("MUSTER_TERMINAL");
  const pid_t foreground = tcgetpgrp(STDIN_FILENO);
  const char* path = ttyname(STDIN_FILENO);
  if (path == nullptr || isatty(output) == 0 || !GetEnv("CI").empty() ||
      (foreground > 0 && foreground != getpgrp())) {
    return;
  }
  lent = open(path, O_RDWR | O_NOCTTY | O_CLOEXEC);
  if (lent >= 0) setenv("MUSTER_TERMINAL", path, 1);
}

Terminal::Turn::Turn()
    : ours_(lent < 0 || flock(lent, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK) {}

Terminal::Turn::~Turn() {
  if (lent >= 0) flock(lent, LOCK_UN);
}

WorkflowCommandPause::WorkflowCommandPause() {
  if (GetEnv("GITHUB_ACTIONS").empty()) return;
  std::random_device random;
  for (int part = 0; part < 4; ++part) absl::StrAppend(&token_, absl::Hex(random()));
  Terminal::Print("::stop-commands::" + token_ + "\n");
}

WorkflowCommandPause::~WorkflowCommandPause() {
  if (!token_.empty()) Terminal::Print("::" + token_ + "::\n" + commands_);
}

std::string Uncoloured(std::string text) {
  static const LazyRE2 kColour = {"\x1b\\[[0-9;]*m", RE2::Latin1};
  if (text.find('\x1b') != std::string::npos) RE2::GlobalReplace(&text, *kColour, "");
  return text;
}

}  // namespace muster
