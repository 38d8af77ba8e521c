//! Reads JUnit XML, which most runners can write.

use std::collections::HashSet;
use std::io;
use std::path::Path;
use std::sync::LazyLock;

use callboard_core::verdict::{Process, TestResult, TestStatus};
use regex::Regex;
use roxmltree::{Document, Node, ParsingOptions};

use super::collector::Collector;
use super::files;

/// The parser recurses, so a document that is nested deeply enough would overflow the stack.
const MAX_DEPTH: usize = 64;

static ROOT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?s)\A\x{feff}?(\s|<\?.*?\?>|<!--.*?-->|<!DOCTYPE[^>]*>)*<testsuites?[\s>/]")
        .expect("a valid pattern")
});
static MARKUP: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?s)<!\[CDATA\[.*?\]\]>|<!--.*?-->|<\?.*?\?>|<([^>"']|"[^"]*"|'[^']*')*>"#)
        .expect("a valid pattern")
});
/// XML forbids these characters, but runners copy them from a test's name or output, bare or by number.
static CONTROL: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r"(?i)[\x00-\x08\x0b\x0c\x0e-\x1f]|&#0*([0-8]|1[124-9]|2\d|3[01]);|&#x0*([0-8bcef]|1[0-9a-f]);",
    )
    .expect("a valid pattern")
});

struct Case {
    name: String,
    result: TestResult,
}

/// Reads the reports among the XML files that the check wrote into the checkout.
///
/// Once a hooked runner has reported, such a file is most likely its own second report, or something that a test
/// made. Then only the places of Maven and Gradle count, and only files with tests that we have not seen.
pub fn read_written<'a>(paths: impl Iterator<Item = &'a Path>, collector: &mut Collector) {
    let seen: Option<HashSet<String>> =
        collector.report().map(|report| report.tests.values().map(|test| test.declared_as.clone()).collect());
    for path in paths {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        if seen.is_some() && !is_of_a_java_build(path, &name) {
            continue;
        }
        let is_report = match files::read_start(path, 8 << 10) {
            Ok(start) if start.contains('>') && !start.trim_end().ends_with("?>") => ROOT.is_match(&start),
            // A file that is empty or unreadable is taken for a report only if its name suggests one.
            _ => name.starts_with("TEST-") || name.contains("junit"),
        };
        if !is_report {
            continue;
        }
        match files::read(path).and_then(|text| parse(&text, path, collector)) {
            Ok(cases) if seen.as_ref().is_some_and(|seen| is_repeat(&cases, seen)) => {}
            Ok(cases) => add(cases, collector),
            Err(error) => collector.fault(format!("the report {} cannot be read: {error}", path.display())),
        }
    }
}

/// Reads a report that a shim asked for.
pub fn read(text: &str, collector: &mut Collector) -> io::Result<()> {
    let cases = parse(text, collector.checkout(), collector)?;
    add(cases, collector);
    Ok(())
}

fn is_of_a_java_build(path: &Path, name: &str) -> bool {
    let folder = path.parent().unwrap_or(path);
    let of_maven = folder.ends_with("surefire-reports") || folder.ends_with("failsafe-reports");
    let of_gradle = folder.parent().is_some_and(|parent| parent.ends_with("build/test-results"));
    name.starts_with("TEST-") && (of_maven || of_gradle)
}

/// Whether a hooked runner has reported these tests. `seen` has the names that its tests are declared as.
fn is_repeat(cases: &[Case], seen: &HashSet<String>) -> bool {
    cases.iter().all(|Case { result, .. }| {
        let is_java =
            result.file.as_ref().is_some_and(|file| file.ends_with(".java") || file.ends_with(".kt"));
        !is_java && seen.contains(&result.declared_as)
    })
}

fn add(cases: Vec<Case>, collector: &mut Collector) {
    collector.started();
    for Case { name, result } in cases {
        // These are how runners report a class or a file that failed as a whole.
        let is_whole =
            ["", "initializationError", "classMethod", &result.suite].contains(&result.declared_as.as_str());
        if is_whole && result.status == TestStatus::Failed {
            collector.unloaded(&result.suite, &result.output);
        } else {
            collector.test(&name, result);
        }
    }
}

