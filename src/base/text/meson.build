core_sources += files(
  'amounts.c',
  'digits.c',
  'escape.c',
  'json.c',
  'lexer.c',
  'line_ends.c',
  'pattern.c',
  'plain_text.c',
  'quote.c',
  'short_numbers.c',
  'suggest.c',
  'wide_text.c',
)
