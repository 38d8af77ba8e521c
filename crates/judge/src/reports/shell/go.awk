# Copies the output of `go test -json` to a file, and prints it in the style that the user asked for: json, verbose
# or plain. Go's own plain output shows only the tests that failed, and a line for each package.

# The value of a string field, as JSON has it. Inside a value every quote is escaped, so a name matches only a field.
function field(name) {
    if (!match($0, "\"" name "\":\"([^\"\\\\]|\\\\.)*\"")) return ""
    return substr($0, RSTART + length(name) + 4, RLENGTH - length(name) - 5)
}

function unescape(text,    plain, at, letter, code, i) {
    plain = ""
    while ((at = index(text, "\\")) > 0) {
        plain = plain substr(text, 1, at - 1)
        letter = substr(text, at + 1, 1)
        text = substr(text, at + 2)
        if (letter == "u") {
            code = 0
            for (i = 1; i <= 4; i++) code = code * 16 + index("0123456789abcdef", substr(text, i, 1)) - 1
            plain = plain (code > 0 && code < 128 ? sprintf("%c", code) : "?")
            text = substr(text, 5)
        } else {
            plain = plain (letter == "n" ? "\n" : letter == "t" ? "\t" : letter == "r" ? "\r" : letter)
        }
    }
    return plain text
}

function release(key, show,    i) {
    for (i = 1; i <= count[key]; i++) {
        if (show) printf "%s", unescape(held[key, i])
        delete held[key, i]
    }
    delete count[key]
}

{
    print > (ENVIRON["CALLBOARD_COPY"])
    if (style == "json" || $0 !~ /^[{]/) {
        print
        fflush()
        next
    }
    action = field("Action")
    package = field("Package")
    test = field("Test")
    text = field("Output")
    key = package " " test
    if (style == "verbose" || test ~ /^Benchmark/) {
        printf "%s", unescape(text)
    } else if (test == "") {
        # A test that was running when its package died has no end of its own.
        if (text ~ /^FAIL\\t/) for (key in count) if (index(key, package " ") == 1) release(key, 1)
        if (text != "PASS\\n") printf "%s", unescape(text)
    } else if (action == "pass" || action == "skip" || action == "fail") {
        release(key, action == "fail")
    } else if (text != "" && text !~ /^=== /) {
        held[key, ++count[key]] = text
    }
    if (action != "output") fflush()
}
