// Writes the HTML map as one file: page/index.html, with its style, the data and its scripts in
// place of the comments that name them.
#include "map.h"

static const uint8_t frame[] = {
#embed "page/index.html"
};
static const uint8_t style[] = {
#embed "page/style.css"
};
static const uint8_t model[] = {
#embed "page/model.js"
};
static const uint8_t treemap[] = {
#embed "page/treemap.js"
};
static const uint8_t controls[] = {
#embed "page/page.js"
};

static const struct {
  const char *placeholder;
  Bytes text; // empty for the data
} parts[] = {
    {"/* style.css */", {style, sizeof style}},     {"/* data */", {}},
    {"/* model.js */", {model, sizeof model}},      {"/* treemap.js */", {treemap, sizeof treemap}},
    {"/* page.js */", {controls, sizeof controls}},
};

void write_html_map(FILE *stream, const LinkMap *map) {
  const uint8_t *rest = frame, *const end = frame + sizeof frame;
  for (size_t i = 0; i < COUNT_OF(parts); i++) {
    const size_t length = strlen(parts[i].placeholder);
    const uint8_t *place = memmem(rest, end - rest, parts[i].placeholder, length);
    fwrite(rest, 1, place - rest, stream);
    if (parts[i].text.size)
      fwrite(parts[i].text.data, 1, parts[i].text.size, stream);
    else
      write_page_data(stream, map);
    rest = place + length;
  }
  fwrite(rest, 1, end - rest, stream);
}
