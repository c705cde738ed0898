#include "base/text.h"

#include <algorithm>

#include <fmt/core.h>

#include "report/document.h"

namespace nfsordma::report {
namespace {

constexpr std::size_t page_width = 100;

// In characters, which are columns for all but East Asian scripts.
std::size_t width_of(std::string_view text) {
  return static_cast<std::size_t>(
      std::count_if(text.begin(), text.end(), [](unsigned char byte) { return (byte & 0xc0U) != 0x80; }));
}

std::string wrap(const std::string& text) {
  std::string wrapped;
  std::size_t column = 0;
  for (const std::string_view word : words(text)) {
    if (column > 0) {
      const bool fits = column + 1 + width_of(word) <= page_width;
      wrapped += fits ? ' ' : '\n';
      column = fits ? column + 1 : 0;
    }
    wrapped += word;
    column += width_of(word);
  }
  return wrapped;
}

class TextRenderer {
 public:
  explicit TextRenderer(bool colour) : colour_(colour) {}

  std::string operator()(const Heading& heading) const { return styled("1", printable(heading.text)); }
  std::string operator()(const Code& code) const { return "  " + printable(code.text); }

  std::string operator()(const Paragraph& paragraph) const {
    const std::string text = wrap(printable(paragraph.text));
    return paragraph.tone == Paragraph::Tone::notice ? styled("1;33", text) : text;
  }

  std::string operator()(const Table& table) const {
    std::vector<std::vector<std::string>> rows(1);
    for (const Table::Column& column : table.columns) {
      rows.front().push_back(column.title);
    }
    rows.insert(rows.end(), table.rows.begin(), table.rows.end());

    std::vector<std::size_t> widths(table.columns.size());
    for (auto& row : rows) {
      row.resize(widths.size());
      for (std::size_t index = 0; index < row.size(); ++index) {
        row[index] = printable(row[index]);
        widths[index] = std::max(widths[index], width_of(row[index]));
      }
    }
    std::vector<std::string> lines;
    lines.reserve(rows.size());
    for (const auto& row : rows) {
      lines.push_back(line_of(row, table, widths));
    }
    lines.front() = styled("4", lines.front());
    return join(lines, "\n");
  }

 private:
  static std::string line_of(const std::vector<std::string>& row, const Table& table,
                             const std::vector<std::size_t>& widths) {
    std::string line;
    for (std::size_t index = 0; index < row.size(); ++index) {
      const std::string padding(widths[index] - width_of(row[index]), ' ');
      line += (table.columns[index].align == Table::Align::left ? row[index] + padding : padding + row[index]) + "  ";
    }
    return line.substr(0, line.find_last_not_of(' ') + 1);
  }

  std::string styled(std::string_view style, const std::string& text) const {
    return colour_ ? fmt::format("\x1b[{}m{}\x1b[0m", style, text) : text;
  }

  bool colour_;
};

}  // namespace

std::string render_text(const Document& document, bool colour) {
  const TextRenderer render(colour);
  bool joined = document.title.empty();
  std::string text = joined ? "" : render(Heading{document.title}) + "\n";
  for (const Block& block : document.blocks) {
    const auto* paragraph = std::get_if<Paragraph>(&block);
    joined = joined || std::holds_alternative<Code>(block) || (paragraph != nullptr && paragraph->continues);
    text += (joined ? "" : "\n") + std::visit(render, block) + "\n";
    joined = std::holds_alternative<Heading>(block);
  }
  return text;
}

}  // namespace nfsordma::report
