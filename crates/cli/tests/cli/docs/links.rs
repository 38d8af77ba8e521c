//! Links between pages lead somewhere.

use pulldown_cmark::TagEnd;

use super::*;

/// The anchors of a page's headings, as GitHub spells them.
fn anchors(page: &Page) -> Vec<String> {
    let (mut anchors, mut heading) = (Vec::new(), String::new());
    for (_, event) in page.events() {
        match event {
            Event::Start(Tag::Heading { .. }) => heading.clear(),
            Event::Text(text) | Event::Code(text) => heading.push_str(&text),
            Event::End(TagEnd::Heading(_)) => anchors.push(
                heading
                    .to_lowercase()
                    .replace(' ', "-")
                    .replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), ""),
            ),
            _ => {}
        }
    }
    anchors
}

fn broken(page: &Page) -> Vec<String> {
    let leads_somewhere = |link: &str| {
        let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
        let path = if file.is_empty() { page.path.clone() } else { page.path.with_file_name("").join(file) };
        path.exists()
            && (anchor.is_empty() || anchors(&Page::read(&path)).iter().any(|known| known == anchor))
    };
    let links = page.events().filter_map(|(place, event)| match event {
        Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => Some((place, dest_url)),
        _ => None,
    });
    let broken = links.filter(|(_, link)| !link.contains(':') && !leads_somewhere(link));
    broken.map(|(place, link)| format!("{place}: {link} leads nowhere")).collect()
}

#[test]
fn every_relative_link_and_anchor_leads_somewhere() {
    assert_none(Page::all().iter().flat_map(broken).collect());
}

#[test]
fn a_missing_file_or_heading_is_found() {
    let text = "[a](nothing.md) [b](running.md#nothing) ![c](nothing.svg) [fine](running.md#limits)".into();
    assert_eq!(broken(&Page { path: root().join("docs/page.md"), text }).len(), 3);
}
