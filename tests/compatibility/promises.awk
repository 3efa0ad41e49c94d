# Turns each signature of a surface into what a caller may rely on, a line for each fact, so that a
# new parameter with a default, or a wider type, takes none away. Other lines are facts already.
function parameter(text,    word, at) {
    sub(/^ +/, "", text)
    if (text == "") return
    word = text
    sub(/[: ].*/, "", word)
    if (word ~ /^\*/) by_keyword = 1
    if (word == "*") return
    print name " takes " word
    if (!by_keyword) print name " takes " word " as argument " ++position
    at = index(text, " = ")
    if (at && substr(text, at + 3, 1) != "_") print name " has " word substr(text, at)
    if (!at && word !~ /^\*/) required++
}

!/^(fn|module) / { print; next }

{
    name = $2
    sub(/\(.*/, "", name)
    depth = position = required = by_keyword = quoted = 0
    part = ""
    for (i = index($0, "(") + 1; depth >= 0 && i <= length($0); i++) {
        c = substr($0, i, 1)
        if (c == "\"") quoted = !quoted
        if (!quoted) depth += (c ~ /[[({]/) - (c ~ /[])}]/)
        if (depth < 0 || (c == "," && depth == 0 && !quoted)) {
            parameter(part)
            part = ""
        } else {
            part = part c
        }
    }
    for (i = required; i <= 16; i++) print name " needs at most " i " arguments"
}
