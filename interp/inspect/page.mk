# The files in interp/inspect/page become C strings in the library; see picture_page.h.
PAGE := interp/inspect/page
PAGE_STRINGS := $B/$(PAGE)_html.c $B/$(PAGE)_css.c $B/$(PAGE)_js.c
OBJECTS += $(PAGE_STRINGS:.c=.o)
$B/internal.a: $(PAGE_STRINGS:.c=.o)

$B/$(PAGE)_html.c: $(PAGE)/page.html
$B/$(PAGE)_css.c: $(PAGE)/page.css
$B/$(PAGE)_js.c: $(PAGE)/elements.js $(PAGE)/cards.js $(PAGE)/page.js
$(PAGE_STRINGS):
	$(STEP) { echo 'const char $(basename $(@F))[] = ""' && \
	    od -An -v -to1 $^ | sed 's/  */\\/g; s/\\$$//; s/.*/"&"/' && echo ';'; } >$@
