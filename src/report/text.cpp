#include "base/text.h"

#include <algorithm>
#include <numeric>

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

// Cuts off the first so many characters.
std::string_view take(std::string_view& text, std::size_t width) {
  std::size_t end = 0;
  for (; end < text.size() && (width > 0 || (static_cast<unsigned char>(text[end]) & 0xc0U) == 0x80); ++end) {
    width -= (static_cast<unsigned char>(text[end]) & 0xc0U) == 0x80 ? 0U : 1U;
  }
  return std::exchange(text, text.substr(end)).substr(0, end);
}

// At spaces, and inside a word only if it is longer than a line.
std::vector<std::string> wrap(const std::string& text, std::size_t width) {
  std::vector<std::string> lines(1);
  for (std::string_view word : words(text)) {
    while (!word.empty()) {
      const std::string_view piece = take(word, width);
      if (!lines.back().empty() && width_of(lines.back()) + 1 + width_of(piece) > width) {
        lines.emplace_back();
      }
      lines.back().append(lines.back().empty() ? "" : " ").append(piece);
    }
  }
  return lines;
}

std::string wrap(const std::string& text) { return join(wrap(printable(text), page_width), "\n"); }

// Narrows the widest columns until the table fits. Results are never the widest.
void fit_to_page(std::vector<std::size_t>& widths) {
  while (std::accumulate(widths.begin(), widths.end(), 2 * (widths.size() - 1)) > page_width) {
    std::size_t& widest = *std::max_element(widths.begin(), widths.end());
    if (widest <= 1) {
      return;
    }
    widest = std::min(widest - 1, page_width);
  }
}

class TextRenderer {
 public:
  explicit TextRenderer(bool colour) : colour_(colour) {}

  std::string operator()(const Heading& heading) const { return styled("1", wrap(heading.text)); }
  std::string operator()(const Charts& /*charts*/) const { return ""; }
  std::string operator()(const Code& code) const { return "  " + printable(code.text); }

  std::string operator()(const Paragraph& paragraph) const {
    const std::string text = wrap(paragraph.text);
    return paragraph.tone == Paragraph::Tone::plain
               ? text
               : styled(paragraph.tone == Paragraph::Tone::notice ? "1;33" : "1", text);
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
    fit_to_page(widths);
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
    std::vector<std::vector<std::string>> cells;
    std::size_t height = 0;
    for (const std::string& cell : row) {
      const std::size_t width = widths[cells.size()];
      height =
          std::max(height, cells.emplace_back(width_of(cell) <= width ? std::vector{cell} : wrap(cell, width)).size());
    }
    std::vector<std::string> lines(height);
    for (std::size_t level = 0; level < height; ++level) {
      for (std::size_t index = 0; index < row.size(); ++index) {
        const std::string text = level < cells[index].size() ? cells[index][level] : "";
        const std::string padding(widths[index] - width_of(text), ' ');
        lines[level] += (table.columns[index].align == Table::Align::left ? text + padding : padding + text) + "  ";
      }
      lines[level].erase(lines[level].find_last_not_of(' ') + 1);
    }
    return join(lines, "\n");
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
    if (std::holds_alternative<Charts>(block)) {
      continue;
    }
    const auto* paragraph = std::get_if<Paragraph>(&block);
    joined = joined || std::holds_alternative<Code>(block) || (paragraph != nullptr && paragraph->continues);
    text += (joined ? "" : "\n") + std::visit(render, block) + "\n";
    joined = std::holds_alternative<Heading>(block);
  }
  return text;
}

}  // namespace nfsordma::report
