#include <fmt/core.h>

#include "base/text.h"
#include "report/document.h"

namespace nfsordma::report {
namespace {

constexpr std::string_view style_sheet = R"(
:root { color-scheme: light dark; }
body { font: 16px/1.5 system-ui, sans-serif; max-width: 62rem; margin: 2rem auto; padding: 0 1rem; }
h1 { font-size: 1.5rem; overflow-wrap: anywhere; }
h2 { font-size: 1.15rem; margin-top: 2rem; }
div, pre { overflow-x: auto; }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { padding: .25rem .6rem; text-align: left; border-bottom: 1px solid #8884; white-space: nowrap; }
.number { text-align: right; }
.notice { border-left: .3rem solid #e69f00; background: #e69f0022; padding: .6rem 1rem; }
)";

std::string escaped(const std::string& text) {
  std::string safe;
  for (const char letter : printable(text)) {
    const bool special = std::string_view("&<>\"'").find(letter) != std::string_view::npos;
    safe += special ? fmt::format("&#{};", static_cast<int>(letter)) : std::string(1, letter);
  }
  return safe;
}

struct HtmlRenderer {
  std::string operator()(const Heading& heading) const { return fmt::format("<h2>{}</h2>", escaped(heading.text)); }
  std::string operator()(const Code& code) const { return fmt::format("<pre>{}</pre>", escaped(code.text)); }

  std::string operator()(const Paragraph& paragraph) const {
    return fmt::format("<p{}>{}</p>", paragraph.tone == Paragraph::Tone::notice ? " class=\"notice\"" : "",
                       escaped(paragraph.text));
  }

  std::string operator()(const Table& table) const {
    const auto cell = [&](std::string_view tag, std::size_t column, const std::string& text) {
      return fmt::format("<{0}{1}>{2}</{0}>", tag,
                         table.columns[column].align == Table::Align::right ? " class=\"number\"" : "", escaped(text));
    };
    std::string html = "<div><table>\n<tr>";
    for (std::size_t column = 0; column < table.columns.size(); ++column) {
      html += cell("th", column, table.columns[column].title);
    }
    for (const auto& row : table.rows) {
      html += "</tr>\n<tr>";
      for (std::size_t column = 0; column < table.columns.size(); ++column) {
        html += cell("td", column, column < row.size() ? row[column] : "");
      }
    }
    return html + "</tr>\n</table></div>";
  }
};

}  // namespace

std::string render_html(const Document& document) {
  std::string html = fmt::format(
      "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
      "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
      "<title>{0}</title>\n<style>{1}</style>\n</head>\n<body>\n<h1>{0}</h1>\n",
      escaped(document.title), style_sheet);
  for (const Block& block : document.blocks) {
    html += std::visit(HtmlRenderer{}, block) + "\n";
  }
  return html + "</body>\n</html>\n";
}

}  // namespace nfsordma::report