fn parse(text: &str, report: &Path, collector: &Collector) -> io::Result<Vec<Case>> {
    let mut depth = 0_usize;
    for tag in MARKUP.find_iter(text).map(|tag| tag.as_str()) {
        if tag.starts_with("</") {
            depth = depth.saturating_sub(1);
        } else if !tag.starts_with("<!") && !tag.starts_with("<?") && !tag.ends_with("/>") {
            depth += 1;
        }
        if depth > MAX_DEPTH {
            return Err(io::Error::other("it is nested too deeply"));
        }
    }
    let text = CONTROL.replace_all(text, "\u{fffd}");
    let options = ParsingOptions { allow_dtd: true, ..ParsingOptions::default() };
    let document = Document::parse_with_options(&text, options).map_err(io::Error::other)?;
    let cases = document.descendants().filter(|node| node.has_tag_name("testcase"));
    Ok(cases.map(|node| case(node, report, collector)).collect())
}

fn case(node: Node<'_, '_>, report: &Path, collector: &Collector) -> Case {
    let title = node.attribute("name").unwrap_or_default();
    let class = node.attribute("classname").filter(|class| !class.is_empty());
    let suite = class.or_else(|| node.parent()?.attribute("name")).unwrap_or_default();
    // PHPUnit 9 gives the cases of a data provider only a suite such as `Class::method`.
    let suite = if class.is_none() { suite.split("::").next().unwrap_or(suite) } else { suite };
    let failures: Vec<_> = node
        .children()
        .filter(|child| child.has_tag_name("failure") || child.has_tag_name("error"))
        .collect();
    let skipped = node.children().find(|child| child.has_tag_name("skipped"));
    let status = match skipped.map(|skipped| skipped.attribute("type").unwrap_or_default()) {
        _ if !failures.is_empty() => TestStatus::Failed,
        Some("pytest.xfail" | "todo") => TestStatus::KnownFailure,
        Some(_) => TestStatus::Skipped,
        None if matches!(node.attribute("status"), Some("notrun" | "disabled" | "skipped")) => {
            TestStatus::Skipped
        }
        None => TestStatus::Passed,
    };
    let output = failures.iter().map(|failure| failure_text(*failure)).collect::<Vec<_>>().join("\n");
    let own = title.strip_prefix(suite).and_then(|rest| rest.strip_prefix('.')).unwrap_or(title);
    let name = if suite.is_empty() { own.to_owned() } else { format!("{suite}.{own}") };
    let declared_as = own.split(" with data set ").next().unwrap_or(own);
    let declared_as =
        declared_as.split(['(', '[', '{']).next().filter(|start| !start.is_empty()).unwrap_or(declared_as);
    let file = source_file(node, suite, report, collector);
    let result = TestResult {
        status,
        process: Process::Unknown,
        suite: suite.to_owned(),
        file,
        declared_as: declared_as.trim().to_owned(),
        output,
    };
    Case { name, result }
}

fn failure_text(failure: Node<'_, '_>) -> String {
    let message = failure.attribute("message").unwrap_or_default();
    let text = failure.text().unwrap_or_default();
    if text.contains(message) { text.to_owned() } else { format!("{message}\n{text}") }
}

/// The file that the report names, or else the one that Maven and Gradle expect for the class. Either may start from
/// any folder above the report.
fn source_file(node: Node<'_, '_>, class: &str, report: &Path, collector: &Collector) -> Option<String> {
    let class = class.split('$').next().unwrap_or(class).replace('.', "/");
    let candidates = match node.ancestors().find_map(|node| node.attribute("file")) {
        Some(file) => vec![file.to_owned()],
        None => vec![format!("src/test/java/{class}.java"), format!("src/test/kotlin/{class}.kt")],
    };
    let folders = report.ancestors().take_while(|folder| folder.starts_with(collector.checkout()));
    let mut paths = folders.flat_map(|folder| candidates.iter().map(|candidate| folder.join(candidate)));
    collector.relative(&paths.find(|path| path.is_file())?)
}
