//! The names that an import brings into a file.

use super::language::Language;
use super::outline::Item;
use super::source::Source;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Binding {
    /// `*` for all the names of a module, and `_` for an import that is there only for its effects.
    pub name: String,
    /// What the name stands for.
    pub origin: String,
}

pub fn bindings(source: &Source, import: &Item) -> Vec<Binding> {
    let normal = source.normal(&import.body);
    let (module, list) = match source.language {
        Language::Python => normal.split_once(" import ").unwrap_or(("", &normal)),
        Language::JavaScript => {
            let parts = normal.rsplit_once(" from ").or_else(|| normal.split_once(" = "));
            parts.map_or(("", normal.as_str()), |(list, module)| (module, list))
        }
        Language::Rust => {
            normal.split_once(" { ").unwrap_or_else(|| normal.rsplit_once(": : ").unwrap_or(("", &normal)))
        }
        _ => ("", normal.as_str()),
    };
    let entries: Vec<&str> = match source.language {
        Language::Go => regex!(r#"([\w.]+ )?"[^"]*""#).find_iter(list).map(|entry| entry.as_str()).collect(),
        _ => list.split([',', '{', '}', '(', ')', ';']).collect(),
    };
    let module = module.trim_end_matches([':', ' ']);
    let binding = |entry: &str| {
        let entry = regex!(r"^\s*(1 )?((import|const|let|var|type)\b\s*)*").replace(entry, "");
        let mut names = regex!(r"[\w$*]+").find_iter(&entry).map(|name| name.as_str());
        // `import a.b` binds `a` in Python, and a name before the path is an alias in Go.
        let is_first = match source.language {
            Language::Python => !entry.contains(" as "),
            Language::Go => !entry.starts_with('"'),
            _ => false,
        };
        let name = if is_first { names.next() } else { names.last() }?;
        Some(Binding { name: name.to_owned(), origin: format!("{module} {}", entry.trim()) })
    };
    entries.into_iter().filter_map(binding).collect()
}
