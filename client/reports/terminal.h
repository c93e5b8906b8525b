#pragma once

#include <string>
#include <string_view>

#include "muster/v1/run.pb.h"

namespace muster {

// Colours text, or leaves it alone.
class Paint {
 public:
  explicit Paint(bool colour) : colour_(colour) {}

  std::string Bold(const std::string& text) const { return With("1", text); }
  std::string Faint(const std::string& text) const { return With("2", text); }
  std::string Bad(const std::string& text) const { return With("1;31", text); }
  std::string Doubtful(const std::string& text) const { return With("33", text); }
  // In the colour of that status.
  std::string As(v1::Status status, const std::string& text) const;
  // Users' text, made safe to print. It keeps its own colours if these are on.
  std::string Quote(std::string_view bytes) const;
  bool colour() const { return colour_; }

 private:
  std::string With(const char* code, const std::string& text) const;
  bool colour_;
};

// Standard output. Whatever users wrote must have been through Printable.
struct Terminal {
  // Whether lines can be redrawn.
  static bool IsInteractive();
  static Paint Colours();
  static int Rows();
  static void Print(std::string_view text);
  // From now on, since a report takes standard output.
  static void UseStandardError();

  // Names in MUSTER_TERMINAL, for an embedded run's runners, the terminal at which the user can
  // type to a debugger, if there is one. A debugger has it for as long as it holds an exclusive
  // flock on that path. No thread may have been started before.
  static void Lend();
  // Keeps debuggers off the terminal while it lives. It is false if one has the terminal.
  class Turn {
   public:
    Turn();
    Turn(const Turn&) = delete;
    ~Turn();
    explicit operator bool() const { return ours_; }

   private:
    bool ours_;
  };
};

// While it lives, GitHub Actions takes nothing that is printed for a workflow command.
class WorkflowCommandPause {
 public:
  WorkflowCommandPause();
  WorkflowCommandPause(const WorkflowCommandPause&) = delete;
  ~WorkflowCommandPause();

  bool on_github() const { return !token_.empty(); }
  // To be printed when the pause ends.
  void Queue(const std::string& commands) { commands_ += commands; }

 private:
  std::string token_;
  std::string commands_;
};

// The text without colour codes.
std::string Uncoloured(std::string text);

}  // namespace muster
