#pragma once

#include <map>
#include <string>

namespace muster {

// Which branch of each project is its main one, whose pushes are evidence and may use ROCm.
struct MainBranches {
  const std::string& Of(const std::string& project) const {
    const auto own = by_project.find(project);
    return own == by_project.end() ? usual : own->second;
  }

  std::string usual = "main";
  std::map<std::string, std::string> by_project;
  // An embedded coordinator has no configuration of its own, so it takes the client's word.
  bool as_submitted = false;
};

}  // namespace muster
