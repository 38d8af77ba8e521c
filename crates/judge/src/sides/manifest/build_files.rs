//! The test settings of manifests that cannot be split by key.

use std::collections::BTreeSet;

use roxmltree::{Document, Node};

use super::Manifest;
use crate::sides::language::Language;
use crate::sides::source::Source;

/// XML that is nested deeper than this is not parsed, since the parser recurses.
const DEEPEST_XML: usize = 64;

/// `None` if a version cannot be parsed.
pub fn keeps_test_settings(manifest: Manifest, old: &str, new: &str) -> Option<bool> {
    let modules = |text| -> BTreeSet<&str> {
        regex!(r"<module>[^<]*|add_subdirectory\s*\([^)]*")
            .find_iter(text)
            .map(|module| module.as_str())
            .collect()
    };
    Some(settings(manifest, old)? == settings(manifest, new)? && modules(old).is_subset(&modules(new)))
}

fn settings(manifest: Manifest, text: &str) -> Option<Vec<String>> {
    match manifest {
        _ if text.is_empty() => Some(Vec::new()),
        Manifest::SetupCfg => ini_sections(text),
        Manifest::Maven | Manifest::MsBuild => xml_elements(text),
        Manifest::Vite => statements(&Source::new(Language::JavaScript, text), regex!(r"\btest\b")),
        Manifest::Gradle => statements(
            &Source::new(Language::CLike, text),
            regex!(
                r"(?m)^.*(\b(test|Test|check|ignoreFailures|startParameter)\b|[a-z]Test\b|\btest(ing|Options)\b)"
            ),
        ),
        _ => statements(
            &Source::new(Language::Config, text),
            regex!(r"(?im)^.*((\b|_)(c|g)?test(s|ing)?(\b|_)|\breturn\s*\()"),
        ),
    }
}

fn ini_sections(text: &str) -> Option<Vec<String>> {
    let mut settings = Vec::new();
    let mut is_in_tests = None;
    for line in text.lines().filter(|line| !line.trim().is_empty() && !line.starts_with(['#', ';'])) {
        if line.starts_with('[') {
            is_in_tests = Some(regex!(r"test|tox|aliases|coverage").is_match(line.split_once(']')?.0));
        }
        if is_in_tests? || line.contains("pytest11") {
            settings.push(line.trim_end().to_owned());
        }
    }
    Some(settings)
}

/// Each statement in which `mark` is found, with the blocks that it opens.
fn statements(source: &Source, mark: &regex::Regex) -> Option<Vec<String>> {
    // Strings are searched too, as in `tasks.named("test")`, but comments are not.
    let mut text = source.text.as_bytes().to_vec();
    for comment in &source.comments {
        text[comment.clone()].fill(b' ');
    }
    let text = String::from_utf8(text).ok().filter(|_| source.is_balanced)?;
    let is_dependency =
        regex!(r"^\s*\w*(Implementation|implementation|RuntimeOnly|CompileOnly|Compile|api)\b");
    let mut statements = Vec::new();
    let mut end = 0;
    for found in mark.find_iter(&text) {
        if found.start() >= end && !is_dependency.is_match(found.as_str()) {
            end = source.find(found.start()..text.len(), b"\n").unwrap_or(text.len());
            statements.push(source.normal(&(found.start()..end)));
        }
    }
    Some(statements)
}

fn xml_elements(text: &str) -> Option<Vec<String>> {
    let mut depth = 0_usize;
    for mark in regex!(r"<[/\w]|/>").find_iter(text) {
        depth = if mark.as_str().contains('/') { depth.saturating_sub(1) } else { depth + 1 };
        if depth > DEEPEST_XML {
            return None;
        }
    }
    let document = Document::parse(text).ok()?;
    let inside = document.descendants().filter(is_test_element).flat_map(|element| element.descendants());
    let described = inside.filter(|node| node.is_element() && !node.has_tag_name("version")).map(|node| {
        let attributes: Vec<_> =
            node.attributes().map(|attribute| (attribute.name(), attribute.value())).collect();
        format!("{} {attributes:?} {}", node.tag_name().name(), node.text().unwrap_or_default().trim())
    });
    Some(described.collect())
}

fn is_test_element(node: &Node) -> bool {
    let name = node.tag_name().name();
    let is_runner =
        |child: Node| child.text().is_some_and(|id| id.contains("surefire") || id.contains("failsafe"));
    (regex!(r"Test|^test|\.test\.|^(surefire|failsafe)\.|^(skip\w*|argLine|RunSettings\w*)$").is_match(name)
        && !name.to_lowercase().ends_with("version"))
        || (name == "plugin" && node.children().any(is_runner))
        || (name == "Compile" && node.has_attribute("Remove"))
}
