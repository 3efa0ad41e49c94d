// picture_page.h: the files in page/, which page.mk builds into the program, the scripts as one.
#pragma once

extern const char page_html[], page_css[], page_js[];
