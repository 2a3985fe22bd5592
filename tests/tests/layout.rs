//! Imports run one way: each module of a crate only imports from those before it in its list.

use std::collections::BTreeSet;
use std::path::Path;

use proc_macro2::{TokenStream, TokenTree};
use quittance_lab::checkout;

const PLANNER: &str = "world evidence context keep_and_shared ownership scans deletion_guard teardown proof pruning command_requests kinds steps preview plan";
const RECONCILER: &str = "locks assertion credentials ssh_agent runfile aws kube gateway process store drivers session cli";
/// What the root of the reconciler takes from the executor, which lies below all of its modules.
const OF_THE_EXECUTOR: &str = "executor cloud secrets Error Observer";

/// Collects the first name of each path that starts at the crate's root. A file is `depth` modules below that.
fn roots(tokens: TokenStream, depth: usize, found: &mut BTreeSet<String>) {
    let (mut climbed, mut is_at_root) = (0, false);
    for token in tokens {
        match token {
            TokenTree::Punct(it) if it.as_char() == ':' => continue,
            TokenTree::Ident(it) if it == "crate" || it == "super" => {
                climbed = if it == "crate" { depth } else { climbed + 1 };
                is_at_root = climbed >= depth;
                continue;
            }
            TokenTree::Ident(name) if is_at_root => _ = found.insert(name.to_string()),
            TokenTree::Punct(it) if is_at_root && it.as_char() == '*' => {
                _ = found.insert("*".into())
            }
            TokenTree::Group(list) if is_at_root => {
                let list = Vec::from_iter(list.stream());
                let items = list.split(|it| it.to_string() == ",");
                found.extend(items.filter_map(|item| Some(item.first()?.to_string())));
            }
            TokenTree::Group(group) => roots(group.stream(), depth, found),
            _ => {}
        }
        (climbed, is_at_root) = (0, false);
    }
}

fn imports(source: &str, depth: usize) -> BTreeSet<String> {
    let mut found = BTreeSet::new();
    // Within an inline module, `super` means something else.
    let code = source.split("#[cfg(test)]\nmod tests {").next().unwrap();
    roots(code.parse().unwrap(), depth, &mut found);
    found
}

fn imports_against_the_order(folder: &str, order: &str, allowed: &str) -> Vec<String> {
    let (root, order) = (checkout().join(folder), Vec::from_iter(order.split(' ')));
    let (mut wrong, mut seen) = (Vec::new(), BTreeSet::new());
    for file in walkdir::WalkDir::new(&root).into_iter().map(|it| it.unwrap().into_path()) {
        let path = file.strip_prefix(&root).unwrap();
        if file.extension().is_none_or(|it| it != "rs")
            || path == Path::new("lib.rs")
            || path.starts_with("bin")
        {
            continue;
        }
        let module = path.with_extension("");
        let module =
            Vec::from_iter(module.iter().map(|it| it.to_str().unwrap()).filter(|it| *it != "mod"));
        let position = order.iter().position(|it| *it == module[0]);
        let position =
            position.unwrap_or_else(|| panic!("give {} a place in the order", module[0]));
        seen.insert(position);
        let imports = imports(&std::fs::read_to_string(&file).unwrap(), module.len());
        let is_below = |name: &str| {
            order[..=position].contains(&name) || allowed.split(' ').any(|it| it == name)
        };
        wrong.extend(
            imports.iter().filter(|it| !is_below(it)).map(|it| format!("{}: {it}", path.display())),
        );
    }
    assert_eq!(seen.len(), order.len(), "the order has a module that is gone");
    wrong
}

#[test]
fn the_planners_imports_run_one_way() {
    assert_eq!(imports_against_the_order("reconciler/planner/src", PLANNER, ""), [""; 0]);
}

#[test]
fn the_reconcilers_imports_run_one_way() {
    assert_eq!(imports_against_the_order("reconciler/src", RECONCILER, OF_THE_EXECUTOR), [""; 0]);
}

#[test]
fn every_form_of_import_is_seen() {
    let source = "use crate::{a, b::{x, y}}; use super::super::c; use super::sibling;
        pub(crate) fn f() { crate::d::g(); } // crate::comment";
    assert_eq!(Vec::from_iter(imports(source, 2)), ["a", "b", "c", "d"]);
}
