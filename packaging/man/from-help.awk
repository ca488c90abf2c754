# Reads a program's --help and then a page's template, and prints the page. In the template, a line
# @SYNOPSIS@, @TEXT@, @OPTIONS@, @STATUS@ or @SETTINGS@ stands for that part of the help.

function escape(text,    out, i, c) {
    for (i = 1; i <= length(text); i++) {
        c = substr(text, i, 1)
        out = out (c == "\\" ? "\\e" : c in glyph ? glyph[c] : c)
    }
    return out
}

function add(line) {
    parts[part] = parts[part] line "\n"
}

# Text may start with a dot, which would make it a request.
function add_text(text) {
    sub(/^ +/, "", text)
    if (text != "")
        add((text ~ /^\./ ? "\\&" : "") escape(text))
}

# A row is a name, and then its meaning after two spaces or more.
function add_row(request, row,    gap) {
    sub(/^ +/, "", row)
    gap = index(row "  ", "  ")
    add(request "\\fB" escape(substr(row, 1, gap - 1)) "\\fR")
    add_text(substr(row, gap))
}

BEGIN {
    glyph["-"] = "\\-"; glyph["'"] = "\\(aq"; glyph["`"] = "\\(ga"
    glyph["~"] = "\\(ti"; glyph["^"] = "\\(ha"
}

NR != FNR {
    name = substr($0, 2, length($0) - 2)
    if ($0 !~ /^@[A-Z]+@$/) {
        sub(/@VERSION@/, version)
        print
    } else if (name in parts) {
        printf "%s", parts[name]
    } else {
        print FILENAME ": --help has nothing for " $0 > "/dev/stderr"
        exit 1
    }
    next
}

/^$/ { part = ""; next }
/^Options:$/ { next }
/^Usage:$/ { part = "SYNOPSIS"; next }
sub(/^usage: /, "  trainer-") { part = "SYNOPSIS" }
sub(/^Exit status: /, "") { part = "STATUS" }
/^\[[a-z]/ { part = "SETTINGS"; add_row(".SS ", $0); next }

part == "SYNOPSIS" && /^  [^ ]/ { add(".HP 4"); add_text($0); next }
part == "SETTINGS" && /^  [^ ]/ { sub(/[^, ] /, "& "); add_row(".TP\n", $0); next }
/^  -/ { part = "OPTIONS"; add_row(".TP\n", $0); next }
part == "" { part = "TEXT"; add(".PP") }
{ add_text($0) }
