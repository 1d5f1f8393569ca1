//! The order of web fragments (Servlet 6.1, section 8.2.2).

use crate::xml::Element;

/// A fragment's name and its `ordering` element.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Ordering {
    pub name: Option<String>,
    pub before: Vec<Slot>,
    pub after: Vec<Slot>,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Slot {
    Named(String),
    Others,
}

impl Ordering {
    pub fn is_constrained(&self) -> bool {
        !self.before.is_empty() || !self.after.is_empty()
    }

    fn is_among(&self, slots: &[Slot]) -> bool {
        slots.iter().any(|slot| matches!(slot, Slot::Named(name) if Some(name) == self.name.as_ref()))
    }
}

/// The indices of the fragments that take part, in order. On a contradiction: one of the fragments, and the cause.
pub(crate) fn order(absolute: Option<&[Slot]>, fragments: &[&Ordering]) -> Result<Vec<usize>, (usize, String)> {
    let Some(slots) = absolute else { return order_relatively(fragments) };
    let mut ordered = Vec::new();
    for slot in slots {
        for (index, fragment) in fragments.iter().enumerate() {
            let belongs = match slot {
                Slot::Named(_) => fragment.is_among(std::slice::from_ref(slot)),
                Slot::Others => !fragment.is_among(slots),
            };
            if belongs && !ordered.contains(&index) {
                ordered.push(index);
            }
        }
    }
    Ok(ordered)
}

fn order_relatively(fragments: &[&Ordering]) -> Result<Vec<usize>, (usize, String)> {
    let all = 0..fragments.len();
    for (index, fragment) in fragments.iter().enumerate() {
        if let Some(name) = &fragment.name
            && fragments[..index].iter().any(|other| other.name == fragment.name)
        {
            let remedy = "remove one of the jars, or give web.xml an <absolute-ordering>";
            return Err((index, format!("another jar's fragment is also named {name}; {remedy}")));
        }
    }
    let precedes =
        |a: usize, b: usize| fragments[b].is_among(&fragments[a].before) || fragments[a].is_among(&fragments[b].after);
    // What must precede a fragment that goes before the others goes before them too, and likewise after.
    let spread = |seeds: &dyn Fn(&Ordering) -> bool, pulls: &dyn Fn(usize, usize) -> bool| {
        let mut group: Vec<usize> = all.clone().filter(|&index| seeds(fragments[index])).collect();
        while let Some(next) = all.clone().find(|it| !group.contains(it) && group.iter().any(|&by| pulls(by, *it))) {
            group.push(next);
        }
        group
    };
    let early = spread(&|fragment| fragment.before.contains(&Slot::Others), &|member, other| precedes(other, member));
    let late = spread(&|fragment| fragment.after.contains(&Slot::Others), &|member, other| precedes(member, other));
    if let Some(&both) = early.iter().find(|index| late.contains(index)) {
        return Err((both, "the <ordering> elements put this fragment both before and after the others".to_owned()));
    }
    let mut waiting: Vec<usize> = all.clone().collect();
    waiting.sort_by_key(|index| (late.contains(index), !early.contains(index)));
    let mut ordered = Vec::new();
    while !waiting.is_empty() {
        let Some(at) = waiting.iter().position(|&next| !waiting.iter().any(|&other| precedes(other, next))) else {
            let names: Vec<&str> = waiting.iter().filter_map(|&index| fragments[index].name.as_deref()).collect();
            return Err((waiting[0], format!("the <ordering> elements of {} form a circle", names.join(", "))));
        };
        ordered.push(waiting.remove(at));
    }
    Ok(ordered)
}

pub(super) fn relative(root: Element) -> Ordering {
    let ordering = root.child("ordering");
    let side = |name| ordering.iter().flat_map(|ordering| ordering.named(name)).flat_map(absolute).collect();
    Ordering { name: root.text_of("name"), before: side("before"), after: side("after") }
}

pub(super) fn absolute(element: Element) -> Vec<Slot> {
    element.expect_children("name others", crate::Severity::Fatal);
    let slot = |child: Element| if child.name() == "others" { Slot::Others } else { Slot::Named(child.text()) };
    element.children().map(slot).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn slots(text: &str) -> Vec<Slot> {
        text.chars().map(|name| if name == '*' { Slot::Others } else { Slot::Named(name.into()) }).collect()
    }

    /// Each fragment is written NAME:BEFORE:AFTER, with one letter for a name and * for the others.
    fn check(absolute: Option<&str>, fragments: &str) -> Result<String, String> {
        let fragments: Vec<Vec<&str>> = fragments.split(' ').map(|it| it.split(':').collect()).collect();
        let orderings: Vec<Ordering> = fragments
            .iter()
            .map(|it| Ordering { name: Some(it[0].into()), before: slots(it[1]), after: slots(it[2]) })
            .collect();
        let ordered = order(absolute.map(slots).as_deref(), &orderings.iter().collect::<Vec<_>>());
        Ok(ordered.map_err(|(_, message)| message)?.into_iter().map(|index| fragments[index][0]).collect())
    }

    #[test]
    fn relative_order_meets_every_constraint() {
        assert_eq!(check(None, "A::*C B:*: C::* D:: E:: F:*B:").unwrap(), "FBDECA");
        assert_eq!(check(None, "N:C:* B:*: C:: D::* E:*: F::").unwrap(), "BEFNCD");
        assert_eq!(check(None, "A::B B:: C:*: D::").unwrap(), "CBAD");
        assert_eq!(check(None, "A:: B:*:C C::").unwrap(), "CBA");
        assert_eq!(check(None, "A::Z B::").unwrap(), "AB");
    }

    #[test]
    fn contradictions_are_named() {
        assert!(check(None, "A::B B::A").unwrap_err().contains("A, B form a circle"));
        assert!(check(None, "A:*:* B::").unwrap_err().contains("both before and after"));
        assert!(check(None, "A:: A::").unwrap_err().contains("also named A"));
    }

    #[test]
    fn absolute_order_overrules_and_excludes() {
        assert_eq!(check(Some("C*A"), "A:*: B:: C::* D::").unwrap(), "CBDA");
        assert_eq!(check(Some("CZAC"), "A:: B:: C::").unwrap(), "CA");
        assert_eq!(check(Some(""), "A::A").unwrap(), "");
    }
}
