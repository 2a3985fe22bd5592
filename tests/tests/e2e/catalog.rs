//! `quittance types`, and the files that are generated from the catalog's sources.

use std::fs;

use quittance_lab::{checkout, tool};

use crate::world::*;

fn file(path: &str) -> String {
    fs::read_to_string(checkout().join(path)).unwrap()
}

#[test]
fn the_data_is_what_the_generator_makes_of_the_rows() {
    let (sandbox, catalog) = (sandbox(&[]), checkout().join("reconciler/catalog"));
    fs::create_dir(sandbox.path("data")).unwrap();
    let mut generator = sandbox.command(tool("catalog").join("python"));
    let ran = generator
        .arg("-B")
        .arg(catalog.join("generator/generate.py"))
        .arg("data")
        .output()
        .unwrap();
    assert!(ran.status.success(), "{}", String::from_utf8_lossy(&ran.stderr));
    let differing = sandbox.shell(&format!("diff --brief data '{}/data'", catalog.display()));
    assert_eq!(differing.stdout, "", "run: cargo lab catalog");
    differing.exits(0);
}

#[test]
fn the_table_of_types_and_the_permissions_file_are_current() {
    let sandbox = sandbox(&[]);
    let table = sandbox.quittance("types --checked").exits(0).stdout;
    assert!(
        file("reconciler/catalog/TYPES.md").contains(&format!("```text\n{table}```")),
        "run: cargo lab catalog"
    );
    let policy = sandbox.quittance("types --checked --permissions").exits(0).stdout;
    assert!(file("docs/examples/permissions/types.json") == policy, "run: cargo lab catalog");
}

#[test]
fn types_are_narrowed_by_patterns_and_one_that_matches_nothing_is_refused() {
    let sandbox = sandbox(&[]);
    assert!(sandbox.quittance("types").exits(0).stdout.lines().count() > 1320);
    let listed =
        sandbox.quittance("types sqs::queue 'AWS::AppConfig::App*' --json").exits(0).json();
    let rows = listed.as_array().unwrap().iter().map(|it| format!("{} {}", it["type"], it["row"]));
    assert_eq!(
        Vec::from_iter(rows),
        [r#""AWS::AppConfig::Application" "generated""#, r#""AWS::SQS::Queue" "checked""#]
    );
    sandbox
        .quittance("types sqs --permissions")
        .exits(0)
        .says("sqs:DeleteQueue")
        .never_says("ec2:");
    sandbox.quittance("types sqs subnte").exits(2).says("no type in the catalog matches `subnte`");
}

#[test]
fn the_row_on_the_contributing_page_is_in_the_catalog() {
    let page = file("docs/contributing.md");
    let row = page.split("```yaml\n").nth(1).and_then(|it| it.split("```").next()).unwrap();
    assert!(file("reconciler/catalog/checked/messaging.yaml").contains(row), "{row}");
}
