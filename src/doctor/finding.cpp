#include "doctor/finding.h"

#include "base/ranges.h"
#include "base/text.h"

namespace nfsordma::doctor {

Finding& Finding::seen(const Evidence& one) {
  evidence.push_back(one);
  return *this;
}

Finding& Finding::seen(const host::Line& line) { return seen(line.where(), replace_all(trim(line.text), "\t", " ")); }

Finding& Finding::advise(const std::string& sentences) {
  advice += (advice.empty() ? "" : " ") + sentences;
  return *this;
}

Finding& Finding::run(const std::string& command) {
  commands.push_back(command);
  return *this;
}

Finding& Finding::run(std::initializer_list<std::string> arguments) { return run(shell_command(arguments)); }

// A shell could not be given a control character, so a tab is spelled as sed spells it.
Finding& Finding::rewrite(const host::Line& line, const std::string& text) {
  if (mentions(line.text, {host::redacted})) {
    return advise("Change {} to the line that follows, but keep what {} stands for: {}", line.where(), host::redacted,
                  trim(text));
  }
  std::string escaped = text.substr(0, text.find_last_not_of('\r') + 1);
  for (const auto& [plain, spelled] : {std::pair{"\\", "\\\\"}, {"|", "\\|"}, {"&", "\\&"}, {"\t", "\\t"}}) {
    escaped = replace_all(escaped, plain, spelled);
  }
  return run({"sed", "-i", "--follow-symlinks", fmt::format("{}s|.*|{}|", line.number, escaped), line.file});
}

Finding& Finding::on_server() {
  end = End::server;
  return *this;
}

std::string Finding::fix() const {
  std::vector<std::string> lines;
  if (!advice.empty()) {
    lines.push_back("# " + printable(advice));
  }
  std::transform(commands.begin(), commands.end(), std::back_inserter(lines), printable);
  return join(lines, "\n");
}

Error Finding::as_error(Exit exit) const {
  // An error's message follows "nfsordma: ", so it is no sentence. A word such as "RDMA" keeps its capital.
  std::string message = summary.substr(0, summary.find_last_not_of('.') + 1);
  if (message.size() > 1 && std::isupper(static_cast<unsigned char>(message[1])) == 0) {
    message[0] = lower_case(message)[0];
  }
  const std::string lead = end == End::server ? " On the server, run: " : " Run: ";
  const std::string fix = commands.empty() ? advice : advice + lead + join(commands, " && ");
  return {exit, message, std::string(trim(fix))};
}

Finding& Findings::add_summary(Status status, std::string summary) {
  return all_.emplace_back(Finding{.status = status, .summary = std::move(summary)});
}

bool Findings::has(Status status) const {
  return any_of(all_, [&](const Finding& each) { return each.status == status; });
}

std::vector<Finding> Findings::take(const std::string& id, End about) {
  for (Finding& finding : all_) {
    finding.id = id;
    if (about == End::server) {
      finding.on_server();
    }
  }
  return std::move(all_);
}

void sort_by_status(std::vector<Finding>& findings) {
  std::stable_sort(findings.begin(), findings.end(), [](const Finding& left, const Finding& right) {
    return std::pair(left.weight(), left.status) < std::pair(right.weight(), right.status);
  });
}

void ignore(std::vector<Finding>& findings, const std::vector<std::string>& ids) {
  for (Finding& finding : findings) {
    finding.is_ignored = finding.status != Status::pass && contains(ids, finding.id);
  }
  sort_by_status(findings);
}

Exit exit_status(const std::vector<Finding>& findings) {
  if (any_of(findings, [](const Finding& each) { return each.weight() == Status::fail; })) {
    return Exit::failed;
  }
  const bool judged_nothing = all_of(findings, [](const Finding& each) { return each.status == Status::unknown; });
  return judged_nothing ? Exit::cannot_test : Exit::ok;
}

}  // namespace nfsordma::doctor
