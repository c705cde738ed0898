#pragma once

#include <string>
#include <variant>
#include <vector>

// A report before it has a format. All of its text is plain: each renderer escapes it in its own way.
namespace nfsordma::report {

struct Heading {
  std::string text;
};

struct Paragraph {
  enum class Tone { plain, notice };

  std::string text;
  Tone tone = Tone::plain;
  bool continues = false;  // In text, with no empty line before it.
};

// A command to paste, so it is never wrapped.
struct Code {
  std::string text;
};

struct Table {
  enum class Align { left, right };
  struct Column {
    std::string title;
    Align align = Align::left;
  };

  std::vector<Column> columns;
  std::vector<std::vector<std::string>> rows;
};

using Block = std::variant<Heading, Paragraph, Code, Table>;

struct Document {
  std::string title;
  std::vector<Block> blocks;
};

// Paragraphs are wrapped at 100 columns. `colour` adds ANSI styles.
std::string render_text(const Document& document, bool colour);

// One page that needs no other file.
std::string render_html(const Document& document);

}  // namespace nfsordma::report
