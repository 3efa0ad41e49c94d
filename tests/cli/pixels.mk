# The tests of pictures decode them with this program, so it is built along with the unit tests.
UNIT += $B/tests/cli/pixels
$B/tests/cli/pixels: $B/tests/cli/pixels.o ; $(LINK)
