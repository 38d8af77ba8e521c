//! Which language a file is written in.

use super::paths;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    Python,
    Rust,
    /// TypeScript too.
    JavaScript,
    Go,
    Java,
    Kotlin,
    CSharp,
    Ruby,
    Php,
    Shell,
    /// C, and others with its comments and strings.
    CLike,
    /// Perl, and other programs whose comments start with `#`.
    Script,
    /// A program whose comments and strings are not known.
    OtherProgram,
    /// Data whose comments start with `#`.
    Config,
    Plain,
}

impl Language {
    /// By the extension, or else by the interpreter that the first line of `text` names.
    pub fn of(path: &str, text: &str) -> Self {
        match paths::extension(path) {
            "py" | "pyi" => Self::Python,
            "rs" => Self::Rust,
            "js" | "jsx" | "mjs" | "cjs" | "ts" | "tsx" | "mts" | "cts" => Self::JavaScript,
            "go" => Self::Go,
            "java" => Self::Java,
            "kt" | "kts" => Self::Kotlin,
            "cs" => Self::CSharp,
            "rb" => Self::Ruby,
            "php" => Self::Php,
            "sh" | "bash" | "zsh" | "bats" => Self::Shell,
            "c" | "h" | "cc" | "cpp" | "cxx" | "hpp" | "hh" | "m" | "mm" | "swift" | "scala" | "groovy"
            | "gradle" | "dart" | "zig" => Self::CLike,
            "pl" | "pm" | "t" | "r" | "R" | "jl" | "ex" | "exs" | "nim" | "cr" | "ps1" | "feature"
            | "robot" => Self::Script,
            "lua" | "hs" | "ml" | "fs" | "vb" | "clj" | "erl" | "elm" | "el" | "vim" | "tcl" | "phpt" => {
                Self::OtherProgram
            }
            "toml" | "yaml" | "yml" | "ini" | "cfg" | "mk" | "cmake" => Self::Config,
            "" => Self::of_interpreter(text),
            _ => Self::Plain,
        }
    }

    fn of_interpreter(text: &str) -> Self {
        let found = regex!(r"^#!.*\b(python|node|ruby|php|perl|(?:ba|da|z|k)?sh\b)").captures(text);
        match found.as_ref().map(|found| &found[1]) {
            None => Self::Plain,
            Some("python") => Self::Python,
            Some("node") => Self::JavaScript,
            Some("ruby") => Self::Ruby,
            Some("php") => Self::Php,
            Some("perl") => Self::Script,
            Some(_) => Self::Shell,
        }
    }

    pub fn is_program(self) -> bool {
        !matches!(self, Self::Config | Self::Plain)
    }

    /// Whether its tests can be found by name.
    pub fn has_outline(self) -> bool {
        self.is_program() && !matches!(self, Self::Shell | Self::CLike | Self::Script | Self::OtherProgram)
    }
}
